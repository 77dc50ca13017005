/* A message on its way in, and the memory that holds it. It is laid out in two steps, and between
 * them the user may name a destination for each tensor. */
#ifndef MU_CORE_PARCEL_H
#define MU_CORE_PARCEL_H

#include "rpc/base/cache.h"
#include "rpc/base/span.h"
#include "rpc/core/references.h"
#include "rpc/wire/descriptor.h"

/* Starts from zero, and must not move once laid out. */
typedef struct mu_parcel {
    muster_message message;
    muster_tensor *tensors; /* the message's, writable */
    mu_block layout;        /* tensors, segments and shapes */
    mu_block data;
    struct iovec only_segment;
    mu_span unfilled;
    bool has_cargo;
    mu_cargo *cargo;
} mu_parcel;

/* Sets out the tensors, without data, unless the message is above `limit`. */
muster_status mu_parcel_describe(mu_parcel *parcel, mu_cache *cache,
                                 const mu_descriptor *descriptor, size_t limit, mu_error *error);

/* Finds memory for the body and for each tensor that has none. `unfilled` then spans them all. */
muster_status mu_parcel_allocate(mu_parcel *parcel, mu_cache *cache, mu_error *error);

/* Once one that has cargo has arrived whole: holds the references that are in its body. */
void mu_parcel_unpack(mu_parcel *parcel, mu_core *core);

void mu_parcel_destroy(mu_parcel *parcel, mu_cache *cache);

#endif
