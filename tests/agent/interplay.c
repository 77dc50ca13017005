/* Features that are each simple alone, met together. */
#include <fcntl.h>
#include <stdlib.h>

#include "tests/support/support.h"

static latch finished;
static atomic_bool enough;

static void free_own_future(muster_future *future, void *stored) {
    require(*(muster_future **)stored == future);
    muster_future_free(future);
    latch_raise(&finished);
}

static void a_callback_may_free_its_future_while_the_sender_is_still_held_back(void) {
    job_start(OPTIONS(.world_size = 2, .max_queued_bytes = 64 * KIB));
    static char data[256 * KIB];
    static muster_future *futures[200];
    for (size_t i = 0; i < countof(futures); i++) {
        muster_call_options options = {
            .callback = free_own_future, .callback_context = &futures[i], .callback_inline = true};
        assert_ok(muster_call_async(worker(0), "worker1", "name", TENSOR(data, sizeof data),
                                    &options, &futures[i]));
    }
    latch_wait(&finished, countof(futures));
}

static void dawdle(muster_request *request, void *context) {
    for (double until = seconds_now() + 50e-6; !enough && seconds_now() < until;) {
    }
    latch_raise(&finished);
}

static muster_status flood(muster_agent *agent) {
    muster_status status = MUSTER_OK;
    while (!enough && status == MUSTER_OK)
        status = muster_call_one_way(agent, "worker0", "dawdle", NULL, NULL);
    return status;
}

static void endless_inline_requests_hold_neither_a_caller_nor_ordinary_requests(void) {
    job_start(OPTIONS(.world_size = 3, .max_queued_bytes = 64 * KIB));
    serve(worker(0), "dawdle", dawdle, MUSTER_INLINE);
    task *sender = task_start(flood, worker(1));
    latch_wait(&finished, 100);
    for (int i = 0; i < 50; i++) {
        assert_ok(call(worker(0), "worker2", "echo", ""));
        assert_ok(call(worker(2), "worker0", "echo", ""));
    }
    enough = true;
    assert_outcome(task_finish(sender), MUSTER_OK);
}

static muster_status shut_down_and_say_so(muster_agent *agent) {
    latch_raise(&finished);
    return muster_shutdown(agent);
}

static void a_server_in_shutdown_outlives_the_store_until_its_callers_go(void) {
    job_start(OPTIONS(.world_size = 2));
    assert_ok(call(worker(1), "worker0", "echo", ""));
    uint64_t before = counters(0).store_operations;
    task *server = task_start(shut_down_and_say_so, worker(0));
    latch_wait(&finished, 1);
    assert_eventually(counters(0).store_operations > before);
    job_stop_store();
    log_wait(0, "the store is gone");
    log_wait(1, "the store is gone");

    assert_string_equal(ask(worker(1), "worker0", "name", ""), "worker0");
    assert_fails(muster_shutdown(worker(1)), MUSTER_STORE_LOST);
    assert_outcome(task_finish(server), MUSTER_STORE_LOST, "shutdown failed");
    job_abandon();
}

static void a_full_standard_error_does_not_stop_the_agent(void) {
    muster_agent *agent = muster_agent_new(NULL);
    assert_ok(muster_join(agent));
    int ends[2];
    int real = dup(STDERR_FILENO);
    assert_int_equal(pipe2(ends, O_NONBLOCK), 0);
    static char filler[4096];
    while (write(ends[1], filler, sizeof filler) > 0) {
    }
    fcntl(ends[1], F_SETFL, 0);
    dup2(ends[1], STDERR_FILENO);

    /* Replies come in order, so the first failure has been logged when the second is known. */
    muster_status queued = muster_call_one_way(agent, "worker0", "absent", NULL, NULL);
    muster_status answered = muster_call(agent, "worker0", "absent", NULL, NULL, NULL);
    while (read(ends[0], filler, sizeof filler) > 0) {
    }
    muster_call_one_way(agent, "worker0", "absent", NULL, NULL);
    muster_shutdown(agent);
    muster_agent_free(agent);
    dup2(real, STDERR_FILENO);

    assert_int_equal(queued, MUSTER_OK);
    assert_int_equal(answered, MUSTER_NO_FUNCTION);
    assert_true(read(ends[0], filler, sizeof filler - 1) > 0);
    assert_non_null(strstr(filler, "1 lines were dropped"));
    close(real);
    close(ends[0]);
    close(ends[1]);
}

static muster_message *kept_result;

static void free_kept_result(void *context) {
    muster_result_free(kept_result);
    latch_raise(&finished);
}

static void place_with_release(muster_placement *placement, void *context) {
    placement->release = free_kept_result;
}

static void the_release_of_an_abandoned_request_may_call_muster(void) {
    job_start(OPTIONS(.world_size = 1));
    assert_ok(muster_register(worker(0), "keep", park_handler, NULL,
                              &(muster_handler_options){.place = place_with_release}));
    assert_ok(muster_call(worker(0), "worker0", "echo", NULL, NULL, &kept_result));
    assert_ok(muster_call_one_way(worker(0), "worker0", "keep", TENSOR("x", 1), NULL));
    parked_request(0);
    job_abandon();
    assert_int_equal(latch_count(&finished), 1);
}

static muster_future *follow_up;

static void call_self_and_use_the_store(muster_request *request, void *context) {
    muster_agent *agent = muster_request_agent(request);
    if (strcmp(request_text(request), "again") == 0)
        return;
    follow_up = start_call(agent, "worker0", "serial", "again");
    for (int i = 0; i < 20; i++)
        require_ok(muster_store_set(muster_agent_store(agent), "key", "", 0));
}

static void a_serial_function_that_waits_for_the_store_may_have_called_itself(void) {
    job_start(OPTIONS(.world_size = 1));
    serve(worker(0), "serial", call_self_and_use_the_store, MUSTER_SERIAL);
    assert_ok(call(worker(0), "worker0", "serial", ""));
    assert_ok(await_status(follow_up));
}

static void ignore_future(muster_future *future, void *context) {
}

static void wait_for_self(muster_request *request, void *context) {
    muster_future *future;
    require_ok(muster_call_async(muster_request_agent(request), "worker0", "serial", NULL,
                                 &(muster_call_options){.callback = ignore_future}, &future));
    require(await_status(future) == MUSTER_DEADLOCK);
    latch_raise(&finished);
}

static void reentry_is_seen_through_a_future_that_also_has_a_callback(void) {
    job_start(OPTIONS(.world_size = 1));
    serve(worker(0), "serial", wait_for_self, MUSTER_SERIAL);
    assert_ok(call(worker(0), "worker0", "serial", ""));
    latch_wait(&finished, 1);
}

static void forward_late(muster_request *request, void *context) {
    while (muster_request_cancelled(request) == MUSTER_OK)
        latch_reaches(&gate, 1, 0.01);
    latch_reaches(&gate, 1, 0.01);
    require(muster_call(muster_request_agent(request), "worker0", "park", NULL,
                        WITHIN(muster_request_time_left(request)), NULL) == MUSTER_TIMED_OUT);
    latch_raise(&finished);
}

static void a_deadline_that_has_passed_stays_so_when_it_is_passed_on(void) {
    job_start(OPTIONS(.world_size = 1));
    serve(worker(0), "forward", forward_late, MUSTER_ORDINARY);
    outlast_a_call(0, 0, "forward");
    latch_wait(&finished, 1);
}

static bool refuse_one_during_a_join(double timeout) {
    job_open(OPTIONS(.world_size = 2, .join_timeout = timeout));
    double start = seconds_now();
    task *first = task_start(muster_join, job_add(0));
    assert_eventually(job_store_has("worker0") || task_has_ended(first));
    outcome refusal = outcome_of(muster_join(job_add(0)));
    bool in_time = seconds_now() - start < timeout;
    outcome result = task_finish(first);
    if (in_time) {
        assert_outcome(refusal, MUSTER_CONFLICT);
        assert_outcome(result, MUSTER_TIMED_OUT, "missing rank 1", "one was refused",
                       "claims a name");
    }
    job_reset();
    return in_time;
}

static void those_who_wait_to_join_hear_of_a_worker_that_was_refused(void) {
    with_growing_timeout(refuse_one_during_a_join);
}

SUITE(PIPE_TEST(a_callback_may_free_its_future_while_the_sender_is_still_held_back),
      TEST(endless_inline_requests_hold_neither_a_caller_nor_ordinary_requests),
      PIPE_TEST(a_server_in_shutdown_outlives_the_store_until_its_callers_go),
      TEST(a_full_standard_error_does_not_stop_the_agent),
      TEST(the_release_of_an_abandoned_request_may_call_muster),
      TEST(a_serial_function_that_waits_for_the_store_may_have_called_itself),
      TEST(reentry_is_seen_through_a_future_that_also_has_a_callback),
      TEST(a_deadline_that_has_passed_stays_so_when_it_is_passed_on),
      TEST(those_who_wait_to_join_hear_of_a_worker_that_was_refused))
