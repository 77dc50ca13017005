/* muster_interrupt_when(): each kind of wait ends, and leaves things as its header says. */
#include "tests/support/support.h"

static bool always(void *context) {
    return true;
}

static bool once_raised(void *context) {
    return latch_count(context) > 0;
}

/* The check is the thread's, so each operation is given a thread of its own. */
static agent_operation wrapped;

static muster_status run_wrapped(muster_agent *agent) {
    muster_interrupt_when(always, NULL);
    return wrapped(agent);
}

static outcome interrupt(agent_operation operation, muster_agent *agent) {
    wrapped = operation;
    return task_finish(task_start(run_wrapped, agent));
}

static muster_status call_until_parked(muster_agent *agent) {
    muster_interrupt_when(once_raised, &parked);
    return call(agent, "worker1", "park", "");
}

static void an_interrupted_call_is_cancelled(void) {
    job_start(OPTIONS(.world_size = 2));
    assert_outcome(task_finish(task_start(call_until_parked, worker(0))), MUSTER_CANCELLED,
                   "may have run", "interrupted");
    latch_wait(&cancelled, 1);
    assert_ok(muster_reply(parked_request(0), NULL));
}

static muster_future *future;

static muster_status wait_for_future(muster_agent *agent) {
    return muster_future_wait(future, NULL);
}

static muster_status wait_for_any(muster_agent *agent) {
    return muster_future_wait_any(&future, 1, MUSTER_FOREVER, NULL);
}

static void a_future_outlasts_an_interrupted_wait(void) {
    job_start(OPTIONS(.world_size = 2));
    future = start_call(worker(0), "worker1", "park", "");
    assert_outcome(interrupt(wait_for_future, worker(0)), MUSTER_CANCELLED, "interrupted");
    assert_outcome(interrupt(wait_for_any, worker(0)), MUSTER_CANCELLED, "interrupted");
    assert_ok(muster_reply(parked_request(0), TEXT("late")));
    assert_string_equal(await_text(future), "late");
}

static bool set_key(void *agent) {
    muster_interrupt_when(NULL, NULL);
    require_ok(muster_store_set(muster_agent_store(agent), "key", "", 0));
    return false;
}

static muster_status wait_for_key(muster_agent *agent) {
    return muster_store_wait(muster_agent_store(agent), "key", MUSTER_FOREVER, NULL);
}

static muster_status wait_for_own_check(muster_agent *agent) {
    muster_interrupt_when(set_key, agent);
    return wait_for_key(agent);
}

static void a_check_may_use_the_agent_that_is_waiting(void) {
    job_start(OPTIONS(.world_size = 1));
    assert_outcome(interrupt(wait_for_key, worker(0)), MUSTER_CANCELLED, "interrupted");
    assert_outcome(task_finish(task_start(wait_for_own_check, worker(0))), MUSTER_OK);
}

static void an_interrupted_barrier_fails_for_all(void) {
    job_start(OPTIONS(.world_size = 3));
    task *other = start_meeting(1);
    assert_outcome(interrupt(meet, worker(0)), MUSTER_CANCELLED, "interrupted");
    assert_outcome(task_finish(other), MUSTER_TIMED_OUT,
                   "barrier \"meeting\" was interrupted on \"worker0\"");
}

static void an_interrupted_join_stops_the_agent(void) {
    job_open(OPTIONS(.world_size = 2));
    assert_outcome(interrupt(muster_join, job_add(0)), MUSTER_SHUT_DOWN);
    job_abandon();
}

static void an_interrupted_shutdown_stops_the_agent(void) {
    job_start(OPTIONS(.world_size = 2));
    assert_outcome(interrupt(muster_shutdown, worker(0)), MUSTER_SHUT_DOWN);
    assert_fails(call(worker(0), "worker1", "echo", ""), MUSTER_SHUT_DOWN);
    job_remove(0);
}

SUITE(PIPE_TEST(an_interrupted_call_is_cancelled), TEST(a_future_outlasts_an_interrupted_wait),
      TEST(a_check_may_use_the_agent_that_is_waiting), TEST(an_interrupted_barrier_fails_for_all),
      TEST(an_interrupted_join_stops_the_agent), TEST(an_interrupted_shutdown_stops_the_agent))
