/* An epoch's keys, and those who wait for or watch them. The service's thread only. */
#include <errno.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "store/state.h"

typedef struct record {
    mu_table_node node;
    mu_epoch *epoch;
    mu_guest *owner; /* of an ephemeral key */
    mu_list owned;
    Mu__Store__Entry entry;
    char bytes[]; /* the key and then the value, each with a zero after it */
} record;

static muster_status check_prefix(const char *prefix, mu_error *error) {
    size_t length = strlen(prefix);
    if (length > MUSTER_MAX_KEY)
        return mu_error_set(error, MUSTER_TOO_LARGE, "the key has %zu bytes; the limit is %d",
                            length, MUSTER_MAX_KEY);
    return MUSTER_OK;
}

static muster_status check_key(const char *key, mu_error *error) {
    if (!*key)
        return mu_error_set(error, MUSTER_INVALID, "the key is empty; use 1 to %d bytes",
                            MUSTER_MAX_KEY);
    return check_prefix(key, error);
}

static record *find(const mu_epoch *epoch, const char *key) {
    mu_table_each (node, &epoch->keys, mu_hash(key, strlen(key))) {
        record *found = mu_container(node, record, node);
        if (strcmp(found->entry.key, key) == 0)
            return found;
    }
    return NULL;
}

static void discard(record *old) {
    mu_table_remove(&old->epoch->keys, &old->node);
    mu_list_remove(&old->owned);
    free(old);
}

static mu_wire_answer answer_with(Mu__Store__Entry **entries, size_t count) {
    mu_wire_answer answer = MU__STORE__ANSWER__INIT;
    answer.entries = entries;
    answer.n_entries = count;
    return answer;
}

static Mu__Store__Entry missing_entry(char *key) {
    Mu__Store__Entry entry = MU__STORE__ENTRY__INIT;
    entry.key = key;
    return entry;
}

static void tell_watchers(mu_epoch *epoch, Mu__Store__Entry *entry, bool members_too) {
    mu_job *job = epoch->job;
    if (!job->key_watches.count)
        return;
    mu_wire_answer answer = answer_with(&entry, 1);
    for (size_t length = 0, whole = strlen(entry->key); length <= whole; length++) {
        if (!job->watched_lengths[length])
            continue;
        mu_topic_each(subscription, &job->key_watches, entry->key, length) {
            mu_wait *watch = mu_container(subscription, mu_wait, subscription);
            if (mu_guest_epoch(watch->guest) == epoch && (members_too || !watch->guest->seat))
                mu_guest_answer(watch->guest, watch->by_id.hash, &answer);
        }
    }
}

static void tell_waiters(mu_epoch *epoch, Mu__Store__Entry *entry) {
    mu_wire_answer answer = answer_with(&entry, 1);
    mu_topic_each(subscription, &epoch->job->key_waits, entry->key, strlen(entry->key)) {
        mu_wait *wait = mu_container(subscription, mu_wait, subscription);
        if (mu_guest_epoch(wait->guest) == epoch)
            mu_wait_finish(wait, &answer);
    }
}

static muster_status put(mu_epoch *epoch, const char *key, ProtobufCBinaryData value,
                         mu_guest *owner, mu_error *error) {
    if (value.len > MUSTER_MAX_VALUE)
        return mu_error_set(error, MUSTER_TOO_LARGE, "the value has %zu bytes; the limit is %d MiB",
                            value.len, MUSTER_MAX_VALUE >> 20);
    size_t length = strlen(key);
    record *fresh = malloc(sizeof *fresh + length + 1 + value.len + 1);
    if (!fresh)
        return mu_error_no_memory(error);
    *fresh = (record){.epoch = epoch, .owner = owner, .entry = MU__STORE__ENTRY__INIT};
    fresh->entry.key = memcpy(fresh->bytes, key, length + 1);
    uint8_t *copy = (uint8_t *)fresh->bytes + length + 1;
    if (value.len)
        memcpy(copy, value.data, value.len);
    copy[value.len] = 0;
    fresh->entry.value = (ProtobufCBinaryData){value.len + 1, copy};
    mu_list_init(&fresh->owned);
    if (owner)
        mu_list_append(&owner->ephemeral_keys, &fresh->owned);

    record *old = find(epoch, key);
    if (old)
        discard(old);
    mu_table_insert(&epoch->keys, &fresh->node, mu_hash(key, length));
    tell_watchers(epoch, &fresh->entry, true);
    tell_waiters(epoch, &fresh->entry);
    return MUSTER_OK;
}

static void erase(record *old) {
    Mu__Store__Entry entry = missing_entry(old->entry.key);
    tell_watchers(old->epoch, &entry, true);
    discard(old);
}

static muster_status put_and_answer(mu_guest *guest, const mu_wire_request *request,
                                    mu_guest *owner, mu_error *error) {
    if (check_key(request->key, error) ||
        put(mu_guest_epoch(guest), request->key, request->value, owner, error))
        return error->status;
    mu_guest_answer(guest, request->id, NULL);
    return MUSTER_OK;
}

muster_status mu_serve_set(mu_guest *guest, const mu_wire_request *request, mu_error *error) {
    return put_and_answer(guest, request, request->ephemeral ? guest : NULL, error);
}

static bool holds(const record *found, ProtobufCBinaryData value) {
    return found->entry.value.len == value.len + 1 &&
           (!value.len || memcmp(found->entry.value.data, value.data, value.len) == 0);
}

muster_status mu_serve_compare_set(mu_guest *guest, const mu_wire_request *request,
                                   mu_error *error) {
    record *old = find(mu_guest_epoch(guest), request->key);
    if (old && !request->expects_value)
        return mu_error_set(error, MUSTER_CONFLICT, "the key exists already");
    if (!old && request->expects_value)
        return mu_error_set(error, MUSTER_CONFLICT, "the key does not exist");
    if (old && !holds(old, request->expected))
        return mu_error_set(error, MUSTER_CONFLICT, "the key holds another value");
    return put_and_answer(guest, request, old ? old->owner : NULL, error);
}

static bool read_decimal(ProtobufCBinaryData value, int64_t *number) {
    const char *text = (const char *)value.data;
    char *end;
    errno = 0;
    *number = strtoll(text, &end, 10);
    return !errno && end != text && end == text + value.len - 1;
}

muster_status mu_serve_add(mu_guest *guest, const mu_wire_request *request, mu_error *error) {
    if (check_key(request->key, error))
        return error->status;
    mu_epoch *epoch = mu_guest_epoch(guest);
    record *old = find(epoch, request->key);
    int64_t before = 0;
    if (old && !read_decimal(old->entry.value, &before))
        return mu_error_set(error, MUSTER_INVALID, "its value is not a 64-bit decimal integer");
    mu_wire_answer answer = MU__STORE__ANSWER__INIT;
    if (__builtin_add_overflow(before, request->number, &answer.number))
        return mu_error_set(error, MUSTER_TOO_LARGE, "the sum does not fit in 64 bits");
    char text[24];
    size_t size = (size_t)snprintf(text, sizeof text, "%" PRId64, answer.number);
    if (put(epoch, request->key, (ProtobufCBinaryData){size, (uint8_t *)text},
            old ? old->owner : NULL, error))
        return error->status;
    mu_guest_answer(guest, request->id, &answer);
    return MUSTER_OK;
}

muster_status mu_serve_delete(mu_guest *guest, const mu_wire_request *request, mu_error *error) {
    if (check_key(request->key, error))
        return error->status;
    record *old = find(mu_guest_epoch(guest), request->key);
    if (!old)
        return mu_error_set(error, MUSTER_NO_KEY, "no such key");
    erase(old);
    mu_guest_answer(guest, request->id, NULL);
    return MUSTER_OK;
}

muster_status mu_serve_get(mu_guest *guest, const mu_wire_request *request, mu_error *error) {
    size_t count = request->n_names;
    for (size_t i = 0; i < count; i++)
        if (check_key(request->names[i], error))
            return error->status;
    Mu__Store__Entry **entries = malloc((count + 1) * (sizeof(void *) + sizeof **entries));
    if (!entries)
        return mu_error_no_memory(error);
    Mu__Store__Entry *copies = (Mu__Store__Entry *)(void *)(entries + count);
    for (size_t i = 0; i < count; i++) {
        record *found = find(mu_guest_epoch(guest), request->names[i]);
        copies[i] = found ? found->entry : missing_entry(request->names[i]);
        entries[i] = &copies[i];
    }
    mu_wire_answer answer = answer_with(entries, count);
    mu_guest_answer(guest, request->id, &answer);
    free(entries);
    return MUSTER_OK;
}

static int compare_entries(const void *a, const void *b) {
    return strcmp((*(Mu__Store__Entry *const *)a)->key, (*(Mu__Store__Entry *const *)b)->key);
}

muster_status mu_serve_list(mu_guest *guest, const mu_wire_request *request, mu_error *error) {
    if (check_prefix(request->key, error))
        return error->status;
    const mu_table *keys = &mu_guest_epoch(guest)->keys;
    Mu__Store__Entry **entries = malloc((keys->count + 1) * sizeof(void *));
    if (!entries)
        return mu_error_no_memory(error);
    size_t count = 0;
    size_t length = strlen(request->key);
    for (mu_table_node *node = NULL; (node = mu_table_next(keys, node));) {
        record *each = mu_container(node, record, node);
        if (strncmp(each->entry.key, request->key, length) == 0)
            entries[count++] = &each->entry;
    }
    qsort(entries, count, sizeof(void *), compare_entries);
    mu_wire_answer answer = answer_with(entries, count);
    mu_guest_answer(guest, request->id, &answer);
    free(entries);
    return MUSTER_OK;
}

muster_status mu_serve_wait(mu_guest *guest, const mu_wire_request *request, mu_error *error) {
    if (check_key(request->key, error))
        return error->status;
    record *found = find(mu_guest_epoch(guest), request->key);
    if (!found)
        return mu_wait_on_topic(guest, request, &guest->job->key_waits, request->key, error);
    Mu__Store__Entry *entry = &found->entry;
    mu_wire_answer answer = answer_with(&entry, 1);
    mu_guest_answer(guest, request->id, &answer);
    return MUSTER_OK;
}

muster_status mu_serve_watch(mu_guest *guest, const mu_wire_request *request, mu_error *error) {
    if (check_prefix(request->key, error) ||
        mu_wait_on_topic(guest, request, &guest->job->key_watches, request->key, error))
        return error->status;
    guest->job->watched_lengths[strlen(request->key)] = true;
    mu_guest_answer(guest, request->id, NULL);
    return MUSTER_OK;
}

void mu_keys_drop_ephemeral(mu_guest *guest) {
    for (mu_list *node; (node = mu_list_pop(&guest->ephemeral_keys));)
        erase(mu_container(node, record, owned));
}

void mu_keys_withdraw(mu_epoch *epoch) {
    for (mu_table_node *node = NULL; (node = mu_table_next(&epoch->keys, node));) {
        Mu__Store__Entry entry = missing_entry(mu_container(node, record, node)->entry.key);
        tell_watchers(epoch, &entry, false);
    }
}

void mu_keys_destroy(mu_epoch *epoch) {
    for (mu_table_node *node = mu_table_next(&epoch->keys, NULL), *next; node; node = next) {
        next = mu_table_next(&epoch->keys, node);
        discard(mu_container(node, record, node));
    }
    mu_table_destroy(&epoch->keys);
}
