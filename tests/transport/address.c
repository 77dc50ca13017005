/* What an address is, and which one a worker chooses. Nothing here is dialled. */
#include "rpc/transport/advertise.h"
#include "tests/transport/fixture.h"

static muster_status choose(mu_tcp_options *options, const mu_settings *settings, const char *local,
                            const char *remote, bool store_is_public) {
    mu_route route = {address_of(local, 40000), address_of(remote, 29500), store_is_public};
    return mu_advertise_choose(options, settings, &route, &error);
}

static void assert_choice(const mu_settings *settings, const char *local, const char *remote,
                          bool store_is_public, const char *listens, const char *advertises) {
    mu_tcp_options options;
    char text[MU_ENDPOINT_TEXT_SIZE];
    assert_int_equal(choose(&options, settings, local, remote, store_is_public), MUSTER_OK);
    assert_string_equal(mu_address_format(&options.listen, text), listens);
    assert_string_equal(mu_endpoint_format(&options.advertise, text), advertises);
    assert_int_equal(options.last_port, settings->last_port);
    mu_address store = address_of(remote, 0);
    assert_true(mu_address_same_host(&options.store, &store));
}

static const mu_settings defaults;

static void a_worker_advertises_its_end_of_the_store_connection(void **state) {
    assert_choice(&defaults, "10.0.0.2", "10.0.0.1", true, "10.0.0.2:0", "10.0.0.2:0");
    assert_choice(&defaults, "fd00::2", "fd00::1", true, "[fd00::2]:0", "[fd00::2]:0");
}

static void a_store_on_loopback_keeps_the_job_there(void **state) {
    assert_choice(&defaults, "127.0.0.1", "127.0.0.1", false, "127.0.0.1:0", "127.0.0.1:0");
    assert_choice(&defaults, "::1", "::1", false, "[::1]:0", "[::1]:0");
}

static void a_worker_on_the_host_of_a_public_store_is_wherever_that_is(void **state) {
    assert_choice(&defaults, "127.0.0.1", "127.0.1.1", true, "[::]:0", ":0");
    assert_choice(&defaults, "10.0.0.1", "10.0.0.1", false, "[::]:0", ":0");
    assert_choice(&defaults, "fd00::1", "fd00::1", true, "[::]:0", ":0");
}

static void settings_override_the_route(void **state) {
    mu_settings settings = {.first_port = 7000, .last_port = 7009};
    assert_choice(&settings, "10.0.0.2", "10.0.0.1", true, "10.0.0.2:7000", "10.0.0.2:0");
    settings.advertise = (mu_endpoint){"198.51.100.7", 9000};
    assert_choice(&settings, "10.0.0.2", "10.0.0.1", true, "[::]:7000", "198.51.100.7:9000");
    settings.first_port = settings.last_port = 0;
    assert_choice(&settings, "10.0.0.2", "10.0.0.1", true, "[::]:9000", "198.51.100.7:9000");
    settings = (mu_settings){.interface = "lo"};
    assert_choice(&settings, "10.0.0.1", "10.0.0.1", true, "127.0.0.1:0", "127.0.0.1:0");
}

static void an_advertised_name_is_resolved_and_must_be_of_use_to_others(void **state) {
    mu_tcp_options options;
    mu_settings settings = {.advertise = {"localhost", 0}};
    assert_choice(&settings, "127.0.0.1", "127.0.0.1", false, "127.0.0.1:0", "127.0.0.1:0");
    choose(&options, &settings, "10.0.0.2", "10.0.0.1", true);
    assert_error(MUSTER_INVALID, "\"localhost\"", "MUSTER_ADVERTISE", "loopback");
    settings.advertise = (mu_endpoint){"0.0.0.0", 0};
    choose(&options, &settings, "10.0.0.2", "10.0.0.1", true);
    assert_error(MUSTER_INVALID, "wildcard");
}

static void an_unknown_interface_is_refused_with_those_that_exist(void **state) {
    mu_tcp_options options;
    choose(&options, &(mu_settings){.interface = "nonesuch9"}, "10.0.0.2", "10.0.0.1", true);
    assert_error(MUSTER_INVALID, "\"nonesuch9\"", "MUSTER_INTERFACE", "one of: lo");
}

static void a_mapped_address_is_held_as_ipv4(void **state) {
    char text[MU_ENDPOINT_TEXT_SIZE];
    mu_address address = address_of("::ffff:127.0.1.1", 80);
    assert_string_equal(mu_address_format(&address, text), "127.0.1.1:80");
    assert_true(mu_address_is_loopback(&address));
    assert_true(mu_address_is_local(&address));
}

static void a_name_resolves_to_each_of_its_addresses_once(void **state) {
    mu_addresses found;
    assert_int_equal(mu_address_resolve(&(mu_endpoint){"localhost", 80}, &found, &error), 0);
    assert_in_range(found.count, 1, 2);
    for (size_t i = 0; i < found.count; i++) {
        assert_true(mu_address_is_loopback(&found.each[i]));
        assert_int_equal(mu_address_port(&found.each[i]), 80);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_worker_advertises_its_end_of_the_store_connection),
        cmocka_unit_test(a_store_on_loopback_keeps_the_job_there),
        cmocka_unit_test(a_worker_on_the_host_of_a_public_store_is_wherever_that_is),
        cmocka_unit_test(settings_override_the_route),
        cmocka_unit_test(an_advertised_name_is_resolved_and_must_be_of_use_to_others),
        cmocka_unit_test(an_unknown_interface_is_refused_with_those_that_exist),
        cmocka_unit_test(a_mapped_address_is_held_as_ipv4),
        cmocka_unit_test(a_name_resolves_to_each_of_its_addresses_once),
    };
    return cmocka_run_group_tests(tests, NULL, NULL) != 0;
}
