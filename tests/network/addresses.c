/* Workers find one another on networks that are laid out awkwardly. */
#include "tests/network/network.h"
#include "tests/network/remote.h"

#define STORE "MUSTER_STORE=tcp://10.0.0.1:29600"

/* A pipe serves both ways, so it takes two jobs for every worker to dial every other. */
static void check_all_reach_all(const char *variables, const char *const *placements) {
    for (int upwards = 0; upwards < 2; upwards++) {
        remote_start_job(variables, placements);
        for (int from = 0; placements[from]; from++)
            for (int to = 0; placements[to]; to++)
                if (upwards ? from < to : from > to)
                    assert_reaches(from, to);
        remote_finish_job(MUSTER_OK, NULL);
    }
}

static void plug_two_hosts(void) {
    host_plug("alpha", "eth0", "lan", "10.0.0.1/24");
    host_plug("beta", "eth0", "lan", "10.0.0.2/24");
}

/* As Docker has it: the same address on every host, leading to none of the others. */
static void add_docker(const char *host) {
    host_plug(host, "docker0", host, "172.17.0.1/16");
}

static void plug_hosts_that_call_themselves_loopback(void) {
    plug_two_hosts();
    host_set_names("alpha", "127.0.0.1 localhost\n127.0.1.1 alpha\n10.0.0.2 beta\n");
    host_set_names("beta", "127.0.0.1 localhost\n127.0.1.1 beta\n10.0.0.1 alpha\n");
}

static void hosts_connect_though_their_names_resolve_to_loopback(void) {
    plug_hosts_that_call_themselves_loopback();
    check_all_reach_all("MUSTER_STORE=tcp://alpha:29600", ON("alpha", "beta", "alpha", "beta"));
}

static void advertising_a_name_that_means_loopback_is_refused(void) {
    plug_hosts_that_call_themselves_loopback();
    remote_start("MUSTER_STORE=tcp://alpha:29600 MUSTER_ELASTIC=on",
                 ON("alpha", "beta MUSTER_ADVERTISE=beta"));
    assert_outcome(remote_do(0, step_join, ""), MUSTER_OK);
    assert_outcome(remote_do(1, step_join, ""), MUSTER_INVALID, "\"beta\"", "loopback");
    remote_end(1);
    remote_end(0);
}

static void plug_unlike_hosts(void) {
    add_docker("alpha");
    add_docker("beta");
    add_docker("gamma");
    host_plug("alpha", "eno1", "lan", "10.0.0.1/24");
    host_plug("beta", "enp5s0f1", "lan", "10.0.0.2/24");
    host_plug("gamma", "bond0", "lan", "10.0.0.3/24");
}

static void unlike_interface_names_and_a_docker_bridge_need_no_setting(void) {
    plug_unlike_hosts();
    check_all_reach_all(STORE, ON("alpha", "beta", "gamma"));
}

static void a_store_published_in_a_file_is_found_from_other_hosts(void) {
    plug_unlike_hosts();
    check_all_reach_all("MUSTER_STORE=file:///run/store", ON("alpha", "beta", "gamma"));
}

static void ipv6_alone_is_enough(void) {
    host_plug("alpha", "eth0", "lan", "fd00::1/64");
    host_plug("beta", "eth0", "lan", "fd00::2/64");
    host_run("alpha", "ip -4 address flush dev lo");
    host_run("beta", "ip -4 address flush dev lo");
    check_all_reach_all("MUSTER_STORE=tcp://[fd00::1]:29600", ON("alpha", "beta", "beta"));
    check_all_reach_all("MUSTER_STORE=file:///run/store", ON("alpha", "beta"));
}

static void ipv4_alone_is_enough(void) {
    plug_two_hosts();
    host_run("alpha", "echo 1 >/proc/sys/net/ipv6/conf/all/disable_ipv6");
    host_run("beta", "echo 1 >/proc/sys/net/ipv6/conf/all/disable_ipv6");
    check_all_reach_all(STORE, ON("alpha", "beta", "beta"));
}

/* The link-local addresses come first, and nothing sent to them arrives. */
static void link_local_addresses_are_passed_over(void) {
    const char *rules = "ip daddr 169.254.0.0/16 drop; ip6 daddr fe80::/10 meta l4proto tcp drop";
    host_plug("alpha", "eth0", "lan", "169.254.0.1/16 fe80::1/64 10.0.0.1/24 fd00::1/64");
    host_plug("beta", "eth1", "lan", "169.254.0.2/16 fe80::2/64 10.0.0.2/24 fd00::2/64");
    host_filter("alpha", rules);
    host_filter("beta", rules);
    const char *const *workers = ON("alpha", "beta", "beta MUSTER_INTERFACE=eth1");
    check_all_reach_all(STORE, workers);
    check_all_reach_all("MUSTER_STORE=tcp://[fd00::1]:29600", workers);
    check_all_reach_all("MUSTER_STORE=file:///run/store", workers);
}

/* Host beta routes for host inner, and passes its own port 7000 on to inner's 6000. */
static void plug_a_host_behind_a_port_mapping(void) {
    plug_two_hosts();
    host_plug("beta", "eth1", "private", "192.168.0.1/24");
    host_plug("inner", "eth0", "private", "192.168.0.2/24");
    host_run("inner", "ip route add default via 192.168.0.1");
    host_run("beta", "echo 1 >/proc/sys/net/ipv4/ip_forward\n"
                     "nft 'add table ip mapping\n"
                     "add chain ip mapping inward { type nat hook prerouting priority dstnat; }\n"
                     "add rule ip mapping inward tcp dport 7000 dnat to 192.168.0.2:6000\n"
                     "add chain ip mapping outward { type nat hook postrouting priority srcnat; }\n"
                     "add rule ip mapping outward oifname eth0 masquerade'");
}

static void a_worker_behind_a_port_mapping_is_reached_at_its_advertised_address(void) {
    plug_a_host_behind_a_port_mapping();
    check_all_reach_all(STORE,
                        ON("alpha", "inner MUSTER_ADVERTISE=10.0.0.2:7000 MUSTER_PORT_RANGE=6000"));
}

static void without_that_setting_the_error_names_its_private_address(void) {
    plug_a_host_behind_a_port_mapping();
    remote_start_job(STORE, ON("alpha", "inner MUSTER_PORT_RANGE=6000"));
    assert_undelivered(remote_do(0, step_call, "worker1/echo"), MUSTER_UNREACHABLE, "\"worker1\"",
                       "192.168.0.2:6000");
    assert_reaches(1, 0);
    remote_finish_job(MUSTER_OK, NULL);
}

static void workers_behind_a_firewall_share_its_open_ports(void) {
    plug_two_hosts();
    host_filter("alpha", "ct state new tcp dport != { 29600, 6000-6001 } drop");
    host_filter("beta", "ct state new tcp dport != 6000-6001 drop");
    check_all_reach_all(STORE " MUSTER_PORT_RANGE=6000-6001", ON("alpha", "beta", "alpha", "beta"));
}

static void pipes_use_the_chosen_interface_and_not_the_way_to_the_store(void) {
    plug_two_hosts();
    host_plug("alpha", "ib0", "fast", "10.1.0.1/24");
    host_plug("beta", "ib1", "fast", "10.1.0.2/24");
    host_filter("alpha", "iifname eth0 tcp dport != 29600 drop");
    host_filter("beta", "iifname eth0 tcp sport != 29600 drop");
    check_all_reach_all(STORE, ON("alpha MUSTER_INTERFACE=ib0", "beta MUSTER_INTERFACE=ib1"));
}

static void one_job_uses_shared_memory_within_hosts_and_tcp_between_them(void) {
    plug_two_hosts();
    remote_start_job(STORE, ON("alpha", "alpha", "beta", "beta"));
    for (int from = 0; from < 4; from++) {
        for (int to = 0; to < 4; to++)
            if (to != from)
                assert_reaches(from, to);
        muster_counters counted = remote_counters(from);
        assert_int_equal(counted.pipes_dialled + counted.pipes_accepted, 3);
        assert_int_equal(counted.pipes_shm, 1);
    }
    remote_finish_job(MUSTER_OK, NULL);
}

NETWORK_SUITE(TEST(hosts_connect_though_their_names_resolve_to_loopback),
              TEST(advertising_a_name_that_means_loopback_is_refused),
              TEST(unlike_interface_names_and_a_docker_bridge_need_no_setting),
              TEST(a_store_published_in_a_file_is_found_from_other_hosts),
              TEST(ipv6_alone_is_enough), TEST(ipv4_alone_is_enough),
              TEST(link_local_addresses_are_passed_over),
              TEST(a_worker_behind_a_port_mapping_is_reached_at_its_advertised_address),
              TEST(without_that_setting_the_error_names_its_private_address),
              TEST(workers_behind_a_firewall_share_its_open_ports),
              TEST(pipes_use_the_chosen_interface_and_not_the_way_to_the_store),
              TEST(one_job_uses_shared_memory_within_hosts_and_tcp_between_them))
