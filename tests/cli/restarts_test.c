/* Workers that are started again, and one that never ends. */
#include "scratch.h"

static void a_failed_worker_comes_back_alone_under_its_name(void **state) {
    struct command *job =
        command_start("exec muster run --role t:3 --max-restarts 1 --label always sh -c 'echo "
                      "start; [ $MUSTER_RESTART_COUNT = 0 ] || exec 2>back; exec $WORKER await'");
    command_await(job, "t0 waits\n");
    command_await(job, "t1 waits\n");
    command_await(job, "t2 waits\n");
    assert_return_code(kill(command_worker(job, 1), SIGKILL), 0);
    command_run(0, "until grep -qs 't1 waits' back; do sleep 0.01; done");
    command_signal(job, SIGUSR1);
    command_finish(job, 0);
    assert_mentions(job, "(signal 9); restart 1 of 1 ", 1);
    assert_mentions(job, "] start\n", 4);
    assert_mentions(job, " of 3\n", 3);
}

static void a_worker_that_runs_out_of_restarts_stops_the_job(void **state) {
    struct command *run = command_run(
        5, "muster run -n 2 --max-restarts 2 --log-dir . sh -c 'echo $MUSTER_RESTART_COUNT; "
           "[ $RANK = 1 ] && exit 5; " IDLE "'");
    assert_mentions(run, "; restart ", 2);
    assert_mentions(run, "; stopping the job\n", 1);
    assert_prints(0, "0\n1\n2\n", "cat worker1.log");
}

static void what_a_failed_worker_left_in_its_group_is_gone_before_it_returns(void **state) {
    command_run(0, "muster run -n 1 --max-restarts 1 sh -c '[ -e pids ] || { sleep 1000 & echo $! "
                   ">pids; exit 1; }; while [ -e /proc/$(cat pids) ]; do sleep 0.01; done'");
    assert_all_gone(1);
}

static void an_interruption_ends_the_restarting(void **state) {
    struct command *run = command_start("exec muster run -n 1 --max-restarts 9 sh -c '[ "
                                        "$MUSTER_RESTART_COUNT = 0 ] && exit 1; exec sleep 1000'");
    command_await(run, "restart 1 of 9");
    command_signal(run, SIGTERM);
    assert_mentions(command_finish(run, 128 + SIGTERM), "; restart ", 1);
}

static void a_launcher_says_whom_it_is_waiting_for(void **state) {
    const char *job = "exec muster run -n 2 --on-failure continue sh -c";
    struct command *frozen = command_start("%s '[ $RANK = 0 ] || kill -STOP $$'", job);
    struct command *stuck = command_start("%s '[ $RANK = 0 ] || exec sleep 1000'", job);
    command_await(frozen, "muster: waiting for worker1 (pid ");
    command_await(stuck, "muster: 1 of 2 workers have ended; waiting for worker1\n");
    assert_return_code(kill(command_worker(frozen, 1), SIGCONT), 0);
    command_finish(frozen, 0);
    command_signal(stuck, SIGTERM);
    command_finish(stuck, 128 + SIGTERM);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        scratch_test(a_failed_worker_comes_back_alone_under_its_name),
        scratch_test(a_worker_that_runs_out_of_restarts_stops_the_job),
        scratch_test(what_a_failed_worker_left_in_its_group_is_gone_before_it_returns),
        scratch_test(an_interruption_ends_the_restarting),
        scratch_test(a_launcher_says_whom_it_is_waiting_for),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
