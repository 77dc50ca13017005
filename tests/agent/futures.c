/* Futures: waiting for them, their callbacks, and how long they live. */
#include "tests/support/support.h"

static void a_future_completes_once_and_can_be_awaited_again(void) {
    job_start(OPTIONS(.world_size = 2));
    muster_future *future = start_call(worker(0), "worker1", "park", "");
    muster_request *request = parked_request(0);
    assert_false(muster_future_done(future));
    assert_ok(muster_reply(request, TEXT("late")));
    assert_eventually(muster_future_done(future));

    const muster_message *first, *second;
    assert_ok(muster_future_wait(future, &first));
    muster_future_cancel(future);
    assert_ok(muster_future_wait(future, &second));
    assert_ptr_equal(first, second);
    assert_string_equal(await_text(future), "late");
}

static void a_failed_future_reports_its_error_at_every_wait(void) {
    job_start(OPTIONS(.world_size = 2));
    muster_future *future = start_call(worker(0), "worker1", "absent", "");
    for (int i = 0; i < 2; i++) {
        const muster_message *result = &(muster_message){0};
        assert_not_sent(muster_future_wait(future, &result), MUSTER_NO_FUNCTION, "absent");
        assert_null(result);
        assert_fails(call(worker(0), "", "", ""), MUSTER_INVALID);
    }
    muster_future_free(future);
    muster_future_free(NULL);
}

static muster_future *futures[4];

static muster_status wait_for_all(muster_agent *agent) {
    return muster_future_wait_all(futures, countof(futures));
}

static void free_futures(void) {
    for (size_t i = 0; i < countof(futures); i++)
        muster_future_free(futures[i]);
}

static void wait_all_waits_for_all_and_reports_the_first_failure_in_the_array(void) {
    job_start(OPTIONS(.world_size = 2));
    futures[0] = start_call(worker(0), "worker1", "echo", "");
    futures[2] = start_call(worker(0), "worker1", "park", "");
    futures[3] = start_call(worker(0), "worker1", "absent", "");
    task *waiter = task_start(wait_for_all, NULL);
    assert_true(task_keeps_waiting(waiter));
    assert_ok(muster_reply_error(parked_request(0), 7, "later but first"));
    assert_outcome(task_finish(waiter), MUSTER_HANDLER_FAILED, "later but first");
    assert_ok(muster_future_wait_all(futures, 2));
    assert_ok(muster_future_wait_all(NULL, 0));
    free_futures();
}

static void wait_any_gives_the_one_that_completed(void) {
    job_start(OPTIONS(.world_size = 2));
    for (int i = 1; i < 4; i++) {
        futures[i] = start_call(worker(0), "worker1", "park", "");
        parked_request(i - 1);
    }
    size_t index;
    assert_fails(muster_future_wait_any(futures, 4, 0.02, &index), MUSTER_TIMED_OUT);
    assert_fails(muster_future_wait_any(futures, 4, MUSTER_NO_WAIT, &index), MUSTER_TIMED_OUT);

    assert_ok(muster_reply_error(parked_request(1), 1, "badly"));
    assert_ok(muster_future_wait_any(futures, 4, 0, &index));
    assert_ok(muster_future_wait_any(futures, 4, MUSTER_NO_WAIT, &index));
    assert_int_equal(index, 2);
    assert_fails(await_status(futures[2]), MUSTER_HANDLER_FAILED);
    futures[2] = NULL;

    assert_ok(muster_reply(parked_request(2), NULL));
    assert_ok(muster_future_wait_any(futures, 4, PATIENCE, &index));
    assert_int_equal(index, 3);
    assert_false(muster_future_done(futures[1]));
    assert_ok(muster_reply(parked_request(0), NULL));
    assert_ok(wait_for_all(NULL));
    free_futures();
}

static void wait_any_refuses_what_it_could_never_report(void) {
    job_start(OPTIONS(.world_size = 2));
    size_t index;
    assert_fails(muster_future_wait_any(futures, 4, PATIENCE, &index), MUSTER_INVALID);
    futures[0] = start_call(worker(0), "worker1", "block", "");
    futures[1] = start_call(worker(1), "worker0", "block", "");
    assert_fails(muster_future_wait_any(futures, 4, PATIENCE, &index), MUSTER_INVALID);
    latch_raise(&gate);
    assert_ok(wait_for_all(NULL));
    free_futures();
}

static void wait_for_the_first(int index) {
    if (index == 0)
        require_ok(muster_reply(parked_request(0), NULL));
    require_ok(muster_future_wait(futures[0], NULL));
}

static void many_threads_can_wait_for_one_future(void) {
    job_start(OPTIONS(.world_size = 2));
    futures[0] = start_call(worker(0), "worker1", "park", "");
    in_parallel(8, wait_for_the_first);
    free_futures();
}

static latch completions;
static outcome completion, nested;

static void on_done(muster_future *future, void *context) {
    require(muster_future_done(future));
    completion = outcome_of(muster_future_wait(future, NULL));
    nested = outcome_of(call(context, "worker1", "echo", ""));
    latch_raise(&completions);
}

static muster_status start_with_callback(const char *function, bool callback_inline,
                                         muster_future **future) {
    muster_call_options options = {
        .callback = on_done, .callback_context = worker(0), .callback_inline = callback_inline};
    return muster_call_async(worker(0), "worker1", function, NULL, &options, future);
}

static void a_callback_runs_once_and_may_block(void) {
    job_start(OPTIONS(.world_size = 2));
    assert_ok(start_with_callback("echo", false, NULL));
    latch_wait(&completions, 1);
    assert_outcome(completion, MUSTER_OK);
    assert_outcome(nested, MUSTER_OK);

    assert_ok(start_with_callback("absent", false, NULL));
    latch_wait(&completions, 2);
    assert_outcome(completion, MUSTER_NO_FUNCTION, "absent");
    job_finish(MUSTER_OK, NULL);
    assert_int_equal(latch_count(&completions), 2);
}

static void a_callback_can_be_set_until_the_call_completes(void) {
    job_start(OPTIONS(.world_size = 2));
    bool done = true;
    muster_future *future = start_call(worker(0), "worker1", "park", "");
    assert_ok(muster_future_set_callback(future, on_done, worker(0), &done));
    assert_false(done);
    assert_fails(muster_future_set_callback(future, on_done, worker(0), &done), MUSTER_CONFLICT);
    muster_future_free(future);
    assert_ok(muster_reply(parked_request(0), NULL));
    latch_wait(&completions, 1);
    assert_outcome(nested, MUSTER_OK);

    future = start_call(worker(0), "worker1", "echo", "");
    assert_ok(muster_future_wait(future, NULL));
    assert_ok(muster_future_set_callback(future, on_done, worker(0), &done));
    assert_true(done);
    muster_future_free(future);
    job_finish(MUSTER_OK, NULL);
    assert_int_equal(latch_count(&completions), 1);
}

static void an_inline_callback_reads_its_future_but_may_not_block(void) {
    job_start(OPTIONS(.world_size = 2));
    assert_ok(start_with_callback("echo", true, NULL));
    latch_wait(&completions, 1);
    assert_outcome(completion, MUSTER_OK);
    assert_outcome(nested, MUSTER_INVALID, "inline");
}

static void a_refused_call_never_calls_back(void) {
    job_start(OPTIONS(.world_size = 2));
    muster_future *future;
    assert_not_sent(start_with_callback("not a name", false, &future), MUSTER_INVALID);
    job_finish(MUSTER_OK, NULL);
    assert_int_equal(latch_count(&completions), 0);
}

static void a_call_goes_on_after_its_future_is_freed(void) {
    job_start(OPTIONS(.world_size = 2));
    muster_future *future;
    assert_ok(start_with_callback("park", false, &future));
    muster_future_free(future);
    assert_ok(call(worker(0), "worker1", "echo", ""));
    assert_int_equal(muster_request_cancelled(parked_request(0)), MUSTER_OK);
    assert_ok(muster_reply(parked_request(0), NULL));
    latch_wait(&completions, 1);
    assert_outcome(completion, MUSTER_OK);
}

static void futures_and_results_outlive_their_agent(void) {
    job_start(OPTIONS(.world_size = 2));
    void *data = pattern_new(MIB, 1);
    muster_message *result;
    assert_ok(muster_call(worker(0), "worker1", "echo", TENSOR(data, MIB), NULL, &result));
    muster_future *complete = start_call(worker(0), "worker1", "echo", "kept");
    assert_ok(muster_future_wait(complete, NULL));
    muster_future *pending;
    assert_ok(start_with_callback("park", false, &pending));
    parked_request(0);

    job_abandon();
    assert_int_equal(latch_count(&completions), 1);
    assert_true(pattern_matches(result->tensors[0].data, MIB, 1));
    assert_string_equal(await_text(complete), "kept");
    assert_true(muster_future_done(pending));
    muster_future_cancel(pending);
    assert_may_have_run(await_status(pending), MUSTER_SHUT_DOWN);
    muster_result_free(result);
    free(data);
}

SUITE(PIPE_TEST(a_future_completes_once_and_can_be_awaited_again),
      TEST(a_failed_future_reports_its_error_at_every_wait),
      TEST(wait_all_waits_for_all_and_reports_the_first_failure_in_the_array),
      PIPE_TEST(wait_any_gives_the_one_that_completed),
      TEST(wait_any_refuses_what_it_could_never_report),
      PIPE_TEST(many_threads_can_wait_for_one_future),
      PIPE_TEST(a_callback_runs_once_and_may_block),
      TEST(a_callback_can_be_set_until_the_call_completes),
      TEST(an_inline_callback_reads_its_future_but_may_not_block),
      TEST(a_refused_call_never_calls_back), TEST(a_call_goes_on_after_its_future_is_freed),
      PIPE_TEST(futures_and_results_outlive_their_agent))
