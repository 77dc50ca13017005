/* Workers that come and go while the job runs. */
#include "tests/support/support.h"

static muster_agent *admit(const char *name) {
    job_options.name = name;
    muster_agent *agent = job_add(-1);
    job_join();
    return agent;
}

static void dismiss(int index) {
    assert_ok(muster_leave(worker(index)));
    job_remove(index);
}

static void an_elastic_join_waits_for_nobody_and_takes_the_lowest_free_rank(void) {
    job_open(OPTIONS(.elastic = MUSTER_ON));
    const char *names[] = {"a", "b", "c"};
    for (int i = 0; i < 3; i++)
        assert_int_equal(muster_rank(admit(names[i])), i);
    assert_int_equal(muster_world_size(worker(0)), 0);
    dismiss(1);
    assert_int_equal(muster_rank(admit("d")), 1);

    muster_worker *all;
    size_t count;
    assert_ok(muster_workers(worker(2), &all, &count));
    assert_int_equal(count, 3);
    assert_string_equal(all[0].name, "a");
    assert_string_equal(all[1].name, "d");
    assert_string_equal(all[2].name, "c");
    muster_workers_free(all);
    job_run(meet, MUSTER_OK, NULL);
}

static muster_status wait_for_late(muster_agent *agent) {
    return muster_worker_wait(agent, "late", MUSTER_FOREVER, NULL);
}

static void waiting_for_a_name_ends_when_it_joins(void) {
    job_open(OPTIONS(.elastic = MUSTER_ON));
    muster_agent *early = admit("early");
    assert_not_sent(call(early, "late", "name", ""), MUSTER_NO_WORKER);
    task *waiter = task_start(wait_for_late, early);
    assert_true(task_keeps_waiting(waiter));
    admit("late");
    assert_outcome(task_finish(waiter), MUSTER_OK);
    assert_string_equal(ask(early, "late", "name", ""), "late");
}

static void an_elastic_barrier_stops_waiting_for_one_that_leaves(void) {
    job_open(OPTIONS(.elastic = MUSTER_ON));
    admit("stays");
    admit("goes");
    task *waiter = start_meeting(0);
    assert_true(task_keeps_waiting(waiter));
    dismiss(1);
    outcome result = task_finish(waiter);
    assert_true(result.status == MUSTER_OK || result.status == MUSTER_LEFT);
    assert_ok(meet(worker(0)));
}

static latch events;
static char history[256];

static void record_event(muster_worker_event event, const muster_worker *who, void *context) {
    require_ok(call(context, "watcher", "echo", "a callback may block"));
    const char *what = event == MUSTER_WORKER_JOINED ? "joined"
                       : event == MUSTER_WORKER_LEFT ? "left"
                                                     : "died";
    sprintf(history + strlen(history), "%s(%d) %s; ", who->name, who->rank, what);
    latch_raise(&events);
}

static void a_watcher_hears_who_is_there_and_then_each_change_in_order(void) {
    job_open(OPTIONS(.elastic = MUSTER_ON));
    admit("old");
    muster_agent *watcher = admit("watcher");
    assert_ok(muster_workers_watch(watcher, record_event, watcher));
    assert_fails(muster_workers_watch(watcher, record_event, watcher), MUSTER_INVALID);
    admit("new");
    dismiss(0);
    child victim = child_start("server", 7);
    child_hear(victim);
    child_kill(victim);

    latch_wait(&events, 5);
    job_finish(MUSTER_DIED, "\"worker7\"");
    assert_string_equal(
        history, "old(0) joined; new(2) joined; old(0) left; worker7(7) joined; worker7(7) died; ");
}

static uint64_t incarnation_of(const char *name) {
    muster_worker found;
    assert_ok(muster_worker_wait(worker(0), name, PATIENCE, &found));
    return found.incarnation;
}

static void calls_reach_a_worker_that_left_and_returned_under_its_name(void) {
    job_open(OPTIONS(.elastic = MUSTER_ON));
    muster_agent *caller = admit("caller");
    uint64_t previous = 0;
    for (int index = 1; index <= 10; index++) {
        muster_agent *visitor = admit("visitor");
        if (index % 2)
            assert_ok(call(visitor, "caller", "echo", ""));
        uint64_t incarnation = incarnation_of("visitor");
        assert_int_not_equal(incarnation, previous);
        previous = incarnation;
        assert_ok(call(caller, "visitor", "echo", ""));
        assert_int_equal(counters(index).requests_served, 1);
        dismiss(index);
        assert_not_sent(call(caller, "visitor", "echo", ""), MUSTER_LEFT);
    }
    admit("another");
    assert_string_equal(ask(caller, "another", "name", ""), "another");
}

static void a_replacement_takes_a_dead_workers_place_in_a_job_of_fixed_size(void) {
    child victim = child_start_job(OPTIONS(.world_size = 3), "server");
    assert_ok(call(worker(0), "worker2", "echo", ""));
    uint64_t first = incarnation_of("worker2");
    child_kill(victim);
    assert_eventually(call(worker(0), "worker2", "echo", "") == MUSTER_DIED);

    assert_int_equal(muster_rank(admit(NULL)), 2);
    assert_int_not_equal(incarnation_of("worker2"), first);
    for (int from = 0; from < 2; from++)
        assert_ok(call(worker(from), "worker2", "echo", ""));
    assert_int_equal(counters(2).requests_served, 2);
    job_run(meet, MUSTER_OK, NULL);
}

static void caller_of_park(void) {
    call(role_join(), "worker0", "park", "");
}

static void a_request_keeps_its_callers_incarnation_when_that_is_replaced(void) {
    child victim = child_start_job(OPTIONS(.world_size = 2), "caller_of_park");
    muster_request *orphan = parked_request(0);
    uint64_t first = incarnation_of("worker1");
    child_kill(victim);
    latch_wait(&cancelled, 1);

    muster_future *future = start_call(admit(NULL), "worker0", "park", "");
    muster_request *fresh = parked_request(1);
    assert_int_equal(muster_request_caller_incarnation(fresh), incarnation_of("worker1"));
    assert_int_not_equal(muster_request_caller_incarnation(fresh), first);
    assert_int_equal(muster_request_caller_incarnation(orphan), first);
    assert_ok(muster_reply(orphan, NULL));
    assert_ok(muster_reply(fresh, TEXT("done")));
    assert_string_equal(await_text(future), "done");
}

static void a_full_job_refuses_one_more(void) {
    job_start(OPTIONS(.world_size = 2));
    job_options.name = "extra";
    assert_fails(muster_join(job_add(-1)), MUSTER_CONFLICT, "2");
    job_remove(2);
}

SUITE(ROLE(caller_of_park), TEST(an_elastic_join_waits_for_nobody_and_takes_the_lowest_free_rank),
      TEST(waiting_for_a_name_ends_when_it_joins),
      TEST(an_elastic_barrier_stops_waiting_for_one_that_leaves),
      TEST(a_watcher_hears_who_is_there_and_then_each_change_in_order),
      PIPE_TEST(calls_reach_a_worker_that_left_and_returned_under_its_name),
      PIPE_TEST(a_replacement_takes_a_dead_workers_place_in_a_job_of_fixed_size),
      PIPE_TEST(a_request_keeps_its_callers_incarnation_when_that_is_replaced),
      TEST(a_full_job_refuses_one_more))
