/* Another worker, by name, and all that is in progress with it. Calls belong here and not to a
 * pipe, so a pipe may close while replies are owed, and whoever next has something to say dials.
 *
 * A conversation lasts across pipes that close by agreement. When one breaks, bytes may have been
 * lost, so both ends drop what was in progress and count up to a new conversation. */
#ifndef MU_CORE_PEER_H
#define MU_CORE_PEER_H

#include "rpc/core/core.h"
#include "rpc/wire/credit.h"

/* How long what was on a broken pipe waits to hear from the store that the peer died. */
#define MU_CUT_GRACE (250 * MU_MILLISECOND)

typedef enum mu_peer_state {
    MU_PEER_UNKNOWN, /* only a name, or its last incarnation has gone */
    MU_PEER_LIVE,
    MU_PEER_LEFT, /* says the store, but its pipe has yet to be read to the end */
} mu_peer_state;

typedef struct mu_credit {
    uint64_t spent;  /* by our calls */
    mu_list waiting; /* our calls that have none yet */
    uint64_t taken;  /* by its requests, and not yet sent back */
    uint64_t due;    /* of that, for requests that have been dispatched */
} mu_credit;

struct mu_peer {
    mu_table_node node;
    mu_core *core;
    mu_name name;
    mu_action advance;

    /* Who it is. */
    mu_peer_state state;
    bool is_visitor;  /* see visitor.h */
    bool was_cut_off; /* a visitor that was dropped while it was owed something */
    bool was_served;  /* a visitor that may not have read a handler's reply yet */
    int rank;
    uint64_t incarnation, sequence;
    char *address;
    mu_store_operation lookup;
    mu_list holdings; /* its references to our objects */

    /* The way to it. */
    mu_pipe *pipe;  /* the one that carries frames, or is about to */
    mu_pipe *dial;  /* ours, in its handshake */
    mu_pipe *offer; /* theirs, authenticated and waiting for the other two to settle */
    mu_list pool_node;
    bool wants_pipe; /* even with nothing to send */
    bool meshing;    /* the join waits for that pipe */
    mu_timer retry;
    int dial_failures;
    char *dial_error;
    mu_time silence; /* as counted by the patrol */

    /* The conversation. */
    uint64_t conversation;
    bool reply_lost;
    mu_timer cut_grace;
    mu_credit credit[MU_ACCOUNT_COUNT];
    mu_list queued, sent, cut, cancels; /* calls */
    uint64_t unsent_bytes;
    mu_list requests, parked;
    size_t replies_owed;
    mu_list replies, streamed_replies; /* mu_outgoing */
    uint64_t reply_bytes;
    unsigned unflushed; /* messages queued since the pipe last wrote */
};

/* The body may destroy `peer`, and no other. */
#define mu_peer_each(peer, core)                                                                   \
    for (mu_peer * (peer) = mu_peer_after(core, NULL), *peer##_next;                               \
         (peer) && (peer##_next = mu_peer_after(core, peer), true); (peer) = peer##_next)

mu_peer *mu_peer_after(const mu_core *core, const mu_peer *peer);
mu_peer *mu_peer_find(const mu_core *core, const char *name);

/* Finds or makes one; NULL without memory. An unknown peer that nothing needs is freed, later. */
mu_peer *mu_peer_get(mu_core *core, const char *name);

/* Something has changed: at the end of the turn the peer looks at what it should do. */
static inline void mu_peer_wake(mu_peer *peer) {
    if (peer->core->state != MU_CORE_STOPPED)
        mu_action_post(peer->core->host.agenda, &peer->advance);
}

/* Takes in a live member. `watched` says that the store will report its end; otherwise the peer
 * asks it to. NULL, with the reason, if the member is known to be gone or there is no memory. */
mu_peer *mu_peer_learn(mu_core *core, const mu_member *member, bool watched, mu_error *error);

/* The store says that a member has ended. */
void mu_peer_member_ended(mu_core *core, const mu_member *member);

/* Calls that were not sent stay, for the store to route to a successor or to explain. */
void mu_peer_end_incarnation(mu_peer *peer, const mu_error *why, muster_delivery delivery);

/* For pipes. */
bool mu_peer_needs_pipe(const mu_peer *peer);
void mu_peer_pipe_opened(mu_peer *peer);
void mu_peer_dial_failed(mu_peer *peer, const mu_error *why);
void mu_peer_said_farewell(mu_peer *peer);

/* Ends the conversation, closes its pipe and moves to the given one. */
void mu_peer_restart(mu_peer *peer, uint64_t conversation, const mu_error *why);

bool mu_peer_connected(const mu_peer *peer);

/* Whether anything is in progress that the other end has a part in. */
bool mu_peer_engaged(const mu_peer *peer);

/* Whether the store has been asked if the peer still lives, and has yet to say. Graces last as
 * long. */
static inline bool mu_peer_in_doubt(const mu_peer *peer) {
    return peer->lookup.id && peer->lookup.verify;
}

/* Why there is no pipe. */
void mu_peer_explain(const mu_peer *peer, char text[MU_ERROR_SIZE]);

/* For requests. A lost reply is one that there was no memory for. */
muster_status mu_peer_take_credit(mu_peer *peer, mu_account account, uint64_t cost,
                                  mu_error *error);
void mu_peer_return_credit(mu_peer *peer, mu_account account, uint64_t cost);
void mu_peer_queue_reply(mu_peer *peer, mu_outgoing *reply);
void mu_peer_release_reply(mu_peer *peer, mu_outgoing *reply);
void mu_peer_lose_reply(mu_peer *peer);

/* Replies need no credit, so what bounds them is that no more handlers start for such a peer. */
static inline bool mu_peer_congested(const mu_peer *peer) {
    return peer->reply_bytes > peer->core->host.settings->max_queued_bytes;
}

void mu_peer_stop(mu_peer *peer, const mu_error *why);
void mu_peer_destroy(mu_peer *peer);

#endif
