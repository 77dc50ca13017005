/* What to train on, in which batches and how fast, and the flags that say so. Read-only once
 * loaded, so any thread may use it. */
#ifndef SCHEDULE_H
#define SCHEDULE_H

#include "dataset.h"
#include "flags.h"

#define DEFAULT_DATA "/usr/share/datasets/fashion-mnist"

/* clang-format off */
#define SCHEDULE_DEFAULTS {.epochs = 10, .batch = 32, .rate = 1, .seed = 1}

#define SCHEDULE_FLAGS                                                                             \
    {"data", required_argument, NULL, 'd'}, {"epochs", required_argument, NULL, 'e'},              \
    {"batch", required_argument, NULL, 'b'}, {"rate", required_argument, NULL, 'r'},               \
    {"seed", required_argument, NULL, 's'}, {"help", no_argument, NULL, 'h'}
/* clang-format on */

#define SCHEDULE_HELP                                                                              \
    "  --data DIR    training and test images and labels as IDX files, gzipped or not\n"           \
    "                (" DEFAULT_DATA "); DIR/PREFIX picks one of several sets\n"                   \
    "  --epochs N    passes over the training set (10)\n"                                          \
    "  --batch N     examples for each trainer in a step (32)\n"                                   \
    "  --rate R      the first step's size, which falls to zero by the last (1)\n"                 \
    "  --seed N      shuffles the training set (1)\n"                                              \
    "  --help        shows this\n"

struct schedule {
    const char *data;
    size_t epochs;
    size_t batch;
    double rate;
    size_t seed;

    /* Once loaded. */
    struct dataset dataset;
    int32_t *order; /* the training examples, shuffled */
    size_t epoch_batches;
};

/* A flag_taker for SCHEDULE_FLAGS. */
bool schedule_take_flag(int flag, const char *text, void *settings);

/* Loads the data and shuffles it, or says what is wrong. Free the schedule either way. */
bool schedule_load(struct schedule *schedule);
void schedule_free(struct schedule *schedule);

/* Gives the examples of a batch, and their count. Batches are numbered through all the epochs. */
int32_t *schedule_batch(const struct schedule *schedule, size_t batch, size_t *count);

/* The size of a step, when `done` of `total` parts of the training are over. */
double schedule_rate(const struct schedule *schedule, size_t done, size_t total);

#endif
