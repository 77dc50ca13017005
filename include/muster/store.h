/* The store: keys and byte values, shared by the workers of a job.
 *
 * Keys live under the job and its epoch. An epoch ends when the job has no live member, so a rerun
 * never sees the keys of the run before. Keys that start with "muster." or "muster/" are reserved
 * for Muster, and may show in a list or a watch. Every operation here blocks for the store's
 * answer. */
#ifndef MUSTER_STORE_H
#define MUSTER_STORE_H

#include <muster/agent.h>

#define MUSTER_MAX_KEY 1024
#define MUSTER_MAX_VALUE (16 << 20)

typedef struct muster_store muster_store;

/* Results are arrays of these in one block, freed with muster_entries_free(). */
typedef struct muster_entry {
    const char *key;
    const void *value; /* followed by a NUL that is not counted; NULL if the key does not exist */
    size_t size;
    uint64_t reserved[2];
} muster_entry;

MUSTER_API void muster_entries_free(muster_entry *entries);

/* The agent's own session, usable from join until shutdown. The agent owns it. */
MUSTER_API muster_store *muster_agent_store(muster_agent *agent);

/* Opens a session without joining the job, trying until join_timeout. Uses the options' store, job,
 * authentication, liveness and log settings. NULL on failure. */
MUSTER_API muster_store *muster_store_connect(const muster_options *options);

/* Closes a session made by muster_store_connect(), after its callbacks have returned. */
MUSTER_API void muster_store_free(muster_store *store);

/* Where the session reached its store, fit for MUSTER_STORE on this host; "" before it has. Lives
 * as long as the session. A redis:// URL comes with its password. */
MUSTER_API const char *muster_store_url(const muster_store *store);

MUSTER_API muster_status muster_store_set(muster_store *store, const char *key, const void *value,
                                          size_t size);

/* Sets a key that vanishes when this session ends. */
MUSTER_API muster_status muster_store_set_ephemeral(muster_store *store, const char *key,
                                                    const void *value, size_t size);

/* Fails with MUSTER_NO_KEY. */
MUSTER_API muster_status muster_store_get(muster_store *store, const char *key,
                                          muster_entry **entry);

/* Gives `count` entries, in the order asked for, as of one moment. */
MUSTER_API muster_status muster_store_get_many(muster_store *store, const char *const *keys,
                                               size_t count, muster_entry **entries);

/* Adds to a decimal value; a missing key counts as 0. `total` may be NULL. */
MUSTER_API muster_status muster_store_add(muster_store *store, const char *key, int64_t amount,
                                          int64_t *total);

/* Sets the key if it holds `expected`, or if it is missing and `expected` is NULL. Otherwise fails
 * with MUSTER_CONFLICT. */
MUSTER_API muster_status muster_store_compare_set(muster_store *store, const char *key,
                                                  const void *expected, size_t expected_size,
                                                  const void *value, size_t size);

/* Fails with MUSTER_NO_KEY. */
MUSTER_API muster_status muster_store_delete(muster_store *store, const char *key);

/* Gives the entries whose keys start with `prefix`, sorted by key. */
MUSTER_API muster_status muster_store_list(muster_store *store, const char *prefix,
                                           muster_entry **entries, size_t *count);

/* Waits until the key exists; a timeout of 0 is the join_timeout. `entry` may be NULL. */
MUSTER_API muster_status muster_store_wait(muster_store *store, const char *key, double timeout,
                                           muster_entry **entry);

/* The entry is valid until this returns; its value is NULL after a deletion. */
typedef void (*muster_entry_callback)(const muster_entry *entry, void *context);
typedef struct muster_watch muster_watch;

/* Reports each later change to a key that starts with `prefix`. Callbacks run in order, one at a
 * time, on a handler thread, and may block. `watch` may be NULL to watch for the whole session. */
MUSTER_API muster_status muster_store_watch(muster_store *store, const char *prefix,
                                            muster_entry_callback callback, void *context,
                                            muster_watch **watch);

/* Ends a watch, before its store is freed. No callback is running when this returns, unless it is
 * the caller, or the caller is an inline handler and so cannot wait. */
MUSTER_API void muster_watch_free(muster_watch *watch);

#endif
