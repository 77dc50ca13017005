/* The arithmetic of reductions. It has no state, and its memory need not be aligned. */
#ifndef MU_COLLECTIVE_COMBINE_H
#define MU_COLLECTIVE_COMBINE_H

#include <muster/collective.h>

/* NULL if reductions do not take this type. */
const char *mu_combine_type_name(muster_dtype dtype);

/* Combines `size` bytes of `left` and `right` into `to`, which may be either. A mean is divided by
 * `divisor`, which is 1 until the last member's part is added. `right` is the one that is expected
 * not to be in cache. */
void mu_combine(muster_dtype dtype, muster_reduction reduction, int divisor, void *to,
                const void *left, const void *right, size_t size);

/* The same bits, without the instructions that only some processors have. */
void mu_combine_portably(muster_dtype dtype, muster_reduction reduction, int divisor, void *to,
                         const void *left, const void *right, size_t size);

#endif
