/* The public API of <muster/store_server.h>, and the server against what is no client. */
#include <sys/resource.h>

#include "tests/support/support.h"

static void assert_store_works(void) {
    muster_store *store = muster_store_connect(&job_options);
    assert_non_null(store);
    assert_ok(muster_store_set(store, "k", "v", 1));
    muster_store_free(store);
}

static muster_status try_hosting(const char *url) {
    muster_store_server *server = muster_store_server_start(url, NULL);
    muster_store_server_free(server);
    return server ? MUSTER_OK : muster_last_error()->status;
}

static void a_server_that_cannot_start_says_why(void) {
    job_open(OPTIONS(0));
    assert_fails(try_hosting(job_options.store), MUSTER_CONFLICT, job_options.store, "in use");
    assert_fails(try_hosting("file:///tmp/store"), MUSTER_INVALID, "tcp://HOST:PORT");
}

static void what_is_no_client_is_closed_and_harms_nobody(void) {
    job_open(OPTIONS(0));
    muster_store *bystander = muster_store_connect(&job_options);
    int silent = socket_connect(job_store_port());
    const char *inputs[] = {"GET / HTTP/1.1\r\n\r\n", "\xff\xff\xff\xff\xff\xff\xff\xff"};
    for (size_t i = 0; i < countof(inputs); i++) {
        int descriptor = socket_connect(job_store_port());
        assert_true(write(descriptor, inputs[i], strlen(inputs[i])) > 0);
        assert_true(socket_hung_up(descriptor));
        close(descriptor);
    }
    muster_options wrong = job_options;
    wrong.token = "another token";
    assert_null(muster_store_connect(&wrong));
    assert_fails(muster_last_error()->status, MUSTER_DENIED, "different token");

    assert_ok(muster_store_set(bystander, "k", "v", 1));
    assert_store_works();
    close(silent);
    muster_store_free(bystander);
}

static void draining_waits_for_workers_and_not_for_onlookers(void) {
    muster_store_server *server = muster_store_server_start("tcp://localhost:0", NULL);
    job_start(OPTIONS(.store = muster_store_server_url(server), .world_size = 2));
    muster_store *onlooker = muster_store_connect(&job_options);
    assert_fails(muster_store_server_drain(server, MUSTER_NO_WAIT), MUSTER_TIMED_OUT,
                 "\"worker0\" (rank 0)", "\"worker1\" (rank 1)");
    job_finish(MUSTER_OK, NULL);
    assert_ok(muster_store_server_drain(server, 0));
    muster_store_free(onlooker);
    muster_store_server_free(server);
}

enum {
    LOW_LIMIT = 64,
    CALLERS = 200,
};

/* Hears the hard limit, tells the port, and serves until it hears again. */
static void host_with_few_descriptors(void) {
    int hard = role_hear();
    require(setrlimit(RLIMIT_NOFILE, &(struct rlimit){LOW_LIMIT, (rlim_t)hard}) == 0);
    muster_options options = {0};
    log_capture(&options, 0);
    muster_store_server *server = muster_store_server_start("tcp://127.0.0.1:0", &options);
    role_tell((int)strtol(strrchr(muster_store_server_url(server), ':') + 1, NULL, 10));
    if (hard == LOW_LIMIT) {
        log_wait(0, "its hard limit is 64; raise that");
        role_tell(0);
    }
    role_hear();
    muster_store_server_free(server);
}

static void crowd_a_host(int hard_limit) {
    job_open(OPTIONS(.world_size = 1));
    child host = child_start("host_with_few_descriptors", 0);
    child_tell(host, hard_limit);
    int port = child_hear(host);
    int callers[CALLERS];
    for (int i = 0; i < CALLERS; i++)
        callers[i] = socket_connect(port);
    if (hard_limit == LOW_LIMIT)
        child_hear(host);
    for (int i = 0; i < CALLERS; i++) {
        char byte;
        assert_true(socket_wait(callers[i]) && read(callers[i], &byte, 1) == 1);
        if (hard_limit == LOW_LIMIT)
            close(callers[i]);
    }
    job_options.store = socket_url(port);
    assert_store_works();
    for (int i = 0; i < CALLERS && hard_limit != LOW_LIMIT; i++) {
        assert_int_equal(write(callers[i], "M", 1), 1);
        close(callers[i]);
    }
    child_tell(host, 0);
    assert_int_equal(child_wait(host), 0);
}

static void the_soft_descriptor_limit_is_raised_as_needed(void) {
    crowd_a_host(2 * CALLERS);
}

static void at_the_hard_limit_the_server_says_so_and_callers_wait_their_turn(void) {
    crowd_a_host(LOW_LIMIT);
}

SUITE(ROLE(host_with_few_descriptors), TEST(a_server_that_cannot_start_says_why),
      TEST(what_is_no_client_is_closed_and_harms_nobody),
      TEST(draining_waits_for_workers_and_not_for_onlookers),
      TEST(the_soft_descriptor_limit_is_raised_as_needed),
      TEST(at_the_hard_limit_the_server_says_so_and_callers_wait_their_turn))
