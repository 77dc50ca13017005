/* What is found in a body, and what searching or copying a large one costs the worker's peers. */
#include <sys/mman.h>

#include "tests/reference/counter.h"

enum {
    MARK_SIZE = 8,
    OWNER_OFFSET = 16,
};

static void found_at(size_t offset, size_t size) {
    int before = latch_count(&destroyed);
    muster_object counter = counter_new();
    muster_reference *reference;
    muster_message *reply;
    char *body = calloc(1, size);
    assert_non_null(body);
    assert_ok(muster_reference_new(worker(0), &counter, &reference));
    assert_ok(muster_reference_export(reference, 0, body + offset));
    assert_ok(muster_call(worker(0), "worker1", "echo",
                          &(muster_message){.body = body, .body_size = size}, NULL, &reply));
    muster_reference_free(reference);
    assert_string_equal(ask(worker(0), "worker1", "echo", "later"), "later");

    assert_ok(muster_reference_import(worker(1), body + offset, 0, &reference));
    assert_string_equal(add_one(reference), "1");
    muster_reference_free(reference);
    muster_result_free(reply);
    free(body);
    latch_wait(&destroyed, before + 1);
}

static void a_reference_is_found_wherever_it_lies(void) {
    counters_start(OPTIONS(.world_size = 2));
    for (size_t offset = 0; offset < 20; offset++)
        found_at(offset, offset + MUSTER_REFERENCE_SIZE + offset % 2);
    found_at(0, MIB);
    found_at(MIB / 2 - 3, MIB);
    found_at(MIB - MUSTER_REFERENCE_SIZE, MIB);
}

static letter letter_about(const muster_object *object, muster_reference **reference) {
    assert_ok(muster_reference_new(worker(0), object, reference));
    return letter_of(*reference);
}

/* It is the best guess that one who lacks the token can make. */
static void a_reference_under_another_token_is_only_data(void) {
    muster_reference *reference;
    letter letters[2];
    counters_start(OPTIONS(.world_size = 3));
    muster_agent *stranger = muster_agent_new(&OPTIONS(.job = job_options.job, .token = "guess"));
    assert_ok(muster_join(stranger));
    assert_ok(muster_reference_new(stranger, &(muster_object){0}, &reference));
    letters[1] = letter_of(reference);
    muster_reference_free(reference);
    muster_agent_free(stranger);

    muster_object counter = counter_new();
    letters[0] = letter_about(&counter, &reference);
    memcpy(letters[1].bytes + OWNER_OFFSET, "worker2", sizeof "worker2");
    muster_message message = {.body = letters, .body_size = sizeof letters};
    assert_ok(muster_call(worker(0), "worker1", "keep", &message, NULL, NULL));
    assert_int_equal(counters(1).calls_started, 1);
    muster_reference_free(reference);
    muster_reference_free(kept);
    latch_wait(&destroyed, 1);
    assert_fails(muster_reference_import(worker(1), letters[1].bytes, 0, &reference),
                 MUSTER_INVALID, "in this job");
}

static void damaged_bytes_do_not_stand_for_another_object(void) {
    counters_start(OPTIONS(.world_size = 2));
    muster_reference *first, *early, *second;
    letter written = letter_about(&(muster_object){0}, &first);
    memcpy(written.bytes + OWNER_OFFSET, "worker1", sizeof "worker1");
    assert_fails(muster_reference_import(worker(0), written.bytes, 0, &early), MUSTER_INVALID);

    /* Ids count up. With no such owner, the import succeeds and each use fails. */
    uint64_t id;
    memcpy(&id, written.bytes + MARK_SIZE, sizeof id);
    id += 8;
    memcpy(written.bytes + MARK_SIZE, &id, sizeof id);
    memcpy(written.bytes + OWNER_OFFSET, "nobody", sizeof "nobody");
    assert_ok(muster_reference_import(worker(0), written.bytes, 0, &early));
    for (int i = 0; i < 8; i++) {
        written = letter_about(&(muster_object){0}, &second);
        assert_memory_not_equal(written.bytes + MARK_SIZE, &id, sizeof id);
        muster_reference_free(second);
    }
    muster_reference_free(early);
    muster_reference_free(first);
}

/* A body whose reader is stopped half way, until worker0 has served a call. */
static struct {
    char *bytes;
    atomic_bool reached, open;
    muster_status (*reader)(const muster_message *message);
} snare;

static void wait_in_snare(int signal) {
    snare.reached = true;
    while (!snare.open)
        usleep(1000);
}

static void read_or_call(int index) {
    if (index == 0) {
        require_ok(snare.reader(&(muster_message){.body = snare.bytes, .body_size = 2 * MIB}));
        require(snare.reached);
        return;
    }
    while (!snare.reached)
        usleep(1000);
    require_ok(muster_call(worker(1), "worker0", "echo", NULL, WITHIN(PATIENCE), NULL));
    require(mprotect(snare.bytes, 2 * MIB, PROT_READ) == 0);
    snare.open = true;
}

static void serves_during(muster_status (*reader)(const muster_message *message)) {
    struct sigaction before;
    snare.bytes = mmap(NULL, 2 * MIB, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    snare.reached = snare.open = false;
    snare.reader = reader;
    require(snare.bytes != MAP_FAILED && mprotect(snare.bytes + MIB, MIB, PROT_NONE) == 0);
    sigaction(SIGSEGV, &(struct sigaction){.sa_handler = wait_in_snare}, &before);
    in_parallel(2, read_or_call);
    sigaction(SIGSEGV, &before, NULL);
    munmap(snare.bytes, 2 * MIB);
}

static muster_status answer(const muster_message *message) {
    return muster_reply(parked_request(0), message);
}

static muster_status answer_with_object(const muster_message *message) {
    return muster_reply_object(parked_request(1), &(muster_object){.message = message});
}

static muster_status wrap(const muster_message *message) {
    muster_reference *reference;
    muster_status status =
        muster_reference_new(worker(0), &(muster_object){.message = message}, &reference);
    muster_reference_free(reference);
    return status;
}

static muster_status call_with(const muster_message *message) {
    return muster_call(worker(0), "worker1", "name", message, NULL, NULL);
}

static void a_worker_serves_while_it_copies_a_large_object(void) {
    counters_start(OPTIONS(.world_size = 2));
    for (int i = 0; i < 2; i++) {
        muster_reference *reference = remote(worker(1), "worker0", "park", "");
        muster_message *value;
        parked_request(i);
        serves_during(i ? answer_with_object : answer);
        assert_ok(muster_reference_fetch(reference, NULL, &value));
        assert_int_equal(value->body_size, 2 * MIB);
        muster_result_free(value);
        muster_reference_free(reference);
    }
    serves_during(wrap);
}

static void a_worker_serves_while_it_searches_a_large_body(void) {
    counters_start(OPTIONS(.world_size = 2));
    muster_reference *reference;
    letter_about(&(muster_object){0}, &reference);
    serves_during(call_with);
    muster_future *future = start_call(worker(1), "worker0", "park", "");
    parked_request(0);
    serves_during(answer);
    assert_ok(await_status(future));
    muster_reference_free(reference);
}

SUITE(TEST(a_reference_is_found_wherever_it_lies),
      TEST(a_reference_under_another_token_is_only_data),
      TEST(damaged_bytes_do_not_stand_for_another_object),
      TEST(a_worker_serves_while_it_copies_a_large_object),
      TEST(a_worker_serves_while_it_searches_a_large_body))
