/* Which transport a dial takes, and two listeners behind one on_pending. */
#include <stdio.h>
#include <string.h>

#include "tests/transport/fixture.h"

static void reopen(muster_transport client_kind, muster_transport server_kind) {
    close_transport(&client);
    close_transport(&server);
    client = open_transport(&loop, client_kind);
    server = open_transport(&loop, server_kind);
}

static void any_two_that_share_a_transport_use_the_best(void **state) {
    for (muster_transport a = MUSTER_TRANSPORT_AUTO; a <= MUSTER_TRANSPORT_SHM; a++) {
        for (muster_transport b = MUSTER_TRANSPORT_AUTO; b <= MUSTER_TRANSPORT_SHM; b++) {
            if (a != b && a != MUSTER_TRANSPORT_AUTO && b != MUSTER_TRANSPORT_AUTO)
                continue;
            reopen(a, b);
            connect_streams(&near, &far);
            assert_int_equal(far.link->same_host,
                             a != MUSTER_TRANSPORT_TCP && b != MUSTER_TRANSPORT_TCP);
            transfer(&near, &far, 100);
            stream_close(&near);
            stream_close(&far);
        }
    }
}

static void two_that_share_none_say_so(void **state) {
    reopen(MUSTER_TRANSPORT_TCP, MUSTER_TRANSPORT_SHM);
    assert_null(dial(client, server->address));
    assert_error(MUSTER_UNREACHABLE, "shm://muster-", "not TCP", "MUSTER_TRANSPORT");
    assert_null(dial(server, client->address));
    assert_error(MUSTER_UNREACHABLE, "tcp://127.0.0.1:", "not shared memory", "MUSTER_TRANSPORT");
}

/* To a dialler, a peer on another host is one whose socket name does not exist. */
static void a_peer_on_another_host_is_dialled_by_tcp_unless_shm_was_asked_for(void **state) {
    char address[2 * MU_ADDRESS_SIZE];
    const char *tcp = strchr(server->address, ' ');
    snprintf(address, sizeof address, "future://x %.*s-gone%s", (int)(tcp - server->address),
             server->address, tcp);
    stream_open(&near, dial(client, address));
    assert_false(near.link->same_host);
    stream_open(&far, await_link());
    transfer(&near, &far, 100);

    mu_transport *shm = open_transport(&loop, MUSTER_TRANSPORT_SHM);
    assert_null(dial(shm, address));
    assert_error(MUSTER_UNREACHABLE, "another host");
    close_transport(&shm);
}

static void a_malformed_address_or_a_name_is_not_dialled(void **state) {
    static const char *const addresses[] = {
        "",
        " ",
        "tcp://",
        "tcp://:",
        "tcp://:0",
        "tcp://:70000",
        "tcp://:1x",
        "tcp://[::1",
        "tcp://127.0.0.1",
        "tcp://localhost:1",
    };
    for (size_t i = 0; i < countof(addresses); i++) {
        assert_null(dial(client, addresses[i]));
        assert_error(MUSTER_UNREACHABLE, "not");
    }
}

static void an_owner_that_takes_one_of_two_is_told_of_the_other(void **state) {
    stream by_shm, by_tcp;
    stream_open(&by_shm, dial(client, server->address));
    stream_open(&by_tcp, dial(client, strchr(server->address, ' ') + 1));
    settle();
    assert_int_equal(pendings, 1);
    stream_open(&near, accept_now(server));
    run_until(pendings == 2);
    stream_open(&far, accept_now(server));
    assert_true(near.link->same_host != far.link->same_host);
    settle();
    assert_int_equal(pendings, 2);
    stream_close(&by_shm);
    stream_close(&by_tcp);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        TEST(any_two_that_share_a_transport_use_the_best),
        TEST(two_that_share_none_say_so),
        TEST(a_peer_on_another_host_is_dialled_by_tcp_unless_shm_was_asked_for),
        TEST(a_malformed_address_or_a_name_is_not_dialled),
        TEST(an_owner_that_takes_one_of_two_is_told_of_the_other),
    };
    kind = MUSTER_TRANSPORT_AUTO;
    return cmocka_run_group_tests(tests, NULL, NULL) != 0;
}
