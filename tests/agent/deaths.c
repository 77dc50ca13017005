/* Workers and stores that are killed or frozen. */
#include "tests/support/support.h"

/* No worker that should live is kept from the processor for this long. */
#define LIVENESS 4

static void await_death(const char *name) {
    muster_worker found;
    assert_eventually(muster_worker_by_name(worker(0), name, &found) == MUSTER_DIED);
}

static void the_first_call_to_a_dead_worker_is_not_sent(void) {
    child_kill(child_start_job(OPTIONS(.world_size = 3), "server"));
    assert_not_sent(call(worker(1), "worker2", "echo", ""), MUSTER_DIED, "\"worker2\"", "\"echo\"",
                    "was not sent");
    await_death("worker2");
    assert_string_equal(ask(worker(0), "worker1", "name", ""), "worker1");
    job_finish(MUSTER_DIED, "\"worker2\"");
}

static void a_call_whose_worker_is_killed_may_have_run(void) {
    child victim = child_start_job(OPTIONS(.world_size = 2), "server");
    muster_future *future = start_call(worker(0), "worker1", "relay", "worker0/park");
    parked_request(0);
    child_kill(victim);
    assert_may_have_run(await_status(future), MUSTER_DIED, "\"worker1\"", "\"relay\"",
                        "may have run");
    assert_int_equal(counters(0).pipes_broken, 1);
    job_finish(MUSTER_DIED, "\"worker1\"");
}

static void trainer(void) {
    call(role_join(), "worker0", "park", "gradient");
}

/* The victim calls first, so with a pool of 2 the third caller evicts its pipe. */
static void check_the_server_is_told(int max_pipes) {
    child victim = child_start_job(OPTIONS(.world_size = 4, .max_pipes = max_pipes), "trainer");
    muster_request *orphan = parked_request(0);
    muster_future *survivors[2];
    for (int i = 0; i < 2; i++) {
        survivors[i] = start_call(worker(i + 1), "worker0", "park", "gradient");
        parked_request(i + 1);
    }
    assert_int_equal(counters(0).pipes_open, max_pipes);
    child_kill(victim);

    latch_wait(&cancelled, 1);
    assert_int_equal(muster_request_cancelled(orphan), MUSTER_DIED);
    assert_string_equal(muster_request_caller(orphan), "worker3");
    assert_ok(muster_reply(orphan, NULL));
    for (int i = 0; i < 2; i++) {
        assert_ok(muster_reply(parked_request(i + 1), TEXT("batch of two")));
        assert_string_equal(await_text(survivors[i]), "batch of two");
    }
    job_finish(MUSTER_DIED, "\"worker3\"");
}

static void a_server_is_told_when_the_caller_of_a_deferred_request_dies(void) {
    check_the_server_is_told(3);
}

static void a_server_is_told_of_that_death_even_with_no_pipe_open(void) {
    check_the_server_is_told(2);
}

static void survivors_finish_a_shutdown_during_which_a_worker_is_killed(void) {
    child victim = child_start_job(OPTIONS(.world_size = 3), "server");
    assert_ok(muster_call_one_way(worker(0), "worker2", "relay", TEXT("worker1/park"), NULL));
    parked_request(0);
    child_tell(victim, 0);
    task *first = task_start(muster_shutdown, worker(0));
    assert_true(task_keeps_waiting(first));
    child_kill(victim);
    assert_true(task_keeps_waiting(first));
    assert_fails(muster_shutdown(worker(1)), MUSTER_DIED, "\"worker2\"");
    assert_outcome(task_finish(first), MUSTER_DIED, "\"worker2\"");
    job_abandon();
}

static void expelled_worker(void) {
    muster_agent *agent = role_join();
    role_hear();
    assert_fails(meet(agent), MUSTER_EXPELLED);
    assert_not_sent(call(agent, "worker0", "echo", ""), MUSTER_EXPELLED);
    job_finish(MUSTER_EXPELLED, NULL);
}

static void a_frozen_worker_is_declared_dead_and_learns_it_on_waking(void) {
    job_open(OPTIONS(.world_size = 2, .liveness_timeout = LIVENESS));
    child frozen = child_start("expelled_worker", 1);
    job_options.liveness_timeout = 0;
    job_add(0);
    job_join();
    muster_future *future = start_call(worker(0), "worker1", "park", "");
    assert_ok(call(worker(0), "worker1", "echo", ""));
    child_stop(frozen);
    assert_may_have_run(await_status(future), MUSTER_DIED, "\"worker1\"",
                        "died: it was silent for");

    child_continue(frozen);
    child_tell(frozen, 0);
    assert_int_equal(child_wait(frozen), 0);
    assert_int_equal(counters(0).requests_served, 0);
    job_finish(MUSTER_DIED, "\"worker1\"");
}

static void busy_handlers_and_long_waits_are_not_deaths(void) {
    job_start(OPTIONS(.world_size = 3, .liveness_timeout = LIVENESS, .handler_threads = 1));
    task *patient = task_start(muster_shutdown, worker(2));
    muster_future *futures[] = {start_call(worker(0), "worker1", "block", ""),
                                start_call(worker(1), "worker0", "block", "")};
    size_t index;
    assert_fails(muster_future_wait_any(futures, 1, 1.5 * LIVENESS, &index), MUSTER_TIMED_OUT);
    latch_raise(&gate);
    for (int i = 0; i < 2; i++)
        assert_ok(await_status(futures[i]));

    task *other = task_start(muster_shutdown, worker(1));
    assert_ok(muster_shutdown(worker(0)));
    assert_outcome(task_finish(other), MUSTER_OK);
    assert_outcome(task_finish(patient), MUSTER_OK);
    job_abandon();
}

static void known_peers_stay_callable_when_the_store_dies(void) {
    job_start(OPTIONS(.world_size = 4));
    muster_worker found;
    assert_ok(call(worker(0), "worker1", "echo", ""));
    assert_ok(muster_worker_by_name(worker(0), "worker2", &found));
    task *waiter = task_start(meet, worker(0));
    job_stop_store();

    assert_outcome(task_finish(waiter), MUSTER_STORE_LOST, "store");
    assert_string_equal(ask(worker(0), "worker1", "relay", "worker0/name"), "worker0");
    assert_string_equal(ask(worker(0), "worker2", "name", ""), "worker2");
    assert_not_sent(call(worker(0), "worker3", "echo", ""), MUSTER_STORE_LOST, "store");
    assert_fails(muster_worker_by_rank(worker(0), 3, &found), MUSTER_STORE_LOST, "store");
    job_finish(MUSTER_STORE_LOST, "store");
}

static void store_host(void) {
    job_options.store_host = MUSTER_ON;
    role_server();
}

static void check_loss_of_the_host(void (*lose)(child), double liveness_timeout) {
    int reservation = socket_reserve();
    job_open(OPTIONS(.world_size = 2, .store = socket_url(socket_port(reservation)),
                     .liveness_timeout = liveness_timeout));
    child host = child_start("store_host", 0);
    job_add(1);
    job_join();
    muster_future *future = start_call(worker(0), "worker0", "relay", "worker1/park");
    parked_request(0);
    lose(host);
    job_run(muster_shutdown, MUSTER_STORE_LOST, "store");
    assert_int_not_equal(await_status(future), MUSTER_OK);
    job_abandon();
    if (lose != child_kill)
        child_kill(host);
    close(reservation);
}

static void the_death_of_its_host_is_the_loss_of_the_store(void) {
    check_loss_of_the_host(child_kill, 0);
}

static void a_frozen_store_is_lost_after_the_liveness_timeout(void) {
    check_loss_of_the_host(child_stop, LIVENESS);
}

static void port_teller(void) {
    role_join();
    role_tell(socket_find_listener(0));
    role_hear();
}

static void a_stranger_on_a_dead_workers_port_refuses_the_pipe(void) {
    child victim = child_start_job(OPTIONS(.world_size = 2), "port_teller");
    char port[8];
    snprintf(port, sizeof port, "%d", child_hear(victim));
    muster_worker found;
    assert_ok(muster_worker_by_name(worker(0), "worker1", &found));

    /* With the store gone, nothing tells worker0 that the address is stale. */
    job_stop_store();
    assert_fails(meet(worker(0)), MUSTER_STORE_LOST);
    child_kill(victim);
    job_open(OPTIONS(.elastic = MUSTER_ON, .port_range = port));
    job_add(1);
    job_join();

    assert_not_sent(call(worker(0), "worker1", "echo", ""), MUSTER_UNREACHABLE, "\"worker1\"");
    assert_int_equal(counters(1).requests_served + counters(1).pipes_accepted, 0);
    job_remove(0);
}

SUITE(ROLE(trainer), ROLE(expelled_worker), ROLE(store_host), ROLE(port_teller),
      PIPE_TEST(the_first_call_to_a_dead_worker_is_not_sent),
      PIPE_TEST(a_call_whose_worker_is_killed_may_have_run),
      PIPE_TEST(a_server_is_told_when_the_caller_of_a_deferred_request_dies),
      TEST(a_server_is_told_of_that_death_even_with_no_pipe_open),
      PIPE_TEST(survivors_finish_a_shutdown_during_which_a_worker_is_killed),
      PIPE_TEST(a_frozen_worker_is_declared_dead_and_learns_it_on_waking),
      TEST(busy_handlers_and_long_waits_are_not_deaths),
      PIPE_TEST(known_peers_stay_callable_when_the_store_dies),
      TEST(the_death_of_its_host_is_the_loss_of_the_store),
      TEST(a_frozen_store_is_lost_after_the_liveness_timeout),
      TCP_TEST(a_stranger_on_a_dead_workers_port_refuses_the_pipe))
