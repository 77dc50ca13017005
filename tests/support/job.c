#include "tests/support/job.h"

#include <stdio.h>
#include <stdlib.h>

#include <muster/store.h>

#include "tests/support/log.h"
#include "tests/support/services.h"

enum {
    MAX_WORKERS = 256
};

muster_options job_options;
const store_keeper *job_keeper;

static bool is_kept;
static muster_store_server *store;
static muster_agent *workers[MAX_WORKERS];
static int added, joined;

void job_open(muster_options options) {
    if (!options.store && job_keeper) {
        job_keeper->start(&options);
        is_kept = true;
    } else if (!options.store) {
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
    if (is_kept)
        job_keeper->stop();
    is_kept = false;
    muster_store_server_free(store);
    store = NULL;
}

int job_store_port(void) {
    return (int)strtol(strrchr(job_options.store, ':') + 1, NULL, 10);
}

bool job_store_has(const char *name) {
    if (is_kept)
        return job_keeper->has(name);
    return muster_store_server_drain(store, 0.001) == MUSTER_TIMED_OUT &&
           strstr(muster_last_error()->message, name);
}

void job_abandon(void) {
    for (int i = 0; i < added; i++)
        job_remove(i);
    added = joined = 0;
}

void job_reset(void) {
    job_abandon();
    job_stop_store();
    log_clear();
}

void job_finish(muster_status expected, const char *phrase) {
    job_run(muster_shutdown, expected, phrase);
    job_abandon();
    if (is_kept)
        job_keeper->drain();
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

/* The store takes a worker's operations in order. */
task *start_meeting(int index) {
    uint64_t before = counters(index).store_operations;
    task *waiter = task_start(meet, worker(index));
    assert_eventually(counters(index).store_operations > before);
    muster_entry *entry;
    assert_fails(muster_store_get(muster_agent_store(worker(index)), "absent", &entry),
                 MUSTER_NO_KEY);
    return waiter;
}

/* Requests are dispatched in order, so after the echo the call has been started or dropped. */
outcome outlast_a_call(int from, int to, const char *function) {
    for (int quarters = 1;; quarters *= 4) {
        uint64_t served = counters(to).requests_served;
        double timeout = quarters / 4.0, start = seconds_now();
        outcome result = outcome_of(
            muster_call(worker(from), name_of(to), function, NULL, WITHIN(timeout), NULL));
        assert_outcome(result, MUSTER_TIMED_OUT);
        assert_true(seconds_now() - start >= timeout * 0.99);
        assert_ok(call(worker(from), name_of(to), "echo", ""));
        if (counters(to).requests_served > served + 1)
            return result;
        require(quarters < PATIENCE);
    }
}
