/* Holders and owners that are killed, in processes of their own. */
#include "tests/reference/counter.h"

/* Shorter than any other worker's, and used only by one that is meant to be expelled. */
#define LIVENESS 4

static void counting_server(void) {
    counters_register(role_join());
    role_tell(0);
    role_hear();
}

static child start_with_victim(muster_options options) {
    job_open(options);
    child victim = child_start("counting_server", options.world_size - 1);
    for (int i = 0; i < options.world_size - 1; i++)
        counters_register(job_add(i));
    job_join();
    child_hear(victim);
    return victim;
}

static void a_killed_holder_lets_go_without_a_pipe(void) {
    child victim = start_with_victim(OPTIONS(.world_size = 3, .idle_timeout = 0.02));
    muster_reference *alone = remote(worker(0), "worker1", "make", "");
    muster_reference *shared = remote(worker(0), "worker1", "make", "");
    assert_ok(send_reference(worker(0), "worker2", "keep", alone));
    assert_ok(send_reference(worker(0), "worker2", "keep", shared));
    muster_reference_free(alone);
    assert_string_equal(add_one(shared), "1");
    assert_eventually(!counters(1).pipes_open);
    assert_int_equal(latch_count(&destroyed), 0);

    child_kill(victim);
    latch_wait(&destroyed, 1);
    assert_string_equal(add_one(shared), "2");
    muster_reference_free(shared);
    latch_wait(&destroyed, 2);
    job_finish(MUSTER_DIED, "\"worker2\"");
    assert_int_equal(latch_count(&destroyed), 2);
}

static void a_reference_on_its_way_to_a_killed_worker_is_let_go(void) {
    child victim = start_with_victim(OPTIONS(.world_size = 3));
    muster_reference *counter = remote(worker(0), "worker1", "make", "");
    letter sent = letter_of(counter);
    muster_future *future;
    assert_ok(call(worker(0), "worker2", "echo", ""));
    child_stop(victim);
    assert_ok(muster_call_async(worker(0), "worker2", "keep", LETTER(&sent), NULL, &future));
    assert_string_equal(add_one(counter), "1");
    muster_reference_free(counter);
    assert_ok(call(worker(0), "worker1", "echo", ""));
    assert_int_equal(latch_count(&destroyed), 0);

    child_kill(victim);
    assert_fails(await_status(future), MUSTER_DIED);
    latch_wait(&destroyed, 1);
    job_finish(MUSTER_DIED, "\"worker2\"");
}

static void a_killed_owner_is_the_error_of_every_use(void) {
    child victim = start_with_victim(OPTIONS(.world_size = 3));
    muster_reference *ready = remote(worker(0), "worker2", "make", "");
    muster_reference *unready = remote(worker(0), "worker2", "relay", "worker0/park");
    muster_future *future;
    assert_string_equal(add_one(ready), "1");
    assert_ok(muster_reference_fetch_async(unready, NULL, &future));
    muster_request *orphan = parked_request(0);
    child_kill(victim);

    assert_fails(await_status(future), MUSTER_DIED, "\"worker2\"");
    assert_fails(muster_reference_fetch(ready, NULL, NULL), MUSTER_DIED, "\"worker2\"");
    assert_ok(send_reference(worker(0), "worker1", "keep", ready));
    assert_fails(muster_reference_fetch(kept, NULL, NULL), MUSTER_DIED, "\"worker2\"");
    assert_ok(muster_reply(orphan, NULL));
    muster_reference_free(kept);
    muster_reference_free(ready);
    muster_reference_free(unready);
    job_finish(MUSTER_DIED, "\"worker2\"");
}

static void a_restarted_owner_does_not_have_the_object(void) {
    child victim = start_with_victim(OPTIONS(.world_size = 2));
    muster_reference *counter = remote(worker(0), "worker1", "make", "");
    assert_string_equal(add_one(counter), "1");
    child_kill(victim);
    assert_fails(muster_reference_wait(counter, 0), MUSTER_DIED);
    muster_worker found;
    assert_eventually(muster_worker_by_name(worker(0), "worker1", &found) == MUSTER_DIED);
    counters_register(job_add(1));
    job_join();
    assert_not_sent(muster_reference_wait(counter, 0), MUSTER_NO_KEY, "restarted");
    muster_reference_free(counter);
    job_abandon();
}

static void creator(void) {
    muster_agent *agent = role_join();
    assert_ok(send_reference(agent, "worker1", "keep", remote(agent, "worker0", "block", "")));
    role_tell(0);
    role_hear();
}

static void a_creation_goes_on_when_its_caller_is_killed(void) {
    job_open(OPTIONS(.world_size = 3));
    child victim = child_start("creator", 2);
    job_add(0);
    counters_register(job_add(1));
    job_join();
    child_hear(victim);
    latch_wait(&blocked, 1);
    child_kill(victim);
    assert_fails(call(worker(0), "worker2", "echo", ""), MUSTER_DIED);
    latch_raise(&gate);
    assert_ok(muster_reference_wait(kept, 0));
    muster_reference_free(kept);
    job_finish(MUSTER_DIED, "\"worker2\"");
}

static void expelled_owner(void) {
    muster_agent *agent = role_join();
    muster_object counter = counter_new();
    muster_reference *reference;
    assert_ok(muster_reference_new(agent, &counter, &reference));
    role_tell(0);
    role_hear();
    assert_fails(meet(agent), MUSTER_EXPELLED);
    assert_int_equal(++*(atomic_int *)counter.pointer, 1);
    assert_int_equal(latch_count(&destroyed), 0);
    job_abandon();
    assert_int_equal(latch_count(&destroyed), 1);
    muster_reference_free(reference);
}

static void an_expelled_worker_keeps_the_objects_that_it_is_using(void) {
    job_open(OPTIONS(.world_size = 2, .liveness_timeout = LIVENESS));
    child frozen = child_start("expelled_owner", 1);
    job_options.liveness_timeout = 0;
    job_add(0);
    job_join();
    child_hear(frozen);
    child_stop(frozen);
    assert_fails(meet(worker(0)), MUSTER_DIED);
    child_continue(frozen);
    child_tell(frozen, 0);
    assert_int_equal(child_wait(frozen), 0);
    job_finish(MUSTER_DIED, "\"worker1\"");
}

SUITE(ROLE(counting_server), ROLE(creator), ROLE(expelled_owner),
      PIPE_TEST(a_killed_holder_lets_go_without_a_pipe),
      PIPE_TEST(a_reference_on_its_way_to_a_killed_worker_is_let_go),
      PIPE_TEST(a_killed_owner_is_the_error_of_every_use),
      TEST(a_restarted_owner_does_not_have_the_object),
      PIPE_TEST(a_creation_goes_on_when_its_caller_is_killed),
      TEST(an_expelled_worker_keeps_the_objects_that_it_is_using))
