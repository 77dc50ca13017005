/* A group, at one member: its neighbours, its queue of collectives, and how it breaks.
 *
 * A member talks only to its neighbours: its parent and children in a binomial tree under rank 0,
 * and the ranks on either side of it in a ring. Every collective starts with a call up the tree
 * (tree.c), whose reply says that all agree and carries a small result. Large data then goes round
 * the ring (ring.c). The agent's lock covers everything in this folder, and the work is done in
 * inline tasks, on whichever thread is driving the loop. */
#ifndef MU_COLLECTIVE_GROUP_H
#define MU_COLLECTIVE_GROUP_H

#include "rpc/collective/terms.h"
#include "rpc/core/call.h"

#define MU_GROUP_FUNCTION "muster.collective"
#define MU_UNBROKEN UINT64_MAX

typedef struct mu_neighbour {
    int rank;
    mu_name name;
    mu_error end; /* why it has ended, or MUSTER_OK */
    bool gone;    /* it has, and all that it said before has been heard */
} mu_neighbour;

typedef enum mu_collective_stage {
    MU_COLLECTIVE_COLLECTING, /* the calls of its children; also while it is queued */
    MU_COLLECTIVE_AGREEING,   /* waits for its parent's reply */
    MU_COLLECTIVE_CIRCLING,
    MU_COLLECTIVE_DONE,
} mu_collective_stage;

typedef struct mu_collective {
    mu_list node;
    muster_group *group;
    uint64_t sequence;
    mu_collective_stage stage;
    mu_terms terms;
    const unsigned char *input;
    unsigned char *output; /* NULL where there is none */

    mu_call *future;
    mu_keeper keeper;
    mu_timer timer;
    bool overdue; /* it fails once the inquiry has ended */

    /* The ring. */
    size_t piece_size;
    uint64_t piece_count, next_piece, stride; /* it launches every stride-th piece */
    uint64_t expected;                        /* pieces still to come from the predecessor */
    size_t window;                            /* how many more it may launch now */
    size_t hops;                              /* in progress here */
} mu_collective;

struct muster_group {
    mu_list node; /* at the agent */
    mu_core *core;
    mu_name name;
    uint64_t id; /* random, and the same for all members */
    int rank, size;
    int references; /* the user's, and one for each hop and for the task */
    bool freed;

    mu_observer observer;
    mu_task task; /* looks again after a neighbour's end */
    bool task_posted;

    mu_list collectives; /* unfinished, in order; the first is running */
    uint64_t started;    /* how many ever were, which is the next one's sequence */
    mu_list inbox, hops; /* see hop.h */

    uint64_t broken_from; /* the first sequence that fails, or MU_UNBROKEN */
    mu_error failure;

    /* A program may exit as soon as it sees a failure, and neighbours that had yet to hear the
     * reason would blame this worker. So the futures wait until they have, or for `grace`. */
    mu_list failed; /* collectives that have let go of the user's memory */
    size_t notices; /* to neighbours, and not yet acknowledged */
    mu_timer grace; /* armed while failures are held back */

    char findings[MU_ERROR_SIZE]; /* about the running collective; or "" */

    size_t neighbour_count;
    mu_neighbour neighbours[];
};

/* Makes a group with no id and no neighbours, for formation.c to complete. */
muster_group *mu_group_new(muster_agent *agent, const char *name, int rank, int size,
                           mu_error *error);
void mu_group_add_neighbour(muster_group *group, int rank, const muster_worker *worker);
void mu_group_free(muster_group *group);
void mu_group_unref(muster_group *group);

/* The error for those who still need a group that this worker has freed. */
void mu_group_describe_freeing(const mu_core *core, mu_error *why);

/* After the agent's threads have stopped, and before its core is destroyed. */
void mu_group_destroy_all(muster_agent *agent);

/* NULL if that rank is no neighbour. */
const mu_neighbour *mu_group_neighbour(const muster_group *group, int rank);

/* Queues a collective that has its terms and buffers, and gives it a future. The group owns it
 * unless this fails, and runs it when it next advances. */
muster_status mu_group_start(muster_group *group, mu_collective *collective,
                             const mu_call_plan *plan, muster_future **future, mu_error *error);

/* Does all that can be done now. Whatever has changed a group ends with this. */
void mu_group_advance(muster_group *group);

/* Fails the collectives from this sequence on, started or not, and tells the neighbours. Earlier
 * ones go on: whoever has finished one has given the others all that they need for it. */
void mu_group_break(muster_group *group, uint64_t sequence, const mu_error *why);

/* Both return false if they have broken the group: the first always, for want of memory; the second
 * if the neighbour, whose request the collective needs, is gone. */
bool mu_group_starve(muster_group *group, uint64_t sequence);
bool mu_group_await(const mu_collective *collective, int rank);

static inline muster_group *mu_group_of(mu_list *node) {
    return mu_container(node, muster_group, node);
}

/* The one that is running, or NULL. */
static inline mu_collective *mu_group_current(const muster_group *group) {
    if (mu_list_empty(&group->collectives))
        return NULL;
    return mu_container(group->collectives.next, mu_collective, node);
}

#endif
