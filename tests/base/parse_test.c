#include "rpc/base/parse.h"

#include "checks.h"

#include <muster/options.h>

static void durations_take_units(void **state) {
    static const struct {
        const char *text;
        double seconds;
    } cases[] = {
        {"30", 30},   {"1.5s", 1.5},    {"500ms", 0.5},  {"50us", 50e-6}, {"2m", 120},
        {"1h", 3600}, {" .5 S\n", 0.5}, {"1e-3", 0.001}, {"0", 0},        {"None", MUSTER_FOREVER},
    };
    for (size_t i = 0; i < mu_countof(cases); i++) {
        double seconds;
        assert_int_equal(muster_parse_duration(cases[i].text, &seconds), MUSTER_OK);
        assert_true(seconds == cases[i].seconds);
    }
}

static void a_bad_duration_is_refused_with_the_accepted_form(void **state) {
    static const char *const cases[] = {"",    "s",     ".",      "-1",      "+1",     "nan",
                                        "inf", "0x10",  "1,5",    "1.2.3",   "5 days", "1m30s",
                                        "1e",  "1e999", "1e-999", "9999999h"};
    for (size_t i = 0; i < mu_countof(cases); i++) {
        double seconds = 7;
        assert_int_equal(muster_parse_duration(cases[i], &seconds), MUSTER_INVALID);
        assert_contains(muster_last_error()->message, cases[i]);
        assert_contains(muster_last_error()->message, "500ms");
        assert_true(seconds == 7);
    }
    assert_int_equal(muster_parse_duration(NULL, &(double){0}), MUSTER_INVALID);
}

static void sizes_are_whole_bytes_with_binary_units(void **state) {
    static const struct {
        const char *text;
        size_t bytes;
    } good[] = {{"17", 17}, {"64KiB", 65536}, {"1.5 mib", 3 << 19}, {"2GiB", (size_t)1 << 31}};
    static const char *const bad[] = {"", "1.5", "-1", "1MB", "KiB", "99999999999GiB", "none"};
    size_t bytes;
    for (size_t i = 0; i < mu_countof(good); i++) {
        assert_true(mu_parse_size(mu_text_trim(good[i].text), &bytes));
        assert_int_equal(bytes, good[i].bytes);
    }
    for (size_t i = 0; i < mu_countof(bad); i++)
        assert_false(mu_parse_size(mu_text_trim(bad[i]), &bytes));
}

static void integers_are_digits_within_a_limit(void **state) {
    static const char *const bad[] = {
        "", "-1", "1.0", "0x1", "1 2", "2147483648", "18446744073709551617"};
    int value;
    assert_true(mu_parse_integer(mu_text_trim("02147483647"), INT32_MAX, &value));
    assert_int_equal(value, INT32_MAX);
    for (size_t i = 0; i < mu_countof(bad); i++)
        assert_false(mu_parse_integer(mu_text_trim(bad[i]), INT32_MAX, &value));
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(durations_take_units),
        cmocka_unit_test(a_bad_duration_is_refused_with_the_accepted_form),
        cmocka_unit_test(sizes_are_whole_bytes_with_binary_units),
        cmocka_unit_test(integers_are_digits_within_a_limit),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
