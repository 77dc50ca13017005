/* Watches on keys: changes queue up on the loop, and a task hands them to the user one by one. All
 * but the callback itself runs under the runtime's lock. */
#include "rpc/session/watch.h"

#include <stdlib.h>
#include <string.h>

#include "rpc/session/session.h"

enum {
    MAX_BACKLOG = 256 << 20 /* bytes of changes that wait for one callback */
};

typedef struct change {
    mu_list node;
    size_t size;
    muster_entry entry;
    char bytes[];
} change;

typedef enum watch_state {
    STARTING,
    WATCHING,
    FREED, /* by the user; the memory goes when the task does */
} watch_state;

struct muster_watch {
    mu_list node;
    muster_store *session;
    muster_entry_callback callback;
    void *context;
    mu_store_operation operation;
    watch_state state;

    mu_list changes;
    size_t backlog;
    mu_strand strand;
    mu_task task;
    bool posted;
    change *current; /* while the callback runs */

    /* Of the thread that waits for the watch to start, or for its last callback to return. */
    mu_event *awaited;
    mu_error *start_error;
};

static void wake(muster_watch *watch) {
    if (watch->awaited)
        mu_event_set(&mu_runtime_loop(watch->session->runtime)->agenda, watch->awaited);
    watch->awaited = NULL;
}

static void drop_changes(muster_watch *watch) {
    for (mu_list *node; (node = mu_list_pop(&watch->changes));)
        free(mu_container(node, change, node));
}

static void destroy(muster_watch *watch) {
    drop_changes(watch);
    mu_list_remove(&watch->node);
    free(watch);
}

static void cancel(muster_watch *watch) {
    mu_store *backend = watch->session->backend;
    backend->ops->cancel(backend, &watch->operation);
}

static void post_if_due(muster_watch *watch) {
    if (watch->posted || mu_list_empty(&watch->changes))
        return;
    watch->posted = true;
    mu_scheduler_post(mu_runtime_scheduler(watch->session->runtime), &watch->task);
}

static bool begin(mu_task *task) {
    muster_watch *watch = mu_container(task, muster_watch, task);
    mu_list *node = mu_list_pop(&watch->changes);
    if (node) {
        watch->current = mu_container(node, change, node);
        watch->backlog -= watch->current->size;
    }
    return true; /* even with nothing to report, since only end() may free the watch */
}

static void run(mu_task *task) {
    muster_watch *watch = mu_container(task, muster_watch, task);
    if (watch->current)
        watch->callback(&watch->current->entry, watch->context);
}

static void end(mu_task *task) {
    muster_watch *watch = mu_container(task, muster_watch, task);
    free(watch->current);
    watch->current = NULL;
    watch->posted = false;
    if (watch->state == FREED) {
        wake(watch);
        destroy(watch);
    } else {
        post_if_due(watch);
    }
}

/* A watch that has missed a change would mislead, so it ends instead. */
static void break_off(muster_watch *watch, const char *cause) {
    mu_log(&watch->session->settings->logger, MUSTER_LOG_ERROR,
           "a watch on the store has ended: %s", cause);
    cancel(watch);
}

static void enqueue(muster_watch *watch, const muster_entry *entry) {
    size_t key_size = strlen(entry->key) + 1;
    size_t value_size = entry->value ? entry->size + 1 : 0;
    size_t size = sizeof(change) + key_size + value_size;
    if (watch->backlog + size > MAX_BACKLOG) {
        break_off(watch, "its callback fell 256 MiB behind");
        return;
    }
    change *copy = malloc(size);
    if (!copy) {
        break_off(watch, "out of memory");
        return;
    }
    *copy = (change){.size = size, .entry.size = entry->size};
    copy->entry.key = memcpy(copy->bytes, entry->key, key_size);
    if (entry->value)
        copy->entry.value = memcpy(copy->bytes + key_size, entry->value, value_size);
    watch->backlog += size;
    mu_list_append(&watch->changes, &copy->node);
    post_if_due(watch);
}

static void on_answer(mu_store_operation *operation, const mu_store_answer *answer) {
    muster_watch *watch = mu_container(operation, muster_watch, operation);
    if (watch->state == STARTING) {
        mu_error_set(watch->start_error, answer->status, "%s", answer->text);
        watch->state = WATCHING;
        wake(watch);
    } else if (answer->status != MUSTER_OK && answer->status != MUSTER_SHUT_DOWN) {
        break_off(watch, answer->text);
    }
    for (size_t i = 0; i < answer->entry_count && operation->id; i++)
        enqueue(watch, &answer->entries[i]);
}

/* Locked, and unlocked meanwhile. Once in force the watch is the user's, whose first callback may
 * free it before this thread wakes. */
static muster_status start(muster_watch *watch, mu_error *error) {
    muster_store *session = watch->session;
    mu_event started = {0};
    watch->awaited = &started;
    watch->start_error = error;
    mu_list_append(&session->watches, &watch->node);
    if (mu_session_submit(session, &watch->operation, error) == MUSTER_OK)
        mu_runtime_wait(session->runtime, &started, MU_NEVER);
    if (error->status != MUSTER_OK)
        destroy(watch);
    return error->status;
}

static muster_status add_watch(muster_store *store, const char *prefix,
                               muster_entry_callback callback, void *context, muster_watch **handle,
                               mu_error *error) {
    static const mu_task_ops task_ops = {.begin = begin, .run = run, .end = end};
    if (mu_session_check(store, "muster_store_watch", error))
        return error->status;
    if (!prefix || !callback)
        return mu_error_set(error, MUSTER_INVALID, "the prefix or the callback is NULL");
    muster_watch *watch = malloc(sizeof *watch);
    if (!watch)
        return mu_error_no_memory(error);
    *watch = (muster_watch){
        .session = store,
        .callback = callback,
        .context = context,
        .operation = {.kind = MU_STORE_WATCH, .on_answer = on_answer, .key = prefix},
        .task = {.ops = &task_ops, .strand = &watch->strand},
    };
    mu_list_init(&watch->changes);
    mu_list_init(&watch->task.node);
    mu_strand_init(&watch->strand);
    if (handle)
        *handle = watch;
    mu_runtime_enter(store->runtime);
    muster_status status = start(watch, error);
    mu_runtime_exit(store->runtime);
    return status;
}

muster_status muster_store_watch(muster_store *store, const char *prefix,
                                 muster_entry_callback callback, void *context,
                                 muster_watch **watch) {
    mu_error error;
    if (add_watch(store, prefix, callback, context, watch, &error) == MUSTER_OK)
        return MUSTER_OK;
    if (watch)
        *watch = NULL;
    mu_error_wrap(&error, "cannot watch prefix \"%.200s\"", prefix ? prefix : "");
    return mu_report(&error);
}

void muster_watch_free(muster_watch *watch) {
    if (!watch || mu_runtime_inherited(watch->session->runtime))
        return;
    mu_runtime *runtime = watch->session->runtime;
    mu_error error;
    bool may_wait = mu_runtime_task(runtime) != &watch->task &&
                    mu_runtime_check(runtime, "muster_watch_free", true, &error) == MUSTER_OK;
    mu_runtime_enter(runtime);
    cancel(watch);
    drop_changes(watch);
    watch->state = FREED;
    if (!watch->posted) {
        destroy(watch);
    } else if (watch->current && may_wait) {
        mu_event returned = {0};
        watch->awaited = &returned;
        mu_runtime_wait(runtime, &returned, MU_NEVER);
    }
    mu_runtime_exit(runtime);
}

void mu_watches_destroy(muster_store *session) {
    for (mu_list *node; (node = mu_list_pop(&session->watches));)
        destroy(mu_container(node, muster_watch, node));
}
