#include "statistics.h"

#include <stdlib.h>
#include <time.h>

double now(void) {
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return (double)time.tv_sec + (double)time.tv_nsec / 1e9;
}

static int compare_samples(const void *left, const void *right) {
    const double *a = left, *b = right;
    return *a < *b ? -1 : *a > *b;
}

double quantile(double *samples, size_t count, double fraction) {
    qsort(samples, count, sizeof *samples, compare_samples);
    return samples[(size_t)(fraction * (double)(count - 1))];
}

/* The constants are SplitMix64's. */
uint64_t mix(uint64_t hash, uint64_t value) {
    hash = (hash + 1) * 0x9e3779b97f4a7c15 + value;
    hash = (hash ^ hash >> 30) * 0xbf58476d1ce4e5b9;
    hash = (hash ^ hash >> 27) * 0x94d049bb133111eb;
    return hash ^ hash >> 31;
}
