/* Who a worker is, and looking others up. */
#include <muster/store.h>

#include "tests/support/support.h"

static void a_worker_knows_who_it_is_once_it_has_joined(void) {
    job_open(OPTIONS(.world_size = 2, .job = "demo"));
    job_add(0);
    job_options.name = "ps";
    muster_agent *agent = job_add(1);
    assert_string_equal(muster_name(agent), "");
    assert_int_equal(muster_rank(agent), -1);
    assert_int_equal(muster_world_size(agent), 0);

    job_join();
    assert_string_equal(muster_name(worker(0)), "worker0");
    assert_string_equal(muster_name(agent), "ps");
    assert_int_equal(muster_rank(agent), 1);
    assert_int_equal(muster_world_size(agent), 2);
    assert_string_equal(muster_job(agent), "demo");
    assert_fails(muster_join(agent), MUSTER_INVALID);
    assert_string_equal(ask(worker(0), "ps", "name", ""), "ps");
}

static void with_nothing_set_a_worker_is_a_job_of_one(void) {
    muster_agent *agent = muster_agent_new(NULL);
    assert_non_null(agent);
    services_register(agent);
    assert_ok(muster_join(agent));
    assert_int_equal(muster_rank(agent), 0);
    assert_int_equal(muster_world_size(agent), 1);
    assert_string_equal(muster_job(agent), "default");
    assert_string_equal(ask(agent, "worker0", "name", ""), "worker0");
    assert_ok(meet(agent));
    assert_ok(muster_shutdown(agent));
    muster_agent_free(agent);
    muster_agent_free(NULL);
}

static void ranks_that_are_not_given_are_assigned_once_each(void) {
    job_open(OPTIONS(.world_size = 8));
    for (int i = 0; i < 8; i++)
        job_add(-1);
    job_join();
    unsigned taken = 0;
    for (int i = 0; i < 8; i++) {
        taken |= 1U << muster_rank(worker(i));
        assert_string_equal(muster_name(worker(i)), name_of(muster_rank(worker(i))));
    }
    assert_int_equal(taken, 0xff);
}

static void workers_are_found_by_name_and_by_rank_without_a_pipe(void) {
    job_start(OPTIONS(.world_size = 4));
    muster_worker *all, by_name, by_rank, awaited;
    size_t count;
    assert_ok(muster_workers(worker(2), &all, &count));
    assert_int_equal(count, 4);
    for (int rank = 0; rank < 4; rank++) {
        assert_ok(muster_worker_by_name(worker(0), name_of(rank), &by_name));
        assert_ok(muster_worker_by_rank(worker(1), rank, &by_rank));
        assert_ok(muster_worker_wait(worker(3), name_of(rank), PATIENCE, &awaited));
        const muster_worker *found[] = {&all[rank], &by_name, &by_rank, &awaited};
        for (size_t i = 0; i < countof(found); i++) {
            assert_string_equal(found[i]->name, name_of(rank));
            assert_int_equal(found[i]->rank, rank);
            assert_int_equal(found[i]->incarnation, all[rank].incarnation);
        }
    }
    muster_workers_free(all);
    for (int rank = 0; rank < 4; rank++)
        assert_int_equal(counters(rank).pipes_peak, 0);
}

static void a_known_worker_costs_no_second_look_up(void) {
    job_start(OPTIONS(.world_size = 2));
    muster_worker found;
    assert_ok(muster_worker_by_name(worker(0), "worker1", &found));
    uint64_t operations = counters(0).store_operations;
    assert_ok(muster_worker_by_name(worker(0), "worker1", &found));
    assert_ok(muster_worker_by_rank(worker(0), 1, &found));
    assert_ok(call(worker(0), "worker1", "echo", ""));
    assert_int_equal(counters(0).store_operations, operations);
}

static void a_failed_look_up_says_why(void) {
    job_start(OPTIONS(.world_size = 2));
    muster_worker found;
    assert_fails(muster_worker_by_name(worker(0), "workr1", &found), MUSTER_NO_WORKER, "\"workr1\"",
                 "did you mean \"worker1\"");
    assert_fails(muster_worker_by_rank(worker(0), 17, &found), MUSTER_NO_WORKER, "17");
    assert_fails(muster_worker_wait(worker(0), "nobody", 0.05, NULL), MUSTER_TIMED_OUT,
                 "\"nobody\"");
    assert_fails(muster_worker_wait(worker(0), "nobody", MUSTER_NO_WAIT, NULL), MUSTER_TIMED_OUT,
                 "\"nobody\"");
    assert_ok(muster_worker_wait(worker(0), "worker1", MUSTER_NO_WAIT, NULL));

    assert_ok(muster_leave(worker(1)));
    job_remove(1);
    assert_eventually(muster_worker_by_name(worker(0), "worker1", &found) == MUSTER_LEFT);
    assert_fails(muster_worker_by_rank(worker(0), 1, &found), MUSTER_LEFT, "\"worker1\"");
}

static void workers_share_keys_through_their_own_sessions(void) {
    job_start(OPTIONS(.world_size = 2));
    assert_ok(muster_store_set(muster_agent_store(worker(0)), "greeting", "hello", 5));
    muster_entry *entry;
    assert_ok(muster_store_wait(muster_agent_store(worker(1)), "greeting", PATIENCE, &entry));
    assert_string_equal(entry->value, "hello");
    muster_entries_free(entry);
}

SUITE(TEST(a_worker_knows_who_it_is_once_it_has_joined),
      TEST(with_nothing_set_a_worker_is_a_job_of_one),
      TEST(ranks_that_are_not_given_are_assigned_once_each),
      TEST(workers_are_found_by_name_and_by_rank_without_a_pipe),
      TEST(a_known_worker_costs_no_second_look_up), TEST(a_failed_look_up_says_why),
      TEST(workers_share_keys_through_their_own_sessions))
