/* Data-parallel training with no server. Each worker takes its own batch, an all-reduce gives them
 * all the same mean gradient, bit for bit, and so their copies of the model stay the same. */
#include <stdlib.h>

#include <muster/muster.h>

#include "fail.h"
#include "model.h"
#include "schedule.h"

static const char usage[] =
    "usage: muster run -H localhost:8:4 --role trainer:8,gpus=0.5 -- allreduce_training "
    "[OPTION...]\n"
    "\n"
    "Trains softmax regression on any number of equal workers. The arithmetic is on the CPU.\n"
    "\n" SCHEDULE_HELP;

static const struct option flags[] = {SCHEDULE_FLAGS, {0}};

struct seat {
    char text[256];
};

/* Rank 0 lists the devices that the launcher gave each worker. */
static bool report_seats(muster_agent *agent, muster_group *group) {
    const char *devices = getenv("CUDA_VISIBLE_DEVICES"), *share = getenv("MUSTER_GPU_SHARE");
    struct seat own = {0};
    if (devices && *devices && share)
        snprintf(own.text, sizeof own.text, "%s has %s of GPU %s\n", muster_name(agent), share,
                 devices);

    size_t count = muster_group_rank(group) == 0 ? (size_t)muster_group_size(group) : 0;
    struct seat *seats = count ? calloc(count, sizeof *seats) : NULL;
    if (count && !seats)
        return fail("out of memory");
    bool ok = muster_gather(group, &(muster_tensor){.data = &own, .size = sizeof own},
                            &(muster_tensor){.data = seats, .size = count * sizeof *seats}, 0,
                            NULL) == MUSTER_OK;
    for (size_t i = 0; ok && i < count; i++)
        fputs(seats[i].text, stdout);
    free(seats);
    return ok || fail("%s", muster_last_error()->message);
}

static bool average(muster_group *group, void *values, size_t size, muster_dtype dtype) {
    muster_tensor tensor = {.data = values, .size = size, .dtype = dtype};
    return muster_all_reduce(group, &tensor, &tensor, MUSTER_MEAN, NULL) == MUSTER_OK ||
           fail("%s", muster_last_error()->message);
}

static bool train(muster_group *group, struct model *model, const struct schedule *schedule) {
    size_t rank = (size_t)muster_group_rank(group), workers = (size_t)muster_group_size(group);

    /* If the batches do not share out evenly, an epoch's last step repeats some of the first. */
    size_t steps = (schedule->epoch_batches + workers - 1) / workers;
    for (size_t epoch = 0; epoch < schedule->epochs; epoch++) {
        double loss = 0;
        for (size_t step = 0; step < steps; step++) {
            size_t count;
            const int32_t *examples = schedule_batch(schedule, step * workers + rank, &count);
            loss += model_differentiate(model, examples, count) / (double)steps;
            if (!average(group, model->gradient, model->length * sizeof(float), MUSTER_FLOAT32))
                return false;
            double rate = schedule_rate(schedule, epoch * steps + step, schedule->epochs * steps);
            model_descend(model->weights, model->gradient, model->length, (float)rate);
        }
        if (!average(group, &loss, sizeof loss, MUSTER_FLOAT64))
            return false;
        if (rank == 0)
            printf("epoch %zu/%zu: loss %.4f, %zu worker%s\n", epoch + 1, schedule->epochs, loss,
                   workers, workers == 1 ? "" : "s");
    }
    return true;
}

static bool run_worker(struct model *model, const struct schedule *schedule) {
    muster_agent *agent = muster_agent_new(NULL);
    muster_group *group = NULL;
    bool ok;
    if (!agent || muster_join(agent) || muster_group_new(agent, "trainers", NULL, &group))
        ok = fail("%s", muster_last_error()->message);
    else
        ok = report_seats(agent, group) && train(group, model, schedule) &&
             (muster_shutdown(agent) == MUSTER_OK || fail("%s", muster_last_error()->message));
    if (ok && muster_rank(agent) == 0)
        printf("test accuracy %.4f\n", model_test(model));
    muster_group_free(group);
    muster_agent_free(agent);
    return ok;
}

int main(int argc, char **argv) {
    setvbuf(stdout, NULL, _IOLBF, 0);
    struct schedule schedule = SCHEDULE_DEFAULTS;
    flags_parse(argc, argv, usage, flags, schedule_take_flag, &schedule);

    struct model model = {0};
    bool ok = schedule_load(&schedule) && model_init(&model, &schedule.dataset) &&
              run_worker(&model, &schedule);
    model_free(&model);
    schedule_free(&schedule);
    return ok ? EXIT_SUCCESS : EXIT_FAILURE;
}
