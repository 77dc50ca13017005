/* What the supervisor and its workers share, in memory that they all map. Each field has one writer
 * at a time, so a worker that is killed leaves nothing locked. */
#ifndef TESTS_SOAK_BOARD_H
#define TESTS_SOAK_BOARD_H

#include <stdatomic.h>

#include "tests/support/check.h"

enum {
    SLOTS = 64,
    STEADY_SLOTS = 8,   /* the first; never disturbed, so that growth shows in them */
    RENAMED_SLOTS = 28, /* the last; each of their workers has a name that is new */
    STATUSES = 64,
};

typedef enum duty {
    DUTY_WORK,
    DUTY_LEAVE,
    DUTY_SHUT_DOWN,
} duty;

/* A place that one worker after another fills. */
typedef struct slot {
    /* Odd while calls to the worker must succeed: it adds one when it has joined, and the
     * supervisor adds one before disturbing it. */
    atomic_uint phase;
    _Atomic duty duty;
    _Atomic double last_progress;
    atomic_size_t heap_bytes;
} slot;

typedef struct board {
    slot slots[SLOTS];
    atomic_bool resting;             /* workers make no calls meanwhile */
    atomic_ulong outcomes[STATUSES]; /* of calls */
    atomic_ulong bytes_checked;
} board;

#endif
