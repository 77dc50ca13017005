/* Flow control: a fast sender is slowed, and memory stays bounded. */
#include "tests/support/support.h"

#define LIMITED OPTIONS(.world_size = 2, .max_queued_bytes = 4 * MIB, .handler_threads = 2)

/* What the process may grow by while far more than that is offered to it. */
#define HEADROOM ((SANITIZED ? 640 : 128) * MIB)

static char payload[MIB];
static size_t payload_size = MIB;
static size_t most_accepted = HEADROOM;
static const char *target_function;
static atomic_int accepted;
static atomic_bool enough;

static muster_status send_one(muster_agent *agent, const muster_call_options *options) {
    return muster_call_one_way(agent, "worker1", target_function, TENSOR(payload, payload_size),
                               options);
}

static muster_status flood(muster_agent *agent) {
    muster_status status = MUSTER_OK;
    while (!enough && (status = send_one(agent, WITHIN(MUSTER_FOREVER))) == MUSTER_OK)
        require((size_t)++accepted * (payload_size + 64) < most_accepted);
    return status;
}

/* Whether a call waited out its deadline unsent, while the flood made no headway. */
static bool is_jammed(void) {
    int before = accepted;
    muster_future *future;
    muster_status status = muster_call_async(worker(0), "worker1", "name",
                                             TENSOR(payload, payload_size), WITHIN(0.3), &future);
    if (status == MUSTER_OK)
        status = await_status(future);
    return status != MUSTER_OK && muster_last_error()->delivery == MUSTER_NOT_SENT &&
           accepted == before;
}

/* So many calls of 1 MiB spend the credit for good: its 4 MiB, and what two handlers give back
 * before they block. */
#define ALL_THE_CREDIT 6

/* Returns once the flood has got `least` calls in and another call has timed out behind it. The
 * flood is not told to end, since a pause may also mean that the machine is busy. */
static task *flood_until_held(const char *function, int least) {
    target_function = function;
    size_t before = process_resident_bytes();
    task *sender = task_start(flood, worker(0));
    assert_eventually(accepted >= least);
    assert_eventually(is_jammed());
    assert_not_sent(muster_last_error()->status, MUSTER_TIMED_OUT, "\"worker1\"", "was not sent");
    assert_true(task_keeps_waiting(sender));
    assert_true(process_resident_bytes() < before + HEADROOM);
    return sender;
}

static void a_stopped_receiver_holds_the_sender_back_until_it_continues(void) {
    child server = child_start_job(LIMITED, "server");
    assert_ok(call(worker(0), "worker1", "echo", ""));
    child_stop(server);
    task *sender = flood_until_held("name", 3);
    assert_in_range(accepted, 3, 48);
    enough = true;
    child_continue(server);
    assert_outcome(task_finish(sender), MUSTER_OK);
    child_finish_job(server);
}

static void check_blocked_receiver(void) {
    job_start(LIMITED);
    task *sender = flood_until_held("block", ALL_THE_CREDIT);
    enough = true;
    latch_raise(&gate);
    assert_outcome(task_finish(sender), MUSTER_OK);
    job_finish(MUSTER_OK, NULL);
    assert_int_equal(latch_count(&blocked), accepted);
}

static void a_blocked_receiver_holds_the_sender_back_and_loses_nothing(void) {
    check_blocked_receiver();
}

static void empty_messages_are_bounded_too(void) {
    payload_size = 0;
    check_blocked_receiver();
}

static void a_sender_that_is_held_back_learns_of_the_receivers_death(void) {
    child server = child_start_job(LIMITED, "server");
    assert_ok(call(worker(0), "worker1", "echo", ""));
    child_stop(server);
    task *sender = flood_until_held("name", 3);
    child_kill(server);
    assert_outcome(task_finish(sender), MUSTER_DIED, "\"worker1\"", "was not sent");
    job_finish(MUSTER_DIED, "worker1");
}

static latch refused;
static outcome refusal;

static void flood_from_a_handler(muster_request *request, void *context) {
    refusal = outcome_of(flood(muster_request_agent(request)));
    latch_raise(&refused);
}

static void a_handler_that_gets_too_far_ahead_is_refused(void) {
    job_start(LIMITED);
    serve(worker(0), "flood", flood_from_a_handler, MUSTER_ORDINARY);
    serve(worker(1), "one_by_one", block_handler, MUSTER_SERIAL);
    target_function = "one_by_one";
    most_accepted = 300 * MIB; /* calls from handlers have a reserve of 256 MiB */
    assert_ok(call(worker(0), "worker0", "flood", ""));
    latch_wait(&refused, 1);
    assert_outcome(refusal, MUSTER_EXHAUSTED, "\"worker1\"", "was not sent");
    assert_int_equal(refusal.delivery, MUSTER_NOT_SENT);
    assert_true(accepted >= 4);

    /* Delivering the whole reserve takes too long under the thread sanitizer. */
    latch_raise(&gate);
    if (SANITIZED) {
        job_abandon();
        return;
    }
    job_finish(MUSTER_OK, NULL);
    assert_int_equal(latch_count(&blocked), accepted);
}

static void replies_and_cancels_need_no_credit(void) {
    job_start(LIMITED);
    muster_future *given_up = start_call(worker(0), "worker1", "park", "");
    muster_request *request = parked_request(0);
    task *sender = flood_until_held("block", ALL_THE_CREDIT);

    assert_string_equal(ask(worker(1), "worker0", "echo", "through"), "through");
    muster_future_cancel(given_up);
    muster_future_free(given_up);
    assert_eventually(muster_request_cancelled(request) == MUSTER_CANCELLED);
    enough = true;
    latch_raise(&gate);
    assert_outcome(task_finish(sender), MUSTER_OK);
}

static void a_message_larger_than_the_queue_limit_still_goes(void) {
    job_start(OPTIONS(.world_size = 2, .max_queued_bytes = MIB / 4));
    target_function = "name";
    for (int i = 0; i < 20; i++)
        assert_ok(send_one(worker(0), NULL));
    assert_eventually(counters(1).requests_served == 20);
}

static void send_a_mebibyte(muster_request *request, void *context) {
    require_ok(muster_reply(request, TENSOR(payload, MIB)));
}

static void memory_stays_flat_over_many_large_replies_with_distant_deadlines(void) {
    job_start(OPTIONS(.world_size = 2));
    serve(worker(1), "fetch", send_a_mebibyte, MUSTER_ORDINARY);
    size_t before = process_resident_bytes();
    for (int i = 0; i < (SANITIZED ? 1000 : 10000); i++) {
        muster_future *future;
        assert_ok(muster_call_async(worker(0), "worker1", "fetch", NULL, WITHIN(3600), &future));
        assert_ok(await_status(future));
        if (i % 100 == 99)
            assert_true(process_resident_bytes() < before + HEADROOM);
    }
}

SUITE(PIPE_TEST(a_stopped_receiver_holds_the_sender_back_until_it_continues),
      PIPE_TEST(a_blocked_receiver_holds_the_sender_back_and_loses_nothing),
      TEST(empty_messages_are_bounded_too),
      PIPE_TEST(a_sender_that_is_held_back_learns_of_the_receivers_death),
      PIPE_TEST(a_handler_that_gets_too_far_ahead_is_refused),
      PIPE_TEST(replies_and_cancels_need_no_credit),
      PIPE_TEST(a_message_larger_than_the_queue_limit_still_goes),
      PIPE_TEST(memory_stays_flat_over_many_large_replies_with_distant_deadlines))
