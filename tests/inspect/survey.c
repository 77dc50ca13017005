/* <muster/inspect.h>: what a survey tells, and that looking changes nothing. */
#include <stdlib.h>
#include <unistd.h>

#include <muster/inspect.h>

#include "tests/support/support.h"

static muster_inspector *inspector;
static muster_survey *survey;

static void connect_inspector(void) {
    inspector = muster_inspector_connect(&OPTIONS(.store = job_options.store));
    if (!inspector)
        fail_msg("%s", muster_last_error()->message);
}

static const muster_survey *look_within(double timeout) {
    if (!inspector)
        connect_inspector();
    muster_survey_free(survey);
    muster_status status = muster_inspector_survey(inspector, timeout, &survey);
    assert_true(status == MUSTER_OK || (status == MUSTER_TIMED_OUT && timeout < PATIENCE));
    return survey;
}

static const muster_survey *look(void) {
    return look_within(PATIENCE);
}

static void stop_looking(void) {
    muster_inspector_free(inspector);
    muster_survey_free(survey);
}

static bool is_in(int rank, const char *state) {
    return strcmp(survey->workers[rank].state, state) == 0;
}

static muster_status call_park(muster_agent *unused) {
    return muster_inspector_call(inspector, "worker0", "park", NULL, NULL, NULL);
}

static void a_survey_shows_pipes_and_calls_in_progress(void) {
    job_start(OPTIONS(.world_size = 3));
    muster_future *future = start_call(worker(0), "worker1", "park", "");
    muster_request *request = parked_request(0);
    assert_eventually(strcmp(look()->workers[1].requests[0].stage, "deferred") == 0);

    const muster_survey_worker *workers = survey->workers;
    char host[256];
    gethostname(host, sizeof host);
    assert_int_equal(survey->worker_count, 3);
    assert_int_equal(survey->wait_count, 0);
    assert_true(is_in(0, "running") && !workers[0].cause);
    assert_string_equal(workers[2].host, host);
    assert_int_equal(workers[2].pid, getpid());
    assert_int_equal(workers[0].pipe_count, 1);
    assert_int_equal(workers[2].pipe_count, 0);
    assert_string_equal(workers[0].pipes[0].peer, "worker1");
    assert_string_equal(workers[0].pipes[0].transport, getenv("MUSTER_TRANSPORT"));
    assert_int_equal(workers[0].call_count, 1);
    assert_string_equal(workers[0].calls[0].function, "park");
    assert_string_equal(workers[0].calls[0].stage, "sent");
    assert_int_equal(workers[1].requests_in_progress, 1);
    assert_string_equal(workers[1].requests[0].peer, "worker0");

    assert_ok(muster_reply(request, NULL));
    assert_ok(await_status(future));
    stop_looking();
}

static void count_event(muster_worker_event event, const muster_worker *who, void *context) {
    latch_raise(context);
}

static void looking_leaves_no_trace_and_does_not_delay_the_end(void) {
    static latch events;
    job_start(OPTIONS(.elastic = MUSTER_ON));
    job_add(0);
    job_join();
    assert_ok(muster_workers_watch(worker(0), count_event, &events));
    muster_counters before = counters(0);
    assert_int_equal(look()->world_size, 0);
    assert_true(is_in(0, "running"));
    muster_counters after = counters(0);
    after.threads = before.threads;
    assert_memory_equal(&before, &after, sizeof before);

    assert_ok(meet(worker(0)));
    job_finish(MUSTER_OK, NULL);
    assert_int_equal(latch_count(&events), 0);
    muster_survey *late;
    assert_fails(muster_inspector_survey(inspector, PATIENCE, &late), MUSTER_NO_WORKER,
                 "no live worker");
    stop_looking();
}

static void a_worker_with_no_free_handler_still_reports(void) {
    job_start(OPTIONS(.world_size = 1, .handler_threads = 1));
    muster_future *futures[70];
    for (size_t i = 0; i < countof(futures); i++)
        futures[i] = start_call(worker(0), "worker0", "block", "");
    latch_wait(&blocked, 1);
    assert_eventually(look()->workers[0].requests_in_progress == countof(futures));
    assert_int_equal(survey->workers[0].request_count, 64);
    assert_string_equal(survey->workers[0].requests[0].stage, "running");
    assert_string_equal(survey->workers[0].requests[1].stage, "queued");
    assert_int_equal(survey->workers[0].pipe_count, 0);
    latch_raise(&gate);
    for (size_t i = 0; i < countof(futures); i++)
        assert_ok(await_status(futures[i]));
    stop_looking();
}

static void a_barrier_shows_who_holds_it_up(void) {
    job_start(OPTIONS(.world_size = 2));
    task *waiter = start_meeting(0);
    assert_int_equal(look()->wait_count, 1);
    assert_string_equal(survey->waits[0].kind, "barrier");
    assert_string_equal(survey->waits[0].name, "meeting");
    assert_int_equal(survey->waits[0].arrived, 1);
    assert_int_equal(survey->waits[0].missing_count, 1);
    assert_string_equal(survey->waits[0].missing[0].name, "worker1");
    assert_int_equal(survey->waits[0].missing[0].rank, 1);
    assert_true(is_in(0, "in_barrier") && is_in(1, "running"));
    assert_ok(meet(worker(1)));
    assert_outcome(task_finish(waiter), MUSTER_OK);
    assert_int_equal(look()->wait_count, 0);
    stop_looking();
}

static muster_status form_group(muster_agent *agent) {
    muster_group *group;
    muster_status status = muster_group_new(agent, "model.0", NULL, &group);
    muster_group_free(group);
    return status;
}

static void a_forming_group_shows_by_its_own_name(void) {
    job_start(OPTIONS(.world_size = 2));
    assert_fails(muster_barrier(worker(0), "muster.model.0", NULL), MUSTER_INVALID, "reserved");
    task *waiter = task_start(form_group, worker(0));
    assert_eventually(look()->wait_count == 1);
    assert_string_equal(survey->waits[0].kind, "group");
    assert_string_equal(survey->waits[0].name, "model.0");
    assert_string_equal(survey->waits[0].missing[0].name, "worker1");
    assert_ok(form_group(worker(1)));
    assert_outcome(task_finish(waiter), MUSTER_OK);
    stop_looking();
}

static void shutdown_waits_for_an_inspectors_call(void) {
    job_start(OPTIONS(.world_size = 2));
    task *server = task_start(muster_shutdown, worker(0));
    assert_eventually(look()->wait_count == 1);
    task *caller = task_start(call_park, NULL);
    muster_request *request = parked_request(0);
    assert_true(muster_request_from_outside(request));
    task *other = task_start(muster_shutdown, worker(1));
    assert_eventually(look()->waits[0].arrived == 1 && survey->waits[0].missing[0].rank == 0);
    assert_string_equal(survey->waits[0].kind, "shutdown");
    assert_true(is_in(0, "in_shutdown"));
    assert_string_equal(survey->workers[0].requests[0].function, "park");
    assert_fails(muster_inspector_call(inspector, "worker1", "echo", NULL, NULL, NULL),
                 MUSTER_SHUT_DOWN, "was not sent", "the job is shutting down");

    assert_ok(muster_reply(request, NULL));
    assert_outcome(task_finish(caller), MUSTER_OK);
    assert_outcome(task_finish(server), MUSTER_OK);
    assert_outcome(task_finish(other), MUSTER_OK);
    job_abandon();
    stop_looking();
}

static void a_server_that_waits_in_shutdown_can_be_called_while_others_work(void) {
    job_start(OPTIONS(.world_size = 2));
    task *server = task_start(muster_shutdown, worker(0));
    assert_eventually(look()->wait_count == 1);
    assert_true(is_in(0, "in_shutdown"));
    for (int i = 0; i < 3; i++)
        assert_ok(muster_inspector_call(inspector, "worker0", "echo", NULL, NULL, NULL));
    assert_ok(muster_shutdown(worker(1)));
    assert_outcome(task_finish(server), MUSTER_OK);
    job_abandon();
    stop_looking();
}

static void last_caller(void) {
    connect_inspector();
    assert_ok(call_park(NULL));
    stop_looking();
}

/* It waits for 10 s at most. */
static void shutdown_waits_until_an_inspector_has_read_its_reply(void) {
    job_start(OPTIONS(.world_size = 1));
    child caller = child_start("last_caller", 0);
    muster_request *request = parked_request(0);
    child_stop(caller);
    double start = seconds_now();
    assert_ok(muster_reply(request, TEXT("goodbye")));
    task *server = task_start(muster_shutdown, worker(0));
    assert_true(task_keeps_waiting(server) || seconds_now() - start >= 10);
    child_continue(caller);
    assert_int_equal(child_wait(caller), 0);
    assert_outcome(task_finish(server), MUSTER_OK);
    job_abandon();
}

/* The pool has room for two, so the inspector's pipe is closed again and again. */
static void an_inspector_dials_again_when_its_pipe_is_evicted(void) {
    job_start(OPTIONS(.world_size = 4, .max_pipes = 2));
    connect_inspector();
    void *body = pattern_new(900 * KIB, 1);
    for (int round = 0; round < 6; round++) {
        assert_ok(muster_inspector_call(inspector, "worker0", "name",
                                        &(muster_message){.body = body, .body_size = 900 * KIB},
                                        WITHIN(PATIENCE), NULL));
        for (int rank = 1; rank < 4; rank++)
            assert_ok(call(worker(rank), "worker0", "echo", ""));
    }
    free(body);
    task *caller = task_start(call_park, NULL);
    muster_request *request = parked_request(0);
    muster_future *futures[3];
    for (int rank = 1; rank < 4; rank++) {
        futures[rank - 1] = start_call(worker(rank), "worker0", "park", "");
        parked_request(rank);
    }
    assert_ok(muster_reply(request, NULL));
    assert_outcome(task_finish(caller), MUSTER_OK);
    for (int rank = 1; rank < 4; rank++) {
        assert_ok(muster_reply(parked_request(rank), NULL));
        assert_ok(await_status(futures[rank - 1]));
    }
    stop_looking();
}

static bool finds_only_rank_one_silent(double timeout) {
    if (!look_within(timeout))
        return false;
    assert_true(is_in(1, "unresponsive"));
    return is_in(0, "running");
}

static void a_frozen_or_dead_worker_is_said_to_be_so(void) {
    child other = child_start_job(OPTIONS(.world_size = 2, .liveness_timeout = 3600), "server");
    child_stop(other);
    with_growing_timeout(finds_only_rank_one_silent);
    assert_non_null(strstr(survey->workers[1].cause, "timed out"));
    assert_int_equal(survey->workers[1].pid, other.pid);
    child_kill(other);
    assert_eventually(look() && is_in(1, "dead"));
    assert_int_equal(survey->workers[1].pid, other.pid);
    job_finish(MUSTER_DIED, "worker1");
    stop_looking();
}

static void onlooker(void) {
    assert_int_equal(look()->worker_count, 1);
    role_tell(0);
    role_hear();
    stop_looking();
}

static void a_frozen_inspector_does_not_keep_a_worker_from_leaving(void) {
    job_start(OPTIONS(.world_size = 1, .liveness_timeout = 3600));
    child looker = child_start("onlooker", 0);
    child_hear(looker);
    child_stop(looker);
    job_run(muster_leave, MUSTER_OK, NULL);
    job_abandon();
    child_kill(looker);
}

SUITE(ROLE(onlooker), ROLE(last_caller),
      TEST(a_frozen_inspector_does_not_keep_a_worker_from_leaving),
      PIPE_TEST(a_survey_shows_pipes_and_calls_in_progress),
      TEST(looking_leaves_no_trace_and_does_not_delay_the_end),
      TEST(a_worker_with_no_free_handler_still_reports), TEST(a_barrier_shows_who_holds_it_up),
      TEST(a_forming_group_shows_by_its_own_name), TEST(shutdown_waits_for_an_inspectors_call),
      TEST(a_server_that_waits_in_shutdown_can_be_called_while_others_work),
      PIPE_TEST(shutdown_waits_until_an_inspector_has_read_its_reply),
      TEST(an_inspector_dials_again_when_its_pipe_is_evicted),
      TEST(a_frozen_or_dead_worker_is_said_to_be_so))
