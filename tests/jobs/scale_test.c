/* Large jobs over TCP, from a shell with the usual soft limit of 1,024 descriptors. */
#include <signal.h>

#include "command.h"
#include "connections.h"

#define LARGE 1024
#define DENSE 128
#define DENSE_PAIRS (DENSE * (DENSE - 1) / 2)

static struct command *start_topology(const char *variables, int workers, const char *flags) {
    return command_start("ulimit -Sn 1024 && MUSTER_TRANSPORT=tcp %s exec muster run -n %d -- "
                         "muster-bench topology --shape %s",
                         variables, workers, flags);
}

/* Counts while the job holds, and then sees it through. */
static struct connections count_and_finish(struct command *job, size_t workers) {
    command_await(job, "holding\n");

    /* With its store stopped the job cannot shut down, however long the count takes. */
    command_signal(job, SIGSTOP);
    struct connections connections = connections_count(job->pid);
    command_signal(job, SIGCONT);
    command_finish(job, 0);

    assert_int_equal(command_json(job, "workers"), workers);
    assert_int_equal(connections.workers, workers);
    assert_int_equal(connections.to_store, workers);
    assert_int_equal(connections.strays, 0);
    assert_int_equal(connections.pipes, connections.pairs);
    return connections;
}

static void assert_pipes(int workers, const char *flags, int calls, int pipes) {
    struct command *job = start_topology("", workers, flags);
    assert_int_equal(count_and_finish(job, (size_t)workers).pipes, pipes);
    assert_int_equal(command_json(job, "pipes"), pipes);
    assert_int_equal(command_json(job, "calls"), calls);
}

static void workers_that_make_no_call_connect_only_to_the_store(void **state) {
    assert_pipes(LARGE, "none --hold 2", 0, 0);
}

static void a_ring_adds_one_connection_for_each_edge(void **state) {
    assert_pipes(LARGE, "ring --hold 2", LARGE, LARGE);
}

static void a_star_adds_one_connection_for_each_edge(void **state) {
    assert_pipes(LARGE, "star --hold 2", LARGE - 1, LARGE - 1);
}

static void a_dense_job_has_one_pipe_for_each_pair(void **state) {
    assert_pipes(DENSE, "dense --hold 2", 2 * DENSE_PAIRS, DENSE_PAIRS);
}

static void a_dense_job_completes_within_a_pool_of_eight(void **state) {
    struct command *job = start_topology("MUSTER_MAX_PIPES=8", DENSE, "dense --hold 2");
    assert_in_range(count_and_finish(job, DENSE).busiest_worker, 1, 8);
    assert_int_equal(command_json(job, "calls"), 2 * DENSE_PAIRS);
    assert_in_range(command_json(job, "pipes_peak"), 1, 8);
}

/* Gives what join cost rank 0, among 16 and among many. */
static void compare_store_operations(const char *shape, int joins[2]) {
    const char *const keys[] = {"store_operations", "store_operations_peak",
                                "shutdown_store_operations"};
    struct command *small = command_finish(start_topology("", 16, shape), 0);
    struct command *large = command_finish(start_topology("", LARGE, shape), 0);
    for (size_t i = 0; i < sizeof keys / sizeof *keys; i++) {
        assert_true(command_json(small, keys[i]) > 0);
        assert_float_equal(command_json(large, keys[i]), command_json(small, keys[i]), 0);
    }
    joins[0] = (int)command_json(small, "join_store_operations");
    joins[1] = (int)command_json(large, "join_store_operations");
}

static void a_workers_store_operations_do_not_grow_with_the_job(void **state) {
    int quiet[2], ring[2];
    compare_store_operations("none", quiet);
    assert_true(quiet[0] > 0);
    assert_int_equal(quiet[1], quiet[0]);

    /* Rank 0's caller may be there, and be looked up, before its join has returned. */
    compare_store_operations("ring", ring);
    for (size_t i = 0; i < 2; i++)
        assert_in_range(ring[i], quiet[0], quiet[0] + 1);
}

/* The ring would take gigabytes at this size, so this is the tree. */
static void an_all_reduce_takes_at_most_four_pipes_a_worker(void **state) {
    struct command *job = command_run(0,
                                      "ulimit -Sn 1024 && MUSTER_TRANSPORT=tcp muster run -n %d -- "
                                      "muster-bench allreduce --elements 30007 --rounds 1",
                                      LARGE);
    assert_int_equal(command_json(job, "workers"), LARGE);
    assert_in_range(2 * command_json(job, "pipes"), 2 * (LARGE - 1), 4 * LARGE);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        command_test(workers_that_make_no_call_connect_only_to_the_store),
        command_test(a_ring_adds_one_connection_for_each_edge),
        command_test(a_star_adds_one_connection_for_each_edge),
        command_test(a_dense_job_has_one_pipe_for_each_pair),
        command_test(a_dense_job_completes_within_a_pool_of_eight),
        command_test(a_workers_store_operations_do_not_grow_with_the_job),
        command_test(an_all_reduce_takes_at_most_four_pipes_a_worker),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
