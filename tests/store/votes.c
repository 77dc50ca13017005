/* Conformance: the votes that end a job, and the run that follows. */
#include "tests/store/fixture.h"

static question *vote(session *self, int64_t round, bool moved) {
    return SUBMIT(self, MU_STORE_VOTE, .number = round, .moved = moved);
}

/* Everybody votes, the last perhaps as having moved. Checks that all get the same answer. */
static question *vote_all(session **voters, int count, int64_t round, bool moved) {
    question *votes[4];
    for (int i = 0; i < count; i++)
        votes[i] = vote(voters[i], round, moved && i == count - 1);
    for (int i = 0; i < count; i++) {
        assert_gives(votes[i], "");
        assert_int_equal(votes[i]->number, votes[0]->number);
        assert_string_equal(votes[i]->text, votes[0]->text);
    }
    return votes[0];
}

static question *finish(session **voters, int count) {
    int64_t round = vote_all(voters, count, 1, false)->number;
    assert_int_equal(round, 2);
    question *verdict = vote_all(voters, count, round, false);
    assert_int_equal(verdict->number, 0);
    return verdict;
}

static void the_verdict_needs_a_round_in_which_nobody_moved(void **state) {
    session *w[3];
    join_job(w, 3, 3);
    assert_int_equal(vote_all(w, 3, 1, false)->number, 2);
    assert_int_equal(vote_all(w, 3, 2, true)->number, 3);
    question *verdict = vote_all(w, 3, 3, false);
    assert_int_equal(verdict->number, 0);
    assert_string_equal(verdict->text, "");
}

static void a_newcomer_or_a_death_calls_for_another_round(void **state) {
    session *w[3];
    join_job(w, 2, 0);
    vote_all(w, 2, 1, false);
    w[2] = member("late", 2, 0);
    question *waiting = vote(w[0], 2, false);
    assert_true(is_pending(vote(w[1], 2, false)));
    assert_string_equal(progress(waiting), "2 of 3 workers arrived; missing \"late\" (rank 2)");
    vote(w[2], 1, false);
    assert_int_equal(answered(waiting)->number, 3);

    waiting = vote(w[0], 3, false);
    assert_true(is_pending(vote(w[1], 3, false)));
    kill_session(w[2]);
    assert_int_equal(answered(waiting)->number, 4);
    assert_string_equal(vote_all(w, 2, 4, false)->text,
                        "worker \"late\" (rank 2) died: its connection closed");
}

static void the_verdict_names_the_dead_that_were_not_replaced(void **state) {
    session *w[5];
    join_job(w, 5, 5);
    for (int i = 1; i < 4; i++) {
        kill_session(w[i]);
        await_end(w[0], (char[]){'w', (char)('0' + i), '\0'});
    }
    leave(w[4]);
    w[1] = member("new", 1, 5);
    assert_string_equal(finish(w, 2)->text, "workers \"w2\" (rank 2), \"w3\" (rank 3) died");
}

static void a_sealed_job_takes_no_newcomer_and_reports_no_end(void **state) {
    session *w[2];
    join_job(w, 2, 0);
    ASK(w[0], MU_STORE_WATCH_MEMBERS, .key = NULL);
    finish(w, 2);
    assert_answer(claim(visitor(), "late", -1, 0), MUSTER_SHUT_DOWN, "has shut down");
    kill_session(w[1]);
    await_end(w[0], "w1");
    assert_string_equal(w[0]->news, "");
}

static void the_next_run_may_begin_while_the_last_one_lingers(void **state) {
    session *old[2], *next[2];
    join_job(old, 2, 2);
    for (int run = 0; run < 20; run++) {
        assert_int_equal(ASK(old[0], MU_STORE_ADD, .key = "n", .number = 1)->number, 1);
        finish(old, 2);
        leave(old[0]);
        next[0] = member("w0", 0, 2);
        question *join = arrive(next[0], "");
        assert_gives(SUBMIT(next[0], MU_STORE_GET, NAMES("n")), "n ");
        assert_gives(SUBMIT(old[1], MU_STORE_GET, NAMES("n")), "n=1 ");
        next[1] = member("w1", 1, 2);
        kill_session(old[1]);
        arrive(next[1], "");
        assert_gives(join, "");
        memcpy(old, next, sizeof old);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        STORE_TEST(the_verdict_needs_a_round_in_which_nobody_moved),
        STORE_TEST(a_newcomer_or_a_death_calls_for_another_round),
        STORE_TEST(the_verdict_names_the_dead_that_were_not_replaced),
        STORE_TEST(a_sealed_job_takes_no_newcomer_and_reports_no_end),
        STORE_TEST(the_next_run_may_begin_while_the_last_one_lingers),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
