/* Conformance: the join and named barriers. */
#include "tests/store/fixture.h"

static void give_up(question *arrival) {
    ASK(arrival->asker, MU_STORE_GIVE_UP, .target = &arrival->operation, .key = "timed out");
}

static void the_join_waits_for_all_and_says_who_is_missing(void **state) {
    question *first = arrive(member("", 0, 4), "");
    session *claimed = member("", 1, 4);
    assert_true(is_pending(arrive(member("", 2, 4), "")));
    assert_string_equal(progress(first), "2 of 4 workers arrived; missing ranks 1, 3");
    assert_true(is_pending(arrive(claimed, "")));
    assert_string_equal(progress(first), "3 of 4 workers arrived; missing rank 3");
    arrive(member("", 3, 4), "");
    assert_gives(first, "");
    assert_string_equal(progress(first), "");
    leave(claimed);
    assert_gives(arrive(member("", 1, 4), ""), "");
}

static void a_list_of_the_missing_stops_at_sixteen(void **state) {
    assert_string_equal(
        progress(arrive(member("", 0, 100), "")),
        "1 of 100 workers arrived; missing ranks 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, "
        "12, 13, 14, 15, 16 and 83 more");
}

static void a_death_fails_the_join_for_latecomers_too(void **state) {
    question *join = arrive(member("a", 0, 3), "");
    session *doomed = member("b", 1, 3);
    assert_true(is_pending(arrive(doomed, "")));
    kill_session(doomed);
    assert_answer(join, MUSTER_DIED, "worker \"b\" (rank 1) died");
    assert_answer(arrive(member("c", 2, 3), ""), MUSTER_DIED, join->text);
}

static void giving_up_fails_the_join_alike_for_all(void **state) {
    question *a = arrive(member("a", 0, 3), ""), *b = arrive(member("b", 1, 3), "");
    assert_true(is_pending(b));
    give_up(a);
    const char *text = "timed out: 2 of 3 workers arrived; missing rank 2";
    assert_answer(a, MUSTER_TIMED_OUT, text);
    assert_answer(b, MUSTER_TIMED_OUT, text);
    assert_answer(arrive(member("c", 2, 3), ""), MUSTER_TIMED_OUT, text);
}

static void a_second_try_at_a_failed_join_is_a_new_run(void **state) {
    session *a = member("a", 0, 2), *b = member("b", 1, 2);
    give_up(arrive(a, ""));
    leave(a);
    question *retry = arrive(member("a", 0, 2), "");
    assert_true(is_pending(retry));
    assert_answer(arrive(b, ""), MUSTER_TIMED_OUT, "missing rank 1");
    leave(b);
    arrive(member("b", 1, 2), "");
    assert_gives(retry, "");
}

static void the_nth_arrival_meets_the_nth(void **state) {
    session *w[2];
    join_job(w, 2, 2);
    question *first = arrive(w[0], "step"), *second = arrive(w[0], "step");
    assert_true(is_pending(arrive(w[1], "other")));
    assert_string_equal(progress(first), "1 of 2 workers arrived; missing \"w1\" (rank 1)");
    assert_gives(arrive(w[1], "step"), "");
    assert_gives(first, "");
    assert_true(is_pending(second));
    assert_gives(arrive(w[1], "step"), "");
    assert_gives(second, "");
}

static void a_failed_barrier_fails_each_worker_once_and_can_be_used_again(void **state) {
    session *w[2];
    join_job(w, 2, 2);
    give_up(arrive(w[0], "step"));
    question *again = arrive(w[0], "step");
    assert_answer(arrive(w[1], "step"), MUSTER_TIMED_OUT, "missing \"w1\" (rank 1)");
    assert_gives(arrive(w[1], "step"), "");
    assert_gives(again, "");
}

static void a_cancelled_arrival_still_counts(void **state) {
    session *w[2];
    join_job(w, 2, 2);
    w[0]->store->ops->cancel(w[0]->store, &arrive(w[0], "step")->operation);
    assert_gives(arrive(w[1], "step"), "");
}

static void a_gap_in_a_fixed_job_fails_barriers_until_it_is_filled(void **state) {
    session *w[3];
    join_job(w, 3, 3);
    question *waiting = arrive(w[0], "step");
    assert_true(is_pending(waiting));
    leave(w[2]);
    assert_answer(waiting, MUSTER_LEFT, "\"w2\" (rank 2) left");
    for (int i = 0; i < 2; i++)
        assert_answer(arrive(w[i], "fresh"), MUSTER_LEFT, "\"w2\"");
    question *replacement = arrive(member("new", 2, 3), "step");
    assert_answer(arrive(w[1], "step"), MUSTER_LEFT, "\"w2\"");
    arrive(w[0], "step");
    arrive(w[1], "step");
    assert_gives(replacement, "");
}

static void a_subset_is_a_set_and_ignores_bystanders(void **state) {
    session *w[3];
    join_job(w, 3, 3);
    question *pair = SUBMIT(w[0], MU_STORE_ARRIVE, .key = "b", NAMES("w1", "w0", "w1"));
    assert_answer(SUBMIT(w[2], MU_STORE_ARRIVE, .key = "b", NAMES("w0", "w1")), MUSTER_INVALID,
                  "not among");
    assert_answer(SUBMIT(w[2], MU_STORE_ARRIVE, .key = "b", NAMES("w2", "w11")), MUSTER_NO_WORKER,
                  "did you mean \"w1\"");
    question *other = SUBMIT(w[1], MU_STORE_ARRIVE, .key = "b", NAMES("w1", "w2"));
    kill_session(w[2]);
    assert_answer(other, MUSTER_DIED, "\"w2\"");
    assert_true(is_pending(pair));
    SUBMIT(w[1], MU_STORE_ARRIVE, .key = "b", NAMES("w0", "w1"));
    assert_gives(pair, "");
}

static void in_an_elastic_job_all_is_whoever_is_live(void **state) {
    session *w[3];
    join_job(w, 3, 0);
    question *all = arrive(w[0], "step");
    question *named = SUBMIT(w[0], MU_STORE_ARRIVE, .key = "step", NAMES("w0", "late"));
    assert_string_equal(progress(named),
                        "1 of 2 workers arrived; missing \"late\" (has not joined)");
    session *late = member("late", 3, 0);
    assert_true(is_pending(arrive(w[1], "step")));
    leave(w[1]);
    assert_true(is_pending(SUBMIT(w[2], MU_STORE_VOTE, .number = 1)));
    assert_string_equal(
        progress(all),
        "1 of 3 workers arrived; missing \"w2\" (rank 2, in shutdown), \"late\" (rank 3)");
    arrive(late, "step");
    kill_session(w[2]);
    assert_gives(all, "");
    SUBMIT(late, MU_STORE_ARRIVE, .key = "step", NAMES("w0", "late"));
    assert_gives(named, "");
}

static void no_old_arrival_counts_in_a_rerun(void **state) {
    session *w[2], *observer = visitor();
    join_job(w, 2, 2);
    assert_true(is_pending(arrive(w[0], "step")));
    kill_session(w[1]);
    kill_session(w[0]);
    await_end(observer, "w0");
    await_end(observer, "w1");
    join_job(w, 2, 2);
    assert_true(is_pending(arrive(w[1], "step")));
}

int main(void) {
    const struct CMUnitTest tests[] = {
        STORE_TEST(the_join_waits_for_all_and_says_who_is_missing),
        STORE_TEST(a_list_of_the_missing_stops_at_sixteen),
        STORE_TEST(a_death_fails_the_join_for_latecomers_too),
        STORE_TEST(giving_up_fails_the_join_alike_for_all),
        STORE_TEST(a_second_try_at_a_failed_join_is_a_new_run),
        STORE_TEST(the_nth_arrival_meets_the_nth),
        STORE_TEST(a_failed_barrier_fails_each_worker_once_and_can_be_used_again),
        STORE_TEST(a_cancelled_arrival_still_counts),
        STORE_TEST(a_gap_in_a_fixed_job_fails_barriers_until_it_is_filled),
        STORE_TEST(a_subset_is_a_set_and_ignores_bystanders),
        STORE_TEST(in_an_elastic_job_all_is_whoever_is_live),
        STORE_TEST(no_old_arrival_counts_in_a_rerun),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
