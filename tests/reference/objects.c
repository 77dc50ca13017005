/* Making objects and using them, and how each can fail. */
#include "tests/reference/counter.h"

static void a_result_stays_with_its_owner_until_it_is_fetched(void) {
    counters_start(OPTIONS(.world_size = 2));
    size_t size = 2 * MIB;
    void *bytes = pattern_new(size, 1);
    muster_reference *reference;
    assert_ok(
        muster_call_remote(worker(0), "worker1", "echo", TENSOR(bytes, size), NULL, &reference));
    free(bytes);
    assert_string_equal(muster_reference_owner(reference), "worker1");
    assert_ok(muster_reference_wait(reference, 0));
    assert_true(counters(0).bytes_received < 4 * KIB);

    muster_future *future;
    const muster_message *value;
    assert_ok(muster_reference_fetch_async(reference, NULL, &future));
    muster_reference_free(reference);
    assert_ok(muster_future_wait(future, &value));
    assert_int_equal(value->tensors[0].size, size);
    assert_true(pattern_matches(value->tensors[0].data, size, 1));
    muster_future_free(future);
}

static void a_function_is_called_on_the_object(void) {
    counters_start(OPTIONS(.world_size = 2));
    for (int owner = 0; owner < 2; owner++) {
        muster_reference *counter = remote(worker(0), name_of(owner), "make", "");
        muster_reference *total;
        muster_future *future;
        assert_string_equal(add_one(counter), "1");
        assert_ok(muster_reference_call_async(counter, "add", NULL, NULL, &future));
        assert_string_equal(await_text(future), "2");
        assert_ok(muster_reference_call_remote(counter, "add", NULL, NULL, &total));
        assert_string_equal(fetch_text(total), "3");
        assert_string_equal(fetch_text(counter), "3");
        assert_not_sent(muster_reference_call(counter, "ad", NULL, NULL, NULL), MUSTER_NO_FUNCTION);
        muster_reference_free(total);
        muster_reference_free(counter);
    }
    latch_wait(&destroyed, 2);
}

static void a_local_object_can_be_wrapped(void) {
    counters_start(OPTIONS(.world_size = 2));
    muster_object counter = counter_new();
    muster_reference *reference;
    const muster_object *local;
    assert_ok(muster_reference_new(worker(0), &counter, &reference));
    assert_ok(muster_reference_local(reference, 0, &local));
    assert_ptr_equal(local->pointer, counter.pointer);
    assert_int_equal(counters(0).calls_started, 0);

    assert_ok(send_reference(worker(0), "worker1", "keep", reference));
    muster_reference_free(reference);
    assert_string_equal(add_one(kept), "1");
    assert_fails(muster_reference_local(kept, 0, &local), MUSTER_INVALID, "\"worker0\"");
    assert_int_equal(latch_count(&destroyed), 0);
    muster_reference_free(kept);
    latch_wait(&destroyed, 1);
}

static void uses_wait_in_order_for_an_object_that_is_not_ready(void) {
    counters_start(OPTIONS(.world_size = 2, .handler_threads = 1));
    muster_reference *counter = remote(worker(0), "worker1", "park", "");
    muster_future *futures[3];
    for (size_t i = 0; i < countof(futures); i++)
        assert_ok(muster_reference_call_async(counter, "add", NULL, NULL, &futures[i]));
    assert_fails(muster_reference_wait(counter, 0.01), MUSTER_TIMED_OUT);
    assert_string_equal(ask(worker(0), "worker1", "echo", "no thread is taken"),
                        "no thread is taken");

    muster_object object = counter_new();
    assert_true(muster_request_wants_reference(parked_request(0)));
    assert_ok(muster_reply_object(parked_request(0), &object));
    assert_string_equal(await_text(futures[0]), "1");
    assert_string_equal(await_text(futures[1]), "2");
    assert_string_equal(await_text(futures[2]), "3");
    muster_reference_free(counter);
}

static void a_third_worker_gets_a_reference_before_it_is_ready(void) {
    counters_start(OPTIONS(.world_size = 3));
    muster_reference *reference = remote(worker(0), "worker1", "park", "");
    letter sent = letter_of(reference);
    muster_future *future;
    assert_ok(muster_call_async(worker(0), "worker2", "peek", LETTER(&sent), NULL, &future));
    muster_reference_free(reference);
    latch_wait(&arrived, 1);
    assert_false(muster_future_done(future));
    assert_ok(muster_reply(parked_request(0), TEXT("at last")));
    assert_string_equal(await_text(future), "at last");
}

static void the_owner_gets_the_object_itself(void) {
    counters_start(OPTIONS(.world_size = 2));
    muster_reference *reference = remote(worker(0), "worker1", "park", "");
    const muster_object *local;
    assert_ok(send_reference(worker(0), "worker1", "keep", reference));
    assert_fails(muster_reference_local(kept, 0.01, &local), MUSTER_TIMED_OUT);
    assert_ok(muster_reply(parked_request(0), TEXT("value")));
    assert_ok(muster_reference_local(kept, 0, &local));
    assert_string_equal(local->message->body, "value");
    muster_reference_free(kept);
    muster_reference_free(reference);
}

static void a_failed_creation_is_the_error_of_every_use(void) {
    counters_start(OPTIONS(.world_size = 3));
    muster_reference *failed = remote(worker(0), "worker1", "fail", "");
    muster_reference *derived;
    assert_ok(muster_reference_call_remote(failed, "add", NULL, NULL, &derived));
    assert_ok(send_reference(worker(0), "worker2", "keep", failed));
    muster_reference *all[] = {failed, derived, kept};
    for (size_t i = 0; i < countof(all); i++) {
        assert_not_sent(muster_reference_fetch(all[i], NULL, NULL), MUSTER_HANDLER_FAILED,
                        "creation failed with code 7", "out of counters");
        assert_int_equal(muster_last_error()->code, 7);
        muster_reference_free(all[i]);
    }
}

static void a_creation_that_never_ran_says_why(void) {
    counters_start(OPTIONS(.world_size = 2));
    muster_reference *mistyped = remote(worker(0), "worker1", "mkae", "");
    muster_reference *homeless = remote(worker(0), "worker7", "make", "");
    assert_fails(muster_reference_wait(mistyped, 0), MUSTER_NO_FUNCTION, "was not created");
    assert_fails(muster_reference_wait(homeless, 0), MUSTER_NO_WORKER, "\"worker7\"");
    assert_ok(send_reference(worker(0), "worker1", "keep", homeless));
    assert_fails(muster_reference_wait(kept, 0), MUSTER_NO_WORKER, "\"worker7\"");
    muster_reference_free(kept);
    muster_reference_free(mistyped);
    muster_reference_free(homeless);
}

static void a_creation_has_its_calls_deadline(void) {
    counters_start(OPTIONS(.world_size = 2));
    muster_reference *late;
    assert_ok(muster_call_remote(worker(0), "worker1", "block", NULL, WITHIN(0.05), &late));
    assert_fails(muster_reference_wait(late, 0), MUSTER_TIMED_OUT, "was not created");
    latch_raise(&gate);
    muster_reference_free(late);
}

static void mistakes_are_refused(void) {
    counters_start(OPTIONS(.world_size = 2));
    muster_reference *reference;
    assert_fails(call(worker(0), "worker1", "make", ""), MUSTER_INVALID, "muster_call_remote()");
    assert_fails(call(worker(0), "worker1", "muster.reference.drop", ""), MUSTER_PROTOCOL);
    assert_fails(call(worker(0), "worker1", "muster.reference.fetch", ""), MUSTER_INVALID);
    assert_fails(muster_reference_import(worker(0), &(letter){.greeting = ""}, 0, &reference),
                 MUSTER_INVALID, "muster_reference_export()");
    assert_fails(muster_call_remote(worker(0), NULL, "make", NULL, NULL, &reference),
                 MUSTER_INVALID);
    assert_fails(muster_call_remote(worker(0), "worker1", "", NULL, NULL, &reference),
                 MUSTER_INVALID);
    assert_null(reference);
    assert_fails(muster_call_remote(worker(0), "worker1", "make", NULL, NULL, NULL),
                 MUSTER_INVALID);
    assert_fails(muster_reference_new(worker(0), NULL, &reference), MUSTER_INVALID);
    assert_fails(muster_reference_wait(NULL, 0), MUSTER_INVALID,
                 "_wait() was given a NULL reference");

    assert_ok(muster_reference_new(worker(0), &(muster_object){0}, &reference));
    assert_fails(muster_reference_fetch(reference, NULL, NULL), MUSTER_INVALID,
                 "cannot be fetched");
    assert_fails(muster_reference_export(reference, -1, (char[MUSTER_REFERENCE_SIZE]){0}),
                 MUSTER_INVALID);
    muster_reference_free(reference);
    latch_wait(&destroyed, 1);
}

SUITE(PIPE_TEST(a_result_stays_with_its_owner_until_it_is_fetched),
      PIPE_TEST(a_function_is_called_on_the_object), PIPE_TEST(a_local_object_can_be_wrapped),
      PIPE_TEST(uses_wait_in_order_for_an_object_that_is_not_ready),
      PIPE_TEST(a_third_worker_gets_a_reference_before_it_is_ready),
      TEST(the_owner_gets_the_object_itself),
      PIPE_TEST(a_failed_creation_is_the_error_of_every_use),
      TEST(a_creation_that_never_ran_says_why), TEST(a_creation_has_its_calls_deadline),
      TEST(mistakes_are_refused))
