#include "rpc/base/url.h"

#include "checks.h"

static void endpoints_are_parsed_and_written_back(void **state) {
    static const char *const cases[][2] = {
        {"node-1.example", "node-1.example:0"},
        {"10.0.0.1:65535", "10.0.0.1:65535"},
        {"::1", "[::1]:0"},
        {"[::1]", "[::1]:0"},
        {"[fe80::1%eth0]:80", "[fe80::1%eth0]:80"},
    };
    for (size_t i = 0; i < mu_countof(cases); i++) {
        mu_endpoint endpoint;
        mu_error error;
        char text[MU_ENDPOINT_TEXT_SIZE];
        assert_int_equal(mu_endpoint_parse(&endpoint, cases[i][0], &error), MUSTER_OK);
        assert_string_equal(mu_endpoint_format(&endpoint, text), cases[i][1]);
    }
}

static void both_schemes_are_parsed(void **state) {
    mu_url url;
    mu_error error;
    assert_int_equal(mu_url_parse(&url, "TCP://[::1]:29600/", &error), MUSTER_OK);
    assert_int_equal(url.scheme, MU_URL_TCP);
    assert_string_equal(url.endpoint.host, "::1");
    assert_int_equal(url.endpoint.port, 29600);
    assert_int_equal(mu_url_parse(&url, "file:///shared/my store", &error), MUSTER_OK);
    assert_int_equal(url.scheme, MU_URL_FILE);
    assert_string_equal(url.path, "/shared/my store");
}

static void a_bad_url_is_refused_with_its_fault_and_the_accepted_forms(void **state) {
    static const char *const cases[][2] = {
        {"host:1", "no scheme"},
        {"http://host:1", "unknown scheme"},
        {"tcp://", "no host"},
        {"tcp://:1", "no host"},
        {"tcp://host", "no port"},
        {"tcp://[::1]", "no port"},
        {"tcp://host:", "not a number"},
        {"tcp://host:65536", "not a number"},
        {"tcp://host:1/path", "not a number"},
        {"tcp://[::1]1", "not a number"},
        {"tcp://::1:80", "needs brackets"},
        {"tcp://[::1:80", "closing bracket"},
        {"tcp://[host]:1", "neither"},
        {"tcp://a b:1", "character"},
        {"file://", "no path"},
    };
    for (size_t i = 0; i < mu_countof(cases); i++) {
        mu_url url;
        mu_error error;
        assert_int_equal(mu_url_parse(&url, cases[i][0], &error), MUSTER_INVALID);
        assert_contains(error.text, cases[i][0]);
        assert_contains(error.text, cases[i][1]);
        assert_contains(error.text, "tcp://HOST:PORT or file://PATH");
    }
}

static void a_long_host_or_path_is_refused_not_cut(void **state) {
    mu_url url;
    mu_error error;
    char text[2 * PATH_MAX];
    snprintf(text, sizeof text, "tcp://%0*d:1", (int)sizeof url.endpoint.host, 0);
    assert_int_equal(mu_url_parse(&url, text, &error), MUSTER_INVALID);
    assert_contains(error.text, "too long");
    snprintf(text, sizeof text, "file://%0*d", PATH_MAX, 0);
    assert_int_equal(mu_url_parse(&url, text, &error), MUSTER_INVALID);
    assert_contains(error.text, "too long");
}

static void a_password_is_not_repeated(void **state) {
    mu_url url;
    mu_error error;
    assert_int_equal(mu_url_parse(&url, "tcp://me:secret@host:1", &error), MUSTER_INVALID);
    assert_null(strstr(error.text, "secret"));
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(endpoints_are_parsed_and_written_back),
        cmocka_unit_test(both_schemes_are_parsed),
        cmocka_unit_test(a_bad_url_is_refused_with_its_fault_and_the_accepted_forms),
        cmocka_unit_test(a_long_host_or_path_is_refused_not_cut),
        cmocka_unit_test(a_password_is_not_repeated),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
