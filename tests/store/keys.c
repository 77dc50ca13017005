/* Conformance: keys, and what becomes of them and of a session's operations at its end. */
#include "tests/store/fixture.h"

static void set(session *self, const char *key, const char *value) {
    assert_gives(SUBMIT(self, MU_STORE_SET, .key = key, VALUE(value)), "");
}

static question *list(session *self, const char *prefix) {
    return SUBMIT(self, MU_STORE_LIST, .key = prefix);
}

static void a_get_tells_an_empty_value_from_a_missing_key(void **state) {
    session *a = visitor();
    set(a, "full", "old");
    set(a, "full", "new");
    set(a, "empty", "");
    assert_gives(SUBMIT(visitor(), MU_STORE_GET, NAMES("none", "full", "empty")),
                 "none full=new empty= ");
}

static void operations_take_effect_in_the_order_submitted(void **state) {
    session *a = visitor();
    question *sums[100];
    for (size_t i = 0; i < mu_countof(sums); i++)
        sums[i] = SUBMIT(a, MU_STORE_ADD, .key = "n", .number = -3);
    assert_gives(list(a, ""), "n=-300 ");
    for (size_t i = 0; i < mu_countof(sums); i++)
        assert_int_equal(sums[i]->number, -3 * (int64_t)(i + 1));
}

static void add_refuses_text_and_overflow(void **state) {
    session *a = visitor();
    set(a, "text", "12 apples");
    set(a, "big", "9223372036854775807");
    assert_answer(SUBMIT(a, MU_STORE_ADD, .key = "text", .number = 1), MUSTER_INVALID, "decimal");
    assert_answer(SUBMIT(a, MU_STORE_ADD, .key = "big", .number = 1), MUSTER_TOO_LARGE, "64 bits");
    assert_gives(list(a, ""), "big=9223372036854775807 text=12 apples ");
}

static question *swap(session *self, const char *expected, const char *value) {
    return SUBMIT(self, MU_STORE_COMPARE_SET, .key = "k", .expected = expected,
                  .expected_size = expected ? strlen(expected) : 0, VALUE(value));
}

static void compare_set_changes_only_what_was_expected(void **state) {
    session *a = visitor();
    assert_answer(swap(a, "", "x"), MUSTER_CONFLICT, "does not exist");
    assert_gives(swap(a, NULL, ""), "");
    assert_answer(swap(a, NULL, "x"), MUSTER_CONFLICT, "exists");
    assert_gives(swap(a, "", "one"), "");
    assert_answer(swap(a, "two", "x"), MUSTER_CONFLICT, "another value");
    assert_gives(list(a, ""), "k=one ");
}

static void a_list_is_sorted_and_holds_only_its_prefix(void **state) {
    session *a = visitor();
    const char *keys[] = {"p/c", "q", "p/a", "p", "p/b"};
    for (size_t i = 0; i < mu_countof(keys); i++)
        set(a, keys[i], "1");
    assert_gives(SUBMIT(a, MU_STORE_DELETE, .key = "p/b"), "");
    assert_answer(SUBMIT(a, MU_STORE_DELETE, .key = "p/b"), MUSTER_NO_KEY, "");
    assert_gives(list(a, "p/"), "p/a=1 p/c=1 ");
}

static void a_set_ends_every_wait_that_was_not_cancelled(void **state) {
    session *a = visitor(), *b = visitor();
    question *first = SUBMIT(a, MU_STORE_WAIT, .key = "k");
    question *cancelled = SUBMIT(a, MU_STORE_WAIT, .key = "k");
    question *second = SUBMIT(b, MU_STORE_WAIT, .key = "k");
    assert_true(is_pending(first) && is_pending(second));
    a->store->ops->cancel(a->store, &cancelled->operation);
    set(b, "k", "v");
    assert_gives(first, "k=v ");
    assert_gives(second, "k=v ");
    assert_gives(SUBMIT(a, MU_STORE_WAIT, .key = "k"), "k=v ");
    assert_int_equal(cancelled->answer_count, 0);
}

static void a_watch_reports_later_changes_in_order_until_cancelled(void **state) {
    session *a = visitor(), *b = visitor();
    set(b, "p/before", "0");
    question *watch = ASK(a, MU_STORE_WATCH, .key = "p/");
    set(b, "p/x", "1");
    set(b, "other", "1");
    ASK(b, MU_STORE_ADD, .key = "p/x", .number = 1);
    ASK(b, MU_STORE_DELETE, .key = "p/before");
    UNTIL(watch->answer_count == 4);
    a->store->ops->cancel(a->store, &watch->operation);
    set(a, "p/after", "1");
    assert_gives(watch, "p/x=1 p/x=2 p/before ");
}

static void an_ephemeral_key_goes_with_its_session_unless_it_was_set_again(void **state) {
    session *a = visitor(), *b = visitor();
    ASK(a, MU_STORE_SET, .key = "kept", VALUE("a"), .ephemeral = true);
    ASK(a, MU_STORE_SET, .key = "lost", VALUE("a"), .ephemeral = true);
    set(b, "kept", "b");
    question *watch = ASK(b, MU_STORE_WATCH, .key = "");
    kill_session(a);
    UNTIL(watch->answer_count == 2);
    assert_gives(watch, "lost ");
    assert_gives(list(b, ""), "kept=b ");
}

static void two_jobs_share_nothing(void **state) {
    session *a = member("w", 0, 1), *b = open_session("other", MU_NEVER);
    question *wait = SUBMIT(b, MU_STORE_WAIT, .key = "k");
    assert_gives(claim(b, "w", 0, 2), "w:0 ");
    set(a, "k", "v");
    assert_true(is_pending(wait));
    assert_gives(list(b, ""), "");
}

static void keys_left_for_a_run_reach_it_and_end_with_it(void **state) {
    session *preparer = visitor();
    set(preparer, "config", "1");
    kill_session(preparer);
    session *first = visitor();
    int64_t epoch = answered(claim(first, "w", 0, 1))->number;
    assert_gives(list(first, ""), "config=1 ");

    session *observer = visitor();
    question *watch = ASK(observer, MU_STORE_WATCH, .key = "");
    question *wait = SUBMIT(observer, MU_STORE_WAIT, .key = "next");
    kill_session(first);
    UNTIL(watch->answer_count == 2);
    session *second = visitor();
    assert_int_not_equal(answered(claim(second, "w", 0, 1))->number, epoch);
    assert_gives(list(second, ""), "");
    set(second, "next", "2");
    assert_gives(wait, "next=2 ");
    assert_gives(watch, "config next=2 ");
}

static void closing_answers_what_is_pending_and_is_no_loss(void **state) {
    session *a = visitor();
    question *wait = SUBMIT(a, MU_STORE_WAIT, .key = "k");
    SUBMIT(a, MU_STORE_SET, .key = "last", VALUE("words"));
    kill_session(a);
    assert_int_equal(wait->status, MUSTER_SHUT_DOWN);
    assert_answer(list(a, ""), MUSTER_SHUT_DOWN, "closed");
    assert_gives(SUBMIT(visitor(), MU_STORE_WAIT, .key = "last"), "last=words ");
    assert_int_equal(a->loss.status, MUSTER_OK);
}

static void the_loss_of_the_store_fails_everything_and_is_nobodys_death(void **state) {
    session *a = member("a", 0, 2), *b = member("b", 1, 2);
    question *join = arrive(b, "");
    assert_true(is_pending(join));
    backend_stop();
    UNTIL(a->loss.status && b->loss.status);
    assert_int_equal(a->loss.status, MUSTER_STORE_LOST);
    assert_answer(join, MUSTER_STORE_LOST, "the store is gone");
    assert_answer(list(a, ""), MUSTER_STORE_LOST, "the store is gone");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        STORE_TEST(a_get_tells_an_empty_value_from_a_missing_key),
        STORE_TEST(operations_take_effect_in_the_order_submitted),
        STORE_TEST(add_refuses_text_and_overflow),
        STORE_TEST(compare_set_changes_only_what_was_expected),
        STORE_TEST(a_list_is_sorted_and_holds_only_its_prefix),
        STORE_TEST(a_set_ends_every_wait_that_was_not_cancelled),
        STORE_TEST(a_watch_reports_later_changes_in_order_until_cancelled),
        STORE_TEST(an_ephemeral_key_goes_with_its_session_unless_it_was_set_again),
        STORE_TEST(two_jobs_share_nothing),
        STORE_TEST(keys_left_for_a_run_reach_it_and_end_with_it),
        STORE_TEST(closing_answers_what_is_pending_and_is_no_loss),
        STORE_TEST(the_loss_of_the_store_fails_everything_and_is_nobodys_death),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
