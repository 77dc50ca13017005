/* Named barriers, over all workers or some. */
#include "tests/support/support.h"

static latch arrivals;

static muster_status meet_fifty_times(muster_agent *agent) {
    for (int round = 1; round <= 50; round++) {
        latch_raise(&arrivals);
        require_ok(meet(agent));
        require(latch_count(&arrivals) >= 4 * round);
    }
    return MUSTER_OK;
}

static void a_barrier_holds_everyone_each_time_that_its_name_is_used(void) {
    job_start(OPTIONS(.world_size = 4));
    job_run(meet_fifty_times, MUSTER_OK, NULL);
}

static muster_status meet_with(muster_agent *agent, const char *first, const char *second) {
    muster_barrier_options options = {.workers = (const char *[]){first, second},
                                      .worker_count = 2};
    return muster_barrier(agent, "meeting", &options);
}

/* Each of a pair lists itself first. */
static muster_status meet_partner(muster_agent *agent) {
    return meet_with(agent, muster_name(agent), name_of(muster_rank(agent) ^ 1));
}

static void a_barrier_over_a_subset_waits_for_that_subset_alone(void) {
    job_start(OPTIONS(.world_size = 4));
    task *first_pair = task_start(meet_partner, worker(0));
    task *second_pair = task_start(meet_partner, worker(2));
    assert_ok(meet_partner(worker(3)));
    assert_outcome(task_finish(second_pair), MUSTER_OK);
    assert_true(task_keeps_waiting(first_pair));
    assert_ok(meet_partner(worker(1)));
    assert_outcome(task_finish(first_pair), MUSTER_OK);
}

static void a_subset_must_hold_the_caller(void) {
    job_start(OPTIONS(.world_size = 3));
    assert_fails(meet_with(worker(0), "worker1", "worker2"), MUSTER_INVALID);
    assert_fails(meet_with(worker(0), "worker0", "not a name"), MUSTER_INVALID);
}

static bool meet_without_two(double timeout) {
    task *patient = start_meeting(0);
    muster_barrier_options options = {.timeout = timeout};
    outcome results[2] = {outcome_of(muster_barrier(worker(2), "meeting", &options))};
    results[1] = task_finish(patient);
    for (size_t i = 0; i < countof(results); i++)
        assert_outcome(results[i], MUSTER_TIMED_OUT, "\"meeting\"", "2 of 4", "\"worker1\"",
                       "\"worker3\"");

    assert_fails(meet(worker(1)), MUSTER_TIMED_OUT);
    assert_fails(meet(worker(3)), MUSTER_TIMED_OUT);
    job_run(meet, MUSTER_OK, NULL);
    return log_holds(2, "\"worker3\"");
}

static void a_timeout_fails_the_barrier_for_all_and_names_the_missing(void) {
    job_start(OPTIONS(.world_size = 4));
    with_growing_timeout(meet_without_two);
}

static muster_status meet_elsewhere(muster_agent *agent) {
    return muster_barrier(agent, "elsewhere", NULL);
}

static void barriers_with_different_names_do_not_meet(void) {
    job_start(OPTIONS(.world_size = 2));
    task *here = start_meeting(0), *there = task_start(meet_elsewhere, worker(1));
    assert_true(task_keeps_waiting(here));
    assert_ok(meet_elsewhere(worker(0)));
    assert_ok(meet(worker(1)));
    assert_outcome(task_finish(here), MUSTER_OK);
    assert_outcome(task_finish(there), MUSTER_OK);
}

static void a_worker_in_a_barrier_goes_on_serving(void) {
    job_start(OPTIONS(.world_size = 2));
    task *waiter = start_meeting(1);
    assert_true(task_keeps_waiting(waiter));
    assert_string_equal(ask(worker(0), "worker1", "relay", "worker0/name"), "worker0");
    assert_ok(meet(worker(0)));
    assert_outcome(task_finish(waiter), MUSTER_OK);
}

static void a_participant_that_leaves_fails_the_barrier(void) {
    job_start(OPTIONS(.world_size = 3));
    task *waiter = task_start(meet, worker(0));
    assert_ok(muster_leave(worker(2)));
    job_remove(2);
    assert_outcome(task_finish(waiter), MUSTER_LEFT, "\"meeting\"", "\"worker2\"");
    assert_fails(meet(worker(1)), MUSTER_LEFT, "\"worker2\"");
}

static void a_participants_death_fails_the_barrier_but_a_bystanders_does_not(void) {
    child victim = child_start_job(OPTIONS(.world_size = 3), "server");
    task *all = start_meeting(0), *pair = task_start(meet_partner, worker(0));
    assert_true(task_keeps_waiting(all));
    child_kill(victim);
    assert_outcome(task_finish(all), MUSTER_DIED, "\"meeting\"", "\"worker2\"");
    assert_ok(meet_partner(worker(1)));
    assert_outcome(task_finish(pair), MUSTER_OK);
    job_finish(MUSTER_DIED, "\"worker2\"");
}

static void meet_then_shut_down(void) {
    role_join();
    task *waiter = start_meeting(0);
    role_tell(0);
    assert_outcome(task_finish(waiter), MUSTER_OK);
}

static void the_stores_host_waits_for_a_worker_paused_in_the_last_barrier(void) {
    int reservation = socket_reserve();
    child paused =
        child_start_job(OPTIONS(.world_size = 2, .store = socket_url(socket_port(reservation))),
                        "meet_then_shut_down");
    child_hear(paused);
    child_stop(paused);
    assert_ok(meet(worker(0)));
    task *host = task_start(muster_shutdown, worker(0));
    assert_true(task_keeps_waiting(host));

    child_continue(paused);
    assert_outcome(task_finish(host), MUSTER_OK);
    job_abandon();
    assert_int_equal(child_wait(paused), 0);
    close(reservation);
}

SUITE(ROLE(meet_then_shut_down), TEST(a_barrier_holds_everyone_each_time_that_its_name_is_used),
      TEST(a_barrier_over_a_subset_waits_for_that_subset_alone),
      TEST(a_subset_must_hold_the_caller),
      TEST(a_timeout_fails_the_barrier_for_all_and_names_the_missing),
      TEST(barriers_with_different_names_do_not_meet), TEST(a_worker_in_a_barrier_goes_on_serving),
      TEST(a_participant_that_leaves_fails_the_barrier),
      TEST(a_participants_death_fails_the_barrier_but_a_bystanders_does_not),
      TEST(the_stores_host_waits_for_a_worker_paused_in_the_last_barrier))
