/* The traps that gRPC sets for a transport, through the public API. */
#include <poll.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include "tests/support/support.h"
#include "tests/tls/certificates.h"

static bool grpc_is_loaded(void) {
    FILE *maps = fopen("/proc/self/maps", "re");
    assert_non_null(maps);
    bool found = false;
    for (char line[1024]; fgets(line, sizeof line, maps);)
        found |= strstr(line, "/libgrpc.so") || strstr(line, "/muster-grpc.so");
    fclose(maps);
    return found;
}

static void only_a_job_that_uses_grpc_loads_it(void) {
    job_open(OPTIONS(.world_size = 2));
    for (int uses = 0; uses < 2; uses++) {
        job_options.transport = uses ? MUSTER_TRANSPORT_GRPC : MUSTER_TRANSPORT_TCP;
        job_add(0);
        job_add(1);
        job_join();
        assert_ok(call(worker(0), "worker1", "echo", ""));
        assert_int_equal(grpc_is_loaded(), uses);
        job_finish(MUSTER_OK, NULL);
    }
}

static void a_message_far_above_4_mib_arrives_intact(void) {
    job_start(OPTIONS(.world_size = 2));
    size_t size = (SANITIZED ? 32 : 128) * MIB;
    void *data = pattern_new(size, 1);
    muster_message *result;
    assert_ok(muster_call(worker(0), "worker1", "echo", TENSOR(data, size), NULL, &result));
    assert_true(pattern_matches(result->tensors[0].data, size, 1));
    muster_result_free(result);
    free(data);
}

static void an_evicted_pipe_leaves_no_connection(void) {
    job_start(OPTIONS(.world_size = 7, .max_pipes = 2));
    int sockets = process_sockets();
    for (int i = 0; i < 12; i++) {
        assert_ok(call(worker(0), name_of(1 + i % 6), "echo", ""));
        assert_eventually(process_sockets() == sockets + 2 * (int)counters(0).pipes_open);
    }
    assert_in_range(counters(0).pipes_evicted, 10, 12);
    assert_in_range(counters(0).pipes_peak, 1, 2);
}

static void a_proxy_in_the_environment_is_not_used(void) {
    int proxy = socket_reserve();
    assert_int_equal(listen(proxy, 8), 0);
    char url[32];
    snprintf(url, sizeof url, "http://127.0.0.1:%d", socket_port(proxy));
    const char *const variables[] = {"http_proxy", "https_proxy", "grpc_proxy"};
    for (size_t i = 0; i < countof(variables); i++)
        setenv(variables[i], url, 1);
    unsetenv("no_proxy");
    unsetenv("no_grpc_proxy");
    job_start(OPTIONS(.world_size = 2));
    assert_ok(call(worker(0), "worker1", "echo", ""));
    assert_int_equal(poll(&(struct pollfd){.fd = proxy, .events = POLLIN}, 1, 0), 0);
    close(proxy);
}

static void a_second_server_on_one_port_fails(void) {
    for (int tls = 0; tls < 2; tls++) {
        muster_options options = tls ? OPTIONS(TLS_AS("worker")) : OPTIONS(0);
        muster_store_server *first =
            muster_store_server_start(tls ? "grpcs://127.0.0.1:0" : "grpc://127.0.0.1:0", &options);
        assert_non_null(first);
        assert_null(muster_store_server_start(muster_store_server_url(first), &options));
        assert_fails(muster_last_error()->status, MUSTER_CONFLICT, "the port is in use");
        muster_store_server_free(first);
    }
}

static void grpc_never_falls_back(void) {
    job_open(OPTIONS(.world_size = 2));
    job_add(0);
    job_options.transport = MUSTER_TRANSPORT_AUTO;
    job_add(1);
    job_join();
    assert_not_sent(call(worker(0), "worker1", "echo", ""), MUSTER_UNREACHABLE, "not grpc://");
    assert_not_sent(call(worker(1), "worker0", "echo", ""), MUSTER_UNREACHABLE, "offers \"grpc://");
}

static void a_forked_child_holds_no_socket_and_is_told_not_to_use_grpc(void) {
    int sockets = process_sockets();
    job_start(OPTIONS(.world_size = 2));
    assert_ok(call(worker(0), "worker1", "echo", ""));
    pid_t pid = fork();
    assert_true(pid >= 0);
    if (pid == 0) {
        prctl(PR_SET_PDEATHSIG, SIGKILL);
        require(process_sockets() <= sockets);
        if (SANITIZED) /* whose allocator another thread may have held at the fork */
            _exit(0);
        require(!muster_store_server_start("grpc://127.0.0.1:0", NULL));
        require(strstr(muster_last_error()->message, "forked"));
        _exit(0);
    }
    int status;
    assert_int_equal(waitpid(pid, &status, 0), pid);
    assert_int_equal(status, 0);
    assert_ok(call(worker(0), "worker1", "echo", ""));
    assert_int_equal(counters(0).pipes_broken, 0);
}

/* Has no descriptor to spare from the time it says so until it is told. */
static void server_in_a_shortage(void) {
    role_join();
    struct rlimit limit;
    assert_int_equal(getrlimit(RLIMIT_NOFILE, &limit), 0);
    assert_int_equal(setrlimit(RLIMIT_NOFILE, &(struct rlimit){3, limit.rlim_max}), 0);
    role_tell(0);
    role_hear();
    assert_int_equal(setrlimit(RLIMIT_NOFILE, &limit), 0);
    role_hear();
}

static void dial_into_a_shortage(child server) {
    job_add(0);
    job_join();
    child_hear(server);
    int sockets = process_sockets();
    muster_future *future = start_call(worker(0), "worker1", "name", "");
    assert_eventually(process_sockets() > sockets);
    assert_not_sent(muster_call(worker(0), "worker1", "name", NULL, WITHIN(0.2), NULL),
                    MUSTER_TIMED_OUT);
    child_tell(server, 0);
    assert_string_equal(await_text(future), "worker1");
    child_finish_job(server);
}

static void a_dialler_waits_while_the_acceptor_has_no_descriptor(void) {
    job_open(OPTIONS(.world_size = 2));
    dial_into_a_shortage(child_start("server_in_a_shortage", 1));
}

static void tls_server_in_a_shortage(void) {
    job_options = OPTIONS(TLS_AS("worker"));
    server_in_a_shortage();
}

static void a_tls_server_accepts_again_after_a_shortage(void) {
    muster_store_server *store =
        muster_store_server_start("grpcs://127.0.0.1:0", &OPTIONS(TLS_AS("worker")));
    assert_non_null(store);
    job_open(OPTIONS(TLS_AS("worker"), .world_size = 2, .store = muster_store_server_url(store),
                     .store_host = MUSTER_OFF));
    dial_into_a_shortage(child_start("tls_server_in_a_shortage", 1));
    muster_store_server_free(store);
}

SUITE(ROLE(tls_server_in_a_shortage), ROLE(server_in_a_shortage),
      GRPC_TEST(only_a_job_that_uses_grpc_loads_it),
      GRPC_TEST(a_message_far_above_4_mib_arrives_intact),
      GRPC_TEST(an_evicted_pipe_leaves_no_connection),
      GRPC_TEST(a_proxy_in_the_environment_is_not_used),
      GRPC_TEST(a_second_server_on_one_port_fails), GRPC_TEST(grpc_never_falls_back),
      GRPC_TEST(a_forked_child_holds_no_socket_and_is_told_not_to_use_grpc),
      GRPC_TEST(a_dialler_waits_while_the_acceptor_has_no_descriptor),
      GRPC_TEST(a_tls_server_accepts_again_after_a_shortage))
