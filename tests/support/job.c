#include "tests/support/job.h"

#include <stdio.h>
#include <stdlib.h>

#include "tests/support/log.h"
#include "tests/support/services.h"

enum {
    MAX_WORKERS = 256
};

muster_options job_options;

static muster_store_server *store;
static muster_agent *workers[MAX_WORKERS];
static int added, joined;

void job_open(muster_options options) {
    if (!options.store) {
        store = muster_store_server_start("tcp://127.0.0.1:0", NULL);
        require(store);
        options.store = muster_store_server_url(store);
        options.store_host = MUSTER_OFF;
    }
    job_options = options;
}

muster_agent *job_add_with(muster_options options) {
    assert_true(added < MAX_WORKERS);
    log_capture(&options, added);
    muster_agent *agent = muster_agent_new(&options);
    require(agent);
    services_register(agent);
    return workers[added++] = agent;
}

muster_agent *job_add(int rank) {
    muster_options options = job_options;
    if (rank >= 0)
        options.rank = (muster_optional_int)MUSTER_SET(rank);
    return job_add_with(options);
}

static void run_from(int first, agent_operation operation, muster_status expected,
                     const char *phrase) {
    task *tasks[MAX_WORKERS] = {0};
    for (int i = first; i < added; i++)
        if (workers[i])
            tasks[i] = task_start(operation, workers[i]);
    for (int i = first; i < added; i++)
        if (tasks[i])
            assert_outcome(task_finish(tasks[i]), expected, phrase);
}

void job_run(agent_operation operation, muster_status expected, const char *phrase) {
    run_from(0, operation, expected, phrase);
}

void job_join(void) {
    run_from(joined, muster_join, MUSTER_OK, NULL);
    joined = added;
}

void job_start(muster_options options) {
    job_open(options);
    for (int rank = 0; rank < options.world_size; rank++)
        job_add(rank);
    job_join();
}

void job_remove(int index) {
    muster_agent_free(workers[index]);
    workers[index] = NULL;
}

void job_stop_store(void) {
    muster_store_server_free(store);
    store = NULL;
}

int job_store_port(void) {
    return (int)strtol(strrchr(job_options.store, ':') + 1, NULL, 10);
}

bool job_store_has(const char *name) {
    return muster_store_server_drain(store, 0.001) == MUSTER_TIMED_OUT &&
           strstr(muster_last_error()->message, name);
}

void job_abandon(void) {
    for (int i = 0; i < added; i++)
        job_remove(i);
    added = joined = 0;
}

void job_finish(muster_status expected, const char *phrase) {
    job_run(muster_shutdown, expected, phrase);
    job_abandon();
    if (store)
        assert_ok(muster_store_server_drain(store, PATIENCE));
}

muster_agent *worker(int index) {
    require(workers[index]);
    return workers[index];
}

muster_counters counters(int index) {
    muster_counters values;
    muster_counters_read(worker(index), &values);
    return values;
}

const char *name_of(int rank) {
    static _Thread_local char name[24];
    snprintf(name, sizeof name, "worker%d", rank);
    return name;
}

muster_status meet(muster_agent *agent) {
    return muster_barrier(agent, "meeting", NULL);
}
