/* The ways to stop: shutting down together, leaving, and stopping at once. */
#include "tests/support/support.h"

static task *stopping[3];

static void enter_shutdown(int count) {
    for (int i = 0; i < count; i++)
        stopping[i] = task_start(muster_shutdown, worker(i));
    assert_true(task_keeps_waiting(stopping[0]));
}

static void complete_shutdown(int count) {
    for (int i = 0; i < count; i++)
        assert_outcome(task_finish(stopping[i]), MUSTER_OK);
}

static void shutdown_keeps_serving_until_everyone_has_entered_it(void) {
    job_start(OPTIONS(.world_size = 3));
    enter_shutdown(2);
    assert_string_equal(ask(worker(2), "worker0", "relay", "worker1/name"), "worker1");
    assert_ok(muster_shutdown(worker(2)));
    complete_shutdown(2);

    muster_worker found;
    assert_not_sent(call(worker(0), "worker1", "echo", ""), MUSTER_SHUT_DOWN);
    assert_not_sent(call(worker(0), "worker0", "echo", ""), MUSTER_SHUT_DOWN);
    assert_fails(meet(worker(0)), MUSTER_SHUT_DOWN);
    assert_fails(muster_worker_by_name(worker(1), "worker2", &found), MUSTER_SHUT_DOWN);
    assert_string_equal(muster_name(worker(0)), "worker0");
    job_abandon();
}

static void wait_then_relay(muster_request *request, void *context) {
    block_handler(request, context);
    relay_handler(request, context);
}

static void shutdown_waits_for_a_chain_that_comes_full_circle(void) {
    job_start(OPTIONS(.world_size = 3));
    serve(worker(1), "later", wait_then_relay, MUSTER_ORDINARY);
    muster_future *future = start_call(worker(0), "worker1", "later", "worker2/relay worker0/name");
    enter_shutdown(3);
    latch_raise(&gate);
    complete_shutdown(3);
    assert_true(muster_future_done(future));
    assert_string_equal(await_text(future), "worker0");
    job_abandon();
}

static latch hops;

static void hop(muster_request *request, void *context) {
    muster_agent *agent = muster_request_agent(request);
    if (latch_raise(&hops) < 999)
        require_ok(
            muster_call_one_way(agent, name_of((muster_rank(agent) + 1) % 3), "hop", NULL, NULL));
}

static void shutdown_waits_for_one_way_calls_that_beget_more(void) {
    job_start(OPTIONS(.world_size = 3));
    for (int i = 0; i < 3; i++)
        serve(worker(i), "hop", hop, (muster_handler_mode)i);
    assert_ok(muster_call_one_way(worker(0), "worker1", "hop", NULL, NULL));
    job_finish(MUSTER_OK, NULL);
    assert_int_equal(latch_count(&hops), 1000);
}

static void call_again(muster_future *future, void *context) {
    require(!future || muster_future_wait(future, NULL) == MUSTER_OK);
    if (latch_raise(&hops) < 500)
        require_ok(muster_call_async(worker(0), "worker1", "echo", NULL,
                                     &(muster_call_options){.callback = call_again}, NULL));
}

static void shutdown_waits_for_callbacks_that_call_again(void) {
    job_start(OPTIONS(.world_size = 2));
    call_again(NULL, NULL);
    job_run(muster_shutdown, MUSTER_OK, NULL);
    assert_int_equal(latch_count(&hops), 501);
    job_abandon();
}

static void shutdown_waits_for_deferred_replies(void) {
    job_start(OPTIONS(.world_size = 2));
    muster_future *future = start_call(worker(0), "worker1", "park", "");
    parked_request(0);
    assert_ok(muster_call_one_way(worker(0), "worker1", "park", NULL, NULL));
    enter_shutdown(2);
    assert_ok(muster_reply(parked_request(0), TEXT("just in time")));
    assert_string_equal(await_text(future), "just in time");
    assert_true(task_keeps_waiting(stopping[0]));
    assert_ok(muster_reply(parked_request(1), NULL));
    complete_shutdown(2);
    job_abandon();
}

static void a_cancelled_request_does_not_hold_up_shutdown(void) {
    job_start(OPTIONS(.world_size = 2));
    muster_future *future = start_call(worker(0), "worker1", "park", "");
    parked_request(0);
    enter_shutdown(2);
    muster_future_cancel(future);
    muster_future_free(future);
    complete_shutdown(2);
    assert_ok(muster_reply(parked_request(0), TEXT("after the end")));
    job_abandon();
}

static bool shut_down_alone(double timeout) {
    job_start(OPTIONS(.world_size = 2, .shutdown_timeout = timeout));
    assert_fails(muster_shutdown(worker(0)), MUSTER_TIMED_OUT, "shutdown", "\"worker1\"");
    bool logged = log_holds(0, "\"worker1\"");
    assert_not_sent(call(worker(0), "worker1", "echo", ""), MUSTER_SHUT_DOWN);
    job_reset();
    return logged;
}

static void a_shutdown_that_times_out_names_the_missing_and_stops_the_agent(void) {
    with_growing_timeout(shut_down_alone);
}

static muster_status call_park(muster_agent *agent) {
    return call(agent, "worker1", "park", "");
}

static muster_status wait_for_nobody(muster_agent *agent) {
    return muster_worker_wait(agent, "nobody", MUSTER_FOREVER, NULL);
}

static void shutdown_now_fails_every_wait_and_counts_as_leaving(void) {
    job_start(OPTIONS(.world_size = 2));
    task *waits[] = {task_start(call_park, worker(0)), task_start(meet, worker(0)),
                     task_start(wait_for_nobody, worker(0)),
                     task_start(muster_shutdown, worker(0))};
    parked_request(0);
    assert_true(task_keeps_waiting(waits[1]));
    muster_future *incoming = start_call(worker(1), "worker0", "park", "");
    parked_request(1);

    muster_shutdown_now(worker(0));
    muster_shutdown_now(worker(0));
    for (size_t i = 0; i < countof(waits); i++)
        assert_outcome(task_finish(waits[i]), MUSTER_SHUT_DOWN);
    latch_wait(&cancelled, 2);
    assert_int_equal(muster_request_cancelled(parked_request(1)), MUSTER_SHUT_DOWN);
    assert_int_equal(muster_request_cancelled(parked_request(0)), MUSTER_LEFT);
    assert_may_have_run(await_status(incoming), MUSTER_LEFT, "\"worker0\"");
    assert_not_sent(call(worker(1), "worker0", "echo", ""), MUSTER_LEFT, "\"worker0\"");
    job_remove(0);
}

static void stop_own_agent(muster_request *request, void *context) {
    muster_shutdown_now(muster_request_agent(request));
    require(muster_request_cancelled(request) == MUSTER_SHUT_DOWN);
}

static void shutdown_now_works_from_any_kind_of_handler(void) {
    job_start(OPTIONS(.world_size = 3));
    for (int i = 0; i < 3; i++) {
        serve(worker(i), "stop", stop_own_agent, (muster_handler_mode)i);
        assert_may_have_run(call(worker(i), name_of(i), "stop", ""), MUSTER_SHUT_DOWN);
    }
    job_abandon();
}

static void shutdown_now_ends_a_join(void) {
    int reservation = socket_reserve();
    job_open(OPTIONS(.world_size = 3));
    job_add(1);
    job_options.store = socket_url(socket_port(reservation));
    job_add(1);
    for (int i = 0; i < 2; i++) {
        task *joining = task_start(muster_join, worker(i));
        assert_true(task_keeps_waiting(joining));
        muster_shutdown_now(worker(i));
        assert_outcome(task_finish(joining), MUSTER_SHUT_DOWN);
    }
    job_abandon();
    close(reservation);
}

static muster_status free_worker1(muster_agent *agent) {
    job_remove(1);
    return MUSTER_OK;
}

static void freeing_an_agent_waits_for_its_handlers(void) {
    job_start(OPTIONS(.world_size = 2));
    muster_future *future = start_call(worker(0), "worker1", "block", "");
    latch_wait(&blocked, 1);
    task *freeing = task_start(free_worker1, NULL);
    assert_may_have_run(await_status(future), MUSTER_LEFT);
    assert_true(task_keeps_waiting(freeing));
    latch_raise(&gate);
    assert_outcome(task_finish(freeing), MUSTER_OK);
}

static void leaving_drains_one_worker_and_the_job_goes_on(void) {
    job_start(OPTIONS(.world_size = 3));
    muster_future *incoming = start_call(worker(0), "worker2", "park", "");
    parked_request(0);
    muster_future *outgoing = start_call(worker(2), "worker1", "park", "");
    parked_request(1);

    task *leaving = task_start(muster_leave, worker(2));
    assert_eventually(call(worker(0), "worker2", "echo", "") != MUSTER_OK);
    assert_not_sent(muster_last_error()->status, MUSTER_LEFT, "\"worker2\"");
    assert_ok(muster_reply(parked_request(1), TEXT("outgoing")));
    assert_string_equal(await_text(outgoing), "outgoing");
    assert_true(task_keeps_waiting(leaving));
    assert_ok(muster_reply(parked_request(0), TEXT("incoming")));
    assert_outcome(task_finish(leaving), MUSTER_OK);
    job_remove(2);

    assert_string_equal(await_text(incoming), "incoming");
    assert_not_sent(call(worker(1), "worker2", "echo", ""), MUSTER_LEFT);
    assert_string_equal(ask(worker(0), "worker1", "name", ""), "worker1");
}

static void a_large_reply_arrives_whole_from_a_worker_that_is_leaving(void) {
    job_start(OPTIONS(.world_size = 2));
    muster_future *future = start_call(worker(0), "worker1", "park", "");
    void *data = pattern_new(32 * MIB, 1);
    assert_ok(muster_reply(parked_request(0), TENSOR(data, 32 * MIB)));
    assert_ok(muster_leave(worker(1)));
    job_remove(1);
    const muster_message *result;
    assert_ok(muster_future_wait(future, &result));
    assert_true(pattern_matches(result->tensors[0].data, 32 * MIB, 1));
    muster_future_free(future);
    free(data);
}

/* Each is kept by a call to itself, so that they can be let go together. Their farewells then cross
 * more often than not, and with this liveness timeout nothing else would close the pipe. */
static void workers_that_leave_at_once_do_not_wait_for_each_other(void) {
    enum {
        PAIRS = 4
    };
    job_start(OPTIONS(.world_size = 2 * PAIRS, .liveness_timeout = 100 * PATIENCE));
    for (int first = 0; first < 2 * PAIRS; first += 2) {
        assert_ok(call(worker(first), name_of(first + 1), "echo", ""));
        for (int i = 0; i < 2; i++) {
            muster_agent *agent = worker(first + i);
            assert_ok(muster_call_one_way(agent, muster_name(agent), "park", NULL, NULL));
            parked_request(first + i);
            stopping[i] = task_start(muster_leave, agent);
            assert_eventually(call(agent, muster_name(agent), "echo", "") != MUSTER_OK);
        }
        for (int i = 0; i < 2; i++)
            assert_ok(muster_reply(parked_request(first + i), NULL));
        complete_shutdown(2);
    }
    job_abandon();
}

static void the_stores_host_leaves_last(void) {
    int reservation = socket_reserve();
    job_start(OPTIONS(.world_size = 3, .store = socket_url(socket_port(reservation))));
    task *host = task_start(muster_leave, worker(0));
    assert_true(task_keeps_waiting(host));
    assert_string_equal(ask(worker(1), "worker2", "name", ""), "worker2");
    task *other = task_start(muster_shutdown, worker(1));
    assert_ok(muster_shutdown(worker(2)));
    assert_outcome(task_finish(other), MUSTER_OK);
    assert_outcome(task_finish(host), MUSTER_OK);
    job_abandon();
    close(reservation);
}

SUITE(TEST(shutdown_keeps_serving_until_everyone_has_entered_it),
      PIPE_TEST(shutdown_waits_for_a_chain_that_comes_full_circle),
      PIPE_TEST(shutdown_waits_for_one_way_calls_that_beget_more),
      TEST(shutdown_waits_for_callbacks_that_call_again),
      PIPE_TEST(shutdown_waits_for_deferred_replies),
      TEST(a_cancelled_request_does_not_hold_up_shutdown),
      TEST(a_shutdown_that_times_out_names_the_missing_and_stops_the_agent),
      PIPE_TEST(shutdown_now_fails_every_wait_and_counts_as_leaving),
      TEST(shutdown_now_works_from_any_kind_of_handler), TEST(shutdown_now_ends_a_join),
      TEST(freeing_an_agent_waits_for_its_handlers),
      PIPE_TEST(leaving_drains_one_worker_and_the_job_goes_on),
      PIPE_TEST(a_large_reply_arrives_whole_from_a_worker_that_is_leaving),
      PIPE_TEST(workers_that_leave_at_once_do_not_wait_for_each_other),
      TEST(the_stores_host_leaves_last))
