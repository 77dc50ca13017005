/* Ordinary, serial and inline handlers, and calls made from them. */
#include "tests/support/support.h"

static void ordinary_handlers_run_side_by_side_up_to_the_limit(void) {
    job_start(OPTIONS(.world_size = 2, .handler_threads = 6));
    muster_future *futures[10];
    for (int i = 0; i < 10; i++)
        futures[i] = start_call(worker(0), "worker1", "block", "");
    latch_wait(&blocked, 6);
    assert_false(latch_reaches(&blocked, 7, 0.1));
    assert_true(counters(1).threads >= 6);
    latch_raise(&gate);
    for (int i = 0; i < 10; i++)
        assert_ok(await_status(futures[i]));
}

enum {
    SENDERS = 6,
    STEPS = 300
};

static atomic_int inside;
static int next_step[SENDERS];

/* `next_step` has no lock, so an overlap also shows under the thread sanitizer. */
static void take_step(muster_request *request, void *context) {
    require(atomic_fetch_add_explicit(&inside, 1, memory_order_relaxed) == 0);
    int step[2];
    memcpy(step, muster_request_message(request)->body, sizeof step);
    require(next_step[step[0]]++ == step[1]);
    atomic_fetch_sub_explicit(&inside, 1, memory_order_relaxed);
}

static void send_steps(int index) {
    for (int i = 0; i < STEPS; i++) {
        muster_message message = {.body = (int[]){index, i}, .body_size = 2 * sizeof(int)};
        muster_agent *agent = worker(index % 3);
        if (i % 50 == 49)
            require_ok(muster_call(agent, "worker0", "step", &message, NULL, NULL));
        else
            require_ok(muster_call_one_way(agent, "worker0", "step", &message, NULL));
    }
}

static void check_steps(muster_handler_mode mode) {
    job_start(OPTIONS(.world_size = 3));
    serve(worker(0), "step", take_step, mode);
    in_parallel(SENDERS, send_steps);
    job_finish(MUSTER_OK, NULL);
    for (int i = 0; i < SENDERS; i++)
        assert_int_equal(next_step[i], STEPS);
}

static void serial_handlers_keep_order_and_never_overlap(void) {
    check_steps(MUSTER_SERIAL);
}

static void inline_handlers_keep_order_and_never_overlap(void) {
    check_steps(MUSTER_INLINE);
}

static void a_serial_function_stays_taken_while_it_waits_for_a_call(void) {
    job_start(OPTIONS(.world_size = 2));
    serve(worker(1), "one_by_one", relay_handler, MUSTER_SERIAL);
    muster_future *first = start_call(worker(0), "worker1", "one_by_one", "worker0/park");
    muster_request *request = parked_request(0);
    muster_future *second = start_call(worker(0), "worker1", "one_by_one", "worker0/name");
    size_t index;
    assert_fails(muster_future_wait_any(&second, 1, 0.1, &index), MUSTER_TIMED_OUT);
    assert_ok(muster_reply(request, TEXT("first")));
    assert_string_equal(await_text(first), "first");
    assert_string_equal(await_text(second), "worker0");
}

static latch tried;
static outcome attempts[7];

static void try_to_block(muster_request *request, void *context) {
    muster_agent *agent = muster_request_agent(request);
    muster_future *future = start_call(agent, "worker0", "block", "");
    size_t index;
    attempts[0] = outcome_of(call(agent, "worker0", "echo", ""));
    attempts[1] = outcome_of(muster_future_wait(future, NULL));
    attempts[2] = outcome_of(muster_future_wait_all(&future, 1));
    attempts[3] = outcome_of(muster_future_wait_any(&future, 1, PATIENCE, &index));
    attempts[4] = outcome_of(meet(agent));
    attempts[5] = outcome_of(muster_worker_wait(agent, "nobody", PATIENCE, NULL));
    attempts[6] = outcome_of(call(worker(0), "worker1", "echo", "through another agent"));
    muster_future_free(future);
    require_ok(muster_call_one_way(agent, "worker0", "block", NULL, NULL));
    latch_raise(&tried);
}

static void an_inline_handler_may_start_calls_but_not_wait(void) {
    job_start(OPTIONS(.world_size = 2));
    serve(worker(1), "try", try_to_block, MUSTER_INLINE);
    assert_ok(call(worker(0), "worker1", "try", ""));
    latch_wait(&tried, 1);
    for (size_t i = 0; i < countof(attempts); i++)
        assert_outcome(attempts[i], MUSTER_INVALID, "inline");
    latch_wait(&blocked, 2);
    latch_raise(&gate);
}

static void try_to_stop(muster_request *request, void *context) {
    attempts[0] = outcome_of(muster_shutdown(muster_request_agent(request)));
    attempts[1] = outcome_of(muster_leave(muster_request_agent(request)));
    latch_raise(&tried);
}

static void a_handler_may_not_shut_down_or_leave(void) {
    job_start(OPTIONS(.world_size = 2));
    serve(worker(1), "try", try_to_stop, MUSTER_ORDINARY);
    assert_ok(call(worker(0), "worker1", "try", ""));
    latch_wait(&tried, 1);
    assert_outcome(attempts[0], MUSTER_DEADLOCK, "handler");
    assert_outcome(attempts[1], MUSTER_DEADLOCK, "handler");
    assert_ok(call(worker(0), "worker1", "echo", ""));
}

static void meet_in_handler(muster_request *request, void *context) {
    require_ok(meet(muster_request_agent(request)));
}

static void a_handler_may_wait_in_a_barrier(void) {
    job_start(OPTIONS(.world_size = 2));
    serve(worker(1), "meet", meet_in_handler, MUSTER_SERIAL);
    muster_future *future = start_call(worker(0), "worker1", "meet", "");
    assert_ok(meet(worker(0)));
    assert_ok(await_status(future));
}

/* A route that goes back and forth between two workers and then asks for `end`. */
static const char *zigzag(int depth, const char *end) {
    static char route[4096];
    char *next = route;
    for (int i = 0; i < depth; i++)
        next += sprintf(next, "worker%d/relay ", i % 2);
    snprintf(next, sizeof route - (size_t)(next - route), "%s", end);
    return route;
}

static void nested_calls_deeper_than_the_handler_threads_complete(void) {
    job_start(OPTIONS(.world_size = 2, .handler_threads = 2));
    assert_string_equal(ask(worker(0), "worker1", "relay", zigzag(60, "worker0/name")), "worker0");
}

static void nested_calls_wider_than_the_handler_threads_complete(void) {
    job_start(OPTIONS(.world_size = 2, .handler_threads = 2));
    muster_future *futures[40];
    for (int i = 0; i < 40; i++)
        futures[i] =
            start_call(worker(i % 2), name_of(1 - i % 2), "relay", zigzag(2, "worker0/park"));
    latch_wait(&parked, 40);
    for (int i = 0; i < 40; i++)
        assert_ok(muster_reply(parked_request(i), TEXT("bottom")));
    for (int i = 0; i < 40; i++)
        assert_string_equal(await_text(futures[i]), "bottom");
}

static void a_flood_of_outer_calls_leaves_threads_for_nested_ones(void) {
    job_start(OPTIONS(.world_size = 2, .handler_threads = 2, .max_threads = 8));
    muster_future *futures[200];
    for (int i = 0; i < 200; i++)
        futures[i] = start_call(worker(0), "worker1", "relay", "worker0/relay worker1/name");
    for (int i = 0; i < 200; i++)
        assert_string_equal(await_text(futures[i]), "worker1");
}

static void nesting_past_the_thread_limit_is_an_explicit_error(void) {
    job_start(OPTIONS(.world_size = 2, .handler_threads = 2, .max_threads = 8));
    assert_fails(call(worker(0), "worker1", "relay", zigzag(40, "worker0/name")),
                 MUSTER_HANDLER_FAILED, "was not sent", "thread");
    assert_int_equal(muster_last_error()->code, MUSTER_EXHAUSTED);
    assert_string_equal(ask(worker(0), "worker1", "relay", zigzag(4, "worker0/name")), "worker0");
}

static void a_chain_that_reenters_a_serial_function_is_a_deadlock(void) {
    job_start(OPTIONS(.world_size = 3));
    serve(worker(1), "one_by_one", relay_handler, MUSTER_SERIAL);
    serve(worker(2), "one_by_one", relay_handler, MUSTER_SERIAL);
    const char *routes[] = {
        "worker1/one_by_one worker0/name",
        "worker2/relay worker0/relay worker1/one_by_one worker0/name",
        "worker2/one_by_one worker1/one_by_one worker0/name",
    };
    for (size_t i = 0; i < countof(routes); i++) {
        assert_fails(call(worker(0), "worker1", "one_by_one", routes[i]), MUSTER_HANDLER_FAILED,
                     "was not sent", "serial");
        assert_int_equal(muster_last_error()->code, MUSTER_DEADLOCK);
    }
    assert_string_equal(ask(worker(0), "worker1", "one_by_one", "worker2/one_by_one worker1/name"),
                        "worker1");
}

static latch laps;

static void go_round_again(muster_request *request, void *context) {
    if (latch_raise(&laps) < 99)
        require_ok(muster_call_one_way(muster_request_agent(request),
                                       muster_request_caller(request), "lap", NULL, NULL));
}

static void a_chain_may_return_to_a_serial_function_that_does_not_wait(void) {
    job_start(OPTIONS(.world_size = 2));
    serve(worker(0), "lap", go_round_again, MUSTER_SERIAL);
    serve(worker(1), "lap", go_round_again, MUSTER_SERIAL);
    assert_ok(call(worker(0), "worker1", "lap", ""));
    latch_wait(&laps, 100);
}

static void replies_and_deadlines_need_no_free_handler_thread(void) {
    job_start(OPTIONS(.world_size = 2, .handler_threads = 2));
    serve(worker(0), "quick", echo_handler, MUSTER_INLINE);
    for (int i = 0; i < 4; i++)
        assert_ok(muster_call_one_way(worker(1), "worker0", "block", NULL, NULL));
    latch_wait(&blocked, 2);

    assert_string_equal(ask(worker(0), "worker1", "echo", "reply"), "reply");
    assert_string_equal(ask(worker(1), "worker0", "quick", "inline"), "inline");
    muster_future *future;
    assert_ok(muster_call_async(worker(0), "worker1", "block", NULL, WITHIN(0.05), &future));
    assert_eventually(muster_future_done(future));
    assert_fails(await_status(future), MUSTER_TIMED_OUT);
    latch_raise(&gate);
}

SUITE(PIPE_TEST(ordinary_handlers_run_side_by_side_up_to_the_limit),
      PIPE_TEST(serial_handlers_keep_order_and_never_overlap),
      PIPE_TEST(inline_handlers_keep_order_and_never_overlap),
      TEST(a_serial_function_stays_taken_while_it_waits_for_a_call),
      TEST(an_inline_handler_may_start_calls_but_not_wait),
      TEST(a_handler_may_not_shut_down_or_leave), TEST(a_handler_may_wait_in_a_barrier),
      PIPE_TEST(nested_calls_deeper_than_the_handler_threads_complete),
      PIPE_TEST(nested_calls_wider_than_the_handler_threads_complete),
      PIPE_TEST(a_flood_of_outer_calls_leaves_threads_for_nested_ones),
      PIPE_TEST(nesting_past_the_thread_limit_is_an_explicit_error),
      PIPE_TEST(a_chain_that_reenters_a_serial_function_is_a_deadlock),
      TEST(a_chain_may_return_to_a_serial_function_that_does_not_wait),
      PIPE_TEST(replies_and_deadlines_need_no_free_handler_thread))
