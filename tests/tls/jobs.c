/* Whole jobs under TLS, and what an onlooker sees of them. */
#include <muster/store.h>

#include "tests/tls/relay.h"
#include "tests/tls/secure_job.h"

#define MARKER "a-marker-that-onlookers-seek"

static void run_job(muster_options options) {
    options.world_size = 3;
    options.transport = MUSTER_TRANSPORT_AUTO;
    job_start(options);
    for (int from = 0; from < 3; from++)
        for (int to = 0; to < 3; to++)
            assert_string_equal(ask(worker(from), name_of(to), "echo", "hello"), "hello");
    job_run(meet, MUSTER_OK, NULL);
    job_finish(MUSTER_OK, NULL);
}

static void run_with_rank_0_hosting(const char *scheme_and_host, muster_options options) {
    int reserved = socket_reserve();
    char url[64];
    snprintf(url, sizeof url, "%s:%d", scheme_and_host, socket_port(reserved));
    options.store = url;
    run_job(options);
    close(reserved);
}

static void rank_0_hosts_a_store_over_plain_grpc(void) {
    run_with_rank_0_hosting("grpc://127.0.0.1", OPTIONS(0));
}

static void a_job_runs_under_tls_with_the_hosts_dialled_for_names(void) {
    run_with_rank_0_hosting("grpcs://localhost", OPTIONS(TLS_AS("worker")));
}

static void a_job_runs_under_mutual_tls_through_an_intermediate(void) {
    run_with_rank_0_hosting("grpcs://127.0.0.1",
                            OPTIONS(TLS_AS("chained"), .tls_mutual = MUSTER_ON));
}

static void a_store_found_by_file_is_under_tls_with_one_name_for_all(void) {
    char directory[] = "/tmp/muster-tls-XXXXXX";
    char url[64];
    assert_non_null(mkdtemp(directory));
    snprintf(url, sizeof url, "file://%s/store", directory);
    muster_options options = {TLS_AS("named"), .tls_name = "muster", .store = url,
                              .interface = "lo"};
    run_job(options);

    options.elastic = MUSTER_ON;
    job_open(options);
    assert_ok(muster_join(job_add(0)));
    assert_fails(secure_join(1, OPTIONS(0)), MUSTER_DENIED, "speaks only TLS");
    job_abandon();
    assert_int_equal(rmdir(directory), 0);
}

static void a_job_of_one_needs_no_store_under_tls(void) {
    assert_ok(muster_join(job_add_with(OPTIONS(TLS_AS("worker")))));
    assert_string_equal(ask(worker(0), "worker0", "echo", "alone"), "alone");
}

static void send_the_marker(void) {
    muster_entry *entry;
    assert_ok(muster_store_set(muster_agent_store(worker(0)), MARKER, MARKER, strlen(MARKER)));
    assert_ok(muster_store_get(muster_agent_store(worker(1)), MARKER, &entry));
    assert_string_equal(entry->value, MARKER);
    muster_entries_free(entry);
    char tensor[] = MARKER;
    assert_string_equal(ask(worker(0), "worker1", "echo", MARKER), MARKER);
    assert_ok(muster_call(worker(0), "worker1", "echo", TENSOR(tensor, sizeof tensor), NULL, NULL));
}

/* One relay stands before the store, and another before the worker that is called. */
static void watch_a_job(const char *store_url, muster_options options, bool visible) {
    int reserved = socket_reserve();
    relay *relays[] = {relay_start(secure_store_start(store_url, options)),
                       relay_start(socket_port(reserved))};
    char url[64];
    char advertise[32];
    char port[8];
    snprintf(url, sizeof url, "%.*s%d", (int)strlen(store_url) - 1, store_url,
             relay_port(relays[0]));
    snprintf(advertise, sizeof advertise, "127.0.0.1:%d", relay_port(relays[1]));
    snprintf(port, sizeof port, "%d", socket_port(reserved));
    options.store = url;
    options.job = MARKER;
    assert_ok(secure_join(0, options));
    options.advertise = advertise;
    options.port_range = port;
    assert_ok(secure_join(1, options));
    send_the_marker();
    secure_job_abandon();
    for (size_t i = 0; i < countof(relays); i++) {
        relay_record record = relay_finish(relays[i], MARKER);
        assert_true(record.size > 4 * strlen(MARKER));
        assert_int_equal(record.holds_marker, visible);
    }
    close(reserved);
}

static void without_tls_an_onlooker_reads_keys_and_bodies(void) {
    watch_a_job(ANY_PORT("grpc"), OPTIONS(0), true);
}

static void under_tls_an_onlooker_reads_nothing(void) {
    watch_a_job(ANY_PORT("grpcs"), OPTIONS(TLS_AS("worker"), .transport = MUSTER_TRANSPORT_AUTO),
                false);
}

GRPC_SUITE(GRPC_TEST(rank_0_hosts_a_store_over_plain_grpc),
           GRPC_TEST(a_job_runs_under_tls_with_the_hosts_dialled_for_names),
           GRPC_TEST(a_job_runs_under_mutual_tls_through_an_intermediate),
           GRPC_TEST(a_store_found_by_file_is_under_tls_with_one_name_for_all),
           GRPC_TEST(a_job_of_one_needs_no_store_under_tls),
           GRPC_TEST(without_tls_an_onlooker_reads_keys_and_bodies),
           GRPC_TEST(under_tls_an_onlooker_reads_nothing))
