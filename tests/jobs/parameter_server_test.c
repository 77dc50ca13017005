/* The parameter_server example on small generated data. Each test runs in a fresh folder. */
#include <string.h>

#include "idx_files.h"

#define TRAIN_IMAGES "train-images-idx3-ubyte"
#define TRAIN_LABELS "train-labels-idx1-ubyte"
#define TEST_IMAGES "t10k-images-idx3-ubyte"
#define TEST_LABELS "t10k-labels-idx1-ubyte"

/* Its progress lines fill the pipe several times over, so training cannot end before the test has
 * read them. That leaves the test all the time it needs to kill and add trainers. */
#define LONG_TRAINING "parameter_server --data . --epochs 600 --batch 100"

static const char *const modes[] = {"sync", "async"};

static struct command *train(int trainers, const char *flags) {
    struct command *job =
        command_run(0, "muster run -n %d -- parameter_server --data . %s", trainers + 1, flags);
    idx_assert_learnt(job);
    return job;
}

#ifdef WITH_GRPC
static void both_modes_train_over_grpc(void **state) {
    idx_write_plain_set();
    for (size_t i = 0; i < 2; i++)
        idx_assert_learnt(command_run(
            0, "MUSTER_TRANSPORT=grpc muster run -n 3 -- parameter_server --data . --mode %s",
            modes[i]));
}
#endif

static void both_modes_train_with_any_number_of_trainers(void **state) {
    idx_write_plain_set();
    command_await(train(1, "--mode sync"), ", 1 trainer\n");
    command_await(train(2, "--mode=sync --epochs 3"), "epoch 3/3");
    command_await(train(16, "--batch 7"), ", 16 trainers\n");
    command_await(train(1, "--mode async"), "asynchronous");
    command_await(train(16, "--mode async --batch 7"), "epoch 10/10");
}

static void gzipped_files_of_another_size_and_spelling_train(void **state) {
    struct idx_set set = {IDX_UINT8, .rows = 16, .columns = 4, .classes = 26, .first_label = 1};
    idx_write_set(&set, "emnist-letters-", "test", ".", ".gz");
    command_await(train(2, ""), "500 images of 16x4 in 26 classes");
}

static void every_element_type_trains(void **state) {
    const enum idx_type types[] = {IDX_INT8, IDX_INT16, IDX_INT32, IDX_FLOAT32, IDX_FLOAT64};
    for (size_t i = 0; i < sizeof types / sizeof *types; i++) {
        struct idx_set set = {types[i], .rows = 2, .columns = 2, .classes = 4, .first_label = -1};
        idx_write_set(&set, "", "t10k", "-", "");
        command_await(train(1, ""), "in 4 classes");
    }
}

static void accuracy_is_measured_on_the_test_set(void **state) {
    idx_write_plain_set();
    struct idx_set mislabelled = idx_plain;
    mislabelled.classes = 1; /* right for every third image */
    idx_write_labels(TEST_LABELS, &mislabelled, 100);
    struct command *job = command_run(0, "muster run -n 2 -- parameter_server --data .");
    command_await(job, "test accuracy 0.3400\n");
}

static void assert_refused(const char *complaint) {
    command_await(command_run(1, "parameter_server --data ."), complaint);
}

static void a_prefix_picks_one_of_several_sets(void **state) {
    idx_write_set(&idx_plain, "digits-", "test", "-", ".gz");
    idx_write_set(&(struct idx_set){IDX_UINT8, 3, 3, .classes = 2}, "signs-", "test", "-", "");
    assert_refused("--data ./digits-");
    command_await(train(1, "--data ./signs"), "3x3 in 2 classes");
}

static void broken_files_are_named_with_the_cause(void **state) {
    const char *const cases[][2] = {
        {"rm " TEST_LABELS, "test labels are missing: expected a file such as " TEST_LABELS},
        {"truncate -s 1016 " TRAIN_IMAGES,
         TRAIN_IMAGES " is truncated: it holds 1000 of the 17500"},
        {"truncate -s 6 " TEST_IMAGES, TEST_IMAGES " is truncated: it ends in its header"},
        {"truncate -s 0 " TRAIN_LABELS, TRAIN_LABELS " is truncated"},
        {"truncate -s +1 " TRAIN_LABELS, TRAIN_LABELS " is corrupt: it holds more"},
        {"echo '<html>' >" TRAIN_IMAGES, TRAIN_IMAGES " is not an IDX file"},
        {"gzip " TEST_IMAGES " && truncate -s 500 *.gz", TEST_IMAGES ".gz is truncated"},
        {"gzip " TEST_IMAGES " && truncate -s -4 *.gz", TEST_IMAGES ".gz is truncated"},
        {"gzip " TEST_IMAGES " && truncate -s -8 *.gz && printf 12345678 >>" TEST_IMAGES ".gz",
         TEST_IMAGES ".gz is corrupt"},
        {"cp " TEST_LABELS " " TRAIN_LABELS, "500 images, but ./" TRAIN_LABELS " holds 100 labels"},
        {"cp " TEST_LABELS " " TEST_IMAGES, TEST_IMAGES " holds no images"},
        {"cp " TEST_IMAGES " " TEST_LABELS, TEST_LABELS " holds no labels"},
        {"printf '\\0\\0\\10\\1\\0\\0\\0\\0' >" TEST_LABELS, TEST_LABELS " is empty"},
        {"printf '\\0\\0\\10\\2\\177\\0\\0\\0\\177\\0\\0\\0' >" TEST_IMAGES, "it holds 0 of the"},
        {"printf '\\0\\0\\10\\4zzzzzzzzzzzzzzzz' >" TEST_IMAGES, "impossible size"},
    };
    for (size_t i = 0; i < sizeof cases / sizeof *cases; i++) {
        idx_write_plain_set();
        command_run(0, "rm -f *.gz && %s", cases[i][0]);
        assert_refused(cases[i][1]);
    }

    idx_write_plain_set();
    idx_write_images(TEST_IMAGES, &(struct idx_set){IDX_UINT8, 7, 5, .classes = 3}, 100);
    assert_refused("images of 5x7, but ./" TEST_IMAGES " holds images of 7x5");
    command_await(command_run(1, "parameter_server --data absent"), "absent: No such file");
}

static void a_lone_worker_says_how_to_run_a_job(void **state) {
    idx_write_plain_set();
    assert_refused("muster run -n 5 -- parameter_server");
    command_await(command_run(1, "muster run -n 2 -- parameter_server --data . --shards 2"),
                  "muster run -n 6 -- parameter_server --shards 2");
}

static void bad_flags_are_refused_with_the_accepted_form(void **state) {
    command_await(command_run(0, "parameter_server --help"), "--mode async");
    command_await(command_run(2, "parameter_server --mode fast"), "sync or async, not \"fast\"");
    command_await(command_run(2, "parameter_server --epochs 0"), "whole number from 1");
    command_await(command_run(2, "parameter_server --shards 65"), "from 1 to 64");
    command_await(command_run(2, "parameter_server --rate nan"), "a number above 0");
    command_await(command_run(2, "parameter_server --speed"), "usage:");
}

/* Each mode gets a job of its own. */
static struct command *start_sharded(const char *size, int rank, const char *mode, int shards) {
    return command_start("MUSTER_STORE=%s MUSTER_JOB=%s %s MUSTER_RANK=%d exec " LONG_TRAINING
                         " --mode %s --shards %d",
                         command_store(), mode, size, rank, mode, shards);
}

static struct command *start_worker(const char *size, int rank, const char *mode) {
    return start_sharded(size, rank, mode, 1);
}

static void training_outlives_a_killed_trainer(void **state) {
    idx_write_plain_set();
    for (size_t i = 0; i < 2; i++) {
        struct command *workers[4];
        for (int rank = 0; rank < 4; rank++)
            workers[rank] = start_worker("MUSTER_WORLD_SIZE=4", rank, modes[i]);
        command_await(workers[0], ", 3 trainers\n");
        command_kill(workers[2]);

        idx_assert_learnt(command_finish(workers[0], 0));
        command_await(workers[0], "lost the trainer of rank 2\n");
        command_await(workers[0], ", 2 trainers\n");
        command_await(workers[0], "epoch 600/600");
        command_finish(workers[1], 0);
        command_finish(workers[3], 0);
    }
}

static void a_trainer_added_later_takes_over(void **state) {
    idx_write_plain_set();
    for (size_t i = 0; i < 2; i++) {
        struct command *first = start_worker("MUSTER_ELASTIC=on", 1, modes[i]);
        struct command *server = start_worker("MUSTER_ELASTIC=on", 0, modes[i]);
        command_await(server, "epoch 1/");
        command_kill(first);
        command_await(server, "lost the trainer of rank 1\nwaiting for a trainer");

        struct command *second = start_worker("MUSTER_ELASTIC=on", 1, modes[i]);
        idx_assert_learnt(command_finish(server, 0));
        command_finish(second, 0);
    }
}

static void either_side_fails_when_the_other_is_gone_for_good(void **state) {
    idx_write_plain_set();
    const char *const complaints[] = {"worker0", "every trainer has gone"};
    for (int victim = 0; victim < 2; victim++) {
        struct command *workers[] = {start_worker("MUSTER_WORLD_SIZE=2", 0, modes[victim]),
                                     start_worker("MUSTER_WORLD_SIZE=2", 1, modes[victim])};
        command_await(workers[0], "epoch 1/");
        command_kill(workers[victim]);
        command_await(command_finish(workers[!victim], 1), complaints[victim]);
    }
}

/* With one trainer the order of the steps is fixed. 144 weights do not divide evenly by 5. */
static void shards_change_nothing_that_is_learnt(void **state) {
    idx_write_plain_set();
    const char *run = "MUSTER_LOG=error muster run -n", *program = "parameter_server --data .";
    struct command *one = command_run(0, "%s 2 -- %s --rate 0.01", run, program);
    struct command *five = command_run(0, "%s 6 -- %s --rate 0.01 --shards 5", run, program);
    idx_assert_learnt(five);
    assert_string_equal(five->output, one->output);
    command_await(train(6, "--shards 3"), ", 4 trainers\n");
    command_await(train(6, "--shards 3 --mode async"), "epoch 10/10");
}

static void sharded_training_outlives_a_killed_trainer(void **state) {
    idx_write_plain_set();
    struct command *workers[4];
    for (int rank = 0; rank < 4; rank++)
        workers[rank] = start_sharded("MUSTER_WORLD_SIZE=4", rank, "sync", 2);
    command_await(workers[0], ", 2 trainers\n");
    command_kill(workers[2]);

    idx_assert_learnt(command_finish(workers[0], 0));
    command_await(workers[0], "lost the trainer of rank 2\n");
    command_finish(workers[1], 0);
    command_finish(workers[3], 0);
}

static void shards_and_trainers_may_join_an_elastic_job_late(void **state) {
    idx_write_plain_set();
    struct command *server = start_sharded("MUSTER_ELASTIC=on", 0, "async", 2);
    command_await(server, "waiting for the shards");
    struct command *shard = start_sharded("MUSTER_ELASTIC=on", 1, "async", 2);
    command_await(server, "waiting for a trainer");
    struct command *trainer = start_sharded("MUSTER_ELASTIC=on", 2, "async", 2);
    idx_assert_learnt(command_finish(server, 0));
    command_finish(shard, 0);
    command_finish(trainer, 0);
}

static void the_death_of_a_shard_ends_even_an_elastic_job(void **state) {
    idx_write_plain_set();
    struct command *workers[3];
    for (int rank = 0; rank < 3; rank++)
        workers[rank] = start_sharded("MUSTER_ELASTIC=on", rank, "sync", 2);
    command_await(workers[0], "epoch 1/");
    command_kill(workers[1]);
    command_await(command_finish(workers[0], 1), "training stopped: ");
    assert_true(strstr(workers[0]->output, "worker1") ||
                strstr(workers[0]->output, "the shard of rank 1"));
    command_finish(workers[2], 1);
}

int main(void) {
    const struct CMUnitTest tests[] = {
#ifdef WITH_GRPC
        folder_test(both_modes_train_over_grpc),
#endif
        folder_test(both_modes_train_with_any_number_of_trainers),
        folder_test(gzipped_files_of_another_size_and_spelling_train),
        folder_test(every_element_type_trains),
        folder_test(accuracy_is_measured_on_the_test_set),
        folder_test(a_prefix_picks_one_of_several_sets),
        folder_test(broken_files_are_named_with_the_cause),
        folder_test(a_lone_worker_says_how_to_run_a_job),
        folder_test(bad_flags_are_refused_with_the_accepted_form),
        folder_test(training_outlives_a_killed_trainer),
        folder_test(a_trainer_added_later_takes_over),
        folder_test(either_side_fails_when_the_other_is_gone_for_good),
        folder_test(shards_change_nothing_that_is_learnt),
        folder_test(sharded_training_outlives_a_killed_trainer),
        folder_test(shards_and_trainers_may_join_an_elastic_job_late),
        folder_test(the_death_of_a_shard_ends_even_an_elastic_job),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
