/* Forming and freeing groups, on the user's thread.
 *
 * A group gets a random id, so that no late message of an earlier one with its name can reach it.
 * Rank 0 puts that in the store before a first barrier. The others then read it, and all look their
 * neighbours up, which has the store report their ends. After a second barrier all are ready. */
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

#include "rpc/agent/agent.h"
#include "rpc/collective/ring.h"
#include "rpc/collective/tree.h"

enum {
    MAX_GROUP_NAME = 100
};

typedef struct formation {
    muster_agent *agent;
    const muster_group_options *options;
    muster_group *group;
    mu_name key; /* of the id, and the first barrier's name */
} formation;

static int compare_names(const void *a, const void *b) {
    return strcmp(*(const char *const *)a, *(const char *const *)b);
}

static muster_status check_distinct(const char *const *workers, size_t count, mu_error *error) {
    const char **sorted = malloc(count * sizeof *sorted);
    if (!sorted)
        return mu_error_no_memory(error);
    memcpy(sorted, workers, count * sizeof *sorted);
    qsort(sorted, count, sizeof *sorted, compare_names);
    muster_status status = MUSTER_OK;
    for (size_t i = 1; i < count && status == MUSTER_OK; i++)
        if (strcmp(sorted[i - 1], sorted[i]) == 0)
            status = mu_error_set(error, MUSTER_INVALID, "\"%s\" is listed twice", sorted[i]);
    free(sorted);
    return status;
}

static muster_status find_place(const formation *self, int *rank, int *size, mu_error *error) {
    const mu_core *core = &self->agent->core;
    const char *const *workers = self->options->workers;
    size_t count = self->options->worker_count;
    if (!workers) {
        *rank = core->rank;
        *size = self->agent->settings.world_size;
        if (count)
            return mu_error_set(error, MUSTER_INVALID, "it has a worker_count, but no workers");
        if (!*size)
            return mu_error_set(error, MUSTER_INVALID,
                                "an elastic job has no fixed members; list the group's workers");
        return MUSTER_OK;
    }
    if (!count)
        return mu_error_set(error, MUSTER_INVALID, "it has workers, but no worker_count");
    if (count > MU_MAX_WORLD_SIZE)
        return mu_error_set(error, MUSTER_INVALID, "no job has %zu workers", count);
    *rank = -1;
    *size = (int)count;
    for (int i = 0; i < *size; i++) {
        if (mu_name_check("worker", workers[i], error) != MUSTER_OK)
            return error->status;
        if (strcmp(workers[i], core->name) == 0)
            *rank = i;
    }
    if (*rank < 0)
        return mu_error_set(error, MUSTER_INVALID, "its workers must include this one, \"%s\"",
                            core->name);
    return check_distinct(workers, count, error);
}

static void label(mu_name text, const char *name, uint64_t number) {
    snprintf(text, sizeof(mu_name), "muster.%.*s.%" PRIx64, MAX_GROUP_NAME, name, number);
}

/* Members that list the same workers in different orders must not meet. */
static void choose_key(formation *self, const char *name) {
    uint64_t digest = 0;
    for (size_t i = 0; i < self->options->worker_count; i++) {
        const char *worker = self->options->workers[i];
        uint64_t parts[] = {digest, mu_hash(worker, strlen(worker))};
        digest = mu_hash(parts, sizeof parts);
    }
    label(self->key, name, digest);
}

static muster_status begin(formation *self, const char *name, mu_error *error) {
    const muster_group_options *options = self->options;
    muster_agent *agent = self->agent;
    mu_time timeout = 0;
    int rank = 0;
    int size = 0;
    if (mu_name_check("group", name, error) ||
        mu_reserved_check(options->reserved, mu_countof(options->reserved), error) ||
        mu_timeout_read(options->timeout, 0, &timeout, error))
        return error->status;
    if (strlen(name) > MAX_GROUP_NAME)
        return mu_error_set(error, MUSTER_INVALID, "a group's name has at most %d bytes",
                            MAX_GROUP_NAME);
    if (mu_agent_enter(agent, "muster_group_new()", true, error) != MUSTER_OK)
        return error->status;
    if (mu_core_check_member(&agent->core, error) == MUSTER_OK &&
        find_place(self, &rank, &size, error) == MUSTER_OK)
        self->group = mu_group_new(agent, name, rank, size, error);
    mu_runtime_exit(agent->runtime);
    if (!self->group)
        return error->status;
    choose_key(self, name);
    return MUSTER_OK;
}

/* From here on a failure is the thread's last error. */

static muster_status meet(const formation *self, const char *barrier) {
    return mu_agent_barrier(self->agent, barrier, self->group->name,
                            &(muster_barrier_options){.workers = self->options->workers,
                                                      .worker_count = self->options->worker_count,
                                                      .timeout = self->options->timeout});
}

static muster_status share_id(const formation *self) {
    muster_store *store = muster_agent_store(self->agent);
    uint64_t id = 0;
    muster_status status = MUSTER_OK;
    if (self->group->rank == 0) {
        char text[24];
        while (!id)
            mu_random(&id, sizeof id);
        int size = snprintf(text, sizeof text, "%" PRIx64, id);
        status = muster_store_set_ephemeral(store, self->key, text, (size_t)size);
    }
    if (status != MUSTER_OK || (status = meet(self, self->key)) != MUSTER_OK)
        return status;
    if (!id) {
        muster_entry *entry = NULL;
        if ((status = muster_store_get(store, self->key, &entry)) != MUSTER_OK)
            return status;
        id = strtoull(entry->value, NULL, 16);
        muster_entries_free(entry);
    }
    mu_runtime_lock(self->agent->runtime);
    self->group->id = id;
    mu_runtime_exit(self->agent->runtime);
    return MUSTER_OK;
}

static muster_status find_neighbour(const formation *self, int rank) {
    if (rank == self->group->rank || mu_group_neighbour(self->group, rank))
        return MUSTER_OK;
    const char *const *workers = self->options->workers;
    muster_worker worker;
    muster_status status = workers ? muster_worker_by_name(self->agent, workers[rank], &worker)
                                   : muster_worker_by_rank(self->agent, rank, &worker);
    if (status != MUSTER_OK)
        return status;
    mu_runtime_lock(self->agent->runtime);
    mu_group_add_neighbour(self->group, rank, &worker);
    mu_runtime_exit(self->agent->runtime);
    return MUSTER_OK;
}

static muster_status find_neighbours(const formation *self) {
    int rank = self->group->rank;
    int size = self->group->size;
    const int fixed[] = {mu_tree_parent(rank), mu_rank_before(rank, size),
                         mu_rank_after(rank, size)};
    muster_status status = MUSTER_OK;
    for (size_t i = 0; i < mu_countof(fixed) && status == MUSTER_OK; i++)
        status = find_neighbour(self, fixed[i]);
    for (int step = 1; step < mu_tree_span(rank, size) && status == MUSTER_OK; step *= 2)
        status = find_neighbour(self, rank + step);
    return status;
}

static muster_status form(const formation *self, mu_error *error) {
    muster_status status = share_id(self);
    if (status == MUSTER_OK)
        status = find_neighbours(self);
    mu_name ready; /* its own name, or a member that is trying again could count as ready */
    label(ready, self->group->name, self->group->id);
    if (status == MUSTER_OK)
        status = meet(self, ready);
    const char *remedy = status == MUSTER_TIMED_OUT && self->options->workers
                             ? "; every member must list the same workers in the same order"
                             : "";
    if (status != MUSTER_OK)
        return mu_error_set(error, status, "%s%s", muster_last_error()->message, remedy);
    if (self->group->rank == 0)
        muster_store_delete(muster_agent_store(self->agent), self->key);
    return MUSTER_OK;
}

muster_status muster_group_new(muster_agent *agent, const char *name,
                               const muster_group_options *options, muster_group **group) {
    static const muster_group_options defaults;
    if (!group)
        return mu_fail(MUSTER_INVALID, "muster_group_new() was given nowhere to put its result");
    *group = NULL;
    formation self = {.agent = agent, .options = options ? options : &defaults};
    mu_error error;
    if (begin(&self, name, &error) == MUSTER_OK && self.group && form(&self, &error) == MUSTER_OK) {
        *group = self.group;
        return MUSTER_OK;
    }
    muster_group_free(self.group);
    mu_error_wrap(&error, "cannot form group \"%.127s\"", name ? name : "");
    return mu_report(&error);
}

void muster_group_free(muster_group *group) {
    muster_agent *agent = group ? mu_agent_of(group->core) : NULL;
    mu_error error;
    if (!agent || mu_agent_enter(agent, __func__, false, &error) != MUSTER_OK)
        return;
    mu_group_free(group);
    mu_runtime_exit(agent->runtime);
}

int muster_group_rank(const muster_group *group) {
    return group ? group->rank : -1;
}

int muster_group_size(const muster_group *group) {
    return group ? group->size : 0;
}
