/* Failures, signals, and what is left afterwards. */
#include "scratch.h"

#include <sys/ptrace.h>
#include <sys/wait.h>

/* Starts two workers that run `setup` and then idle, and waits until both have got that far. */
static struct command *start_pair(const char *flags, const char *setup) {
    struct command *run = command_start(
        ": >pids; exec muster run -n 2 %s sh -c 'echo $$ >>pids; %s; echo ready $MUSTER_RANK; " IDLE
        "'",
        flags, setup);
    command_await(run, "ready 0\n");
    command_await(run, "ready 1\n");
    return run;
}

static void a_failure_stops_the_job_and_is_reported_after_its_output(void **state) {
    struct command *run = command_run(
        7, "muster run -n 3 sh -c '" AWAIT "trap \"exit 9\" TERM; echo $$ >>pids; : >$MUSTER_RANK; "
           "[ $MUSTER_RANK = 1 ] && await 0 2 && echo $$ >culprit && echo oh >&2 && exit 7; " IDLE
           "' 2>log");
    assert_string_equal(run->output, "");
    assert_prints(0,
                  "[worker1] oh\n"
                  "muster: worker1 (rank 1, pid PID) exited with status 7; stopping the job\n",
                  "sed s/$(cat culprit)/PID/ log");
    assert_all_gone(3);
}

static void a_fatal_signal_is_named(void **state) {
    assert_mentions(command_run(128 + SIGKILL, "muster run -n 1 sh -c 'kill -9 $$'"),
                    ") was killed by SIGKILL (signal 9)\n", 1);
}

static void a_survivor_that_saw_the_death_is_not_blamed(void **state) {
    for (int round = 0; round < 5; round++) {
        assert_mentions(command_run(3, "muster run -n 6 $WORKER 4 3"), "muster: worker4 (", 1);
        assert_mentions(command_run(128 + SIGKILL, "muster run -n 6 $WORKER 5 -9"),
                        "muster: worker5 (", 1);
    }
}

static void a_worker_that_is_slow_to_exit_is_blamed_all_the_same(void **state) {
    static const char *const flags[] = {"--on-failure stop", "--on-failure continue"};
    for (size_t i = 0; i < sizeof flags / sizeof *flags; i++) {
        struct command *run = start_pair(flags[i], "trap \"exit 1\" USR1");
        pid_t survivor = command_worker(run, 0), victim = command_worker(run, 1);
        /* The launcher cannot reap a traced child until the tracer has. */
        if (ptrace(PTRACE_SEIZE, victim, NULL, NULL) < 0)
            skip();
        assert_return_code(kill(victim, SIGKILL), 0);
        assert_return_code(waitid(P_PID, (id_t)victim, &(siginfo_t){0}, WEXITED | WNOWAIT), 0);
        command_run(0, "kill -USR1 %d; while [ -e /proc/%d ]; do sleep 0.01; done; sleep 0.2",
                    survivor, survivor);
        assert_int_equal(waitpid(victim, NULL, 0), victim);
        assert_mentions(command_finish(run, 128 + SIGKILL), "muster: worker1 (", 1);
    }
}

static void of_like_failures_seen_together_the_first_is_blamed(void **state) {
    struct command *run = start_pair("", "trap \"exit 1\" USR1; echo $$ >pid$MUSTER_RANK");
    command_run(
        0,
        "kill -STOP %d; for p in $(cat pid1 pid0); do kill -USR1 $p; "
        "until grep -q '^State:.Z' /proc/$p/status; do sleep 0.01; done; done; kill -CONT %d",
        run->pid, run->pid);
    assert_mentions(command_finish(run, 1), "muster: worker1 (", 1);
}

static void a_worker_that_ignores_the_request_is_killed_after_the_grace(void **state) {
    struct command *run = start_pair("--grace 100ms", "trap \"\" TERM");
    command_signal(run, SIGTERM);
    assert_mentions(command_finish(run, 128 + SIGKILL), "killing worker0, worker1, which", 1);
    assert_all_gone(2);
}

static void a_second_ctrl_c_kills_at_once(void **state) {
    struct command *run = start_pair("--grace none", "trap \"\" INT");
    command_run(0, "until grep -q '^State:.Z' /proc/%d/status; do kill -INT %d; sleep 0.05; done",
                run->pid, run->pid);
    command_finish(run, 128 + SIGKILL);
    assert_all_gone(2);
}

static void an_interrupted_job_whose_workers_exit_0_exits_0(void **state) {
    static const int signals[] = {SIGINT, SIGTERM, SIGHUP, SIGQUIT};
    for (size_t i = 0; i < sizeof signals / sizeof *signals; i++) {
        signal(signals[i], SIG_DFL);
        struct command *run = start_pair(
            "",
            "ulimit -c 0; for s in INT TERM HUP QUIT; do trap \"echo got $s; exit 0\" $s; done");
        command_signal(run, signals[i]);
        command_finish(run, 0);
        assert_mentions(run, "got ", 2);
        assert_mentions(run, sigabbrev_np(signals[i]), 3);
    }
}

static void user_signals_are_forwarded_and_stop_nothing(void **state) {
    struct command *run =
        start_pair("--label always", "trap \"echo one\" USR1; trap \"echo two\" USR2");
    command_signal(run, SIGUSR1);
    command_await(run, "[worker0] one\n");
    command_await(run, "[worker1] one\n");
    command_signal(run, SIGUSR2);
    command_await(run, "[worker0] two\n");
    command_await(run, "[worker1] two\n");
    assert_mentions(run, "stopping", 0);
    command_signal(run, SIGTERM);
    command_finish(run, 128 + SIGTERM);
}

static void a_job_under_nohup_survives_a_hangup(void **state) {
    assert_prints(0, "alive\n", "nohup muster run -n 1 sh -c 'kill -HUP $PPID $$; echo alive'");
}

static void ctrl_z_suspends_the_workers_too(void **state) {
    struct command *run = start_pair("", ":");
    command_signal(run, SIGTSTP);
    const char *await_state = "until grep -q \"^State:.$s\" /proc/$p/status; do sleep 0.01; done";
    command_run(0, "s=T; for p in %d $(cat pids); do %s; done", run->pid, await_state);
    command_signal(run, SIGCONT);
    command_run(0, "s=S; for p in $(cat pids); do %s; done", await_state);
    command_signal(run, SIGTERM);
    command_finish(run, 128 + SIGTERM);
}

static void no_grandchild_outlives_an_interruption(void **state) {
    for (int number = SIGINT; number <= SIGTERM; number += SIGTERM - SIGINT) {
        struct command *run =
            start_pair("--grace 1s", "sleep 1000 & echo $! >>pids; "
                                     "(trap \"\" TERM; setsid sleep 1000 & echo $! >>pids)");
        command_signal(run, number);
        command_finish(run, 128 + number);
        assert_all_gone(6);
    }
}

static void no_worker_outlives_a_killed_launcher(void **state) {
    struct command *run = start_pair("", "echo ready $MUSTER_RANK; exec sleep 1000");
    command_signal(run, SIGKILL);
    command_finish(run, 128 + SIGKILL);
    command_run(0, "for p in $(cat pids); do while grep -qs '^State:.[^Z]' /proc/$p/status; do "
                   "sleep 0.01; done; done");
    assert_all_gone(2);
}

static void what_a_successful_job_leaves_running_is_stopped(void **state) {
    assert_prints(0, "muster: stopping what the workers left running\n",
                  "muster run -n 2 sh -c 'sleep 1000 & echo $! >>pids'");
    assert_all_gone(2);
}

static void a_child_from_before_the_job_is_spared(void **state) {
    struct command *run = command_start(AWAIT "{ await go; echo spared; } & "
                                              "exec muster run -n 1 sh -c 'exit 3'");
    command_run(0, "until grep -q '^State:.Z' /proc/%d/status; do sleep 0.01; done; touch go",
                run->pid);
    assert_mentions(command_finish(run, 3), "spared", 1);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        scratch_test(a_failure_stops_the_job_and_is_reported_after_its_output),
        scratch_test(a_fatal_signal_is_named),
        scratch_test(a_survivor_that_saw_the_death_is_not_blamed),
        scratch_test(a_worker_that_is_slow_to_exit_is_blamed_all_the_same),
        scratch_test(of_like_failures_seen_together_the_first_is_blamed),
        scratch_test(a_worker_that_ignores_the_request_is_killed_after_the_grace),
        scratch_test(a_second_ctrl_c_kills_at_once),
        scratch_test(an_interrupted_job_whose_workers_exit_0_exits_0),
        scratch_test(user_signals_are_forwarded_and_stop_nothing),
        scratch_test(a_job_under_nohup_survives_a_hangup),
        scratch_test(ctrl_z_suspends_the_workers_too),
        scratch_test(no_grandchild_outlives_an_interruption),
        scratch_test(no_worker_outlives_a_killed_launcher),
        scratch_test(what_a_successful_job_leaves_running_is_stopped),
        scratch_test(a_child_from_before_the_job_is_spared),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
