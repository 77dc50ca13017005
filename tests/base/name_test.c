#include "rpc/base/name.h"

#include "checks.h"

static void printable_utf8_is_a_name(void **state) {
    mu_error error;
    static const char *const names[] = {"a", "ps-0/\"x\"", "caf\xc3\xa9", "\xe6\x97\xa5",
                                        "\xf0\x9f\x90\x91"};
    for (size_t i = 0; i < mu_countof(names); i++)
        assert_int_equal(mu_name_check("worker", names[i], &error), MUSTER_OK);
}

static void a_bad_name_is_refused_with_its_fault(void **state) {
    static const char *const cases[][2] = {
        {NULL, "is empty"},
        {"", "is empty"},
        {"my job", "\"my job\" has a space"},
        {"a\n", "unprintable byte after \"a\""},
        {"\x7f", "unprintable"},
        {"\xc2\x85", "unprintable"},
        {"\xc3", "unprintable"},
        {"\xc0\xaf", "unprintable"},
        {"\xe0\x80\xaf", "unprintable"},
        {"\xed\xa0\x80", "unprintable"},
        {"\xf4\x90\x80\x80", "unprintable"},
    };
    for (size_t i = 0; i < mu_countof(cases); i++) {
        mu_error error;
        assert_int_equal(mu_name_check("job", cases[i][0], &error), MUSTER_INVALID);
        assert_contains(error.text, "the job name");
        assert_contains(error.text, cases[i][1]);
    }
}

static void a_name_past_the_limit_is_refused_and_is_cut_when_copied(void **state) {
    char text[MUSTER_MAX_NAME + 2] = "";
    memset(text, 'x', MUSTER_MAX_NAME + 1);
    mu_error error;
    assert_int_equal(mu_name_check("job", text, &error), MUSTER_INVALID);
    assert_contains(error.text, "128 bytes");
    mu_name name;
    mu_name_copy(name, text);
    assert_int_equal(strlen(name), MUSTER_MAX_NAME);
    assert_int_equal(mu_name_check("job", name, &error), MUSTER_OK);
}

static const char *suggest(const char *wanted) {
    static const char *const names[] = {"ps1", "ps0", "trainer", "trainers"};
    mu_suggestion suggestion = {.wanted = wanted};
    for (size_t i = 0; i < mu_countof(names); i++)
        mu_suggestion_offer(&suggestion, names[i]);
    return suggestion.best ? suggestion.best : "nothing";
}

static void the_closest_name_is_suggested_if_it_is_close(void **state) {
    assert_string_equal(suggest("ps"), "ps0");
    assert_string_equal(suggest("TRAINERS"), "trainers");
    assert_string_equal(suggest("trianer"), "trainer");
    assert_string_equal(suggest("p"), "nothing");
    assert_string_equal(suggest("learner"), "nothing");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(printable_utf8_is_a_name),
        cmocka_unit_test(a_bad_name_is_refused_with_its_fault),
        cmocka_unit_test(a_name_past_the_limit_is_refused_and_is_cut_when_copied),
        cmocka_unit_test(the_closest_name_is_suggested_if_it_is_close),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
