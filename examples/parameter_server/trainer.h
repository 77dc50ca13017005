/* A trainer: turns the server's weights and batches into gradients. */
#ifndef TRAINER_H
#define TRAINER_H

#include "shard.h"

/* Works until the server has no more to hand out. Says what went wrong if it fails. */
bool trainer_run(const struct shards *shards, const char *server);

#endif
