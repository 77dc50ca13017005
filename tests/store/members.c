/* Conformance: claims, look-ups, deaths and liveness. */
#include "tests/store/fixture.h"

static void a_conflict_names_both_claims(void **state) {
    member("first", 0, 2);
    session *late = visitor();
    assert_answer(claim(late, "first", 1, 2), MUSTER_CONFLICT,
                  "worker \"first\" (rank 1) claims a name that worker \"first\" (rank 0) holds");
    assert_answer(claim(late, "second", 0, 2), MUSTER_CONFLICT,
                  "worker \"second\" (rank 0) claims a rank that worker \"first\" (rank 0) holds");
    assert_answer(
        claim(late, "second", 1, 3), MUSTER_CONFLICT,
        "world size of 3, but worker \"first\" began job \"demo\" with a world size of 2");
    assert_answer(claim(late, "second", 1, 0), MUSTER_CONFLICT, "expects an elastic job");
    assert_answer(claim(late, "second", 2, 2), MUSTER_INVALID, "rank 2");
    assert_gives(claim(late, "second", -1, 2), "second:1 ");
    assert_answer(claim(visitor(), "", -1, 2), MUSTER_CONFLICT, "all 2");
}

static void an_assigned_rank_is_the_lowest_free_or_the_names_own(void **state) {
    session *w[70];
    join_job(w, 70, 0);
    leave(w[3]);
    leave(w[66]);
    leave(w[68]);
    assert_gives(claim(visitor(), "w68", -1, 0), "w68:68 ");
    assert_gives(claim(visitor(), "", -1, 0), "worker3:3 ");
    assert_gives(claim(visitor(), "w3", -1, 0), "w3:66 ");
    assert_gives(claim(visitor(), "worker71", -1, 0), "worker71:70 ");
    assert_gives(claim(visitor(), "", -1, 0), "worker72:72 ");
}

static void a_lookup_gives_the_worker_or_says_why_not(void **state) {
    session *a = member("a", 0, 0), *ps = member("ps0", 1, 0), *b = member("b", 5, 0);
    assert_gives(SUBMIT(a, MU_STORE_LOOKUP, .key = "ps0"), "ps0:1 ");
    assert_gives(SUBMIT(a, MU_STORE_LOOKUP, .number = 5), "b:5 ");
    assert_gives(SUBMIT(a, MU_STORE_MEMBERS, .key = NULL), "a:0 ps0:1 b:5 ");
    assert_answer(SUBMIT(a, MU_STORE_LOOKUP, .key = "ps"), MUSTER_NO_WORKER,
                  "no such worker in job \"demo\" (did you mean \"ps0\"?)");
    assert_answer(SUBMIT(a, MU_STORE_LOOKUP, .number = -2), MUSTER_NO_WORKER, "no such worker");
    assert_answer(SUBMIT(a, MU_STORE_LOOKUP, .key = ""), MUSTER_NO_WORKER, "no such worker");
    leave(b);
    kill_session(ps);
    await_end(a, "ps0");
    assert_answer(SUBMIT(a, MU_STORE_LOOKUP, .key = "ps0"), MUSTER_DIED,
                  "worker \"ps0\" (rank 1) died: its connection closed");
    assert_answer(SUBMIT(a, MU_STORE_LOOKUP, .number = 5), MUSTER_LEFT, "\"b\" (rank 5) left");
}

static void an_end_is_told_once_and_only_to_those_who_asked(void **state) {
    session *w[4];
    join_job(w, 4, 0);
    for (int i = 0; i < 2; i++)
        ASK(w[0], MU_STORE_LOOKUP, .key = "w3");
    ASK(w[1], MU_STORE_LOOKUP, .key = "w3");
    assert_gives(SUBMIT(w[1], MU_STORE_WATCH_MEMBERS, .key = NULL), "w0:0 w1:1 w2:2 w3:3 ");
    kill_session(w[3]);
    UNTIL(*w[0]->news);
    leave(member("w3", 3, 0));
    for (int i = 0; i < 3; i++)
        catch_up(w[i]);
    assert_string_equal(w[0]->news, "w3:3:dead ");
    assert_string_equal(w[1]->news, "w3:3:dead w3:3 w3:3:left ");
    assert_string_equal(w[2]->news, "");
}

static void a_waiting_lookup_gets_the_next_incarnation(void **state) {
    session *w[2];
    join_job(w, 2, 2);
    question *old = ASK(w[0], MU_STORE_LOOKUP, .key = "w1");
    leave(w[1]);
    question *by_name = SUBMIT(w[0], MU_STORE_LOOKUP, .key = "w1", .wait = true);
    question *by_rank = SUBMIT(w[0], MU_STORE_LOOKUP, .number = 1, .wait = true);
    assert_true(is_pending(by_name) && is_pending(by_rank));
    session *replacement = member("w1", 1, 2);
    assert_gives(by_name, "w1:1 ");
    assert_gives(by_rank, "w1:1 ");
    assert_true(by_name->sequence > old->sequence);
    assert_int_not_equal(by_name->incarnation, old->incarnation);
    kill_session(replacement);
    UNTIL(strcmp(w[0]->news, "w1:1:left w1:1:dead ") == 0);
}

static void a_silent_worker_dies_and_learns_that_it_was_expelled(void **state) {
    session *a = member("a", 0, 0), *sleeper = open_session("demo", LIVENESS * MU_SECOND);
    assert_gives(claim(sleeper, "sleeper", 1, 0), "sleeper:1 ");
    ASK(a, MU_STORE_LOOKUP, .key = "sleeper");
    question *wait = SUBMIT(sleeper, MU_STORE_WAIT, .key = "k");
    assert_true(is_pending(wait));
    char cause[32];
    snprintf(cause, sizeof cause, "silent for %d s", LIVENESS);
    backend_freeze(true);
    UNTIL(*a->news);
    assert_answer(SUBMIT(a, MU_STORE_LOOKUP, .key = "sleeper"), MUSTER_DIED, cause);
    backend_freeze(false);
    assert_answer(wait, MUSTER_EXPELLED, cause);
    assert_int_equal(sleeper->loss.status, MUSTER_EXPELLED);
}

static void heartbeats_keep_an_idle_worker_alive_and_are_not_counted(void **state) {
    session *a = open_session("demo", LIVENESS * MU_SECOND);
    assert_gives(claim(a, "a", 0, 2), "a:0 ");
    question *join = arrive(a, "");
    uint64_t bytes = a->store->bytes;
    progress(join);
    mu_time began = backend_now();
    UNTIL(backend_now() - began > LIVENESS * MU_SECOND + MU_SECOND / 2);
    assert_int_equal(a->store->operations, 2);
    assert_int_equal(a->store->bytes, bytes);
    assert_true(is_pending(join));
}

static void a_survey_lists_each_ranks_latest_holder(void **state) {
    session *looker = visitor();
    question *survey = SUBMIT(looker, MU_STORE_SURVEY, .number = 0);
    assert_gives(survey, "");
    assert_int_equal(survey->number, 0);

    session *last = member("w3", 3, 4);
    session *first = member("w0", 0, 4);
    assert_true(is_pending(arrive(first, "")));
    assert_gives(survey = SUBMIT(looker, MU_STORE_SURVEY, .number = 0), "w0:0 w3:3 ");
    assert_int_equal(survey->number, 4);

    leave(member("w1", 1, 4));
    kill_session(last);
    await_end(first, "w3");
    assert_gives(SUBMIT(looker, MU_STORE_SURVEY, .number = 0), "w0:0 w1:1:left w3:3:dead ");
    assert_string_equal(looker->news, "");
    leave(first);
    assert_gives(SUBMIT(looker, MU_STORE_SURVEY, .number = 0), "");
}

/* Entries and lines come in any order. */
static void assert_surveyed(session *looker, const char *key, const char *one, const char *other) {
    char forwards[64], backwards[64];
    snprintf(forwards, sizeof forwards, " %s=%s\n%s\n ", key, one, other);
    snprintf(backwards, sizeof backwards, " %s=%s\n%s\n ", key, other, one);
    char result[sizeof(transcript) + 1];
    snprintf(result, sizeof result, " %s", ASK(looker, MU_STORE_SURVEY, .number = 0)->result);
    if (!strstr(result, forwards) && !strstr(result, backwards))
        fail_msg("no%sin%s", forwards, result);
}

static void a_survey_says_who_is_at_each_barrier_and_who_has_voted(void **state) {
    session *w[2], *looker = visitor();
    join_job(w, 2, 0);
    question *all = arrive(w[0], "all");
    question *some = SUBMIT(w[0], MU_STORE_ARRIVE, .key = "some", NAMES("w0", "late"));
    question *vote = SUBMIT(w[1], MU_STORE_VOTE, .number = 1);
    assert_true(is_pending(some) && is_pending(vote));
    assert_surveyed(looker, "all", "+w0", "-w1");
    assert_surveyed(looker, "some", "+w0", "-late");
    assert_surveyed(looker, "", "-w0", "+w1");

    assert_gives(arrive(w[1], "all"), "");
    assert_gives(all, "");
    assert_gives(SUBMIT(w[0], MU_STORE_GIVE_UP, .target = &some->operation, .key = "late"), "");
    assert_gives(SUBMIT(w[0], MU_STORE_VOTE, .number = 1), "");
    assert_surveyed(looker, "", "-w0", "-w1");

    SUBMIT(w[0], MU_STORE_VOTE, .number = 2);
    assert_int_equal(ASK(w[1], MU_STORE_VOTE, .number = 2)->number, 0);
    assert_gives(SUBMIT(looker, MU_STORE_SURVEY, .number = 0), "w0:0 w1:1 ");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        STORE_TEST(a_conflict_names_both_claims),
        STORE_TEST(an_assigned_rank_is_the_lowest_free_or_the_names_own),
        STORE_TEST(a_lookup_gives_the_worker_or_says_why_not),
        STORE_TEST(an_end_is_told_once_and_only_to_those_who_asked),
        STORE_TEST(a_waiting_lookup_gets_the_next_incarnation),
        STORE_TEST(a_silent_worker_dies_and_learns_that_it_was_expelled),
        STORE_TEST(heartbeats_keep_an_idle_worker_alive_and_are_not_counted),
        STORE_TEST(a_survey_lists_each_ranks_latest_holder),
        STORE_TEST(a_survey_says_who_is_at_each_barrier_and_who_has_voted),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
