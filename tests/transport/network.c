/* Ports, backlogs and interfaces. These run in a network namespace of their own, which has only
 * loopback, and where every port is free and every limit can be set. */
#include <errno.h>
#include <net/if.h>
#include <sched.h>
#include <stdio.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include "rpc/transport/advertise.h"
#include "tests/transport/fixture.h"

static void set_limit(const char *name, const char *value) {
    char path[128];
    snprintf(path, sizeof path, "/proc/sys/net/%s", name);
    FILE *file = fopen(path, "we");
    if (!file)
        skip();
    fputs(value, file);
    assert_int_equal(fclose(file), 0);
}

static void configure_interface(unsigned long request, struct ifreq *interface) {
    int descriptor = socket(AF_INET, SOCK_DGRAM, 0);
    assert_int_equal(ioctl(descriptor, request, interface), 0);
    close(descriptor);
}

static void add_address(struct ifreq interface, const char *host) {
    interface.ifr_addr = address_of(host, 0).any;
    configure_interface(SIOCSIFADDR, &interface);
}

static int enter_fresh_network(void **state) {
    assert_int_equal(unshare(CLONE_NEWNET), 0);
    configure_interface(SIOCSIFFLAGS, &(struct ifreq){.ifr_name = "lo", .ifr_flags = IFF_UP});
    return fixture_setup(state);
}

static void replace(mu_transport **transport, const mu_tcp_options *options) {
    void (*on_pending)(mu_transport *) = (*transport)->on_pending;
    close_transport(transport);
    assert_non_null(*transport = mu_tcp_listen(&loop, options, &error));
    (*transport)->on_pending = on_pending;
}

static void assert_reached_through_store_at(const char *host) {
    replace(&server, &(mu_tcp_options){.listen = mu_address_any(7000)});
    assert_string_equal(server->address, "tcp://:7000");
    replace(&client, &(mu_tcp_options){.listen = mu_address_any(0), .store = address_of(host, 1)});
    connect_streams(&near, &far);
    transfer(&near, &far, 100);

    mu_address local, remote, expected = address_of(host, 7000);
    mu_tcp_ends(far.link, &local, &remote);
    assert_true(mu_address_same_host(&local, &expected));
    assert_int_equal(mu_address_port(&local), 7000);
    assert_true(mu_address_is_loopback(&remote));
    stream_close(&far); /* first, so that the port is in TIME_WAIT when it is next listened on */
    stream_close(&near);
}

static void a_wildcard_listener_is_reached_where_the_store_is(void **state) {
    assert_reached_through_store_at("127.0.1.1");
    assert_reached_through_store_at("127.0.0.1");
}

static void ipv6_works_alone_and_through_the_wildcard(void **state) {
    mu_address loopback = address_of("::1", 7001);
    if (!mu_address_is_local(&loopback))
        skip();
    assert_reached_through_store_at("::1");
    replace(&server, &(mu_tcp_options){.listen = loopback, .advertise = {"::1", 0}});
    assert_string_equal(server->address, "tcp://[::1]:7001");
    connect_streams(&near, &far);
    transfer(&near, &far, 100);
}

static void the_wildcard_works_with_ipv6_switched_off(void **state) {
    set_limit("ipv6/conf/all/disable_ipv6", "1");
    assert_reached_through_store_at("127.0.0.1");
}

static void a_range_gives_its_first_free_port_until_it_has_none(void **state) {
    mu_tcp_options options = {.listen = address_of("127.0.0.1", 7000), .last_port = 7001};
    replace(&client, &options);
    replace(&server, &options);
    mu_address listening = mu_tcp_listening(server);
    assert_int_equal(mu_address_port(&listening), 7001);
    assert_null(mu_tcp_listen(&loop, &options, &error));
    assert_error(MUSTER_CONFLICT, "7000 to 7001", "MUSTER_PORT_RANGE");
    options.last_port = 0;
    assert_null(mu_tcp_listen(&loop, &options, &error));
    assert_error(MUSTER_CONFLICT, "127.0.0.1:7000", "in use");
}

static void an_address_of_another_host_is_not_local(void **state) {
    mu_tcp_options options = {.listen = address_of("198.51.100.7", 7000)};
    add_address((struct ifreq){.ifr_name = "lo:0"}, "10.0.0.2");
    assert_false(mu_address_is_local(&options.listen));
    assert_null(mu_tcp_listen(&loop, &options, &error));
    assert_error(MUSTER_UNREACHABLE, "198.51.100.7:7000", "no such address");
    assert_null(mu_tcp_dial(&loop, &options.listen, &error));
    assert_error(MUSTER_UNREACHABLE, "unreachable");
}

static void an_interface_gives_no_link_local_address(void **state) {
    add_address((struct ifreq){.ifr_name = "lo:0"}, "169.254.7.7");
    add_address((struct ifreq){.ifr_name = "lo:1"}, "10.0.0.2");
    mu_route route = {address_of("10.1.0.2", 0), address_of("10.1.0.1", 0), true};
    mu_tcp_options options;
    assert_int_equal(
        mu_advertise_choose(&options, &(mu_settings){.interface = "lo:1"}, &route, &error), 0);
    assert_string_equal(options.advertise.host, "10.0.0.2");
    mu_advertise_choose(&options, &(mu_settings){.interface = "lo:0"}, &route, &error);
    assert_error(MUSTER_INVALID, "\"lo:0\"", "link-local");
}

static void running_out_of_ports_is_exhaustion(void **state) {
    set_limit("ipv4/ip_local_port_range", "7000 7000");
    connect_streams(&near, &far);
    assert_null(dial(client, server->address));
    assert_error(MUSTER_EXHAUSTED, "ip_local_port_range");
}

static void a_dialler_is_never_connected_to_itself(void **state) {
    set_limit("ipv4/ip_local_port_range", "7000 7000");
    mu_address store = address_of("127.0.0.1", 7000);
    assert_null(mu_tcp_dial(&loop, &store, &error));
    assert_error(MUSTER_UNREACHABLE, "refused");
    replace(&server, &(mu_tcp_options){.listen = store});
}

static void a_full_backlog_on_this_host_is_a_timeout(void **state) {
    set_limit("core/somaxconn", "0");
    close_transport(&client);
    close_transport(&server);
    client = open_transport(&loop, MUSTER_TRANSPORT_AUTO);
    server = open_transport(&loop, MUSTER_TRANSPORT_AUTO);
    stream_open(&near, dial(client, server->address));
    assert_null(dial(client, server->address));
    assert_error(MUSTER_TIMED_OUT, "wait there to be accepted");
}

#define NETWORK_TEST(function)                                                                     \
    cmocka_unit_test_setup_teardown(function, enter_fresh_network, fixture_teardown)

int main(void) {
    if (unshare(CLONE_NEWNET) < 0 && unshare(CLONE_NEWUSER | CLONE_NEWNET) < 0) {
        print_message("skipped: cannot make a network namespace: %s\n", mu_strerror(errno));
        return 77;
    }
    const struct CMUnitTest tests[] = {
        NETWORK_TEST(a_wildcard_listener_is_reached_where_the_store_is),
        NETWORK_TEST(ipv6_works_alone_and_through_the_wildcard),
        NETWORK_TEST(the_wildcard_works_with_ipv6_switched_off),
        NETWORK_TEST(a_range_gives_its_first_free_port_until_it_has_none),
        NETWORK_TEST(an_address_of_another_host_is_not_local),
        NETWORK_TEST(an_interface_gives_no_link_local_address),
        NETWORK_TEST(running_out_of_ports_is_exhaustion),
        NETWORK_TEST(a_dialler_is_never_connected_to_itself),
        NETWORK_TEST(a_full_backlog_on_this_host_is_a_timeout),
    };
    kind = MUSTER_TRANSPORT_TCP;
    return cmocka_run_group_tests(tests, NULL, NULL) != 0;
}
