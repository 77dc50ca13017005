/* The blocking key operations of <muster/store.h>. For any thread that may block. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "rpc/base/arguments.h"
#include "rpc/session/session.h"

typedef struct entry_block {
    muster_entry *entries;
    size_t count;
} entry_block;

/* Room for a key in a message, which need not show all of a long one. */
typedef char subject_text[256];

void muster_entries_free(muster_entry *entries) {
    free(entries);
}

static size_t aligned(size_t size) {
    return (size + _Alignof(max_align_t) - 1) & ~(_Alignof(max_align_t) - 1);
}

/* Values are aligned for any type, since users will cast them. */
static muster_status take_entries(const mu_store_answer *answer, void *context, mu_error *error) {
    size_t count = answer->entry_count;
    size_t offset = aligned((count + 1) * sizeof(muster_entry));
    size_t size = offset;
    for (size_t i = 0; i < count; i++)
        size += aligned(answer->entries[i].size + 1 + strlen(answer->entries[i].key) + 1);
    muster_entry *entries = malloc(size);
    if (!entries)
        return mu_error_no_memory(error);
    for (size_t i = 0; i < count; i++) {
        const muster_entry *from = &answer->entries[i];
        char *at = (char *)entries + offset;
        size_t key_size = strlen(from->key) + 1;
        entries[i] = (muster_entry){
            .key = memcpy(at + from->size + 1, from->key, key_size),
            .value = from->value ? memcpy(at, from->value, from->size + 1) : NULL,
            .size = from->size,
        };
        offset += aligned(from->size + 1 + key_size);
    }
    *(entry_block *)context = (entry_block){entries, count};
    return MUSTER_OK;
}

static muster_status take_existing(const mu_store_answer *answer, void *context, mu_error *error) {
    if (!answer->entries[0].value)
        return mu_error_set(error, MUSTER_NO_KEY, "no such key");
    return take_entries(answer, context, error);
}

static muster_status take_number(const mu_store_answer *answer, void *context, mu_error *error) {
    if (context)
        *(int64_t *)context = answer->number;
    return MUSTER_OK;
}

static muster_status check_arguments(const mu_store_operation *operation, mu_error *error) {
    bool has_keys = operation->kind == MU_STORE_GET ? operation->names || !operation->name_count
                                                    : operation->key != NULL;
    for (size_t i = 0; has_keys && i < operation->name_count; i++)
        has_keys = operation->names[i] != NULL;
    if (!has_keys)
        return mu_error_set(error, MUSTER_INVALID, "a key is NULL");
    if (!operation->value && operation->value_size)
        return mu_error_set(error, MUSTER_INVALID, "the value is NULL but its size is not 0");
    if (operation->value_size > MUSTER_MAX_VALUE || operation->expected_size > MUSTER_MAX_VALUE)
        return mu_error_set(error, MUSTER_TOO_LARGE, "the value is past the limit of %d MiB",
                            MUSTER_MAX_VALUE >> 20);
    return MUSTER_OK;
}

static muster_status ask(muster_store *store, const mu_store_operation *operation, mu_time deadline,
                         const char *subject, mu_answer_taker take, void *context,
                         mu_error *error) {
    if (mu_session_check(store, "a store operation", error) || check_arguments(operation, error))
        return error->status;
    mu_runtime_enter(store->runtime);
    muster_status status =
        mu_session_ask(store, operation, deadline, subject, take, context, error);
    mu_runtime_exit(store->runtime);
    return status;
}

static muster_status fail(const char *action, const char *key, mu_error *error) {
    if (key)
        mu_error_wrap(error, "cannot %s \"%.200s\"", action, key);
    else
        mu_error_wrap(error, "cannot %s", action);
    return mu_report(error);
}

/* There is no deadline: a store that does not answer is lost after the liveness timeout. */
static muster_status perform(muster_store *store, const char *action,
                             const mu_store_operation *operation, mu_answer_taker take,
                             void *context) {
    mu_error error;
    if (ask(store, operation, MU_NEVER, "the store to answer", take, context, &error))
        return fail(action, operation->key, &error);
    return MUSTER_OK;
}

static void hand_over(entry_block block, muster_entry **entries, size_t *count) {
    if (entries)
        *entries = block.entries;
    else
        free(block.entries);
    if (count)
        *count = block.count;
}

static muster_status set(muster_store *store, const char *key, const void *value, size_t size,
                         bool ephemeral) {
    mu_store_operation operation = {.kind = MU_STORE_SET,
                                    .key = key,
                                    .value = value,
                                    .value_size = size,
                                    .ephemeral = ephemeral};
    return perform(store, "set key", &operation, NULL, NULL);
}

muster_status muster_store_set(muster_store *store, const char *key, const void *value,
                               size_t size) {
    return set(store, key, value, size, false);
}

muster_status muster_store_set_ephemeral(muster_store *store, const char *key, const void *value,
                                         size_t size) {
    return set(store, key, value, size, true);
}

static mu_store_operation getting(const char *const *keys, size_t count) {
    return (mu_store_operation){.kind = MU_STORE_GET, .names = keys, .name_count = count};
}

muster_status muster_store_get(muster_store *store, const char *key, muster_entry **entry) {
    mu_store_operation operation = getting(&key, 1);
    entry_block block = {0};
    mu_error error;
    muster_status status =
        ask(store, &operation, MU_NEVER, "the store to answer", take_existing, &block, &error);
    hand_over(block, entry, NULL);
    return status ? fail("get key", key, &error) : MUSTER_OK;
}

muster_status muster_store_get_many(muster_store *store, const char *const *keys, size_t count,
                                    muster_entry **entries) {
    mu_store_operation operation = getting(keys, count);
    entry_block block = {0};
    muster_status status = perform(store, "get keys", &operation, take_entries, &block);
    hand_over(block, entries, NULL);
    return status;
}

muster_status muster_store_add(muster_store *store, const char *key, int64_t amount,
                               int64_t *total) {
    mu_store_operation operation = {.kind = MU_STORE_ADD, .key = key, .number = amount};
    return perform(store, "add to key", &operation, take_number, total);
}

muster_status muster_store_compare_set(muster_store *store, const char *key, const void *expected,
                                       size_t expected_size, const void *value, size_t size) {
    mu_store_operation operation = {.kind = MU_STORE_COMPARE_SET,
                                    .key = key,
                                    .expected = expected,
                                    .expected_size = expected ? expected_size : 0,
                                    .value = value,
                                    .value_size = size};
    return perform(store, "compare and set key", &operation, NULL, NULL);
}

muster_status muster_store_delete(muster_store *store, const char *key) {
    mu_store_operation operation = {.kind = MU_STORE_DELETE, .key = key};
    return perform(store, "delete key", &operation, NULL, NULL);
}

muster_status muster_store_list(muster_store *store, const char *prefix, muster_entry **entries,
                                size_t *count) {
    mu_store_operation operation = {.kind = MU_STORE_LIST, .key = prefix};
    entry_block block = {0};
    muster_status status = perform(store, "list prefix", &operation, take_entries, &block);
    hand_over(block, entries, count);
    return status;
}

static muster_status await_key(muster_store *store, const char *key, double timeout,
                               entry_block *block, mu_error *error) {
    mu_time limit = 0;
    if (mu_session_check(store, "a store operation", error) ||
        mu_timeout_read(timeout, store->settings->join_timeout, &limit, error))
        return error->status;
    subject_text subject;
    snprintf(subject, sizeof subject, "key \"%.200s\"", key ? key : "");
    mu_store_operation operation = {.kind = MU_STORE_WAIT, .key = key};
    mu_time deadline = mu_time_add(mu_clock(), limit);
    if (mu_timeout_only_looks(
            limit)) { /* a deadline of now would pass before any answer could come */
        operation = getting(&key, 1);
        deadline = MU_NEVER;
    }
    muster_status status = ask(store, &operation, deadline, subject, take_existing, block, error);
    if (status == MUSTER_NO_KEY)
        return mu_error_set(error, MUSTER_TIMED_OUT, "nobody has set it");
    if (status == MUSTER_TIMED_OUT)
        return mu_error_set(error, status, "timed out after %g s: nobody has set it",
                            mu_time_seconds(limit));
    return status;
}

muster_status muster_store_wait(muster_store *store, const char *key, double timeout,
                                muster_entry **entry) {
    entry_block block = {0};
    mu_error error;
    muster_status status = await_key(store, key, timeout, &block, &error);
    hand_over(block, entry, NULL);
    return status ? fail("wait for key", key, &error) : MUSTER_OK;
}
