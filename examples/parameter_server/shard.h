/* The weights are cut into even slices, and the worker of rank R holds slice R. The first is the
 * server's, and travels with its calls. This is both ends of the calls to the others. */
#ifndef SHARD_H
#define SHARD_H

#include <muster/muster.h>

#include "model.h"

#define MAX_SHARDS 64

struct shards {
    muster_agent *agent;
    struct model *model;
    size_t count; /* the server included */
};

/* One gradient's part in a step. */
struct share {
    uint32_t slot;
    float rate;
};

/* One shard's slice of the model's weights or gradient. */
muster_tensor shards_slice(const struct shards *shards, float *values, size_t rank);

/* Each of these calls all the shards but the server at once, and waits for them. */
muster_status shards_stage(const struct shards *shards, uint32_t slot); /* the model's gradient */
muster_status shards_apply(const struct shards *shards, struct share *shares, size_t count);
muster_status shards_pull(const struct shards *shards); /* into the model's weights */

/* What a worker that holds a slice keeps. Only its serial function touches it. */
struct shard {
    muster_tensor weights;
    char *staged; /* a slice of gradient for each slot */
    size_t slots;
};

/* Starts serving this worker's slice, which goes on until the job has shut down. Says what went
 * wrong if it fails. Free the shard only after the agent. */
bool shard_serve(struct shard *shard, const struct shards *shards, const char *server);
void shard_free(struct shard *shard);

#endif
