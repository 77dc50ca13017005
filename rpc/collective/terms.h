/* What the members of a group must agree on for one collective, and the header that carries it. */
#ifndef MU_COLLECTIVE_TERMS_H
#define MU_COLLECTIVE_TERMS_H

#include <muster/collective.h>

#include "rpc/base/error.h"

/* The values of both enums travel between workers. */
typedef enum mu_collective_kind {
    MU_BROADCAST,
    MU_GATHER,
    MU_ALL_GATHER,
    MU_REDUCE,
    MU_ALL_REDUCE,
    MU_COLLECTIVE_KINDS,
} mu_collective_kind;

typedef enum mu_topic {
    MU_TOPIC_TREE,    /* to the parent: a subtree has started, with its data if that is small */
    MU_TOPIC_PIECE,   /* to the successor: a piece on its way round the ring */
    MU_TOPIC_INQUIRY, /* whom are you waiting for? */
    MU_TOPIC_FAILURE, /* the group is broken from this collective on; the tensor says why */
    MU_TOPICS,
} mu_topic;

typedef struct mu_terms {
    mu_collective_kind kind;
    muster_reduction reduction; /* 0 unless it reduces */
    muster_dtype dtype;
    int root;    /* 0 unless it has one */
    size_t size; /* of one member's input, in bytes */
} mu_terms;

/* The body of every request. */
typedef struct mu_group_header {
    uint64_t group, sequence;
    uint64_t number; /* of a piece, or a failure's status */
    int sender;
    mu_topic topic;
    mu_terms terms; /* with MU_TOPIC_TREE */
} mu_group_header;

enum {
    MU_GROUP_HEADER_SIZE = 47
};

void mu_group_header_encode(const mu_group_header *header, unsigned char *bytes);
bool mu_group_header_decode(mu_group_header *header, const unsigned char *bytes, size_t size);

/* "all-reduce" */
const char *mu_terms_name(const mu_terms *terms);

/* Fails with MUSTER_CONFLICT, saying what each of the two workers started, unless they agree. */
muster_status mu_terms_compare(const mu_terms *ours, const char *us, const mu_terms *theirs,
                               const char *them, mu_error *error);

static inline bool mu_terms_reduce(const mu_terms *terms) {
    return terms->kind == MU_REDUCE || terms->kind == MU_ALL_REDUCE;
}

static inline bool mu_terms_gather(const mu_terms *terms) {
    return terms->kind == MU_GATHER || terms->kind == MU_ALL_GATHER;
}

/* Whether the result goes to the root alone. */
static inline bool mu_terms_end_at_root(const mu_terms *terms) {
    return terms->kind == MU_GATHER || terms->kind == MU_REDUCE;
}

static inline bool mu_terms_have_root(const mu_terms *terms) {
    return terms->kind == MU_BROADCAST || mu_terms_end_at_root(terms);
}

/* The size of the result, if this many members take part. */
static inline size_t mu_terms_result_size(const mu_terms *terms, int members) {
    return mu_terms_gather(terms) ? terms->size * (size_t)members : terms->size;
}

#endif
