/* Requests that no correct member sends, written out as docs/wire.md gives them. */
#include "rpc/collective/group.h"
#include "rpc/wire/bytes.h"
#include "tests/collective/members.h"

enum {
    LENGTH = 100000 /* enough for the ring */
};

/* Sends worker 0 a header about a sum of float32 with root 0, and a tensor of zeros. */
static muster_future *forge(int from, mu_group_header header, size_t size) {
    static char zeros[64];
    unsigned char body[47] = {[44] = header.topic, MU_REDUCE, MUSTER_SUM};
    mu_put64(body, groups[0]->id);
    mu_put64(body + 8, header.sequence);
    mu_put64(body + 16, header.number);
    mu_put64(body + 24, header.terms.size);
    mu_put32(body + 32, (uint32_t)header.sender);
    mu_put32(body + 40, MUSTER_FLOAT32);
    muster_message message = {.body = body,
                              .body_size = sizeof body,
                              .tensors = &(muster_tensor){.data = zeros, .size = size},
                              .tensor_count = 1};
    muster_future *future;
    assert_ok(
        muster_call_async(worker(from), "worker0", "muster.collective", &message, NULL, &future));
    return future;
}

static void nonsense_and_impostors_are_refused_and_leave_the_group_whole(void) {
    start_world(3);
    assert_fails(muster_call(worker(1), "worker0", "muster.collective", NULL, NULL, NULL),
                 MUSTER_PROTOCOL, "not a message of a collective");
    assert_fails(await_status(forge(1, (mu_group_header){.sender = 1, .topic = MU_TOPICS}, 0)),
                 MUSTER_PROTOCOL, "not a message of a collective");
    const int senders[] = {0, 2, 3, INT32_MAX};
    for (size_t i = 0; i < countof(senders); i++) {
        mu_group_header header = {.sender = senders[i], .topic = MU_TOPIC_FAILURE};
        assert_fails(await_status(forge(1, header, 1)), MUSTER_PROTOCOL, "not that neighbour");
    }
    check_a_sum(3);
}

static muster_future *start_reduce(const muster_tensor *tensor) {
    muster_future *future;
    assert_ok(muster_reduce_async(groups[0], tensor, tensor, MUSTER_SUM, 0, NULL, &future));
    return future;
}

/* Worker 0's sum of 16 bytes meets a forgery of worker 1's. */
static void check_break(mu_group_header header, size_t size, const char *phrase) {
    muster_tensor tensor = tensor_new(MUSTER_FLOAT32, 4, 0);
    muster_future *sum = start_reduce(&tensor);
    muster_future_free(forge(1, header, size));
    assert_fails(await_status(sum), MUSTER_PROTOCOL, phrase);
    free(tensor.data);
    disband(2);
    form("world", 2, NULL);
}

static void a_neighbour_that_breaks_the_protocol_breaks_the_group(void) {
    static const char out_of_turn[] = "\"worker1\" sent \"worker0\" a message out of turn";
    start_world(2);
    check_break((mu_group_header){.sender = 1, .terms.size = 16}, 12, "the wrong length");
    check_break((mu_group_header){.sender = 1, .sequence = 5}, 0, out_of_turn);
    check_break((mu_group_header){.sender = 1, .topic = MU_TOPIC_PIECE}, 0, out_of_turn);
    check_break((mu_group_header){.sender = 1, .topic = MU_TOPIC_FAILURE}, 0, "failed");
    check_break((mu_group_header){.sender = 1, .topic = MU_TOPIC_FAILURE, .number = 1ULL << 32}, 0,
                "failed");
    check_a_sum(2);
}

static void a_second_call_from_a_child_is_out_of_turn(void) {
    start_world(2);
    mu_group_header header = {.sender = 1, .terms.size = 16};
    muster_future *first = forge(1, header, 16);
    assert_fails(await_status(forge(1, header, 16)), MUSTER_PROTOCOL, "out of turn");
    assert_fails(await_status(first), MUSTER_PROTOCOL, "out of turn");
}

/* Worker 0 is a leaf here, so it is waiting for its parent's reply, as it may be for a real piece.
 */
static void a_small_collective_takes_no_piece(void) {
    job_start(OPTIONS(.world_size = 2));
    const char *workers[] = {"worker1", "worker0"};
    form("world", 2, &(muster_group_options){.workers = workers, .worker_count = 2});
    muster_tensor tensor = tensor_new(MUSTER_FLOAT32, 4, 0);
    muster_future *sum = start_reduce(&tensor);
    muster_future_free(forge(1, (mu_group_header){.topic = MU_TOPIC_PIECE}, 16));
    assert_fails(await_status(sum), MUSTER_PROTOCOL, "out of turn");
    free(tensor.data);
}

/* In a reduce to worker 0, that one launches nothing, and only waits for worker 1's pieces. */
static void a_piece_must_be_within_the_data_and_whole(void) {
    const struct {
        uint64_t number;
        const char *phrase;
    } cases[] = {{1000, "a piece that was not expected"}, {0, "the wrong length"}};
    job_start(OPTIONS(.world_size = 2));
    for (size_t i = 0; i < countof(cases); i++) {
        form("world", 2, NULL);
        muster_tensor tensor = tensor_new(MUSTER_FLOAT32, LENGTH, 0);
        muster_future *sum = start_reduce(&tensor);
        mu_group_header header = {.sender = 1, .terms.size = tensor.size};
        assert_ok(await_status(forge(1, header, 0)));
        header.topic = MU_TOPIC_PIECE;
        header.number = cases[i].number;
        muster_future_free(forge(1, header, 64));
        assert_fails(await_status(sum), MUSTER_PROTOCOL, cases[i].phrase);
        free(tensor.data);
        disband(2);
    }
}

SUITE(TEST(nonsense_and_impostors_are_refused_and_leave_the_group_whole),
      TEST(a_neighbour_that_breaks_the_protocol_breaks_the_group),
      TEST(a_second_call_from_a_child_is_out_of_turn), TEST(a_small_collective_takes_no_piece),
      TEST(a_piece_must_be_within_the_data_and_whole))
