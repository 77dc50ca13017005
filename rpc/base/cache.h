/* Blocks of memory, kept for reuse: a small call then allocates nothing, and a large one lands in
 * pages that are already warm. The cache is bounded, and empties itself when it is not used. */
#ifndef MU_BASE_CACHE_H
#define MU_BASE_CACHE_H

#include <stdbool.h>

#include "rpc/base/agenda.h"

enum {
    MU_BLOCK_ALIGNMENT = 64,
    MU_SIZE_CLASSES = 96,
};

typedef struct mu_block {
    unsigned char *bytes; /* NULL for none */
    size_t capacity;
} mu_block;

typedef struct mu_cache {
    mu_agenda *agenda; /* NULL once closed */
    void *free[MU_SIZE_CLASSES];
    size_t held;
    bool used;
    mu_timer trim;
} mu_cache;

void mu_cache_init(mu_cache *cache, mu_agenda *agenda);

/* Frees what it holds. Blocks may still be given back, and are then freed. */
void mu_cache_close(mu_cache *cache);

/* `bytes` is NULL if there is no memory. A large block's pages are committed as they are written.
 */
mu_block mu_cache_take(mu_cache *cache, size_t size);

/* Empties `block`, which may lie inside the memory that it describes, or be empty already. */
void mu_cache_give(mu_cache *cache, mu_block *block);

#endif
