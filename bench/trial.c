#include "trial.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "complain.h"
#include "statistics.h"

#define MAX_SAMPLES 2000000
#define WARM_UP_SHARE 0.2
#define WINDOW_TRIALS 9
#define PUSH_BYTES ((size_t)64 << 20)
#define LEAST_PUSHES 9
#define LEAST_SWEEP_PUSHES 5

const char *const measure_names[] = {"headline", "latency", "sweep", NULL};

bool trial_ask(struct trial *trial, struct question *question) {
    if (trial->sample_count == MAX_SAMPLES ||
        (trial->sequence >= trial->least && trial->clock >= trial->end))
        return false;
    *question = question_make(++trial->sequence, trial->bulk_size, trial->thorough);
    bulk_write(question, trial->bulk);
    if (trial->sequence % trial->width == 0)
        trial->clock = now();
    return true;
}

bool trial_answer(struct trial *trial, const struct question *question, const void *answer,
                  size_t size) {
    if (trial->width == 1)
        trial->samples[trial->sample_count++] = now() - trial->clock;
    return (size == sizeof *question && memcmp(answer, question, size) == 0) ||
           fail("the answer to call %" PRIu64 " differs from what was sent", question->sequence);
}

struct series {
    struct trial trial;
    struct carrier carrier;
    double rate; /* of the latest trial, in calls a second */
};

static bool run(struct series *series, size_t width, uint64_t least, double seconds) {
    struct trial *trial = &series->trial;
    uint64_t first = trial->sequence;
    double start = now();
    trial->width = width;
    trial->least = first + least;
    trial->clock = start;
    trial->end = start + seconds;
    trial->sample_count = 0;
    bool ok = series->carrier.carry(trial, series->carrier.context);
    series->rate = (double)(trial->sequence - first) / (now() - start);
    return ok;
}

static bool warm_up_and_run(struct series *series, size_t width, uint64_t least, double seconds) {
    return run(series, width, width, seconds * WARM_UP_SHARE) && run(series, width, least, seconds);
}

static double sample_at(struct series *series, double fraction) {
    return quantile(series->trial.samples, series->trial.sample_count, fraction);
}

static bool time_round_trips(struct series *series, double seconds, struct figures *figures) {
    if (!warm_up_and_run(series, 1, 1, seconds))
        return false;
    figures->round_trip = sample_at(series, 0.5);
    figures->round_trip_p99 = sample_at(series, 0.99);
    figures->round_trips_per_second = series->rate;
    return true;
}

/* The median of several short trials, so that one interruption does not count against a library. */
static bool time_window(struct series *series, double seconds, struct figures *figures) {
    double rates[WINDOW_TRIALS];
    if (!run(series, MAX_WIDTH, MAX_WIDTH, seconds * WARM_UP_SHARE))
        return false;
    for (int i = 0; i < WINDOW_TRIALS; i++) {
        if (!run(series, MAX_WIDTH, MAX_WIDTH, seconds / WINDOW_TRIALS))
            return false;
        rates[i] = series->rate;
    }
    figures->calls_per_second = quantile(rates, WINDOW_TRIALS, 0.5);
    return true;
}

/* The thorough push also touches both buffers for the first time, so it is not counted. */
static bool time_pushes(struct series *series, size_t size, uint64_t least, double seconds,
                        double *median) {
    series->trial.bulk_size = size;
    series->trial.thorough = true;
    if (!run(series, 1, 1, 0))
        return false;
    series->trial.thorough = false;
    if (!warm_up_and_run(series, 1, least, seconds))
        return false;
    *median = sample_at(series, 0.5);
    return true;
}

static size_t sweep_size(int step) {
    return MAX_BULK >> 2 * (SWEEP_SIZES - 1 - step);
}

static bool run_series(struct series *series, double seconds, struct figures *figures) {
    if (!run(series, 1, 1, 0))
        return false;
    figures->first_call = sample_at(series, 0.5);

    if (figures->measure == MEASURE_SWEEP) {
        for (int i = 0; i < SWEEP_SIZES; i++)
            if (!time_pushes(series, sweep_size(i), LEAST_SWEEP_PUSHES, seconds / SWEEP_SIZES,
                             &figures->sweep[i]))
                return false;
        return true;
    }
    return time_round_trips(series, seconds, figures) &&
           (figures->measure == MEASURE_LATENCY ||
            (time_window(series, seconds, figures) &&
             time_pushes(series, PUSH_BYTES, LEAST_PUSHES, seconds / 2, &figures->push)));
}

bool figures_take(struct figures *figures, struct carrier carrier, double seconds) {
    struct series series = {.carrier = carrier};
    series.trial.bulk = malloc(MAX_BULK);
    series.trial.samples = malloc(MAX_SAMPLES * sizeof *series.trial.samples);
    bool ok = series.trial.bulk && series.trial.samples ? run_series(&series, seconds, figures)
                                                        : fail("out of memory");
    figures->calls = series.trial.sequence;
    free(series.trial.bulk);
    free(series.trial.samples);
    return ok;
}

void figures_print(const struct figures *figures, const char *fields) {
    printf("{%s", fields);
    if (figures->measure == MEASURE_SWEEP)
        for (int i = 0; i < SWEEP_SIZES; i++)
            printf("\"push_%zu_us\": %.3f, ", sweep_size(i), figures->sweep[i] * 1e6);
    else
        printf("\"rtt_us\": %.3f, \"rtt_p99_us\": %.3f, \"rtt_mean_us\": %.3f, ",
               figures->round_trip * 1e6, figures->round_trip_p99 * 1e6,
               1e6 / figures->round_trips_per_second);
    if (figures->measure == MEASURE_HEADLINE)
        printf("\"calls_per_s\": %.0f, \"push_GBps\": %.3f, ", figures->calls_per_second,
               PUSH_BYTES / figures->push / 1e9);
    printf("\"first_call_us\": %.1f, \"calls\": %" PRIu64 "}\n", figures->first_call * 1e6,
           figures->calls);
    fflush(stdout);
}
