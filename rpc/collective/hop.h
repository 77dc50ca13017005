/* One step of a collective at this member: a request from one neighbour, a call to another, or a
 * request whose answer waits for such a call. A hop lasts while it owes an answer, awaits a reply
 * or lends memory to either. It is in its group's inbox until it is taken up, and then in `hops`.
 *
 * Once its group has broken, a hop lets go of the user's memory and its continuations do not run.
 * A false or NULL result means that the group has broken, and the collective may have been freed.
 */
#ifndef MU_COLLECTIVE_HOP_H
#define MU_COLLECTIVE_HOP_H

#include "rpc/collective/group.h"
#include "rpc/core/request.h"

enum {
    MU_GROUP_VERDICT = 1 /* the code of a failed reply whose text is why the group broke */
};

typedef struct mu_hop mu_hop;

struct mu_hop {
    mu_list node;
    muster_group *group;
    mu_group_header header; /* as received, or to be sent */
    int neighbour;          /* the rank that it has called, or else that the request is from */
    bool dropped;

    mu_request *request; /* not yet answered */
    mu_call *call;       /* whose callback has yet to run */
    mu_outgoing *loan;   /* an answer that is sent from the user's memory */
    mu_name borrower;
    unsigned char body[MU_GROUP_HEADER_SIZE];
    muster_tensor into;

    /* With `call` complete. Only if it succeeded, unless the hop `tolerates_failure`. */
    void (*on_reply)(mu_hop *hop, const mu_call *call);
    bool tolerates_failure;
    size_t *tally; /* if set, lowered when the hop ends */
};

/* What a call carries, and where its reply lands. */
typedef struct mu_load {
    const void *data; /* lent until the reply comes */
    size_t size;
    mu_block *block; /* if `data` lies in this, it is taken, and freed once it has been sent */
    void *into;
    size_t into_size;
    mu_time timeout; /* 0 for none */
    bool one_way;
} mu_load;

/* Makes a hop in `hops`. NULL without memory. */
mu_hop *mu_hop_new(muster_group *group, const mu_group_header *header);

/* Moves a hop out of the inbox. */
void mu_hop_take(mu_hop *hop);

/* Frees the hop if it has nothing left in progress. Those that have called or answered need not. */
void mu_hop_settle(mu_hop *hop);

/* Calls a neighbour with the hop's header. If this fails the hop is as it was. */
muster_status mu_hop_call(mu_hop *hop, int rank, const mu_load *load, mu_error *error);

/* Answers the request, with a copy of the data or with a loan of it. May free the hop. */
bool mu_hop_answer(mu_hop *hop, const void *data, size_t size, bool lend);

/* Fails the request, gives up the call and ends the loan. May free the hop. */
void mu_hop_drop(mu_hop *hop, const mu_error *why);

/* Breaks the group from the hop's collective on, and returns false. */
bool mu_hop_fail(mu_hop *hop, const mu_error *why);

/* The same, because the neighbour has sent `what`, which the protocol does not allow. */
bool mu_hop_reject(mu_hop *hop, const char *what);

/* The tensor of a request or reply, or NULL after failing if it has not `size` bytes. */
unsigned char *mu_hop_data(mu_hop *hop, const muster_message *message, size_t size);

/* The text in such a tensor. */
void mu_hop_text(const muster_message *message, char text[MU_ERROR_SIZE]);

static inline mu_hop *mu_hop_of(mu_list *node) {
    return mu_container(node, mu_hop, node);
}

#endif
