/* Jobs that go on after a failure, grow, and take replacements. */
#include "scratch.h"

#include <muster/muster.h>

#define ADD "to add workers: "

static void the_others_go_on_and_the_first_failure_gives_the_status(void **state) {
    struct command *run =
        command_start("muster run -n 3 --on-failure continue sh -c '" AWAIT "case $MUSTER_RANK in "
                      "0) await third; echo survived;; 1) await first; exit 7;; "
                      "2) : >first; await second; sleep 0.2; kill -9 $$;; esac'");
    command_await(run, ") exited with status 7; the others go on\n");
    command_run(0, "touch second");
    command_await(run, ") was killed by SIGKILL (signal 9); the others go on\n");
    command_run(0, "touch third");
    command_finish(run, 7);
    assert_mentions(run, "muster: worker1 (rank 1, ", 1);
    assert_mentions(run, "muster: worker2 (rank 2, ", 1);
    assert_mentions(run, "survived\n", 1);
}

static void survivors_that_give_up_are_reported_but_not_blamed(void **state) {
    struct command *run = command_run(3, "muster run -n 4 --on-failure continue $WORKER 2 3");
    assert_mentions(run, "exited with status 3", 1);
    assert_mentions(run, "exited with status 1", 3);
}

static void an_elastic_job_continues_unless_it_is_told_to_stop(void **state) {
    const char *script = "sh -c '" AWAIT "[ $MUSTER_RANK = 1 ] && exit 5; await go; echo survived'";
    assert_mentions(command_run(5, "muster run -n 2 --elastic --on-failure stop %s", script),
                    "; stopping the job\n", 1);
    struct command *run = command_start("muster run -n 2 --elastic %s", script);
    command_await(run, "; the others go on\n");
    command_run(0, "touch go");
    assert_mentions(command_finish(run, 5), "survived\n", 1);
}

static void elastic_workers_get_no_world_size(void **state) {
    const char *script =
        "sh -c 'echo $MUSTER_ELASTIC $MUSTER_RANK $MUSTER_WORLD_SIZE' 2>log | sort";
    assert_prints(0, "on 0\non 1\n", "MUSTER_WORLD_SIZE=9 muster run -n 2 --elastic %s", script);
    assert_prints(0, "on 0\n", "MUSTER_ELASTIC=yes muster run -n 1 %s", script);
    assert_prints(0, "0 1\n", "MUSTER_ELASTIC=on muster run -n 1 --world-size 1 %s", script);
    assert_prints(0, "on 7\n", "muster run -n 1 --elastic --first-rank 7 %s", script);
}

static void the_printed_command_adds_a_worker_before_any_has_joined(void **state) {
    struct command *first = command_start("muster run -n 2 --elastic --job \"it's\" sh -c '" AWAIT
                                          "echo \"$MUSTER_JOB $MUSTER_RANK\" >&2; await go'");
    struct command *second = command_follow(first, ADD);
    command_await(second, "[worker2] it's 2\n");
    struct command *third = command_follow(second, ADD);
    command_await(third, "[worker3] it's 3\n");
    command_run(0, "touch go");
    assert_mentions(command_finish(first, 0), "for others, start the job with --store tcp://", 1);
    command_finish(second, 0);
    command_finish(third, 0);
}

static void an_added_launcher_that_outlasts_the_store_raises_no_alarm(void **state) {
    struct command *first = command_start("muster run -n 1 --elastic sh -c '" AWAIT
                                          "echo up >&2; await go$MUSTER_RANK'");
    struct command *second = command_follow(first, ADD);
    command_await(second, "[worker1] up\n");
    command_run(0, "touch go0");
    command_finish(first, 0);
    command_run(0, "touch go1");
    assert_mentions(command_finish(second, 0), "the store is gone", 0);
}

static void launchers_that_start_together_get_ranks_apart(void **state) {
    assert_prints(0, "0 1 2 3 4 5 6 7 8 9\n",
                  ": >ranks; for n in 1 2 3 4; do muster run -n $n --elastic --store %s --job j "
                  "sh -c '" AWAIT "echo $MUSTER_RANK >>ranks; await go' 2>>log & done; "
                  "until [ $(wc -l <ranks) = 10 ]; do sleep 0.01; done; touch go; wait; "
                  "echo $(sort ranks)",
                  command_store());
}

static void ranks_are_held_while_their_launcher_lives_and_no_longer(void **state) {
    const char *url = command_store();
    muster_store *store = muster_store_connect(&(muster_options){.store = url, .job = "j"});
    struct command *first =
        command_start("exec muster run -n 2 --elastic --store %s --job j sh -c "
                      "'[ $MUSTER_RANK = 0 ] && exec $WORKER 0 3; exec sleep 1000'",
                      url);
    command_await(first, "exited with status 3");

    /* The only member's death took the job's keys with it. */
    assert_int_equal(muster_store_wait(store, "muster/ranks/0", 60, NULL), MUSTER_OK);
    muster_store_free(store);
    const char *probe = "printenv MUSTER_RANK 2>log";
    assert_prints(0, "2\n", "muster run -n 1 --elastic --store %s --job j %s", url, probe);
    command_signal(first, SIGKILL);
    command_finish(first, 128 + SIGKILL);
    assert_prints(0, "0\n", "muster run -n 1 --elastic --store %s --job j %s", url, probe);
}

static void a_store_that_is_found_through_a_file_takes_ranks_by_flag(void **state) {
    struct command *first =
        command_start("muster run -n 2 --elastic --store file://$PWD/store printenv MUSTER_RANK");
    assert_mentions(command_finish(command_follow(first, ADD), 0), "starting rank 2 ", 1);
    command_finish(first, 0);
}

static void a_launcher_that_waits_for_its_store_can_be_interrupted(void **state) {
    struct command *run =
        command_start("url=$(muster run -n 1 printenv MUSTER_STORE); "
                      "MUSTER_STORE_HOST=no exec muster run -n 1 --elastic --store $url true");
    command_await(run, "still waiting for the store");
    command_signal(run, SIGINT);
    command_finish(run, 128 + SIGINT);
}

static void the_printed_command_replaces_a_dead_worker(void **state) {
    struct command *job = command_start("exec muster run -n 3 --on-failure continue $WORKER await");
    command_await(job, "worker1 waits\n");
    command_await(job, "worker0 waits\n");
    command_await(job, "worker2 waits\n");
    assert_return_code(kill(command_worker(job, 1), SIGKILL), 0);
    struct command *replacement = command_follow(job, "to replace worker1: ");
    command_await(replacement, "worker1 waits\n");
    command_signal(replacement, SIGUSR1);
    command_signal(job, SIGUSR1);
    assert_mentions(command_finish(replacement, 0), "worker1 of 3\n", 1);
    assert_mentions(command_finish(job, 128 + SIGKILL), " of 3\n", 2);
}

static void two_launchers_make_one_job_of_fixed_size(void **state) {
    assert_prints(0, "worker0 of 3\nworker1 of 3\nworker2 of 3\n",
                  "export MUSTER_STORE=%s MUSTER_JOB=j; { muster run -n 1 --world-size 3 $WORKER & "
                  "muster run -n 2 --world-size 3 --first-rank 1 $WORKER; wait; } 2>log | sort",
                  command_store());
}

int main(void) {
    const struct CMUnitTest tests[] = {
        scratch_test(the_others_go_on_and_the_first_failure_gives_the_status),
        scratch_test(survivors_that_give_up_are_reported_but_not_blamed),
        scratch_test(an_elastic_job_continues_unless_it_is_told_to_stop),
        scratch_test(elastic_workers_get_no_world_size),
        scratch_test(the_printed_command_adds_a_worker_before_any_has_joined),
        scratch_test(an_added_launcher_that_outlasts_the_store_raises_no_alarm),
        scratch_test(launchers_that_start_together_get_ranks_apart),
        scratch_test(ranks_are_held_while_their_launcher_lives_and_no_longer),
        scratch_test(a_store_that_is_found_through_a_file_takes_ranks_by_flag),
        scratch_test(a_launcher_that_waits_for_its_store_can_be_interrupted),
        scratch_test(the_printed_command_replaces_a_dead_worker),
        scratch_test(two_launchers_make_one_job_of_fixed_size),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
