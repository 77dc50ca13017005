/* What the agent needs of a store. A backend implements one session of one job behind this; each
 * operation is atomic there, and they take effect in the order submitted.
 *
 * One thread at a time uses a session. Callbacks come only from the loop, never from inside submit
 * or cancel. They may submit, cancel and close, and what they are given is valid until they return.
 * Answers and events come in the order in which the store produced them. */
#ifndef MU_CORE_STORE_H
#define MU_CORE_STORE_H

#include <muster/store.h>

#include "rpc/base/list.h"
#include "rpc/base/name.h"
#include "rpc/base/table.h"
#include "rpc/transport/transport.h"

typedef enum mu_member_state {
    MU_MEMBER_LIVE,
    MU_MEMBER_LEFT,
    MU_MEMBER_DEAD,
} mu_member_state;

/* One incarnation of a worker. */
typedef struct mu_member {
    const char *name;
    const char *address; /* as mu_transport.address */
    int rank;
    uint64_t incarnation; /* random, chosen by the worker */
    uint64_t sequence;    /* from 1, in order of claim: of two incarnations the higher is newer */
    mu_member_state state;
    const char *cause; /* of its death: "its connection closed" */

    /* Where it runs, as claimed; a claim may give NULL and 0. Only a SURVEY has to tell of them. */
    const char *host; /* at most MUSTER_MAX_NAME bytes, of any kind */
    int pid;
} mu_member;

/* Beside each kind: the fields that it reads -> those of its answer. A failure's text gives the
 * cause alone and the asker adds the subject. Lists of workers in it stop at 16, with "and N more".
 */
typedef enum mu_store_kind {
    /* Keys, as in <muster/store.h>. */
    MU_STORE_SET,         /* key, value, ephemeral */
    MU_STORE_GET,         /* names (keys) -> entries, one for each */
    MU_STORE_ADD,         /* key, number -> number */
    MU_STORE_COMPARE_SET, /* key, expected, value */
    MU_STORE_DELETE,      /* key */
    MU_STORE_LIST,        /* key (a prefix) -> entries */
    MU_STORE_WAIT,        /* key -> entries (one), once it exists */
    MU_STORE_WATCH, /* key (a prefix) -> nothing once in force, then entries for each change */

    /* member (name or "", rank or -1, incarnation, address, host, pid), number (world size or 0) ->
     * members (one, as granted), number (the epoch).
     * Claims name and rank together for this session, or fails with MUSTER_CONFLICT giving both
     * claims, or MUSTER_SHUT_DOWN if the job is sealed. What a worker held before it died or left
     * may be claimed again. The session's end is then the worker's death, unless it has left. */
    MU_STORE_CLAIM,

    /* key (a name), or if that is NULL number (a rank); wait -> members (one, live).
     * Fails with MUSTER_NO_WORKER (`no such worker in job "demo" (did you mean "ps0"?)`),
     * MUSTER_DIED or MUSTER_LEFT (`worker "ps0" (rank 0) died: its connection closed`); with
     * `wait`, waits for a live one instead. When that incarnation ends, on_member says so, once.
     * A worker that ended long ago may have been forgotten, and is then MUSTER_NO_WORKER. */
    MU_STORE_LOOKUP,

    MU_STORE_MEMBERS,       /* -> members, the live ones by rank */
    MU_STORE_WATCH_MEMBERS, /* -> the same; from then on on_member reports every change */

    /* key (the barrier's name, or "" for the join), names (who takes part, or none for all) ->
     * nothing, once all have arrived.
     * A worker's Nth arrival under one name and set of workers meets the others' Nth. A participant
     * that dies or leaves before all have arrived fails it with MUSTER_DIED or MUSTER_LEFT, for
     * those who come later too. In an elastic job "all" is whoever is live. Once a
     * job has joined, and always in an elastic one, a newcomer passes the join at once. */
    MU_STORE_ARRIVE,

    /* number (the round, from 1, or the last answer's), moved -> number (the next round, or 0 for
     * the verdict), once every live member has voted. The verdict comes when no voter had moved and
     * nobody joined or died during the round; a worker's first vote always counts as moved. It
     * seals the job, and members' ends are no longer reported. `text` names the workers that died
     * and were not replaced, or is empty. */
    MU_STORE_VOTE,

    /* target (a pending ARRIVE or VOTE) -> text: `6 of 8 workers arrived; missing ranks 3, 5` for
     * the join, and otherwise with names, `... missing "ps0" (rank 0)`, marking those in shutdown.
     * Empty if the target has been answered. Not counted as an operation. */
    MU_STORE_PROGRESS,

    /* target (a pending ARRIVE), key (the cause: "timed out after 60 s").
     * Fails that barrier for all with MUSTER_TIMED_OUT and the text "<cause>: <progress>". */
    MU_STORE_GIVE_UP,

    /* Ends this worker's membership without a death. */
    MU_STORE_LEAVE,

    /* -> members, number (the world size; 0 if the job is elastic or has no members), entries.
     * A look at the job's current epoch, which changes nothing and subscribes to nothing. Like
     * LOOKUP it needs no claim, and a session that makes none neither prolongs a job nor is news.
     *
     * The members are each rank's latest holder, live or not, by rank; none if nobody is live.
     * There is an entry, in any order, for each meeting at a barrier that has neither passed nor
     * failed, under the barrier's name; the join is left out. Once a live member has voted, and
     * until the verdict, there is one under "" for the current round of votes. A value has a line
     * for each participant, in any order: "+NAME\n" if it has arrived (or voted in this round), and
     * else "-NAME\n". They are the workers named, joined or not, or else the live members. */
    MU_STORE_SURVEY,
} mu_store_kind;

typedef struct mu_store_answer {
    muster_status status;
    const char *text; /* never NULL */
    int64_t number;
    const muster_entry *entries;
    size_t entry_count;
    const mu_member *members;
    size_t member_count;
} mu_store_answer;

/* The asker owns it and keeps it in place while it is pending; what it points to is read only
 * during submit. It is pending until its one answer, or for a WATCH until a failure or a cancel. */
typedef struct mu_store_operation {
    mu_store_kind kind;
    void (*on_answer)(struct mu_store_operation *operation, const mu_store_answer *answer);

    const char *key;
    const char *const *names;
    size_t name_count;
    const void *value, *expected; /* `expected` is NULL for "missing" */
    size_t value_size, expected_size;
    int64_t number;
    bool ephemeral, wait, verify, moved;
    const mu_member *member;
    const struct mu_store_operation *target;

    /* The backend's. `id` is 0 unless the operation is pending, and is so again in on_answer. */
    uint64_t id;
    mu_table_node node;
} mu_store_operation;

typedef struct mu_store mu_store;

typedef struct mu_store_ops {
    /* On failure no answer follows. After the loss of the session it fails with that error. */
    muster_status (*submit)(mu_store *store, mu_store_operation *operation, mu_error *error);

    /* No answer follows. Ends a wait or a watch; undoes nothing else. Harmless if not pending. */
    void (*cancel)(mu_store *store, mu_store_operation *operation);

    /* Ends the session for good, after sending what it can without waiting. Pending operations are
     * answered with MUSTER_SHUT_DOWN before this returns, and on_lost is not called. The struct
     * stays valid, and submit fails, until it is freed. */
    void (*close)(mu_store *store);
    void (*free)(mu_store *store);
} mu_store_ops;

struct mu_store {
    const mu_store_ops *ops;
    uint64_t operations, bytes; /* as in muster_counters */

    /* The store learns of a death only when a lease runs out. So a LOOKUP with `verify` waits until
     * a live worker has given a sign of life, or has ended. A CLAIM may do the same, and may be the
     * target of PROGRESS meanwhile. */
    bool has_leases;

    /* The owner's; either callback may be NULL. on_lost comes with MUSTER_STORE_LOST or
     * MUSTER_EXPELLED, after every pending operation has been answered with the same error. The
     * backend keeps the session alive, and takes a store that is silent for too long as lost. If
     * that was a partition, on_lost comes again when it heals, with MUSTER_EXPELLED. */
    void (*on_member)(mu_store *store, const mu_member *member);
    void (*on_lost)(mu_store *store, const mu_error *error);
    void *owner;
};

#endif
