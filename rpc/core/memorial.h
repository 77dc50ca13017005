/* The incarnations that ended last, so that one that was only cut off is refused if it dials again.
 * One that has been forgotten is found out by the look-up that follows its dial. It is one block,
 * made at the first end: records of their own would each pin a page among freed buffers. It belongs
 * to whichever thread runs the core. */
#ifndef MU_CORE_MEMORIAL_H
#define MU_CORE_MEMORIAL_H

#include <stddef.h>
#include <stdint.h>

enum {
    MU_MEMORIAL_SIZE = 256
};

typedef struct mu_epitaph {
    uint64_t name_hash, sequence, conversation;
} mu_epitaph;

/* Starts at zero. */
typedef struct mu_memorial {
    mu_epitaph *epitaphs;
    size_t count, next;
} mu_memorial;

/* Replaces the one with that name, or else the oldest. Without memory it is forgotten at once. */
void mu_memorial_add(mu_memorial *memorial, mu_epitaph epitaph);

/* All zero if there is none. */
mu_epitaph mu_memorial_find(const mu_memorial *memorial, uint64_t name_hash);

void mu_memorial_destroy(mu_memorial *memorial);

#endif
