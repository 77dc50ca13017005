#include "lease.h"

#include <stdio.h>

#include "../command.h"

/* A key ends with the block's first rank, so that of two launchers that choose alike one loses.
 * Blocks that the user chose have keys apart, since they may lie inside another. */
#define PREFIX "muster/ranks/"

typedef struct block_text {
    char bytes[32];
    size_t size;
} block_text;

typedef struct survey {
    int end;      /* of the highest block */
    bool overlap; /* of a block with this launcher's */
} survey;

static block_text spell(const mu_lease *lease) {
    block_text text;
    text.size = (size_t)snprintf(text.bytes, sizeof text.bytes, "%d %d", lease->first, lease->end);
    return text;
}

static muster_status mark(const mu_lease *lease) {
    block_text text = spell(lease);
    return muster_store_set_ephemeral(lease->store, lease->key, text.bytes, text.size);
}

/* The job's keys go whenever it has no member, though workers may still be on their way to it. */
static void on_change(const muster_entry *entry, void *context) {
    const mu_lease *lease = context;
    if (!entry->value && strcmp(entry->key, lease->key) == 0)
        mark(lease);
}

static muster_status survey_others(const mu_lease *lease, survey *found) {
    muster_entry *entries;
    size_t count;
    muster_status status = muster_store_list(lease->store, PREFIX, &entries, &count);
    if (status != MUSTER_OK)
        return status;
    *found = (survey){0};
    for (size_t i = 0; i < count; i++) {
        char *rest;
        long first = strtol(entries[i].value, &rest, 10);
        long end = strtol(rest, NULL, 10);
        if (end > MU_MAX_WORKERS || strcmp(entries[i].key, lease->key) == 0)
            continue;
        found->overlap |= first < lease->end && lease->first < end;
        if (end > found->end)
            found->end = (int)end;
    }
    muster_entries_free(entries);
    return MUSTER_OK;
}

static void choose(mu_lease *lease, int first, int count, const char *kind) {
    lease->first = first;
    lease->end = first + count;
    snprintf(lease->key, sizeof lease->key, PREFIX "%s%d", kind, first);
}

/* MUSTER_CONFLICT if another launcher came between. */
static muster_status try_next_block(mu_lease *lease, int count) {
    survey others;
    *lease->key = '\0';
    muster_status status = survey_others(lease, &others);
    if (status != MUSTER_OK)
        return status;
    choose(lease, others.end, count, "");
    block_text text = spell(lease);
    if ((status =
             muster_store_compare_set(lease->store, lease->key, NULL, 0, text.bytes, text.size)) ||
        (status = mark(lease)) || (status = survey_others(lease, &others)) || !others.overlap)
        return status;
    /* A third launcher went between two surveys, so two chose blocks that start apart. */
    status = muster_store_delete(lease->store, lease->key);
    return status == MUSTER_OK || status == MUSTER_NO_KEY ? MUSTER_CONFLICT : status;
}

static muster_status take_block(mu_lease *lease, const mu_order *order) {
    if (order->first_rank != MU_ANY_RANK) {
        choose(lease, order->first_rank, order->worker_count, "given/");
        return mark(lease);
    }
    muster_status status;
    do
        status = try_next_block(lease, order->worker_count);
    while (status == MUSTER_CONFLICT);
    return status;
}

/* Once the ranks are taken, the store's end is the job's, or else the workers' to report. */
static void on_log(muster_log_level level, const char *line, void *context) {
    const mu_lease *lease = context;
    if (!lease->is_taken)
        mu_complain(0, "%s", line);
}

int mu_lease_take(mu_lease *lease, const mu_order *order, const char *url) {
    lease->store = muster_store_connect(&(muster_options){
        .store = url, .job = order->job, .log_callback = on_log, .log_context = lease});
    if (!lease->store || take_block(lease, order) != MUSTER_OK ||
        muster_store_watch(lease->store, lease->key, on_change, lease, NULL) != MUSTER_OK)
        return mu_complain_of_library();
    lease->is_taken = true;
    if (lease->end > MU_MAX_WORKERS)
        return mu_complain(EXIT_FAILURE,
                           "ranks %d to %d would pass the limit of %d; choose free ones with "
                           "--first-rank",
                           lease->first, lease->end - 1, MU_MAX_WORKERS - 1);
    return 0;
}

void mu_lease_release(mu_lease *lease) {
    muster_store_free(lease->store);
    lease->store = NULL;
}
