/* A shared-memory peer that breaks the rules costs its own link and nothing more. The peer is a
 * real link, whose socket and rings the tests write to behind its back. */
#include <errno.h>
#include <fcntl.h>
#include <sys/mman.h>
#include <unistd.h>

#include "rpc/transport/shm_link.h"
#include "tests/transport/fixture.h"

static mu_shm_link *peer;

static void reconnect(void) {
    stream_close(&near);
    stream_close(&far);
    connect_streams(&near, &far);
    peer = mu_container(near.link, mu_shm_link, link);
}

static void assert_refused(void) {
    near.deaf = true;
    run_until(far.read_failure);
    assert_int_equal(far.read_failure, -EPROTO);
    assert_int_equal(mu_link_write(far.link, "x", 1), -EPROTO);
    unsigned before = far.readables;
    run_until(far.readables > before + 3);
}

static void a_record_out_of_place_is_refused(void **state) {
    static const struct {
        mu_shm_record type;
        size_t size;
        bool on_ring;
    } cases[] = {
        {0, 0, false},
        {MU_SHM_RETIRE + 1, 0, false},
        {MU_SHM_DATA, 0, false},
        {MU_SHM_BELL, 1, false},
        {MU_SHM_ACCEPT, 0, false},
        {MU_SHM_DECLINE, 0, false},
        {MU_SHM_SWITCH, 0, false},
        {MU_SHM_RETIRE, 0, false},
        {MU_SHM_DATA, 1, true},
        {MU_SHM_OFFER, 0, true},
        {MU_SHM_SWITCH, 0, true},
        {MU_SHM_DECLINE, 0, true},
    };
    for (size_t i = 0; i < countof(cases); i++) {
        reconnect();
        if (cases[i].on_ring)
            warm_up(&near, &far);
        /* Each brings a descriptor, which must not leak. */
        assert_true(mu_shm_send(peer, cases[i].type, cases[i].size, loop.alarm));
        assert_refused();
    }
}

static void an_oversized_record_is_refused(void **state) {
    static const unsigned char record[2 + MU_SHM_MAX_DATA] = {MU_SHM_DATA};
    reconnect();
    assert_int_equal(send(peer->socket.descriptor, record, sizeof record, 0), sizeof record);
    assert_refused();
}

static mu_shm_record answer_to_offer(int descriptor) {
    near.deaf = true;
    assert_true(mu_shm_send(peer, MU_SHM_OFFER, 0, descriptor));
    close(descriptor);
    unsigned char answer;
    run_until(recv(peer->socket.descriptor, &answer, 1, 0) == 1);
    return answer;
}

static int make_memfd(off_t size, int seals) {
    int descriptor = memfd_create("muster-ring", MFD_ALLOW_SEALING);
    assert_int_equal(ftruncate(descriptor, size), 0);
    assert_int_equal(fcntl(descriptor, F_ADD_SEALS, seals), 0);
    return descriptor;
}

static void memory_that_could_fault_is_declined(void **state) {
    int seals = F_SEAL_SHRINK | F_SEAL_GROW | F_SEAL_SEAL;
    off_t size = sizeof(mu_ring_memory) + MU_RING_SMALL;
    reconnect();
    assert_int_equal(answer_to_offer(make_memfd(size, 0)), MU_SHM_DECLINE);
    assert_int_equal(answer_to_offer(make_memfd(size, seals & ~F_SEAL_SHRINK)), MU_SHM_DECLINE);
    assert_int_equal(answer_to_offer(make_memfd(size, seals | F_SEAL_WRITE)), MU_SHM_DECLINE);
    assert_int_equal(answer_to_offer(make_memfd(4096, seals)), MU_SHM_DECLINE);
    assert_int_equal(answer_to_offer(make_memfd(2 * size, seals)), MU_SHM_DECLINE);
    assert_int_equal(answer_to_offer(make_memfd(0, seals)), MU_SHM_DECLINE);
    assert_int_equal(answer_to_offer(make_memfd(size + ((off_t)1 << 32), seals)), MU_SHM_DECLINE);
    assert_int_equal(answer_to_offer(open("/dev/null", O_RDWR)), MU_SHM_DECLINE);
    assert_int_equal(ring_mappings(), 0);
    transfer(&near, &far, 100);
    assert_int_equal(answer_to_offer(make_memfd(size, seals)), MU_SHM_ACCEPT);
    assert_int_equal(ring_mappings(), 1);
}

static void forge_length(uint32_t length) {
    mu_ring *ring = &peer->out.ring;
    ring->memory->words[ring->position % MU_RING_SMALL / sizeof length] = length;
    mu_shm_signal(peer, MU_SHM_BELL);
}

static void a_length_beyond_a_record_is_refused(void **state) {
    static const uint32_t lengths[] = {MU_RING_MAX_RECORD, MU_RING_SMALL, 1u << 31, UINT32_MAX};
    for (size_t i = 0; i < countof(lengths); i++) {
        reconnect();
        warm_up(&near, &far);
        forge_length(lengths[i]);
        assert_refused();
        assert_int_equal(far.received, near.sent);
    }
}

static void a_length_beyond_the_end_of_the_ring_is_refused(void **state) {
    reconnect();
    warm_up(&near, &far);
    while ((peer->out.ring.position + MU_RING_LINE) % MU_RING_SMALL)
        transfer(&near, &far, 1);
    forge_length(MU_RING_LINE);
    assert_refused();
}

static void a_cursor_that_cannot_be_is_refused(void **state) {
    static const int32_t errors[] = {1, -MU_RING_SMALL, 2 * MU_RING_SMALL, INT32_MIN};
    for (size_t i = 0; i < countof(errors); i++) {
        reconnect();
        warm_up(&near, &far);
        near.deaf = true;
        peer->in.ring.memory->cursor += (uint32_t)errors[i];
        stream_send(&far, MIB);
        assert_refused();
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        TEST(a_record_out_of_place_is_refused),
        TEST(an_oversized_record_is_refused),
        TEST(memory_that_could_fault_is_declined),
        TEST(a_length_beyond_a_record_is_refused),
        TEST(a_length_beyond_the_end_of_the_ring_is_refused),
        TEST(a_cursor_that_cannot_be_is_refused),
    };
    kind = MUSTER_TRANSPORT_SHM;
    return cmocka_run_group_tests(tests, NULL, NULL) != 0;
}
