/* When an object is freed, while every worker lives. tests/sim tries the interleavings. */
#include "tests/reference/counter.h"

static void an_object_outlives_all_but_the_last_reference(void) {
    counters_start(OPTIONS(.world_size = 3));
    muster_reference *counter = remote(worker(0), "worker1", "make", "");
    assert_ok(send_reference(worker(0), "worker2", "keep", counter));
    assert_ptr_equal(muster_reference_retain(kept), kept);
    muster_reference_free(counter);
    muster_reference_free(kept);
    assert_string_equal(add_one(kept), "1");
    assert_int_equal(latch_count(&destroyed), 0);
    muster_reference_free(kept);
    latch_wait(&destroyed, 1);
    job_finish(MUSTER_OK, NULL);
    assert_int_equal(latch_count(&destroyed), 1);
}

static void a_chain_of_workers_that_keep_nothing_delivers_a_reference(void) {
    counters_start(OPTIONS(.world_size = 6, .max_pipes = 2));
    muster_reference *counter = remote(worker(1), "worker0", "make", "");
    letter sent = letter_of(counter);
    assert_ok(muster_call_one_way(worker(1), "worker2", "forward", LETTER(&sent), NULL));
    muster_reference_free(counter);
    latch_wait(&arrived, 1);
    assert_string_equal(add_one(kept), "1");
    muster_reference_free(kept);
    latch_wait(&destroyed, 1);
}

static void a_reply_holds_its_references_until_it_is_freed(void) {
    counters_start(OPTIONS(.world_size = 3));
    kept = remote(worker(1), "worker2", "make", "");
    muster_message *reply;
    assert_ok(muster_call(worker(0), "worker1", "give", NULL, NULL, &reply));
    assert_ok(muster_leave(worker(1)));
    for (int i = 0; i < 2; i++) {
        muster_reference *counter = reference_in(worker(0), reply);
        assert_string_equal(add_one(counter), i ? "2" : "1");
        muster_reference_free(counter);
    }
    muster_result_free(reply);
    latch_wait(&destroyed, 1);
    job_abandon();
}

static void a_message_that_is_refused_holds_nothing(void) {
    counters_start(OPTIONS(.world_size = 3));
    muster_reference *counter = remote(worker(0), "worker1", "make", "");
    assert_not_sent(send_reference(worker(0), "worker2", "missing", counter), MUSTER_NO_FUNCTION);
    assert_not_sent(send_reference(worker(0), "nobody", "keep", counter), MUSTER_NO_WORKER);
    letter stale = letter_of(counter);
    muster_reference_free(counter);
    latch_wait(&destroyed, 1);
    assert_fails(muster_reference_import(worker(2), stale.bytes, 0, &counter), MUSTER_NO_KEY,
                 "no longer has the object");
}

static void an_object_holds_the_references_in_its_message(void) {
    counters_start(OPTIONS(.world_size = 3));
    muster_reference *counter = remote(worker(0), "worker1", "make", "");
    muster_reference *box;
    muster_message *contents;
    letter sent = letter_of(counter);
    assert_ok(muster_call_remote(worker(0), "worker2", "echo", LETTER(&sent), NULL, &box));
    muster_reference_free(counter);
    assert_ok(muster_reference_fetch(box, NULL, &contents));
    counter = reference_in(worker(0), contents);
    muster_result_free(contents);
    assert_string_equal(add_one(counter), "1");
    muster_reference_free(counter);
    muster_reference_free(box);
    latch_wait(&destroyed, 1);
}

static void an_object_that_nobody_wants_is_still_made_and_freed(void) {
    counters_start(OPTIONS(.world_size = 2));
    muster_reference_free(remote(worker(0), "worker1", "make", ""));
    latch_wait(&destroyed, 1);
}

static void one_message_carries_many_references(void) {
    enum {
        COUNT = 3000
    };
    static letter letters[COUNT];
    static muster_reference *references[COUNT];
    counters_start(OPTIONS(.world_size = 3));
    for (int i = 0; i < COUNT; i++)
        references[i] = remote(worker(0), "worker1", "make", "");
    for (int i = 0; i < COUNT; i++)
        letters[i] = letter_of(references[i]);
    muster_message message = {.body = letters, .body_size = sizeof letters};
    assert_ok(muster_call_one_way(worker(0), "worker2", "keep", &message, NULL));
    for (int i = 0; i < COUNT; i++)
        muster_reference_free(references[i]);
    latch_wait(&arrived, 1);
    latch_wait(&destroyed, COUNT - 1);
    assert_string_equal(add_one(kept), "1");
    muster_reference_free(kept);
    latch_wait(&destroyed, COUNT);
}

static void holding_a_reference_keeps_no_pipe_open(void) {
    counters_start(OPTIONS(.world_size = 2, .idle_timeout = 0.02));
    muster_reference *counter = remote(worker(0), "worker1", "make", "");
    for (int i = 0; i < 2; i++) {
        assert_string_equal(add_one(counter), i ? "2" : "1");
        assert_eventually(!counters(0).pipes_open && !counters(1).pipes_open);
    }
    muster_reference_free(counter);
    latch_wait(&destroyed, 1);
}

static void shutdown_releases_what_is_still_held(void) {
    counters_start(OPTIONS(.world_size = 2));
    muster_reference *references[] = {remote(worker(0), "worker1", "make", ""),
                                      remote(worker(1), "worker1", "make", "")};
    job_run(muster_shutdown, MUSTER_OK, NULL);
    latch_wait(&destroyed, 2);
    assert_fails(muster_reference_wait(references[0], 0), MUSTER_SHUT_DOWN);
    job_abandon();
    muster_reference_free(references[0]);
    muster_reference_free(references[1]);
    assert_int_equal(latch_count(&destroyed), 2);
}

static void an_unanswered_request_keeps_its_object_until_the_agent_is_freed(void) {
    counters_start(OPTIONS(.world_size = 2));
    muster_reference *counter = remote(worker(0), "worker1", "make", "");
    muster_future *future;
    assert_ok(muster_reference_call_async(counter, "park", NULL, NULL, &future));
    parked_request(0);
    job_abandon();
    assert_int_equal(latch_count(&destroyed), 1);
    muster_future_free(future);
    muster_reference_free(counter);
}

enum {
    ROUNDS = 50,
    THREADS = 6,
};

static void pass_around(int index) {
    muster_agent *agent = worker(index % 3);
    for (int i = 0; i < ROUNDS; i++) {
        muster_reference *counter = remote(agent, name_of((index + i) % 3), "make", "");
        letter sent = letter_of(counter);
        muster_future *future;
        require_ok(
            muster_call_async(agent, name_of(i / 3 % 3), "peek", LETTER(&sent), NULL, &future));
        muster_reference_free(counter);
        require(strcmp(await_text(future), "0") == 0);
    }
}

static void threads_pass_references_in_every_direction(void) {
    counters_start(OPTIONS(.world_size = 3));
    in_parallel(THREADS, pass_around);
    latch_wait(&destroyed, THREADS * ROUNDS);
    assert_int_equal(latch_count(&made), THREADS * ROUNDS);
}

SUITE(PIPE_TEST(an_object_outlives_all_but_the_last_reference),
      PIPE_TEST(a_chain_of_workers_that_keep_nothing_delivers_a_reference),
      PIPE_TEST(a_reply_holds_its_references_until_it_is_freed),
      TEST(a_message_that_is_refused_holds_nothing),
      TEST(an_object_holds_the_references_in_its_message),
      TEST(an_object_that_nobody_wants_is_still_made_and_freed),
      TEST(one_message_carries_many_references), PIPE_TEST(holding_a_reference_keeps_no_pipe_open),
      PIPE_TEST(shutdown_releases_what_is_still_held),
      TEST(an_unanswered_request_keeps_its_object_until_the_agent_is_freed),
      PIPE_TEST(threads_pass_references_in_every_direction))
