#include "schedule.h"

#include <stdlib.h>
#include <unistd.h>

#include "fail.h"

bool schedule_take_flag(int flag, const char *text, void *settings) {
    struct schedule *schedule = settings;
    char *end;
    switch (flag) {
    case 'd':
        schedule->data = text;
        return *text || fail("--data takes a folder, not \"\"");
    case 'e':
        return flags_count("--epochs", text, 1, INT32_MAX, &schedule->epochs);
    case 'b':
        return flags_count("--batch", text, 1, INT32_MAX, &schedule->batch);
    case 's':
        return flags_count("--seed", text, 0, INT32_MAX, &schedule->seed);
    default:
        schedule->rate = strtod(text, &end);
        return (!*end && schedule->rate > 0 && schedule->rate <= 1e6) ||
               fail("--rate takes a number above 0 and up to 1e6, not \"%s\"", text);
    }
}

bool schedule_load(struct schedule *schedule) {
    if (!schedule->data && access(DEFAULT_DATA, F_OK) != 0)
        return fail("%s is missing: install Debian's dataset-fashion-mnist package, or name a "
                    "folder of IDX files with --data",
                    DEFAULT_DATA);
    if (!dataset_load(&schedule->dataset, schedule->data ? schedule->data : DEFAULT_DATA))
        return false;

    size_t examples = schedule->dataset.train.count;
    int32_t *order = schedule->order = calloc(examples, sizeof *order);
    if (!order)
        return fail("out of memory");
    unsigned short random_state[3] = {0x330e, schedule->seed & 0xffff, schedule->seed >> 16};
    for (size_t i = 0; i < examples; i++) {
        size_t other = (size_t)nrand48(random_state) % (i + 1);
        order[i] = order[other];
        order[other] = (int32_t)i;
    }
    schedule->epoch_batches = (examples + schedule->batch - 1) / schedule->batch;
    return true;
}

void schedule_free(struct schedule *schedule) {
    dataset_free(&schedule->dataset);
    free(schedule->order);
}

int32_t *schedule_batch(const struct schedule *schedule, size_t batch, size_t *count) {
    size_t first = batch % schedule->epoch_batches * schedule->batch;
    size_t left = schedule->dataset.train.count - first;
    *count = left < schedule->batch ? left : schedule->batch;
    return schedule->order + first;
}

double schedule_rate(const struct schedule *schedule, size_t done, size_t total) {
    return schedule->rate * (1 - (double)done / (double)total);
}
