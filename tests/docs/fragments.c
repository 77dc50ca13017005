/* The manual's C fragments, in a job of ps0, ps1 and trainer0. The pages leave most checks out, so
 * the job ends by checking that nothing has failed. */
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include <muster/muster.h>

static float values[10 * 784], weights[10 * 784];

static void require(bool holds) {
    if (holds)
        return;
    fprintf(stderr, "a fragment failed: %s\n", muster_last_error()->message);
    abort();
}

/* c.md */

static void echo(muster_request *request, void *context) {
    muster_reply(request, muster_request_message(request));
}

static void use_futures(muster_agent *agent) {
    muster_future *futures[2] = {NULL, NULL};
    muster_call_options options = {.timeout = 120};
    if (muster_call_async(agent, "ps0", "pull", NULL, &options, &futures[0]) ||
        muster_call_async(agent, "ps1", "pull", NULL, &options, &futures[1]) ||
        muster_future_wait_all(futures, 2))
        fprintf(stderr, "%s\n", muster_last_error()->message);
    muster_future_free(futures[0]);
    muster_future_free(futures[1]);
}

static void send_a_tensor(muster_agent *agent) {
    values[7] = 7;

    muster_tensor gradient = {.data = values,
                              .size = sizeof values,
                              .dtype = MUSTER_FLOAT32,
                              .shape = (int64_t[]){10, 784},
                              .dimensions = 2};
    muster_message *reply;
    muster_tensor into = {.data = weights, .size = sizeof weights};
    muster_call(agent, "ps0", "step", &(muster_message){.tensors = &gradient, .tensor_count = 1},
                &(muster_call_options){.into = &into, .into_count = 1}, &reply);
    /* A smaller reply fits too, so check reply->tensor_count and reply->tensors[0].size. */

    require(reply && weights[7] == 7);
    muster_result_free(reply);
}

static volatile sig_atomic_t stopping; /* set by your signal handler */
static bool is_stopping(void *context) {
    return stopping;
}

/* store.md */

static void use_keys(muster_agent *agent) {
    muster_store *store = muster_agent_store(agent); /* or muster_store_connect(), to not join */
    muster_store_set(store, "config/seed", "42", 2);

    muster_entry *entry;
    if (muster_store_wait(store, "config/seed", 60, &entry) == MUSTER_OK) {
        printf("%s\n", (const char *)entry->value);
        muster_entries_free(entry);
    }
}

/* collectives.md */

static void reduce(muster_agent *agent) {
    values[0] = (float)muster_rank(agent);

    muster_group *group;
    muster_tensor gradient = {.data = values, .size = sizeof values, .dtype = MUSTER_FLOAT32};
    if (muster_group_new(agent, "trainers", NULL, &group) ||
        muster_all_reduce(group, &gradient, &gradient, MUSTER_MEAN, NULL))
        fprintf(stderr, "%s\n", muster_last_error()->message);
    muster_group_free(group);

    require(values[0] == 1);
}

/* references.md */

/* At the owner. */
static void load(muster_request *request, void *context) {
    muster_object table = {.pointer = strdup("a large table"), .destroy = free};
    if (muster_reply_object(request, &table) != MUSTER_OK)
        free(table.pointer);
}

static void look_up(muster_request *request, void *context) {
    const char *table = muster_request_object(request)->pointer;
    muster_reply(request, &(muster_message){.body = table, .body_size = strlen(table)});
}

static void call_an_object(muster_agent *agent) {
    /* Anywhere. The first returns at once, and the second waits at "ps0" for the table. */
    muster_reference *table;
    muster_message *rows;
    muster_call_remote(agent, "ps0", "load", NULL, NULL, &table);
    muster_reference_call(table, "look_up", NULL, NULL, &rows);
    muster_reference_free(table);

    require(rows && strcmp(rows->body, "a large table") == 0);
    muster_result_free(rows);
}

static void pass_a_reference(muster_agent *agent) {
    muster_reference *table;
    require(!muster_call_remote(agent, "ps0", "load", NULL, NULL, &table));

    char bytes[MUSTER_REFERENCE_SIZE];
    muster_reference_export(table, 0, bytes);
    muster_call_one_way(agent, "trainer0", "use",
                        &(muster_message){.body = bytes, .body_size = sizeof bytes}, NULL);
    muster_reference_free(table); /* the message holds the object now */
}

static void use(muster_request *request, void *agent) {
    muster_reference *table = NULL;

    /* In the handler of "use". */
    const muster_message *message = muster_request_message(request);
    if (message->body_size == MUSTER_REFERENCE_SIZE)
        muster_reference_import(agent, message->body, 0, &table);

    require(table && !muster_reference_call(table, "look_up", NULL, NULL, NULL));
    muster_reference_free(table);
}

int main(void) {
    muster_interrupt_when(is_stopping, NULL);

    muster_agent *agent = muster_agent_new(NULL);
    require(agent && !muster_register(agent, "pull", echo, NULL, NULL) &&
            !muster_register(agent, "step", echo, NULL, NULL) &&
            !muster_register(agent, "load", load, NULL, NULL) &&
            !muster_register(agent, "look_up", look_up, NULL, NULL) &&
            !muster_register(agent, "use", use, agent, NULL) && !muster_join(agent));
    use_futures(agent);
    send_a_tensor(agent);
    use_keys(agent);
    reduce(agent);
    call_an_object(agent);
    pass_a_reference(agent);
    require(!muster_shutdown(agent) && muster_last_error()->status == MUSTER_OK);
    muster_agent_free(agent);
    return 0;
}
