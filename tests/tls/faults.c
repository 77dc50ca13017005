/* Each thing that can be wrong with a certificate is reported as that, and not as a timeout. */
#include <spawn.h>
#include <sys/wait.h>
#include <time.h>

#include <muster/store.h>

#include "tests/tls/secure_job.h"

#define MUTUAL .tls_mutual = MUSTER_ON

static muster_status visit(muster_options options) {
    if (!options.store)
        options.store = job_options.store;
    options.join_timeout = PATIENCE;
    muster_store *session = muster_store_connect(&options);
    muster_status status = session ? MUSTER_OK : muster_last_error()->status;
    muster_store_free(session);
    return status;
}

static muster_status try_hosting(const char *url, muster_options options) {
    muster_store_server *server = muster_store_server_start(url, &options);
    muster_status status = server ? MUSTER_OK : muster_last_error()->status;
    muster_store_server_free(server);
    return status;
}

static void a_fault_in_an_own_file_is_named_before_anything_is_dialled(void) {
    static const struct {
        const char *certificate, *key, *authority;
        muster_status status;
        const char *subject, *cause;
    } cases[] = {
        {PEM("absent"), KEY("worker"), PEM("authority"), MUSTER_INVALID, "absent.pem", "No such"},
        {PEM("worker"), KEY("absent"), PEM("authority"), MUSTER_INVALID, "key file", "No such"},
        {PEM("worker"), KEY("worker"), CERTIFICATES, MUSTER_INVALID, "authority file", "directory"},
        {PEM("worker"), KEY("worker"), "/dev/zero", MUSTER_INVALID, "/dev/zero", "too large"},
        {KEY("worker"), KEY("worker"), PEM("authority"), MUSTER_INVALID, ".key", "no certificate"},
        {PEM("worker"), PEM("worker"), PEM("authority"), MUSTER_INVALID, ".pem", "no private key"},
        {PEM("truncated"), KEY("worker"), PEM("authority"), MUSTER_INVALID, "truncated", "cut"},
        {PEM("worker"), KEY("locked"), PEM("authority"), MUSTER_INVALID, "locked", "passphrase"},
        {PEM("worker"), KEY("named"), PEM("authority"), MUSTER_INVALID, "named", "does not match"},
        {PEM("expired"), KEY("expired"), PEM("authority"), MUSTER_DENIED, "expired.pem",
         "expired on 2020-02-02"},
        {PEM("early"), KEY("early"), PEM("authority"), MUSTER_DENIED, "early", "not valid until"},
        {PEM("worker"), KEY("worker"), PEM("expired"), MUSTER_DENIED, "authority file",
         "expired on"},
    };
    int nobody = socket_reserve();
    job_options.store = socket_url(socket_port(nobody));
    for (size_t i = 0; i < countof(cases); i++) {
        muster_options options = {.tls_certificate = cases[i].certificate,
                                  .tls_key = cases[i].key,
                                  .tls_authority = cases[i].authority,
                                  .store = secure_store_url("grpcs")};
        assert_fails(try_hosting(ANY_PORT("grpcs"), options), cases[i].status, cases[i].subject,
                     cases[i].cause);
        assert_fails(secure_join(0, options), cases[i].status, cases[i].subject, cases[i].cause);
    }
    job_abandon();
    close(nobody);
}

static void a_server_is_never_plainer_than_its_settings(void) {
    muster_options secure = {SHOWS("worker")};
    assert_fails(try_hosting(ANY_PORT("tcp"), secure), MUSTER_INVALID, "in the clear", "grpcs://");
    assert_fails(try_hosting(ANY_PORT("grpc"), secure), MUSTER_INVALID, "in the clear");
    assert_fails(try_hosting(ANY_PORT("grpcs"), OPTIONS(0)), MUSTER_INVALID, "no certificate");
    assert_fails(try_hosting(ANY_PORT("grpcs"), OPTIONS(SHOWS("worker"), MUTUAL)), MUSTER_INVALID,
                 "MUSTER_TLS_AUTHORITY");
}

static void a_store_that_is_untrusted_or_misnamed_is_refused(void) {
    secure_store_start(ANY_PORT("grpcs"), OPTIONS(SHOWS("elsewhere")));
    assert_fails(secure_join(0, OPTIONS(SHOWS("worker"), TRUSTS("strangers"))), MUSTER_DENIED,
                 job_options.store, "not trusted", "\"CN=authority\"");
    assert_fails(secure_join(0, OPTIONS(TLS_AS("worker"))), MUSTER_DENIED,
                 "does not match the name \"127.0.0.1\"", "elsewhere.invalid, 192.0.2.1");
    assert_fails(visit(OPTIONS(TRUSTS("authority"), .tls_name = "muster")), MUSTER_DENIED,
                 "does not match the name \"muster\"");
    assert_ok(visit(OPTIONS(TRUSTS("authority"), .tls_name = "elsewhere.invalid")));
    secure_job_abandon();
}

static void a_store_under_mutual_tls_refuses_all_but_its_own(void) {
    secure_store_start(ANY_PORT("grpcs"), OPTIONS(TLS_AS("worker"), MUTUAL));
    assert_fails(visit(OPTIONS(TRUSTS("authority"))), MUSTER_DENIED,
                 "demands a client certificate");
    assert_fails(secure_join(0, OPTIONS(TLS_AS("untrusted"))), MUSTER_DENIED,
                 "refuses this process's certificate", "not trusted", "\"CN=strangers\"");
    assert_fails(visit(OPTIONS(TLS_AS("caller"))), MUSTER_DENIED, "not trusted", "\"CN=callers\"");
    assert_fails(visit(OPTIONS(TLS_AS("server-only"))), MUSTER_DENIED, "not for clients");
    assert_fails(visit(OPTIONS(TLS_AS("worker"), .token = "another")), MUSTER_DENIED, "token");
    assert_ok(visit(OPTIONS(TLS_AS("worker"))));
    secure_job_abandon();
}

static void plain_text_at_a_store_under_tls_is_told_so(void) {
    secure_store_start(ANY_PORT("grpcs"), OPTIONS(SHOWS("worker")));
    assert_fails(visit(OPTIONS(.store = secure_store_url("grpc"))), MUSTER_DENIED, "only TLS");
    assert_fails(visit(OPTIONS(.store = secure_store_url("tcp"))), MUSTER_DENIED, "only TLS");
    secure_job_abandon();
}

static void tls_at_a_plain_store_does_not_fall_back(void) {
    const char *const urls[] = {ANY_PORT("tcp"), ANY_PORT("grpc")};
    for (size_t i = 0; i < countof(urls); i++) {
        secure_store_start(urls[i], OPTIONS(0));
        assert_fails(visit(OPTIONS(TRUSTS("authority"), .store = secure_store_url("grpcs"))),
                     MUSTER_DENIED, "speaks plain text");
        assert_fails(visit(OPTIONS(.store = secure_store_url(i ? "tcp" : "grpc"))), MUSTER_PROTOCOL,
                     i ? "no Muster store" : "does not speak gRPC");
        secure_job_abandon();
    }
}

/* Plain and secure workers cannot share a store, so one advertises a server of the other kind. */
static void call_across(const char *own_url, muster_options own, const char *other_url,
                        muster_options other, const char *cause) {
    muster_store_server *stranger = muster_store_server_start(other_url, &other);
    assert_non_null(stranger);
    int reserved = socket_reserve();
    char port[8];
    snprintf(port, sizeof port, "%d", socket_port(reserved));
    secure_store_start(own_url, own);
    assert_ok(secure_join(0, own));
    own.advertise = strrchr(muster_store_server_url(stranger), '/') + 1;
    own.port_range = port;
    assert_ok(secure_join(1, own));
    assert_not_sent(call(worker(0), "worker1", "echo", ""), MUSTER_DENIED, cause);
    secure_job_abandon();
    muster_store_server_free(stranger);
    close(reserved);
}

static void a_pipe_between_tls_and_plain_text_is_refused_either_way(void) {
    muster_options secure = {TLS_AS("worker")};
    call_across(ANY_PORT("grpcs"), secure, ANY_PORT("grpc"), OPTIONS(0), "speaks plain text");
    call_across(ANY_PORT("grpc"), OPTIONS(0), ANY_PORT("grpcs"), secure, "speaks only TLS");
}

static void a_worker_that_is_untrusted_or_misnamed_is_not_called(void) {
    secure_store_start(ANY_PORT("grpcs"), OPTIONS(SHOWS("worker")));
    assert_ok(secure_join(0, OPTIONS(TLS_AS("worker"))));
    assert_ok(secure_join(1, OPTIONS(TLS_AS("untrusted"))));
    assert_ok(secure_join(2, OPTIONS(TLS_AS("elsewhere"))));
    assert_not_sent(call(worker(0), "worker1", "echo", ""), MUSTER_DENIED, "\"worker1\"",
                    "not trusted", "\"CN=strangers\"");
    assert_not_sent(call(worker(0), "worker2", "echo", ""), MUSTER_DENIED, "\"worker2\"",
                    "does not match the name \"127.0.0.1\"");
    assert_int_equal(counters(1).requests_served + counters(2).requests_served, 0);
    secure_job_abandon();
}

static void a_worker_under_mutual_tls_refuses_an_untrusted_caller(void) {
    secure_store_start(ANY_PORT("grpcs"), OPTIONS(SHOWS("worker")));
    assert_ok(secure_join(0, OPTIONS(TLS_AS("worker"), MUTUAL)));
    assert_ok(secure_join(1, OPTIONS(TLS_AS("untrusted"), MUTUAL)));
    assert_ok(secure_join(2, OPTIONS(SHOWS("worker"), TRUSTS("both"), MUTUAL)));
    assert_not_sent(call(worker(1), "worker0", "echo", ""), MUSTER_DENIED,
                    "refuses this process's certificate", "not trusted");
    assert_int_equal(counters(0).requests_served, 0);
    assert_ok(call(worker(1), "worker2", "echo", ""));
    secure_job_abandon();
}

static void the_door_shares_no_authority_with_the_job(void) {
    secure_store_start(ANY_PORT("grpcs"), OPTIONS(TLS_AS("worker"), MUTUAL));
    muster_options options = {TLS_AS("worker"), MUTUAL, .grpc_listen = "127.0.0.1:0"};
    const char *const related[] = {PEM("authority"), PEM("both"), PEM("intermediate")};
    for (size_t i = 0; i < countof(related); i++) {
        options.grpc_authority = related[i];
        assert_null(muster_agent_new(&options));
        assert_fails(muster_last_error()->status, MUSTER_INVALID, "share an authority");
    }
    options.grpc_authority = PEM("callers");
    assert_ok(secure_join(0, options));
    secure_job_abandon();
}

static void make_brief_certificate(char *prefix, int seconds) {
    char text[16];
    snprintf(text, sizeof text, "%d", seconds);
    char *arguments[] = {(char *)MAKE_CERTIFICATES, (char *)CERTIFICATES, prefix, text, NULL};
    pid_t pid;
    int status;
    assert_int_equal(posix_spawn(&pid, arguments[0], NULL, NULL, arguments, environ), 0);
    assert_int_equal(waitpid(pid, &status, 0), pid);
    assert_int_equal(status, 0);
}

/* The store and worker 0 start with a certificate that is still good. */
static bool outlive_a_certificate(double timeout) {
    char directory[] = "/tmp/muster-tls-XXXXXX";
    char prefix[64], certificate[80], key[80];
    assert_non_null(mkdtemp(directory));
    snprintf(prefix, sizeof prefix, "%s/brief", directory);
    snprintf(certificate, sizeof certificate, "%s.pem", prefix);
    snprintf(key, sizeof key, "%s.key", prefix);
    int seconds = 2 + (int)timeout;
    make_brief_certificate(prefix, seconds);
    time_t expiry = time(NULL) + seconds;

    muster_options brief = {.tls_certificate = certificate, .tls_key = key, TRUSTS("authority")};
    muster_store_server *store = muster_store_server_start(ANY_PORT("grpcs"), &brief);
    job_options.store = store ? muster_store_server_url(store) : NULL;
    bool in_time = store && secure_join(0, brief) == MUSTER_OK &&
                   secure_join(1, OPTIONS(TLS_AS("worker"), MUTUAL)) == MUSTER_OK;
    if (in_time) {
        assert_eventually(time(NULL) > expiry);
        assert_not_sent(call(worker(1), "worker0", "echo", ""), MUSTER_DENIED,
                        "its certificate is out of date", "\"CN=brief\" expired on");
        assert_not_sent(call(worker(0), "worker1", "echo", ""), MUSTER_DENIED,
                        "refuses this process's certificate", "\"CN=brief\" expired on");
        assert_fails(secure_join(2, OPTIONS(TLS_AS("worker"))), MUSTER_DENIED, job_options.store,
                     "\"CN=brief\" expired on");
    }
    job_abandon();
    muster_store_server_free(store);
    assert_true(unlink(certificate) == 0 && unlink(key) == 0 && rmdir(directory) == 0);
    return in_time;
}

static void a_certificate_that_expires_during_the_job_is_named_at_both_ends(void) {
    with_growing_timeout(outlive_a_certificate);
}

GRPC_SUITE(GRPC_TEST(a_fault_in_an_own_file_is_named_before_anything_is_dialled),
           GRPC_TEST(a_server_is_never_plainer_than_its_settings),
           GRPC_TEST(a_store_that_is_untrusted_or_misnamed_is_refused),
           GRPC_TEST(a_store_under_mutual_tls_refuses_all_but_its_own),
           GRPC_TEST(plain_text_at_a_store_under_tls_is_told_so),
           GRPC_TEST(tls_at_a_plain_store_does_not_fall_back),
           GRPC_TEST(a_pipe_between_tls_and_plain_text_is_refused_either_way),
           GRPC_TEST(a_worker_that_is_untrusted_or_misnamed_is_not_called),
           GRPC_TEST(a_worker_under_mutual_tls_refuses_an_untrusted_caller),
           GRPC_TEST(the_door_shares_no_authority_with_the_job),
           GRPC_TEST(a_certificate_that_expires_during_the_job_is_named_at_both_ends))
