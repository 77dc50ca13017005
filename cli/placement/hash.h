/* A running hash of numbers that is the same on every machine. It guards against accident only. */
#ifndef MU_CLI_PLACEMENT_HASH_H
#define MU_CLI_PLACEMENT_HASH_H

#include <stdint.h>

/* SplitMix64's step. */
static inline uint64_t mu_hash_add(uint64_t hash, uint64_t value) {
    hash += value + UINT64_C(0x9e3779b97f4a7c15);
    hash = (hash ^ hash >> 30) * UINT64_C(0xbf58476d1ce4e5b9);
    hash = (hash ^ hash >> 27) * UINT64_C(0x94d049bb133111eb);
    return hash ^ hash >> 31;
}

#endif
