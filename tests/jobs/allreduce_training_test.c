/* The allreduce_training example on small generated data. Each test runs in a fresh folder. */
#include <stdio.h>

#include "idx_files.h"

#define TRAINING "allreduce_training --data ."

static void eight_workers_train_on_four_declared_gpus(void **state) {
    idx_write_plain_set();
    struct command *job = command_run(
        0, "CUDA_VISIBLE_DEVICES=0,1,2,3 muster run --role trainer:8,gpus=0.5 -- " TRAINING);
    for (int rank = 0; rank < 8; rank++) {
        char seat[64];
        snprintf(seat, sizeof seat, "trainer%d has 0.5 of GPU %d\n", rank, rank / 2);
        command_await(job, seat);
    }
    command_await(job, ", 8 workers\n");
    idx_assert_learnt(job);
}

/* The lines of the epochs, without their counts of workers. */
static const char *losses(int workers, int batch) {
    struct command *job = command_run(0,
                                      "MUSTER_LOG=error muster run -n %d -- " TRAINING
                                      " --rate 0.01 --batch %d >log && "
                                      "cut -d, -f1 log",
                                      workers, batch);
    command_await(job, "epoch 10/10");
    return job->output;
}

static void several_workers_step_as_one_with_all_their_batches(void **state) {
    idx_write_plain_set();
    assert_string_equal(losses(5, 20), losses(1, 100));
}

static void every_survivor_names_a_worker_that_died(void **state) {
    idx_write_plain_set();
    struct command *workers[4];
    for (int rank = 0; rank < 4; rank++)
        workers[rank] = command_start(
            "MUSTER_STORE=%s MUSTER_WORLD_SIZE=4 MUSTER_RANK=%d exec " TRAINING " --epochs 1000000",
            command_store(), rank);
    command_await(workers[0], "epoch 1/");
    command_kill(workers[3]);
    for (int rank = 0; rank < 3; rank++)
        command_await(command_finish(workers[rank], 1), "worker3");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        folder_test(eight_workers_train_on_four_declared_gpus),
        folder_test(several_workers_step_as_one_with_all_their_batches),
        folder_test(every_survivor_names_a_worker_that_died),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
