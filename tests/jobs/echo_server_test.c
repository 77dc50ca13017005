/* The echo_server example, called from an agent in this process and then signalled. */
#include <signal.h>
#include <stdlib.h>
#include <string.h>

#include <muster/muster.h>

#include "command.h"

#define assert_ok(call)                                                                            \
    do {                                                                                           \
        if ((call) != MUSTER_OK)                                                                   \
            fail_msg("%s", muster_last_error()->message);                                          \
    } while (0)

static struct command *start_rank_0(const char *store) {
    return command_start("MUSTER_STORE=%s MUSTER_RANK=0 MUSTER_WORLD_SIZE=2 exec echo_server",
                         store);
}

static muster_agent *join_as_rank_1(const char *store) {
    muster_agent *agent =
        muster_agent_new(&(muster_options){.store = store, .rank = MUSTER_SET(1), .world_size = 2});
    assert_non_null(agent);
    assert_ok(muster_join(agent));
    return agent;
}

static void echo_returns_the_body_and_the_tensors(void **state) {
    struct command *server = start_rank_0(command_store());
    muster_agent *agent = join_as_rank_1(command_store());

    static float matrix[300][1000];
    for (int i = 0; i < 300 * 1000; i++)
        matrix[i / 1000][i % 1000] = (float)i;
    const int64_t shape[] = {300, 1000};
    const muster_tensor tensors[] = {
        {matrix, sizeof matrix, shape, .dimensions = 2, .dtype = MUSTER_FLOAT32},
        {.data = "bytes", .size = 5},
    };
    muster_message *reply, message = {"ping", 4, tensors, .tensor_count = 2};
    assert_ok(muster_call(agent, "worker0", "echo", &message, NULL, &reply));

    assert_string_equal(reply->body, "ping");
    assert_int_equal(reply->tensor_count, 2);
    for (size_t i = 0; i < 2; i++) {
        assert_int_equal(reply->tensors[i].dtype, tensors[i].dtype);
        assert_int_equal(reply->tensors[i].dimensions, tensors[i].dimensions);
        assert_int_equal(reply->tensors[i].size, tensors[i].size);
        assert_memory_equal(reply->tensors[i].data, tensors[i].data, tensors[i].size);
    }
    assert_memory_equal(reply->tensors[0].shape, shape, sizeof shape);
    muster_result_free(reply);

    command_signal(server, SIGTERM);
    command_finish(server, 0);
    muster_agent_free(agent);
}

static void a_signalled_server_leaves_and_the_job_goes_on(void **state) {
    struct command *server = start_rank_0(command_store());
    muster_agent *agent = join_as_rank_1(command_store());
    command_await(server, "worker0 is serving");
    command_signal(server, SIGINT);
    command_finish(server, 0);

    assert_int_equal(muster_call(agent, "worker0", "echo", NULL, NULL, NULL), MUSTER_LEFT);
    assert_ok(muster_shutdown(agent));
    muster_agent_free(agent);
}

static void a_server_that_hosts_the_store_stays_only_a_while_for_the_others(void **state) {
    char store[] = "file:///tmp/muster-echo-XXXXXX/store";
    char *folder = store + strlen("file://"), *slash = strrchr(store, '/');
    *slash = '\0';
    assert_non_null(mkdtemp(folder));
    *slash = '/';

    struct command *server = start_rank_0(store);
    muster_agent *agent = join_as_rank_1(store);
    command_await(server, "worker0 is serving");
    command_signal(server, SIGTERM);
    command_await(command_finish(server, 0), "stopping the store after");
    muster_agent_free(agent);

    *slash = '\0';
    command_run(0, "rm -r %s", folder);
}

static void a_signal_ends_a_join_that_still_waits(void **state) {
    struct command *server = start_rank_0(command_store());
    command_await(server, "1 of 2 workers arrived");
    command_signal(server, SIGINT);
    command_finish(server, 0);
    assert_null(strstr(server->output, "is serving"));
}

static void a_failed_join_is_reported(void **state) {
    struct command *server =
        command_run(1,
                    "MUSTER_STORE=%s MUSTER_RANK=0 MUSTER_WORLD_SIZE=2 MUSTER_JOIN_TIMEOUT=200ms "
                    "echo_server",
                    command_store());
    command_await(server, "timed out");
}

static void servers_that_are_all_signalled_exit_cleanly(void **state) {
    struct command *servers[3];
    for (int rank = 0; rank < 3; rank++)
        servers[rank] =
            command_start("MUSTER_STORE=%s MUSTER_RANK=%d MUSTER_WORLD_SIZE=3 exec echo_server",
                          command_store(), rank);
    for (int rank = 0; rank < 3; rank++)
        command_await(servers[rank], "is serving");
    for (int rank = 0; rank < 3; rank++)
        command_signal(servers[rank], SIGTERM);
    for (int rank = 0; rank < 3; rank++)
        command_finish(servers[rank], 0);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        command_test(echo_returns_the_body_and_the_tensors),
        command_test(a_signalled_server_leaves_and_the_job_goes_on),
        command_test(a_server_that_hosts_the_store_stays_only_a_while_for_the_others),
        command_test(a_signal_ends_a_join_that_still_waits),
        command_test(a_failed_join_is_reported),
        command_test(servers_that_are_all_signalled_exit_cleanly),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
