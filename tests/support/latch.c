#include "tests/support/latch.h"

#include <pthread.h>
#include <time.h>

/* All latches share these, so that one needs no set-up and may go as soon as its wait ends. */
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static pthread_cond_t raised = PTHREAD_COND_INITIALIZER;

int latch_raise(latch *self) {
    pthread_mutex_lock(&lock);
    int before = self->count++;
    pthread_cond_broadcast(&raised);
    pthread_mutex_unlock(&lock);
    return before;
}

int latch_count(latch *self) {
    pthread_mutex_lock(&lock);
    int count = self->count;
    pthread_mutex_unlock(&lock);
    return count;
}

bool latch_reaches(latch *self, int count, double timeout) {
    double end = seconds_now() + timeout;
    struct timespec deadline = {.tv_sec = (time_t)end};
    deadline.tv_nsec = (long)((end - (double)deadline.tv_sec) * 1e9);

    pthread_mutex_lock(&lock);
    int error = 0;
    while (self->count < count && !error)
        error = pthread_cond_clockwait(&raised, &lock, CLOCK_MONOTONIC, &deadline);
    bool reached = self->count >= count;
    pthread_mutex_unlock(&lock);
    return reached;
}

void latch_callback(void *context) {
    latch_raise(context);
}
