#include "tests/support/check.h"

#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

enum {
    WATCHDOG_SECONDS = 120
};

static pid_t watched;

void watchdog_start(void) {
    watched = getpid();
    alarm(WATCHDOG_SECONDS);
}

/* Relaxed, so as to hide no race from ThreadSanitizer. */
static void feed_watchdog(void) {
    static _Atomic time_t fed;
    time_t now = time(NULL);
    if (atomic_exchange_explicit(&fed, now, memory_order_relaxed) != now && watched == getpid())
        alarm(WATCHDOG_SECONDS);
}

outcome outcome_of(muster_status status) {
    outcome result = {.status = status};
    if (status != MUSTER_OK) {
        const muster_error *error = muster_last_error();
        require(error->status == status);
        result.delivery = error->delivery;
        snprintf(result.message, sizeof result.message, "%s", error->message);
    }
    return result;
}

static void mismatch(const outcome *actual, const char *expected, const char *file, int line) {
    print_error("expected %s, but got %s: %s\n", expected, muster_status_name(actual->status),
                actual->message);
    _fail(file, line);
}

void check_outcome(outcome actual, int delivery, muster_status status, const char **phrases,
                   const char *file, int line) {
    if (actual.status != status)
        mismatch(&actual, muster_status_name(status), file, line);
    if (status != MUSTER_OK && !*actual.message)
        mismatch(&actual, "a message", file, line);
    if (delivery >= 0 && (int)actual.delivery != delivery)
        mismatch(&actual, delivery == MUSTER_NOT_SENT ? "NOT_SENT" : "MAY_HAVE_RUN", file, line);
    for (; *phrases; phrases++)
        if (!strstr(actual.message, *phrases))
            mismatch(&actual, *phrases, file, line);
    feed_watchdog();
}

double seconds_now(void) {
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (double)now.tv_sec + (double)now.tv_nsec / 1e9;
}

void with_growing_timeout(bool (*attempt)(double timeout)) {
    for (int quarters = 1; !attempt(quarters / 4.0); quarters *= 4)
        if (quarters >= PATIENCE)
            give_up("some timeout is long enough for the attempt", __FILE__, __LINE__);
}

void check_again_before(double deadline, const char *condition, const char *file, int line) {
    if (seconds_now() > deadline)
        give_up(condition, file, line);
    nanosleep(&(struct timespec){.tv_nsec = 2000000}, NULL);
}

void give_up(const char *condition, const char *file, int line) {
    fprintf(stderr, "%s:%d: does not hold: %s\n(this thread's last error: %s)\n", file, line,
            condition, muster_last_error()->message);
    abort();
}
