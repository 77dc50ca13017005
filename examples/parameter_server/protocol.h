/* What the server and its trainers say to each other.
 *
 * A trainer calls the server's one function in a loop. Each call but the first pushes a gradient,
 * as its one tensor. Each reply holds two tensors, the weights and the indexes of the examples to
 * work on next, until an empty reply says that training is over. The server decides everything, so
 * a trainer can be added or lost at any time.
 *
 * With several shards, those calls carry only the server's slice. A trainer pulls the rest of the
 * weights from the other shards, and before it pushes, stages the rest of its gradient with them in
 * the slot that the reply's body names. They apply it only when the server says so. A gradient
 * therefore counts on every shard or on none, whenever its trainer dies. */
#ifndef PROTOCOL_H
#define PROTOCOL_H

#include <muster/job.h>

#define SERVER_FUNCTION "exchange"
#define SERVER_KEY "parameter_server" /* in the store, once the server is ready */

/* The value of that key. */
struct announcement {
    char name[MUSTER_MAX_NAME + 1];
    uint64_t shards;
};

enum {
    REPLY_WEIGHTS,
    REPLY_EXAMPLES,
    REPLY_TENSORS
};

enum note_kind {
    NOTE_PUSH,     /* from a trainer */
    NOTE_SHARD,    /* from another shard: it is ready */
    NOTE_DEPARTED, /* from the server to itself: a worker died or left */
    NOTE_TRAIN,    /* from the server to itself: start, and answer when training is over */
};

/* The body of a call. */
struct note {
    int32_t kind;
    int32_t rank; /* with the incarnation, which worker this is about */
    uint64_t incarnation;
    double loss;     /* that goes with the gradient */
    uint64_t quorum; /* for NOTE_TRAIN: how many trainers to hear from before the first step */
};

#endif
