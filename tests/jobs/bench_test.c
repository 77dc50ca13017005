/* muster-bench at small sizes. */
#include <stdio.h>

#include "command.h"

/* ThreadSanitizer takes most of a second over each push of 64 MiB. */
#ifdef __SANITIZE_THREAD__
#define PUSHES 0
#else
#define PUSHES 1
#endif

static const char *const transports[] = {"tcp", "shm"};

static struct command *topology(const char *variables, int workers, const char *flags) {
    struct command *job = command_run(0, "%s muster run -n %d -- muster-bench topology %s",
                                      variables, workers, flags);
    assert_int_equal(command_json(job, "workers"), workers);
    return job;
}

static void each_shape_opens_one_pipe_for_each_edge(void **state) {
    const struct {
        const char *flags;
        int calls, pipes, peak;
    } shapes[] = {
        {"--shape none", 0, 0, 0},
        {"--shape ring --rounds 3", 21, 7, 2},
        {"--shape star --rounds 3", 18, 6, 6},
        {"--shape tree --rounds 3", 18, 6, 3},
        {"--shape dense --rounds 3", 126, 21, 6},
        {"--shape random --degree 100", 42, 21, 6},
    };
    for (size_t t = 0; t < 2; t++) {
        char variables[64];
        snprintf(variables, sizeof variables, "MUSTER_TRANSPORT=%s", transports[t]);
        for (size_t i = 0; i < sizeof shapes / sizeof *shapes; i++) {
            struct command *job = topology(variables, 7, shapes[i].flags);
            assert_int_equal(command_json(job, "calls"), shapes[i].calls);
            assert_int_equal(command_json(job, "pipes"), shapes[i].pipes);
            assert_int_equal(command_json(job, "pipes_peak"), shapes[i].peak);
            assert_int_equal(command_json(job, "evictions"), 0);
            assert_true(command_json(job, "join_s") > 0);
            assert_true(command_json(job, "call_s") > 0);
            assert_true(command_json(job, "shutdown_s") > 0);
        }
    }
}

static void a_random_shape_depends_only_on_its_seed(void **state) {
    const char *flags = "--shape random --degree 3 --seed 7 --rounds 2";
    struct command *tcp = topology("MUSTER_TRANSPORT=tcp", 10, flags);
    struct command *shm = topology("MUSTER_TRANSPORT=shm", 10, flags);
    assert_int_equal(command_json(tcp, "calls"), 60);
    assert_in_range(command_json(tcp, "pipes"), 15, 30);
    assert_int_equal(command_json(shm, "pipes"), command_json(tcp, "pipes"));
}

static void the_smallest_rings_call_only_others(void **state) {
    assert_int_equal(command_json(topology("", 1, "--shape ring"), "calls"), 0);
    struct command *pair = topology("", 2, "--shape ring --hold 10ms");
    command_await(pair, "holding\n");
    assert_int_equal(command_json(pair, "calls"), 2);
    assert_int_equal(command_json(pair, "pipes"), 1);
}

static void a_mesh_opens_every_pipe_unasked(void **state) {
    assert_int_equal(command_json(topology("MUSTER_MESH=on", 6, "--shape none"), "pipes"), 15);
}

static void a_small_pool_evicts_and_loses_no_call(void **state) {
    struct command *job = topology("MUSTER_MAX_PIPES=2", 8, "--shape dense --rounds 5");
    assert_int_equal(command_json(job, "calls"), 8 * 7 * 5);
    assert_in_range(command_json(job, "pipes_peak"), 1, 2);
    assert_true(command_json(job, "evictions") > 0);
}

static void calls_reports_its_figures(void **state) {
    for (size_t i = 0; i < 2; i++) {
        struct command *job = command_run(
            0, "MUSTER_TRANSPORT=%s muster run -n 2 -- muster-bench calls --seconds 0.2 %s %s",
            transports[i], i ? "--tuned" : "", PUSHES ? "" : "--measure latency");
        command_await(job, transports[i]);
        assert_true(command_json(job, "rtt_us") > 0);
        assert_true(command_json(job, "rtt_p99_us") >= command_json(job, "rtt_us"));
        assert_true(!PUSHES || command_json(job, "calls_per_s") > 0);
        assert_true(!PUSHES || command_json(job, "push_GBps") > 0);
        assert_true(command_json(job, "first_call_us") > 0);
    }
}

/* Small and large take different algorithms, and neither divides evenly. */
static void allreduce_checks_its_sums_and_counts_its_pipes(void **state) {
    const int cases[][2] = {{1, 10}, {2, 1}, {5, 7}, {5, 300007}};
    for (size_t i = 0; i < sizeof cases / sizeof *cases; i++) {
        int workers = cases[i][0];
        struct command *job = command_run(
            0, "MUSTER_TRANSPORT=%s muster run -n %d -- muster-bench allreduce --elements %d %s",
            transports[i % 2], workers, cases[i][1], i == 1 ? "" : "--rounds 2");
        assert_int_equal(command_json(job, "workers"), workers);
        assert_in_range(command_json(job, "pipes"), workers - 1, 2 * (workers - 1));
        assert_true(command_json(job, "seconds") > 0);
    }
}

static void misuse_is_refused_with_the_accepted_form(void **state) {
    const char *const cases[][2] = {
        {"", "topology"},
        {"race", "no command \"race\""},
        {"topology", "needs --shape"},
        {"topology --shape square", "none|ring|star|tree|random|dense, not \"square\""},
        {"topology --shape ring --rounds 0", "whole number from 1"},
        {"topology --shape ring --degree 2x", "whole number from 0"},
        {"topology --shape ring --hold soon", "a duration such as"},
        {"topology --shape ring --hold", "[--hold SECONDS]"},
        {"allreduce", "needs --elements"},
        {"calls --fast", "[--tuned]"},
        {"calls now", "unexpected \"now\""},
    };
    for (size_t i = 0; i < sizeof cases / sizeof *cases; i++)
        command_await(command_run(2, "muster-bench %s", cases[i][0]), cases[i][1]);
    command_await(command_run(1, "muster-bench calls"), "muster run -n 2");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        command_test(each_shape_opens_one_pipe_for_each_edge),
        command_test(a_random_shape_depends_only_on_its_seed),
        command_test(the_smallest_rings_call_only_others),
        command_test(a_mesh_opens_every_pipe_unasked),
        command_test(a_small_pool_evicts_and_loses_no_call),
        command_test(calls_reports_its_figures),
        command_test(allreduce_checks_its_sums_and_counts_its_pipes),
        command_test(misuse_is_refused_with_the_accepted_form),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
