/* Collectives: operations that all the members of a group take part in.
 *
 * Every member starts a group's collectives in the same order, and they run one at a time in that
 * order. Members that disagree on the operation, reduction, type, root or length get
 * MUSTER_CONFLICT. A collective that fails once it has started, for that or any other reason,
 * breaks its group: the later ones fail too, and the members go on by forming a new group.
 *
 * Tensors need `data` and `size`, and for reductions `dtype`. The structs are copied. Their data is
 * lent until the collective completes, and is never touched afterwards. After a failure an output's
 * contents are undefined. */
#ifndef MUSTER_COLLECTIVE_H
#define MUSTER_COLLECTIVE_H

#include <muster/call.h>

typedef struct muster_group muster_group;

typedef struct muster_group_options {
    const char *const *workers; /* the members in order of group rank, this worker included; NULL
                                 * for the whole of a job that is not elastic, in order of rank */
    size_t worker_count;
    double timeout; /* for forming the group; the agent's join_timeout */
    uint64_t reserved[5];
} muster_group_options;

/* Forms a group. Blocks until every member has called this with the same name and workers, and
 * opens no pipe. A worker's groups need different names, of up to 100 bytes; a freed group's may be
 * used again. `*group` is NULL after a failure. */
MUSTER_API muster_status muster_group_new(muster_agent *agent, const char *name,
                                          const muster_group_options *options,
                                          muster_group **group);

/* Cancels this worker's unfinished collectives and frees the group. Does not block. Call it before
 * muster_agent_free(), which otherwise frees the group itself. NULL is ignored. */
MUSTER_API void muster_group_free(muster_group *group);

/* This worker's place among the members, from 0, and their number. A `root` is such a rank. */
MUSTER_API int muster_group_rank(const muster_group *group);
MUSTER_API int muster_group_size(const muster_group *group);

/* For MUSTER_FLOAT32, MUSTER_FLOAT64, MUSTER_INT32 and MUSTER_INT64. Integer sums wrap, and an
 * integer mean is that sum divided, rounded towards zero. A NaN wins a minimum or a maximum. */
typedef enum muster_reduction {
    MUSTER_SUM = 1,
    MUSTER_MEAN,
    MUSTER_MIN,
    MUSTER_MAX,
} muster_reduction;

typedef struct muster_collective_options {
    double timeout; /* from the call, queueing included; the agent's call_timeout */

    /* For the _async functions, as in muster_call_options. */
    muster_future_callback callback;
    void *callback_context;
    bool callback_inline;

    uint64_t reserved[4];
} muster_collective_options;

/* These five block. */

/* Copies the root's tensor into everyone else's. */
MUSTER_API muster_status muster_broadcast(muster_group *group, const muster_tensor *tensor,
                                          int root, const muster_collective_options *options);

/* Lays the members' inputs end to end, in order of rank, in the root's output or in everyone's.
 * An input may be its own part of the output. Only a root's `output` is looked at by a gather. */
MUSTER_API muster_status muster_gather(muster_group *group, const muster_tensor *input,
                                       const muster_tensor *output, int root,
                                       const muster_collective_options *options);
MUSTER_API muster_status muster_all_gather(muster_group *group, const muster_tensor *input,
                                           const muster_tensor *output,
                                           const muster_collective_options *options);

/* Combines the members' inputs, element by element, into the root's output or into everyone's. The
 * output may be the input. Only a root's `output` is looked at by a reduce. Every member gets the
 * same bits, which depend only on the inputs and their order. */
MUSTER_API muster_status muster_reduce(muster_group *group, const muster_tensor *input,
                                       const muster_tensor *output, muster_reduction reduction,
                                       int root, const muster_collective_options *options);
MUSTER_API muster_status muster_all_reduce(muster_group *group, const muster_tensor *input,
                                           const muster_tensor *output, muster_reduction reduction,
                                           const muster_collective_options *options);

/* These start the same without blocking. `*future` works like a call's, with an empty result, and
 * is yours to free; `future` may be NULL when there is a callback. If one of these fails, nothing
 * has started and no callback runs. */
MUSTER_API muster_status muster_broadcast_async(muster_group *group, const muster_tensor *tensor,
                                                int root, const muster_collective_options *options,
                                                muster_future **future);
MUSTER_API muster_status muster_gather_async(muster_group *group, const muster_tensor *input,
                                             const muster_tensor *output, int root,
                                             const muster_collective_options *options,
                                             muster_future **future);
MUSTER_API muster_status muster_all_gather_async(muster_group *group, const muster_tensor *input,
                                                 const muster_tensor *output,
                                                 const muster_collective_options *options,
                                                 muster_future **future);
MUSTER_API muster_status muster_reduce_async(muster_group *group, const muster_tensor *input,
                                             const muster_tensor *output,
                                             muster_reduction reduction, int root,
                                             const muster_collective_options *options,
                                             muster_future **future);
MUSTER_API muster_status muster_all_reduce_async(muster_group *group, const muster_tensor *input,
                                                 const muster_tensor *output,
                                                 muster_reduction reduction,
                                                 const muster_collective_options *options,
                                                 muster_future **future);

#endif
