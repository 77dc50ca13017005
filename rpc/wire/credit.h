/* The arithmetic of flow control, which both ends of a pipe must agree on.
 *
 * A request may be sent while less than its account's limit is spent, so one of any size can go.
 * Its cost comes back when it is dispatched. Calls made from handlers have an account of their own,
 * which others cannot use up. */
#ifndef MU_WIRE_CREDIT_H
#define MU_WIRE_CREDIT_H

#include "rpc/wire/descriptor.h"

typedef enum mu_account {
    MU_WINDOW,
    MU_RESERVE,
    MU_ACCOUNT_COUNT,
} mu_account;

enum {
    MU_REQUEST_OVERHEAD = 512,       /* about what a queued request takes beside its bytes */
    MU_CREDIT_BATCH = 1 << 20,       /* less than this is not worth a frame */
    MU_MAX_AWAITED_COST = 512 << 10, /* the caller's threads already bound such requests */
};

static inline mu_account mu_credit_account(unsigned flags) {
    return flags & MU_FLAG_NESTED ? MU_RESERVE : MU_WINDOW;
}

static inline uint64_t mu_credit_limit(mu_account account) {
    return account == MU_RESERVE ? 256 << 20 : 4 << 20;
}

static inline uint64_t mu_credit_cost(const mu_descriptor *descriptor, unsigned flags) {
    uint64_t cost = MU_REQUEST_OVERHEAD + descriptor->size + descriptor->payload_size;
    bool capped = (flags & MU_FLAG_NESTED) && (flags & MU_FLAG_AWAITED);
    return capped && cost > MU_MAX_AWAITED_COST ? MU_MAX_AWAITED_COST : cost;
}

#endif
