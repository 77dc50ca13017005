/* A socket that has all the traffic is withdrawn from epoll, and nothing goes unheard for that. */
#include <errno.h>

#include "tests/transport/fixture.h"

#define turn_until(condition) assert_eventually((mu_loop_turn(&loop), (condition)))

static void withdraw_far(void) {
    connect_streams(&near, &far);
    for (int i = 0; i < 1000 && !loop.withdrawn; i++) {
        stream_send(&near, 1);
        turn_until(far.received == near.sent);
    }
    assert_non_null(loop.withdrawn);
}

static void a_withdrawn_socket_still_ends_a_sleep(void **state) {
    withdraw_far();
    settle();
    assert_null(loop.withdrawn);
    stream_send(&near, 1);
    mu_time deadline = mu_clock() + PATIENCE * MU_SECOND;
    mu_loop_sleep(&loop, deadline);
    assert_true(mu_clock() < deadline);
    run_until(far.received == near.sent);
}

static void trying_to_read_is_an_event_only_if_something_came(void **state) {
    withdraw_far();
    unsigned readables = far.readables;
    assert_false(mu_loop_turn(&loop));
    assert_int_equal(far.readables, readables + 1);
    stream_send(&near, 1);
    assert_eventually(mu_loop_turn(&loop));
    assert_int_equal(far.received, near.sent);
}

static void a_withdrawn_socket_can_be_closed_while_it_is_read(void **state) {
    withdraw_far();
    far.after_read = stream_close;
    stream_send(&near, 1);
    turn_until(!far.link);
    assert_null(loop.withdrawn);
    run_until(near.read_failure);
}

static void a_withdrawn_socket_is_heard_after_another_has_been(void **state) {
    withdraw_far();
    stream_send(&far, 1);
    turn_until(near.received == far.sent);
    stream_send(&near, 1);
    turn_until(far.received == near.sent);
    assert_null(loop.withdrawn);
}

static void a_withdrawn_socket_that_fills_up_learns_of_room(void **state) {
    withdraw_far();
    stream_send(&far, 24 * MIB);
    assert_true(far.blocked);
    run_until(near.received == far.goal);
}

static void a_withdrawn_socket_hears_the_end(void **state) {
    withdraw_far();
    stream_close(&near);
    turn_until(far.read_failure);
    assert_int_equal(far.read_failure, -EPIPE);
}

static void a_withdrawn_socket_can_be_closed(void **state) {
    withdraw_far();
    stream_close(&far);
    assert_null(loop.withdrawn);
    run_until(near.read_failure);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        TEST(a_withdrawn_socket_still_ends_a_sleep),
        TEST(trying_to_read_is_an_event_only_if_something_came),
        TEST(a_withdrawn_socket_can_be_closed_while_it_is_read),
        TEST(a_withdrawn_socket_is_heard_after_another_has_been),
        TEST(a_withdrawn_socket_that_fills_up_learns_of_room),
        TEST(a_withdrawn_socket_hears_the_end),
        TEST(a_withdrawn_socket_can_be_closed),
    };
    kind = MUSTER_TRANSPORT_TCP;
    return cmocka_run_group_tests(tests, NULL, NULL) != 0;
}
