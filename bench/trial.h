/* Times calls in one way for Muster and for its peers. A trial decides what to ask and when to
 * stop; a carrier, one for each library, moves the questions. One thread at a time may touch a
 * trial. */
#ifndef BENCH_TRIAL_H
#define BENCH_TRIAL_H

#include "question.h"

#define MAX_WIDTH 64

struct trial {
    /* For the carrier. */
    size_t width;        /* calls to keep in flight */
    unsigned char *bulk; /* ordinary heap memory, sent with a question that has a bulk size */

    /* The trial's own. */
    size_t bulk_size;
    bool thorough;
    uint64_t sequence; /* of the latest question */
    uint64_t least;    /* the trial goes on at least to this sequence, and until `end` */
    double end;
    double clock;    /* when it was last read */
    double *samples; /* round trips, if the width is 1 */
    size_t sample_count;
};

/* Gives the next question, to be sent at once, or false when the trial is over. */
bool trial_ask(struct trial *trial, struct question *question);

/* Takes an answer as soon as it has come. Says so and returns false if it is wrong. */
bool trial_answer(struct trial *trial, const struct question *question, const void *answer,
                  size_t size);

struct carrier {
    /* Keeps `width` calls in flight until the trial is over, and waits for the last answers. */
    bool (*carry)(struct trial *trial, void *context);
    void *context;
};

enum measure {
    MEASURE_HEADLINE, /* round trip, call rate and a push of 64 MiB */
    MEASURE_LATENCY,  /* round trip alone */
    MEASURE_SWEEP,    /* pushes from 64 B to 256 MiB */
};
extern const char *const measure_names[];

#define SWEEP_SIZES 12

/* Times are seconds. */
struct figures {
    enum measure measure;
    uint64_t calls; /* warm-up included */
    double first_call;
    double round_trip;
    double round_trip_p99;
    double round_trips_per_second;
    double calls_per_second;
    double push;
    double sweep[SWEEP_SIZES];
};

/* Runs the trials of `figures->measure`, each for about `seconds` after a warm-up. */
bool figures_take(struct figures *figures, struct carrier carrier, double seconds);

/* Prints a line of JSON that opens with `fields`, which is empty or ends with a comma. */
void figures_print(const struct figures *figures, const char *fields);

#endif
