#include "tests/allocation/scenario.h"

#include <netinet/in.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include <muster/muster.h>

#define SERVER "worker0"
#define CLIENT "worker1"

static muster_options job_options;
static atomic_int failures;
static atomic_int callbacks_owed;

static unsigned char large[1 << 20]; /* streamed, and received into mapped pages */
static const muster_tensor tensors[] = {{.data = large, .size = sizeof large},
                                        {.data = large, .size = 24, .dtype = MUSTER_FLOAT32}};
static const muster_message small_message = {.body = "small", .body_size = 5};
static const muster_message large_message = {
    .body = "large", .body_size = 5, .tensors = tensors, .tensor_count = 2};

_Noreturn void scenario_fail(const char *condition, const char *file, int line) {
    fprintf(stderr, "%s:%d: does not hold: %s\nlast error: %s\n", file, line, condition,
            muster_last_error()->message);
    abort();
}

static bool succeeded(muster_status status) {
    if (status == MUSTER_OK)
        return true;
    const muster_error *error = muster_last_error();
    if (job_options.log == MUSTER_LOG_DEBUG)
        fprintf(stderr, "%s: %s\n", muster_status_name(status), error->message);
    INSIST(error->status == status && *error->message);
    INSIST(status != MUSTER_INVALID && status != MUSTER_DENIED);
    failures++;
    return false;
}

static void check_echo(const muster_message *echo, const muster_message *sent) {
    INSIST(strcmp(echo->body, sent->body) == 0 && echo->tensor_count == sent->tensor_count);
    for (size_t i = 0; i < sent->tensor_count; i++) {
        INSIST(echo->tensors[i].size == sent->tensors[i].size);
        INSIST(memcmp(echo->tensors[i].data, sent->tensors[i].data, sent->tensors[i].size) == 0);
    }
}

/* Serving. */

static void echo(muster_request *request, void *context) {
    succeeded(muster_reply(request, muster_request_message(request)));
}

static void complain(muster_request *request, void *context) {
    succeeded(muster_reply_error(request, 7, "%4000s", "at length"));
}

static void pass_back(muster_future *future, void *request) {
    const muster_message *result;
    if (succeeded(muster_future_wait(future, &result)))
        succeeded(muster_reply(request, result));
    else
        succeeded(muster_reply_error(request, 1, "%s", muster_last_error()->message));
    callbacks_owed--;
}

/* Defers its answer until the caller has echoed the request. */
static void bounce(muster_request *request, void *context) {
    muster_call_options options = {.callback = pass_back, .callback_context = request};
    muster_defer(request, NULL, NULL);
    if (succeeded(muster_call_async(muster_request_agent(request), muster_request_caller(request),
                                    "echo", muster_request_message(request), &options, NULL)))
        callbacks_owed++;
    else
        succeeded(muster_reply_error(request, 1, "%s", muster_last_error()->message));
}

/* Calling. */

static void call(muster_agent *agent, const char *worker, const char *function,
                 const muster_message *message) {
    muster_message *result;
    if (succeeded(muster_call(agent, worker, function, message, NULL, &result)))
        check_echo(result, message);
    else
        INSIST(!result);
    muster_result_free(result);
}

static void call_in_vain(muster_agent *agent, const char *worker, const char *function,
                         muster_status expected) {
    muster_status status = muster_call(agent, worker, function, NULL, NULL, NULL);
    INSIST(status == expected || !succeeded(status));
}

static void on_release(void *context) {
    callbacks_owed--;
}

static void on_complete(muster_future *future, void *context) {
    INSIST(muster_future_done(future));
    callbacks_owed--;
}

static void call_async(muster_agent *agent, const muster_message *message) {
    muster_call_options options = {.callback = on_complete};
    muster_future *future;
    const muster_message *result;
    if (!succeeded(muster_call_async(agent, SERVER, "echo", message, &options, &future)))
        return;
    callbacks_owed += 1 + (message->release != NULL);
    if (succeeded(muster_future_wait(future, &result)))
        check_echo(result, message);
    muster_future_free(future);
}

static void make_calls(muster_agent *agent) {
    muster_message lent = small_message;
    lent.release = on_release;
    call(agent, SERVER, "echo", &small_message);
    call_async(agent, &lent);
    call_async(agent, &large_message);
    succeeded(muster_call_one_way(agent, SERVER, "echo", &small_message, NULL));
    call(agent, CLIENT, "echo", &small_message);
    call(agent, SERVER, "bounce", &small_message);
    call_in_vain(agent, SERVER, "complain", MUSTER_HANDLER_FAILED);
    call_in_vain(agent, SERVER, "missing", MUSTER_NO_FUNCTION);
}

/* References. */

static void make(muster_request *request, void *context) {
    muster_object object = {.destroy = on_release, .message = muster_request_message(request)};
    if (succeeded(muster_reply_object(request, &object)))
        callbacks_owed++;
}

/* Sends the reference to the server and back, and fetches through what returns. */
static void fetch_after_echo(muster_agent *agent, muster_reference *reference) {
    char bytes[MUSTER_REFERENCE_SIZE];
    muster_message message = {.body = bytes, .body_size = sizeof bytes};
    muster_message *echoed = NULL, *value = NULL;
    muster_reference *returned = NULL;
    if (succeeded(muster_reference_export(reference, 0, bytes)) &&
        succeeded(muster_call(agent, SERVER, "echo", &message, NULL, &echoed)) &&
        succeeded(muster_reference_import(agent, echoed->body, 0, &returned)) &&
        succeeded(muster_reference_fetch(returned, NULL, &value)))
        check_echo(value, &small_message);
    muster_result_free(value);
    muster_result_free(echoed);
    muster_reference_free(returned);
    muster_reference_free(reference);
}

static void use_references(muster_agent *agent) {
    muster_object object = {.destroy = on_release, .message = &small_message};
    muster_reference *reference;
    if (succeeded(muster_reference_new(agent, &object, &reference))) {
        callbacks_owed++;
        fetch_after_echo(agent, reference);
    }
    if (succeeded(muster_call_remote(agent, SERVER, "make", &small_message, NULL, &reference)))
        fetch_after_echo(agent, reference);
    if (succeeded(muster_call_remote(agent, SERVER, "missing", NULL, NULL, &reference)))
        INSIST(muster_reference_wait(reference, 0) != MUSTER_OK);
    muster_reference_free(reference);
}

/* The store. */

static void on_change(const muster_entry *entry, void *context) {
    INSIST(strcmp(entry->key, "key") == 0);
}

static void on_worker(muster_worker_event event, const muster_worker *worker, void *context) {
    INSIST(strcmp(worker->name, SERVER) == 0);
}

/* A write that failed may have happened, so only what follows from successes is checked. */
static void use_store(muster_store *store) {
    muster_entry *entries;
    size_t count;
    int64_t total;
    succeeded(muster_store_watch(store, "key", on_change, NULL, NULL));
    bool set = succeeded(muster_store_set_ephemeral(store, "key", "value", 5));
    bool added = succeeded(muster_store_add(store, "count", 3, &total));
    INSIST(!added || total == 3);
    if (succeeded(muster_store_list(store, "", &entries, &count))) {
        INSIST(count >= (size_t)set + added);
        muster_entries_free(entries);
    }
    if (!set)
        return;
    muster_status status = muster_store_get(store, "key", &entries);
    INSIST(status != MUSTER_NO_KEY);
    if (succeeded(status)) {
        INSIST(strcmp(entries->value, "value") == 0);
        muster_entries_free(entries);
    }
    succeeded(muster_store_delete(store, "key"));
}

static void list_workers(muster_agent *agent) {
    muster_worker *workers;
    size_t count;
    succeeded(muster_workers_watch(agent, on_worker, NULL));
    if (succeeded(muster_workers(agent, &workers, &count))) {
        INSIST(count && strcmp(workers[count - 1].name, CLIENT) == 0);
        muster_workers_free(workers);
    }
}

/* Collectives. */

/* The first sum takes the tree, and the second the ring. */
static void use_group(muster_agent *agent) {
    enum {
        LONGEST = 17000
    };
    static int32_t values[2][LONGEST];
    int32_t *own = values[muster_rank(agent)];
    muster_group *group;
    bool whole = succeeded(muster_group_new(agent, "both", NULL, &group));
    for (size_t length = 17; whole && length <= LONGEST; length *= 1000) {
        muster_tensor tensor = {.data = own, .size = length * sizeof *own, .dtype = MUSTER_INT32};
        own[0] = own[length - 1] = 1;
        whole = succeeded(muster_all_reduce(group, &tensor, &tensor, MUSTER_SUM, NULL));
        INSIST(!whole || (own[0] == 2 && own[length - 1] == 2));
    }
    muster_group_free(group);
}

/* The job. */

static void *work(void *rank) {
    muster_options options = job_options;
    options.rank = (muster_optional_int)MUSTER_SET(*(int *)rank);
    muster_agent *agent = muster_agent_new(&options);
    if (!agent) {
        INSIST(!succeeded(muster_last_error()->status));
        return NULL;
    }
    if (succeeded(muster_register(agent, "echo", echo, NULL, NULL)) &&
        succeeded(muster_register(agent, "bounce", bounce, NULL, NULL)) &&
        succeeded(muster_register(agent, "complain", complain, NULL, NULL)) &&
        succeeded(muster_register(agent, "make", make, NULL, NULL)) &&
        succeeded(muster_join(agent))) {
        succeeded(muster_barrier(agent, "start", NULL));
        use_group(agent);
        if (options.rank.value == 1) {
            make_calls(agent);
            use_references(agent);
            use_store(muster_agent_store(agent));
            list_workers(agent);
        }
        succeeded(muster_shutdown(agent));
    }
    muster_agent_free(agent);
    return NULL;
}

/* A socket that is bound but not listening keeps the port from all but the store. */
static int reserve_port(int *port) {
    struct sockaddr_in address = {.sin_family = AF_INET, .sin_addr = {htonl(INADDR_LOOPBACK)}};
    socklen_t size = sizeof address;
    int holder = socket(AF_INET, SOCK_STREAM, 0);
    INSIST(setsockopt(holder, SOL_SOCKET, SO_REUSEADDR, &(int){1}, sizeof(int)) == 0);
    INSIST(bind(holder, (struct sockaddr *)&address, size) == 0);
    INSIST(getsockname(holder, (struct sockaddr *)&address, &size) == 0);
    *port = ntohs(address.sin_port);
    return holder;
}

int scenario_run(muster_transport transport, double timeout) {
    static char url[32];
    int port;
    int holder = reserve_port(&port);
    snprintf(url, sizeof url, "tcp://127.0.0.1:%d", port);
    job_options = (muster_options){.store = url,
                                   .world_size = 2,
                                   .token = "a token for tests",
                                   .transport = transport,
                                   .join_timeout = timeout,
                                   .call_timeout = timeout,
                                   .shutdown_timeout = 4 * timeout,
                                   .liveness_timeout = 4 * timeout,
                                   .poll = MUSTER_SET(0),
                                   .log = getenv("MUSTER_LOG") ? MUSTER_LOG_DEBUG : MUSTER_LOG_OFF};
    for (size_t i = 0; i < sizeof large; i += 1000)
        large[i] = (unsigned char)(i / 1000 + 1);

    /* Neither is the main thread, whose last error would outlive the count of blocks. */
    pthread_t threads[2];
    int ranks[] = {0, 1};
    for (int i = 0; i < 2; i++)
        INSIST(pthread_create(&threads[i], NULL, work, &ranks[i]) == 0);
    for (int i = 0; i < 2; i++)
        pthread_join(threads[i], NULL);
    close(holder);
    INSIST(callbacks_owed == 0);
    return failures;
}
