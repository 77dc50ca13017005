/* A small call in steady state takes nothing from the heap, at either end.
 *
 * Time allocates too: heartbeats are sent, and threads start when the machine is busy. So a test
 * looks for one run of calls that is clean, which any allocation that belongs to calls would deny.
 */
#include "tests/cost/heap.h"
#include "tests/support/support.h"

#define CALLS 512
#define WINDOW 64

static const char body[64] = "the same few bytes, there and back";
static const muster_message message = {.body = body, .body_size = sizeof body};

static void check_echo(const muster_message *reply) {
    assert_int_equal(reply->body_size, sizeof body);
    assert_memory_equal(reply->body, body, sizeof body);
}

static void call_one_by_one(void) {
    for (int i = 0; i < CALLS; i++) {
        muster_message *reply;
        assert_ok(muster_call(worker(0), "worker1", "small", &message, NULL, &reply));
        check_echo(reply);
        muster_result_free(reply);
    }
}

static void call_in_windows(void) {
    for (int done = 0; done < CALLS; done += WINDOW) {
        muster_future *futures[WINDOW];
        for (int i = 0; i < WINDOW; i++)
            assert_ok(
                muster_call_async(worker(0), "worker1", "small", &message, NULL, &futures[i]));
        for (int i = 0; i < WINDOW; i++) {
            const muster_message *reply;
            assert_ok(muster_future_wait(futures[i], &reply));
            check_echo(reply);
            muster_future_free(futures[i]);
        }
    }
}

static size_t allocations_of(void (*calls)(void)) {
    size_t before = heap_allocations();
    calls();
    return heap_allocations() - before;
}

static void settle_to_no_allocation(muster_handler_mode mode, void (*calls)(void)) {
    job_start(OPTIONS(.world_size = 2));
    serve(worker(1), "small", echo_handler, mode);
    /* The first calls make a pipe, which shows that the library's allocations are counted. */
    assert_true(allocations_of(calls) > 0);
    assert_eventually(allocations_of(calls) == 0);
}

static void a_blocking_call_allocates_nothing(void) {
    settle_to_no_allocation(MUSTER_ORDINARY, call_one_by_one);
}

static void a_call_to_an_inline_handler_allocates_nothing(void) {
    settle_to_no_allocation(MUSTER_INLINE, call_one_by_one);
}

static void calls_in_flight_together_allocate_nothing(void) {
    settle_to_no_allocation(MUSTER_ORDINARY, call_in_windows);
}

SUITE(PIPE_TEST(a_blocking_call_allocates_nothing),
      PIPE_TEST(a_call_to_an_inline_handler_allocates_nothing),
      PIPE_TEST(calls_in_flight_together_allocate_nothing))
