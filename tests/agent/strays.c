/* Connections to the job's own worker and store from things that are not its members. */
#include <sys/socket.h>

#include "tests/support/support.h"

/* The store's and worker0's. */
static int ports[2];

static void start_two_workers(void) {
    job_open(OPTIONS(.elastic = MUSTER_ON));
    job_add(0);
    job_join();
    ports[0] = job_store_port();
    ports[1] = socket_find_listener(ports[0]);
    job_add(1);
    job_join();
    assert_ok(call(worker(1), "worker0", "echo", ""));
}

static void check_undisturbed(void) {
    assert_int_equal(counters(0).requests_served, 1);
    assert_ok(call(worker(1), "worker0", "echo", ""));
    assert_int_equal(counters(0).pipes_accepted, 1);
    job_run(meet, MUSTER_OK, NULL);
}

static void expect_hang_up(int connection, const void *bytes, size_t size) {
    send(connection, bytes, size, MSG_NOSIGNAL);
    assert_true(socket_hung_up(connection));
    close(connection);
}

static void a_port_scan_leaves_nothing_behind(void) {
    start_two_workers();
    int descriptors = process_descriptors();
    for (int i = 0; i < 200; i++) {
        int connection = socket_connect(ports[i % 2]);
        struct linger reset = {.l_onoff = i / 2 % 2};
        setsockopt(connection, SOL_SOCKET, SO_LINGER, &reset, sizeof reset);
        close(connection);
    }
    check_undisturbed();
    assert_eventually(process_descriptors() == descriptors);
}

static void an_http_request_or_noise_is_hung_up_on(void) {
    start_two_workers();
    static const char request[] = "GET /metrics HTTP/1.1\r\nHost: localhost\r\n\r\n";
    void *noise = pattern_new(4096, 1);
    for (int i = 0; i < 2; i++) {
        expect_hang_up(socket_connect(ports[i]), request, sizeof request - 1);
        expect_hang_up(socket_connect(ports[i]), noise, 4096);
    }
    free(noise);
    check_undisturbed();
}

/* Returns a connection on which greetings have been exchanged, and the proof of the token is due.
 * Ours is the acceptor's own with the role changed. */
static int greet(int port) {
    int connection = socket_connect(port);
    unsigned char greeting[GREETING_SIZE];
    assert_int_equal(recv(connection, greeting, sizeof greeting, MSG_WAITALL), sizeof greeting);
    greeting[GREETING_ROLE] ^= 1;
    assert_int_equal(send(connection, greeting, sizeof greeting, MSG_NOSIGNAL), sizeof greeting);
    return connection;
}

static void a_huge_length_is_hung_up_on_and_reserves_no_memory(void) {
    start_two_workers();
    size_t before = process_resident_bytes();
    unsigned char length[64];
    memset(length, 0x7f, sizeof length);
    for (int i = 0; i < 2; i++) {
        expect_hang_up(socket_connect(ports[i]), length, sizeof length);
        expect_hang_up(greet(ports[i]), length, sizeof length);
    }
    assert_true(process_resident_bytes() < before + 16 * MIB);
    check_undisturbed();
}

static void a_wrong_proof_of_the_token_is_hung_up_on(void) {
    start_two_workers();
    static const unsigned char no_payload_and_a_zero_proof[64];
    for (int i = 0; i < 2; i++)
        expect_hang_up(greet(ports[i]), no_payload_and_a_zero_proof,
                       sizeof no_payload_and_a_zero_proof);
    check_undisturbed();
}

static void silent_connections_are_closed_and_keep_nobody_out_meanwhile(void) {
    job_open(OPTIONS(.elastic = MUSTER_ON, .max_pipes = 2));
    job_add(0);
    job_join();
    ports[0] = job_store_port();
    ports[1] = socket_find_listener(ports[0]);
    int silent[16];
    for (size_t i = 0; i < countof(silent); i++)
        silent[i] = socket_connect(ports[i % 2]);

    job_add(1);
    job_join();
    assert_ok(muster_call(worker(1), "worker0", "echo", NULL, WITHIN(PATIENCE), NULL));
    for (size_t i = 0; i < countof(silent); i++)
        expect_hang_up(silent[i], "", 0);
    check_undisturbed();
}

/* A worker greets a connection when it takes it. */
static void a_crowd_of_silent_connections_is_taken_only_as_the_oldest_are_dropped(void) {
    start_two_workers();
    int silent[256 + 1];
    char greeting[GREETING_SIZE];
    for (size_t i = 0; i < countof(silent); i++) {
        silent[i] = socket_connect(ports[1]);
        assert_int_equal(recv(silent[i], greeting, sizeof greeting, MSG_WAITALL), sizeof greeting);
    }
    assert_int_equal(recv(silent[0], greeting, sizeof greeting, MSG_DONTWAIT), 0);
    check_undisturbed();
    for (size_t i = 0; i < countof(silent); i++)
        close(silent[i]);
}

SUITE(TCP_TEST(a_crowd_of_silent_connections_is_taken_only_as_the_oldest_are_dropped),
      TCP_TEST(a_port_scan_leaves_nothing_behind), TCP_TEST(an_http_request_or_noise_is_hung_up_on),
      TCP_TEST(a_huge_length_is_hung_up_on_and_reserves_no_memory),
      TCP_TEST(a_wrong_proof_of_the_token_is_hung_up_on),
      TCP_TEST(silent_connections_are_closed_and_keep_nobody_out_meanwhile))
