/* Networks that drop, reset and refuse, and hosts that run out of ports. */
#include "tests/network/network.h"
#include "tests/network/remote.h"
#include "tests/support/log.h"
#include "tests/support/services.h"

#define STORE "MUSTER_STORE=tcp://10.0.0.1:29600"
#define IMPATIENT STORE " MUSTER_LIVENESS_TIMEOUT=4"
#define RESET "meta l4proto tcp reject with tcp reset"

/* Rank 0 hosts the store, so a cut between the other two leaves both in the job. */
static void start_three_hosts(const char *variables) {
    host_plug("alpha", "eth0", "lan", "10.0.0.1/24");
    host_plug("beta", "eth0", "lan", "10.0.0.2/24");
    host_plug("gamma", "eth0", "lan", "10.0.0.3/24");
    remote_start_job(variables, ON("alpha", "beta", "gamma MUSTER_PORT_RANGE=6000"));
}

static void cut_beta_from_gamma(void) {
    host_filter("beta", "ip saddr 10.0.0.3 drop");
    host_filter("gamma", "ip saddr 10.0.0.2 drop");
}

static void heal(void) {
    host_filter("alpha", "");
    host_filter("beta", "");
    host_filter("gamma", "");
}

static muster_status await_log(muster_agent *agent, const char *phrase) {
    log_wait(muster_rank(agent), phrase);
    return MUSTER_OK;
}

static muster_status await_parking(muster_agent *agent, const char *unused) {
    parked_request(0);
    return MUSTER_OK;
}

/* Leaves rank 1 waiting for a request that has reached rank 2. */
static void park_a_call(void) {
    remote_begin(1, step_call, "worker2/park");
    remote_do(2, await_parking, "");
}

static muster_status await_disconnection(muster_agent *agent, const char *unused) {
    latch_wait(&cancelled, 1);
    require(muster_request_cancelled(parked_request(0)) == MUSTER_DISCONNECTED);
    require(latch_count(&parked) == 1);
    return muster_reply(parked_request(0), NULL);
}

static void a_worker_that_is_cut_off_is_declared_dead_and_learns_it_after_healing(void) {
    start_three_hosts(IMPATIENT);
    park_a_call();
    host_filter("alpha", "ip saddr 10.0.0.3 drop");
    host_filter("beta", "ip saddr 10.0.0.3 drop");
    host_filter("gamma", "drop");
    assert_in_doubt(remote_await(1), MUSTER_DIED, "\"worker2\"", "may have run");
    assert_undelivered(remote_do(0, step_call, "worker2/echo"), MUSTER_DIED, "\"worker2\"");
    assert_outcome(remote_do(2, step_meet, ""), MUSTER_STORE_LOST, "silent");

    heal();
    remote_do(2, await_log, "declared this worker dead");
    assert_outcome(remote_do(2, step_meet, ""), MUSTER_EXPELLED);
    assert_undelivered(remote_do(2, step_call, "worker1/echo"), MUSTER_EXPELLED);
    assert_outcome(remote_do(2, step_shutdown, ""), MUSTER_EXPELLED);
    remote_end(2);
    assert_reaches(0, 1);
    remote_finish_job(MUSTER_DIED, "\"worker2\"");
}

static void a_worker_that_stays_cut_off_does_not_wait_for_ever(void) {
    start_three_hosts(IMPATIENT);
    host_filter("alpha", "ip saddr 10.0.0.3 drop");
    host_filter("gamma", "drop");
    assert_outcome(remote_do(2, step_shutdown, ""), MUSTER_STORE_LOST, "silent");
    remote_end(2);
    remote_finish_job(MUSTER_DIED, "\"worker2\"");
}

static void check_the_call_fails_and_the_pair_recovers(void) {
    assert_in_doubt(remote_await(1), MUSTER_DISCONNECTED, "\"worker2\"", "\"park\"",
                    "may have run");
    assert_int_equal(remote_counters(1).pipes_broken, 1);
    heal();
    assert_reaches(1, 2);
    assert_int_equal(remote_counters(1).pipes_dialled + remote_counters(1).pipes_accepted, 2);
    assert_outcome(remote_do(2, await_disconnection, ""), MUSTER_OK);
    assert_reaches(2, 1);
    remote_finish_job(MUSTER_OK, NULL);
}

static void a_pipe_that_is_cut_in_silence_fails_its_calls_and_is_dialled_afresh(void) {
    start_three_hosts(IMPATIENT);
    park_a_call();
    cut_beta_from_gamma();
    check_the_call_fails_and_the_pair_recovers();
}

/* Only the caller gets the reset, so the callee still takes the old pipe for sound. */
static void a_pipe_that_is_reset_fails_its_calls_and_is_dialled_afresh(void) {
    start_three_hosts(IMPATIENT);
    park_a_call();
    host_filter("gamma", "ip saddr 10.0.0.2 " RESET);
    check_the_call_fails_and_the_pair_recovers();
}

static void shutdown_ends_though_a_pipe_stays_cut(void) {
    start_three_hosts(IMPATIENT);
    park_a_call();
    cut_beta_from_gamma();
    assert_in_doubt(remote_await(1), MUSTER_DISCONNECTED, "\"worker2\"");
    remote_finish_job(MUSTER_OK, NULL);
}

static void check_the_peer_is_unreachable(const char *rules, const char *cause) {
    start_three_hosts(IMPATIENT);
    host_filter("gamma", rules);
    assert_undelivered(remote_do(1, step_call, "worker2/echo"), MUSTER_UNREACHABLE, "\"worker2\"",
                       "10.0.0.3:6000", cause);
    heal();
    assert_reaches(1, 2);
    remote_finish_job(MUSTER_OK, NULL);
}

static void a_peer_that_does_not_answer_is_named_with_its_address(void) {
    check_the_peer_is_unreachable("tcp dport 6000 drop", "no answer");
}

static void a_peer_that_refuses_is_named_with_its_address(void) {
    check_the_peer_is_unreachable("tcp dport 6000 " RESET, "refused");
}

static void set_ephemeral_ports(const char *host, const char *range) {
    host_run(host, "echo %s >/proc/sys/net/ipv4/ip_local_port_range", range);
}

/* The one port in the range is the worker's own listener's. */
static void a_call_with_no_port_to_dial_from_says_so_and_can_be_repeated(void) {
    start_three_hosts(STORE);
    set_ephemeral_ports("gamma", "6000 6000");
    assert_undelivered(remote_do(2, step_call, "worker1/echo"), MUSTER_EXHAUSTED,
                       "ip_local_port_range");
    set_ephemeral_ports("gamma", "40000 40001");
    assert_reaches(2, 1);
    remote_finish_job(MUSTER_OK, NULL);
}

/* A connection that is closed the usual way keeps its port from that peer for a minute. */
static void a_worker_that_redials_more_often_than_it_has_ports_still_completes(void) {
    host_plug("alpha", "eth0", "lan", "10.0.0.1/24");
    host_plug("beta", "eth0", "lan", "10.0.0.2/24");
    set_ephemeral_ports("beta", "40000 40003");
    remote_start_job(STORE, ON("alpha", "alpha", "alpha", "beta MUSTER_MAX_PIPES=2"));
    for (int i = 0; i < 30; i++)
        assert_reaches(3, i % 3);
    assert_int_equal(remote_counters(3).pipes_dialled, 30);
    remote_finish_job(MUSTER_OK, NULL);
}

NETWORK_SUITE(TEST(a_worker_that_is_cut_off_is_declared_dead_and_learns_it_after_healing),
              TEST(a_worker_that_stays_cut_off_does_not_wait_for_ever),
              TEST(a_pipe_that_is_cut_in_silence_fails_its_calls_and_is_dialled_afresh),
              TEST(a_pipe_that_is_reset_fails_its_calls_and_is_dialled_afresh),
              TEST(shutdown_ends_though_a_pipe_stays_cut),
              TEST(a_peer_that_does_not_answer_is_named_with_its_address),
              TEST(a_peer_that_refuses_is_named_with_its_address),
              TEST(a_call_with_no_port_to_dial_from_says_so_and_can_be_repeated),
              TEST(a_worker_that_redials_more_often_than_it_has_ports_still_completes))
