/* When the shared-memory transport makes rings, what they cost, and how it does without them. */
#include <errno.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/resource.h>

#include "rpc/transport/shm_link.h"
#include "tests/support/process.h"
#include "tests/transport/fixture.h"

static bool memfd_fails, mmap_fails;
static unsigned memfd_calls, socket_calls;

/* The linker routes these calls through here. */
#define WRAP(type, name, ...)                                                                      \
    type __real_##name(__VA_ARGS__);                                                               \
    type __wrap_##name(__VA_ARGS__);                                                               \
    type __wrap_##name(__VA_ARGS__)

WRAP(int, memfd_create, const char *name, unsigned flags) {
    memfd_calls++;
    errno = ENOSYS;
    return memfd_fails ? -1 : __real_memfd_create(name, flags);
}

WRAP(void *, mmap, void *at, size_t size, int protection, int flags, int descriptor, off_t offset) {
    return mmap_fails ? MAP_FAILED : __real_mmap(at, size, protection, flags, descriptor, offset);
}

WRAP(ssize_t, send, int descriptor, const void *bytes, size_t size, int flags) {
    socket_calls++;
    return __real_send(descriptor, bytes, size, flags);
}

WRAP(ssize_t, recvmsg, int descriptor, struct msghdr *message, int flags) {
    socket_calls++;
    return __real_recvmsg(descriptor, message, flags);
}

static mu_shm_link *inside(const stream *self) {
    return mu_container(self->link, mu_shm_link, link);
}

/* Runs the timers as if it were time for the client's next sweep, and no I/O. */
static void sweep(void) {
    mu_timer *timer = &inside(&near)->transport->sweep;
    assert_true(timer->armed);
    loop.agenda.now = timer->due;
    mu_agenda_run_timers(&loop.agenda);
    loop.agenda.now = mu_clock();
}

static void write_whole(stream *self, size_t size) {
    assert_int_equal(mu_link_write(self->link, stream_bytes(self->sent), size), size);
    self->goal = self->sent += size;
}

static void offer_ring(void) {
    write_whole(&near, 64 * KIB);
    assert_int_equal(inside(&near)->out.state, MU_SHM_OFFERED);
}

static void take_ring(void) {
    offer_ring();
    settle();
    transfer(&near, &far, 1);
    assert_int_equal(inside(&far)->in.state, MU_SHM_ON_RING);
}

static void a_quiet_link_costs_one_descriptor_and_nothing_else(void **state) {
    int descriptors = process_descriptors();
    connect_streams(&near, &far);
    for (int i = 0; i < 5; i++) {
        write_whole(&near, 100);
        write_whole(&far, 100);
        settle();
    }
    assert_int_equal(far.received, 500);
    assert_int_equal(process_descriptors(), descriptors + 2);
    assert_int_equal(ring_mappings(), 0);
    assert_true(mu_list_empty(&loop.pollers));
    assert_true(mu_agenda_next_timer(&loop.agenda) == MU_NEVER);
}

static void a_burst_of_writes_earns_its_direction_a_ring_and_no_descriptor(void **state) {
    connect_streams(&near, &far);
    int descriptors = process_descriptors();
    for (int i = 0; i < 10000 && inside(&far)->in.state != MU_SHM_ON_RING; i++)
        transfer(&near, &far, 10);
    assert_int_equal(inside(&far)->in.state, MU_SHM_ON_RING);
    assert_int_equal(ring_mappings(), 2);
    assert_int_equal(process_descriptors(), descriptors);
}

static void polled_rings_leave_the_socket_alone(void **state) {
    connect_streams(&near, &far);
    warm_up(&near, &far);
    for (int i = 0; i < 10000; i++) {
        write_whole(&near, 64);
        write_whole(&far, 64);
        near.readables = far.readables = 0;
        mu_loop_turn(&loop);
        assert_true(near.readables && far.readables);
        while (far.received < near.sent || near.received < far.sent)
            stream_read(far.received < near.sent ? &far : &near);
        if (i == 0)
            socket_calls = 0; /* both ends have been rung awake */
    }
    assert_int_equal(socket_calls, 0);
}

static void a_sleeper_is_rung_once(void **state) {
    connect_streams(&near, &far);
    take_ring();
    settle();
    socket_calls = 0;
    for (int i = 0; i < 100; i++)
        write_whole(&near, 64);
    assert_int_equal(socket_calls, 1);
    transfer(&near, &far, 0);
}

static void a_quiet_link_stops_being_polled_and_is_still_heard(void **state) {
    connect_streams(&near, &far);
    warm_up(&near, &far);
    transfer(&near, &far, 1);
    assert_false(mu_list_empty(&loop.pollers));
    assert_eventually((mu_loop_turn(&loop), mu_list_empty(&loop.pollers)));
    transfer(&near, &far, 1);
}

static void a_write_outside_the_loop_leaves_the_bell_on(void **state) {
    connect_streams(&near, &far);
    warm_up(&near, &far);
    write_whole(&near, 1);
    assert_int_equal(inside(&near)->in.ring.memory->reader_asleep, 1);
}

static void an_idle_ring_is_retired_and_made_again(void **state) {
    connect_streams(&near, &far);
    for (int round = 0; round < 3; round++) {
        take_ring();
        sweep();
        assert_int_equal(ring_mappings(), 2);
        sweep();
        settle();
        assert_int_equal(ring_mappings(), 0);
        assert_true(mu_agenda_next_timer(&loop.agenda) == MU_NEVER);
    }
}

static void a_ring_that_was_never_used_is_retired_too(void **state) {
    connect_streams(&near, &far);
    offer_ring();
    settle();
    sweep();
    sweep();
    settle();
    assert_int_equal(ring_mappings(), 0);
    transfer(&near, &far, 100);
}

static void order_holds_when_a_ring_is_retired_unread_and_another_offered(void **state) {
    connect_streams(&near, &far);
    take_ring();
    write_whole(&near, 100 * KIB);
    sweep();
    sweep();
    write_whole(&near, 100);
    offer_ring();
    far.largest_vector = 500;
    transfer(&near, &far, MIB);
    assert_int_equal(ring_mappings(), 2);
}

static void carry_bulk(size_t size) {
    near.link->writing_bulk = far.link->reading_bulk = true;
    transfer(&near, &far, size);
    near.link->writing_bulk = far.link->reading_bulk = false;
}

static void assert_on_ring_of(uint32_t size) {
    assert_int_equal(inside(&far)->in.state, MU_SHM_ON_RING);
    assert_int_equal(inside(&far)->in.ring.size, size);
    assert_int_equal(ring_mappings(), 2);
}

static void bulk_replaces_a_small_ring_once_and_keeps_the_order(void **state) {
    connect_streams(&near, &far);
    take_ring();
    assert_on_ring_of(MU_RING_SMALL);
    write_whole(&near, 100 * KIB); /* still unread when its ring is retired */
    carry_bulk(MU_BULK_SIZE);
    assert_on_ring_of(MU_RING_LARGE);

    memfd_calls = 0;
    transfer(&near, &far, 4 * MIB);
    carry_bulk(4 * MIB);
    assert_int_equal(memfd_calls, 0);
}

static void a_large_ring_is_retired_when_idle_and_not_made_again_for_less(void **state) {
    connect_streams(&near, &far);
    carry_bulk(MU_BULK_SIZE);
    sweep();
    sweep();
    settle();
    assert_int_equal(ring_mappings(), 0);
    take_ring();
    assert_on_ring_of(MU_RING_SMALL);
}

static void bulk_makes_do_with_a_small_ring(void **state) {
    connect_streams(&near, &far);
    struct rlimit before;
    getrlimit(RLIMIT_FSIZE, &before);
    setrlimit(RLIMIT_FSIZE, &(struct rlimit){MU_RING_LARGE, before.rlim_max});
    memfd_calls = 0;
    carry_bulk(MU_BULK_SIZE);
    setrlimit(RLIMIT_FSIZE, &before);
    assert_on_ring_of(MU_RING_SMALL);
    assert_int_equal(memfd_calls, 1);
}

static void a_writer_that_can_make_no_other_ring_keeps_its_own(void **state) {
    connect_streams(&near, &far);
    take_ring();
    memfd_fails = true;
    memfd_calls = 0;
    carry_bulk(MU_BULK_SIZE);
    memfd_fails = false;
    assert_on_ring_of(MU_RING_SMALL);
    assert_int_equal(memfd_calls, 1);
}

static void a_peer_that_does_not_read_costs_one_ring(void **state) {
    stream_open(&near, dial(client, server->address));
    memfd_calls = 0;
    offer_ring();
    for (int i = 0; i < 3; i++) {
        sweep();
        stream_send(&near, MIB);
    }
    assert_int_equal(memfd_calls, 1);
    assert_int_equal(ring_mappings(), 1);
    stream_open(&far, await_link());
    transfer(&near, &far, 0);
}

/* Leaves no room for even one byte from `far`, without earning it a ring. */
static void fill_far_socket(void) {
    inside(&far)->out.next_offer = MU_NEVER;
    stream_send(&far, MIB);
    assert_true(far.blocked);
}

static void a_full_socket_loses_no_answer(void **state) {
    connect_streams(&near, &far);
    fill_far_socket();
    offer_ring();
    stream_read(&far);
    assert_int_equal(inside(&far)->owed, 1 << MU_SHM_ACCEPT);
    run_until(inside(&near)->out.state == MU_SHM_ACCEPTED);
    transfer(&far, &near, 0);
}

static void a_full_socket_loses_no_bell(void **state) {
    connect_streams(&near, &far);
    take_ring();
    stream_send(&near, MIB);
    /* Only the writer's side of the loop gets to rest. */
    mu_agenda_run_actions(&loop.agenda);
    mu_poller *poller = &inside(&near)->transport->poller;
    assert_true(poller->rest(poller));

    fill_far_socket();
    while (far.received < near.sent)
        stream_read(&far);
    assert_int_equal(inside(&far)->owed, 1 << MU_SHM_BELL);
    transfer(&near, &far, 0);
    run_until(!inside(&far)->owed);
    transfer(&far, &near, 0);
}

static void data_survives_a_close_with_a_control_record_unread(void **state) {
    connect_streams(&near, &far);
    offer_ring();
    far.largest_vector = 10;
    stream_read(&far); /* which sends the accept */
    stream_close(&near);
    far.largest_vector = MIB;
    run_until(far.read_failure);
    assert_int_equal(far.received, 64 * KIB);
    assert_int_equal(far.read_failure, -EPIPE);
}

static void assert_stays_on_the_socket(void) {
    transfer(&near, &far, MIB);
    settle();
    memfd_fails = mmap_fails = false;
    restore_descriptors();
    memfd_calls = 0;
    transfer(&near, &far, 4 * MIB);
    assert_int_equal(memfd_calls, 0);
    assert_int_equal(ring_mappings(), 0);

    inside(&near)->out.next_offer = 0; /* much later */
    settle();
    take_ring();
}

static void a_reader_at_its_descriptor_limit_declines(void **state) {
    connect_streams(&near, &far);
    offer_ring();
    exhaust_descriptors();
    assert_stays_on_the_socket();
}

static void a_reader_that_cannot_map_declines(void **state) {
    connect_streams(&near, &far);
    offer_ring();
    mmap_fails = true;
    assert_stays_on_the_socket();
}

static void a_writer_without_a_memfd_does_without(void **state) {
    connect_streams(&near, &far);
    memfd_fails = true;
    assert_stays_on_the_socket();
}

static void a_writer_that_cannot_map_does_without(void **state) {
    connect_streams(&near, &far);
    mmap_fails = true;
    assert_stays_on_the_socket();
}

static void without_memfds_auto_is_tcp_and_shm_says_why_it_fails(void **state) {
    memfd_fails = true;
    mu_transport *fallback = open_transport(&loop, MUSTER_TRANSPORT_AUTO);
    mu_transport *refused = open_transport(&loop, MUSTER_TRANSPORT_SHM);
    memfd_fails = false;
    assert_null(refused);
    assert_error(MUSTER_SYSTEM, "MUSTER_TRANSPORT", "memfd", "not implemented");
    assert_memory_equal(fallback->address, "tcp://127.0.0.1:", 16);
    assert_null(strstr(fallback->address, "shm"));
    close_transport(&fallback);
}

static void a_file_size_limit_raises_no_signal(void **state) {
    connect_streams(&near, &far);
    struct rlimit before;
    getrlimit(RLIMIT_FSIZE, &before);
    setrlimit(RLIMIT_FSIZE, &(struct rlimit){4096, before.rlim_max});
    stream_send(&near, MIB);
    setrlimit(RLIMIT_FSIZE, &before);
    assert_stays_on_the_socket();
}

int main(void) {
    const struct CMUnitTest tests[] = {
        TEST(a_quiet_link_costs_one_descriptor_and_nothing_else),
        TEST(a_burst_of_writes_earns_its_direction_a_ring_and_no_descriptor),
        TEST(polled_rings_leave_the_socket_alone),
        TEST(a_sleeper_is_rung_once),
        TEST(a_quiet_link_stops_being_polled_and_is_still_heard),
        TEST(a_write_outside_the_loop_leaves_the_bell_on),
        TEST(an_idle_ring_is_retired_and_made_again),
        TEST(a_ring_that_was_never_used_is_retired_too),
        TEST(order_holds_when_a_ring_is_retired_unread_and_another_offered),
        TEST(bulk_replaces_a_small_ring_once_and_keeps_the_order),
        TEST(a_large_ring_is_retired_when_idle_and_not_made_again_for_less),
        TEST(bulk_makes_do_with_a_small_ring),
        TEST(a_writer_that_can_make_no_other_ring_keeps_its_own),
        TEST(a_peer_that_does_not_read_costs_one_ring),
        TEST(a_full_socket_loses_no_answer),
        TEST(a_full_socket_loses_no_bell),
        TEST(data_survives_a_close_with_a_control_record_unread),
        TEST(a_reader_at_its_descriptor_limit_declines),
        TEST(a_reader_that_cannot_map_declines),
        TEST(a_writer_without_a_memfd_does_without),
        TEST(a_writer_that_cannot_map_does_without),
        TEST(without_memfds_auto_is_tcp_and_shm_says_why_it_fails),
        TEST(a_file_size_limit_raises_no_signal),
    };
    kind = MUSTER_TRANSPORT_SHM;
    return cmocka_run_group_tests(tests, NULL, NULL) != 0;
}
