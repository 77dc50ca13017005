/* Deadlines, cancellation and deferred replies, as the caller and the handler see them. */
#include "tests/support/support.h"

static void start_connected(muster_options options) {
    options.world_size = 2;
    job_start(options);
    assert_ok(call(worker(0), "worker1", "echo", ""));
}

static void a_deadline_ends_the_call_at_both_ends(void) {
    start_connected(OPTIONS(0));
    outcome result = outlast_a_call(0, 1, "park");
    assert_outcome(result, MUSTER_TIMED_OUT, "\"worker1\"", "\"park\"", "may have run");
    assert_int_equal(result.delivery, MUSTER_MAY_HAVE_RUN);

    latch_wait(&cancelled, 1);
    muster_request *request = parked_request(0);
    assert_int_equal(muster_request_cancelled(request), MUSTER_TIMED_OUT);
    assert_ok(muster_reply(request, TEXT("too late")));
    assert_string_equal(ask(worker(0), "worker1", "echo", "next"), "next");
}

static void the_agents_call_timeout_is_the_default(void) {
    job_start(OPTIONS(.world_size = 1, .call_timeout = 0.05));
    muster_future *patient;
    assert_ok(
        muster_call_async(worker(0), "worker0", "block", NULL, WITHIN(MUSTER_FOREVER), &patient));
    assert_fails(call(worker(0), "worker0", "block", ""), MUSTER_TIMED_OUT);
    latch_raise(&gate);
    assert_ok(await_status(patient));
}

static void a_handler_sees_the_time_that_is_left(void) {
    start_connected(OPTIONS(0));
    const double timeouts[] = {1000, 0, MUSTER_FOREVER}, limits[] = {1000, 60, MUSTER_FOREVER};
    for (int i = 0; i < 3; i++) {
        muster_future *future;
        assert_ok(
            muster_call_async(worker(0), "worker1", "park", NULL, WITHIN(timeouts[i]), &future));
        double left = muster_request_time_left(parked_request(i));
        assert_true(left >= limits[i] - PATIENCE && left <= limits[i] + 0.01);
        assert_ok(muster_reply(parked_request(i), NULL));
        assert_ok(await_status(future));
    }
}

static void a_call_that_times_out_before_its_pipe_opens_was_not_sent(void) {
    child server = child_start_job(OPTIONS(.world_size = 2), "server");
    child_hear(server);
    child_stop(server);
    assert_not_sent(muster_call(worker(0), "worker1", "block", NULL, WITHIN(0.1), NULL),
                    MUSTER_TIMED_OUT, "\"worker1\"", "was not sent");

    muster_future *future = start_call(worker(0), "worker1", "block", "");
    muster_future_cancel(future);
    assert_not_sent(await_status(future), MUSTER_CANCELLED);

    /* Had either been sent after all, its handler would hold up the shutdown. */
    child_continue(server);
    assert_ok(call(worker(0), "worker1", "echo", ""));
    child_finish_job(server);
}

static void cancelling_completes_the_call_and_tells_the_handler(void) {
    start_connected(OPTIONS(0));
    for (int from = 0; from < 2; from++) {
        muster_future *future = start_call(worker(from), "worker1", "park", "");
        muster_request *request = parked_request(from);
        assert_int_equal(muster_request_cancelled(request), MUSTER_OK);
        muster_future_cancel(future);
        assert_true(muster_future_done(future));
        muster_future_cancel(future);
        assert_may_have_run(await_status(future), MUSTER_CANCELLED, "\"worker1\"", "\"park\"");

        latch_wait(&cancelled, from + 1);
        assert_int_equal(muster_request_cancelled(request), MUSTER_CANCELLED);
        assert_ok(muster_reply_error(request, 1, "nobody reads this"));
    }
    job_finish(MUSTER_OK, NULL);
    assert_int_equal(latch_count(&cancelled), 2);
}

static latch noticed;
static muster_status reason;

static void work_until_cancelled(muster_request *request, void *context) {
    latch_raise(&blocked);
    assert_eventually((reason = muster_request_cancelled(request)) != MUSTER_OK);
    latch_raise(&noticed);
}

static void a_running_handler_sees_why_its_caller_stopped_waiting(void) {
    start_connected(OPTIONS(0));
    serve(worker(1), "work", work_until_cancelled, MUSTER_ORDINARY);
    muster_future *future = start_call(worker(0), "worker1", "work", "");
    latch_wait(&blocked, 1);
    muster_future_cancel(future);
    muster_future_free(future);
    latch_wait(&noticed, 1);
    assert_int_equal(reason, MUSTER_CANCELLED);

    outlast_a_call(0, 1, "work");
    latch_wait(&noticed, 2);
    assert_int_equal(reason, MUSTER_TIMED_OUT);
}

static void a_request_that_is_cancelled_in_the_queue_never_runs(void) {
    start_connected(OPTIONS(0));
    serve(worker(1), "one_by_one", block_handler, MUSTER_SERIAL);
    muster_future *first = start_call(worker(0), "worker1", "one_by_one", "");
    latch_wait(&blocked, 1);
    muster_future *second = start_call(worker(0), "worker1", "one_by_one", "");
    assert_ok(call(worker(0), "worker1", "echo", ""));
    muster_future_cancel(second);
    assert_fails(await_status(second), MUSTER_CANCELLED);
    assert_ok(call(worker(0), "worker1", "echo", ""));

    latch_raise(&gate);
    assert_ok(await_status(first));
    job_finish(MUSTER_OK, NULL);
    assert_int_equal(latch_count(&blocked), 1);
}

static void a_one_way_calls_timeout_does_not_reach_its_handler(void) {
    start_connected(OPTIONS(0));
    assert_ok(muster_call_one_way(worker(0), "worker1", "park", NULL, WITHIN(PATIENCE)));
    assert_true(muster_request_time_left(parked_request(0)) == MUSTER_FOREVER);
    assert_ok(muster_reply(parked_request(0), TEXT("nobody reads this")));
}

static void answer_every_eighth(int index) {
    for (int i = 199 - index; i >= 0; i -= 8)
        echo_handler(parked_request(i), NULL);
}

static void deferred_requests_are_answered_from_any_thread_in_any_order(void) {
    start_connected(OPTIONS(.handler_threads = 2));
    muster_future *futures[200];
    for (int i = 0; i < 200; i++)
        futures[i] = start_call(worker(0), "worker1", "park", name_of(i));
    in_parallel(8, answer_every_eighth);
    for (int i = 0; i < 200; i++)
        assert_string_equal(await_text(futures[i]), name_of(i));
    job_finish(MUSTER_OK, NULL);
    assert_int_equal(latch_count(&cancelled), 0);
}

static void park_and_block(muster_request *request, void *context) {
    park_handler(request, context);
    block_handler(request, context);
}

/* Leaves a cancelled request whose handler has not returned. */
static muster_request *cancel_under_the_handler(void) {
    start_connected(OPTIONS(0));
    serve(worker(1), "linger", park_and_block, MUSTER_ORDINARY);
    muster_future *future = start_call(worker(0), "worker1", "linger", "");
    muster_request *request = parked_request(0);
    muster_future_cancel(future);
    muster_future_free(future);
    assert_eventually(muster_request_cancelled(request) == MUSTER_CANCELLED);
    return request;
}

static void on_cancel_waits_for_the_handler_to_return(void) {
    muster_request *request = cancel_under_the_handler();
    assert_false(latch_reaches(&cancelled, 1, 0.1));
    latch_raise(&gate);
    latch_wait(&cancelled, 1);
    assert_ok(muster_reply(request, NULL));
}

static void on_cancel_does_not_start_after_an_answer(void) {
    assert_ok(muster_reply(cancel_under_the_handler(), NULL));
    latch_raise(&gate);
    job_finish(MUSTER_OK, NULL);
    assert_int_equal(latch_count(&cancelled), 0);
}

static void park_or_block(muster_request *request, void *context) {
    (*request_text(request) ? block_handler : park_handler)(request, context);
}

static void on_cancel_of_a_serial_function_never_runs_beside_it(void) {
    start_connected(OPTIONS(0));
    serve(worker(1), "one_by_one", park_or_block, MUSTER_SERIAL);
    muster_future *deferred = start_call(worker(0), "worker1", "one_by_one", "");
    muster_future *running = start_call(worker(0), "worker1", "one_by_one", "block");
    latch_wait(&blocked, 1);
    muster_future_cancel(deferred);
    muster_future_free(deferred);
    assert_eventually(muster_request_cancelled(parked_request(0)) == MUSTER_CANCELLED);
    assert_false(latch_reaches(&cancelled, 1, 0.1));

    latch_raise(&gate);
    latch_wait(&cancelled, 1);
    assert_ok(await_status(running));
    assert_ok(muster_reply(parked_request(0), NULL));
}

static latch completions;

static void count_completion(muster_future *future, void *context) {
    require(latch_raise(context) == 0);
    latch_raise(&completions);
}

static void race_three_endings(int index) {
    static latch seen[4][300];
    for (int i = 0; i < 300; i++) {
        muster_call_options options = {.timeout = 5e-6 * (i % 60 + 1),
                                       .callback = count_completion,
                                       .callback_context = &seen[index][i]};
        muster_future *future;
        require_ok(muster_call_async(worker(0), "worker1", "echo", NULL, &options, &future));
        if (i % 3 == 0)
            muster_future_cancel(future);
        muster_status status = await_status(future);
        require(status == MUSTER_OK || status == MUSTER_TIMED_OUT || status == MUSTER_CANCELLED);
    }
}

static void a_call_completes_once_when_reply_deadline_and_cancel_race(void) {
    start_connected(OPTIONS(0));
    in_parallel(4, race_three_endings);
    job_finish(MUSTER_OK, NULL);
    assert_int_equal(latch_count(&completions), 4 * 300);
}

SUITE(PIPE_TEST(a_deadline_ends_the_call_at_both_ends),
      TEST(the_agents_call_timeout_is_the_default), TEST(a_handler_sees_the_time_that_is_left),
      PIPE_TEST(a_call_that_times_out_before_its_pipe_opens_was_not_sent),
      PIPE_TEST(cancelling_completes_the_call_and_tells_the_handler),
      PIPE_TEST(a_running_handler_sees_why_its_caller_stopped_waiting),
      PIPE_TEST(a_request_that_is_cancelled_in_the_queue_never_runs),
      TEST(a_one_way_calls_timeout_does_not_reach_its_handler),
      PIPE_TEST(deferred_requests_are_answered_from_any_thread_in_any_order),
      TEST(on_cancel_waits_for_the_handler_to_return),
      TEST(on_cancel_does_not_start_after_an_answer),
      TEST(on_cancel_of_a_serial_function_never_runs_beside_it),
      PIPE_TEST(a_call_completes_once_when_reply_deadline_and_cancel_race))
