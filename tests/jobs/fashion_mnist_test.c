/* The examples that train, on their real data, with the default settings. */
#include <signal.h>
#include <stdlib.h>

#include "command.h"

static const char *const modes[] = {"sync", "async"};

static struct command *start_training(const char *flags, const char *mode) {
    struct command *job =
        command_start("exec muster run %s -- parameter_server --mode %s", flags, mode);
    command_await(job, "60000 images of 28x28 in 10 classes");
    return job;
}

/* A linear model scores above 0.86 only on the images that it was trained on. */
static void assert_accuracy(const struct command *job) {
    assert_in_range(command_figure(job, "test accuracy ") * 10000 + 0.5, 8300, 8600);
}

static void assert_accurate(const char *mode) {
    struct command *job = command_finish(start_training("-n 5", mode), 0);
    command_await(job, ", 4 trainers\n");
    assert_accuracy(job);
}

static void four_synchronous_trainers_reach_83_percent(void **state) {
    assert_accurate("sync");
}

static void four_asynchronous_trainers_reach_83_percent(void **state) {
    assert_accurate("async");
}

static void kill_a_trainer(const char *flags) {
    for (size_t i = 0; i < 2; i++) {
        struct command *job = start_training(flags, modes[i]);
        pid_t trainer = command_worker(job, 2);
        command_await(job, ", 3 trainers\n");
        assert_return_code(kill(trainer, SIGKILL), 0);

        assert_accuracy(command_finish(job, 128 + SIGKILL));
        command_await(job, "muster: worker2 (rank 2, pid ");
        command_await(job, "lost the trainer of rank 2\n");
        command_await(job, ", 2 trainers\n");
    }
}

static void a_job_of_fixed_size_reaches_83_percent_without_a_killed_trainer(void **state) {
    kill_a_trainer("-n 4 --on-failure continue");
}

static void an_elastic_job_reaches_83_percent_without_a_killed_trainer(void **state) {
    kill_a_trainer("-n 4 --elastic");
}

static void an_elastic_job_reaches_83_percent_with_an_added_trainer(void **state) {
    for (size_t i = 0; i < 2; i++) {
        struct command *job = start_training("-n 2 --elastic", modes[i]);
        pid_t first = command_worker(job, 1);
        command_await(job, "epoch 1/");

        /* Or training could be over before the newcomer has loaded its data. */
        assert_return_code(kill(first, SIGSTOP), 0);
        assert_return_code(setenv("MUSTER_LOG", "info", 1), 0);
        struct command *added = command_follow(job, "to add workers: ");
        assert_return_code(unsetenv("MUSTER_LOG"), 0);
        command_await(added, "as rank 2");
        assert_return_code(kill(first, SIGCONT), 0);

        assert_accuracy(command_finish(job, 0));
        command_await(job, ", 2 trainers\n");
        command_finish(added, 0);
    }
}

static void eight_equal_workers_reach_83_percent(void **state) {
    struct command *job = command_run(0, "CUDA_VISIBLE_DEVICES=0,1,2,3 muster run "
                                         "--role trainer:8,gpus=0.5 -- allreduce_training");
    command_await(job, ", 8 workers\n");
    assert_accuracy(job);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        command_test(four_synchronous_trainers_reach_83_percent),
        command_test(four_asynchronous_trainers_reach_83_percent),
        command_test(a_job_of_fixed_size_reaches_83_percent_without_a_killed_trainer),
        command_test(an_elastic_job_reaches_83_percent_without_a_killed_trainer),
        command_test(an_elastic_job_reaches_83_percent_with_an_added_trainer),
        command_test(eight_equal_workers_reach_83_percent),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
