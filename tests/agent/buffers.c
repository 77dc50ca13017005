/* Who owns a message's memory: copying, lending, and naming a destination. */
#include <sys/mman.h>

#include "tests/support/support.h"

static const size_t sizes[] = {1, 5000, 8 * MIB};
static latch released;

static muster_message *lent(muster_message *message) {
    message->release = latch_callback;
    message->release_context = &released;
    return message;
}

static void scribble_and_free(void *data, size_t size) {
    explicit_bzero(data, size);
    free(data);
}

static bool holds_pattern(const muster_message *message, size_t size, unsigned seed) {
    return message->tensor_count == 1 && message->tensors[0].size == size &&
           pattern_matches(message->tensors[0].data, size, seed);
}

static void a_copied_message_may_be_overwritten_at_once(void) {
    job_start(OPTIONS(.world_size = 2));
    int count = 0;
    for (int from = 0; from < 2; from++)
        for (size_t i = 0; i < countof(sizes); i++) {
            size_t size = sizes[i];
            muster_future *future;
            void *data = pattern_new(size, 1);
            assert_ok(muster_call_async(worker(from), "worker1", "park", TENSOR(data, size), NULL,
                                        &future));
            scribble_and_free(data, size);
            muster_request *request = parked_request(count++);
            assert_true(holds_pattern(muster_request_message(request), size, 1));

            data = pattern_new(size, 2);
            assert_ok(muster_reply(request, TENSOR(data, size)));
            scribble_and_free(data, size);
            const muster_message *result;
            assert_ok(muster_future_wait(future, &result));
            assert_true(holds_pattern(result, size, 2));
            muster_future_free(future);

            data = pattern_new(size, 3);
            assert_ok(
                muster_call_one_way(worker(from), "worker1", "park", TENSOR(data, size), NULL));
            scribble_and_free(data, size);
            request = parked_request(count++);
            assert_true(holds_pattern(muster_request_message(request), size, 3));
            assert_ok(muster_reply(request, NULL));
        }
}

static void a_lent_messages_struct_tensor_array_and_shape_are_not_kept(void) {
    job_start(OPTIONS(.world_size = 2));
    void *data = pattern_new(4 * MIB, 1);
    struct {
        int64_t shape[2];
        muster_tensor tensor;
        muster_message message;
    } parts = {{1024, 1024},
               {data, 4 * MIB, parts.shape, 2, .dtype = MUSTER_INT32},
               {.tensors = &parts.tensor, .tensor_count = 1, .lend = true}};
    muster_future *future;
    assert_ok(muster_call_async(worker(0), "worker1", "echo", &parts.message, NULL, &future));
    explicit_bzero(&parts, sizeof parts);

    const muster_message *result;
    assert_ok(muster_future_wait(future, &result));
    free(data);
    assert_true(holds_pattern(result, 4 * MIB, 1));
    assert_int_equal(result->tensors[0].shape[1], 1024);
    muster_future_free(future);
}

static void release_runs_once_however_a_call_ends(void) {
    job_start(OPTIONS(.world_size = 2));
    static char data[8 * MIB];
    int expected = 0, parks = 0;
    for (int from = 0; from < 2; from++)
        for (size_t i = 0; i < countof(sizes); i++) {
            muster_agent *agent = worker(from);
            muster_message *message = lent(TENSOR(data, sizes[i]));
            assert_ok(muster_call(agent, "worker1", "echo", message, NULL, NULL));
            assert_ok(muster_call_one_way(agent, "worker1", "echo", message, NULL));

            muster_future *future;
            assert_ok(muster_call_async(agent, "worker1", "absent", message, NULL, &future));
            assert_fails(await_status(future), MUSTER_NO_FUNCTION);
            assert_ok(muster_call_async(agent, "worker1", "name", message, NULL, &future));
            muster_future_cancel(future);
            muster_future_free(future);

            future = start_call(agent, "worker1", "park", "");
            assert_ok(muster_reply(parked_request(parks++), message));
            assert_ok(await_status(future));

            future = start_call(agent, "worker1", "park", "");
            muster_request *request = parked_request(parks++);
            muster_future_cancel(future);
            muster_future_free(future);
            assert_eventually(muster_request_cancelled(request) != MUSTER_OK);
            assert_ok(muster_reply(request, message));

            assert_fails(muster_call_one_way(agent, "worker1", "", message, NULL), MUSTER_INVALID);
            latch_wait(&released, expected += 6);
        }
    job_finish(MUSTER_OK, NULL);
    assert_int_equal(latch_count(&released), expected);
}

enum {
    BULK = 48 << 20
};

static void *map_bulk(void) {
    void *data = mmap(NULL, BULK, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    assert_true(data != MAP_FAILED);
    return data;
}

/* Unlike munmap(), this keeps the addresses from being used again, so any later touch faults. */
static void revoke_bulk(void *data) {
    assert_int_equal(mprotect(data, BULK, PROT_NONE), 0);
}

static child start_with_a_stopped_server(void) {
    child server = child_start_job(OPTIONS(.world_size = 2), "server");
    assert_ok(call(worker(0), "worker1", "echo", ""));
    child_stop(server);
    return server;
}

static void a_call_that_times_out_while_being_sent_lets_go_of_its_buffer(void) {
    child server = start_with_a_stopped_server();
    muster_future *before = start_call(worker(0), "worker1", "echo", "before");

    /* The handler of "block" would hold up the shutdown if half a request ever ran. */
    void *first = map_bulk(), *second = map_bulk();
    muster_future *future;
    assert_ok(muster_call_async(worker(0), "worker1", "block", lent(TENSOR(first, BULK)),
                                WITHIN(0.2), &future));
    assert_fails(await_status(future), MUSTER_TIMED_OUT);
    revoke_bulk(first);
    latch_wait(&released, 1);
    assert_fails(
        muster_call(worker(0), "worker1", "block", TENSOR(second, BULK), WITHIN(0.1), NULL),
        MUSTER_TIMED_OUT);
    revoke_bulk(second);

    child_continue(server);
    assert_string_equal(await_text(before), "before");
    assert_string_equal(ask(worker(0), "worker1", "echo", "after"), "after");
    child_finish_job(server);
    assert_int_equal(latch_count(&released), 1);
}

static void a_lent_buffer_is_not_copied_and_returns_when_the_agent_is_freed(void) {
    child server = start_with_a_stopped_server();
    size_t before = process_resident_bytes();
    assert_ok(
        muster_call_one_way(worker(0), "worker1", "echo", lent(TENSOR(map_bulk(), BULK)), NULL));
    assert_true(process_resident_bytes() < before + BULK / 2);
    assert_int_equal(latch_count(&released), 0);
    job_abandon();
    assert_int_equal(latch_count(&released), 1);
    child_kill(server);
}

static void a_replys_tensors_land_where_the_caller_says(void) {
    job_start(OPTIONS(.world_size = 2));
    for (int from = 0; from < 2; from++)
        for (size_t i = 0; i < countof(sizes); i++) {
            size_t size = sizes[i];
            char *data = pattern_new(size, 1), *room = calloc(size + 2, 1);
            muster_tensor tensors[3], into[2] = {[1] = {.data = room + 1, .size = size + 1}};
            tensors[0] = tensors[1] = tensors[2] = (muster_tensor){.data = data, .size = size};
            muster_message message = {.tensors = tensors, .tensor_count = 3}, *result;
            muster_call_options options = {.into = into, .into_count = 2};
            assert_ok(muster_call(worker(from), "worker1", "echo", &message, &options, &result));
            assert_ptr_equal(result->tensors[1].data, room + 1);
            for (int k = 0; k < 3; k++) {
                assert_int_equal(result->tensors[k].size, size);
                assert_true(pattern_matches(result->tensors[k].data, size, 1));
            }
            assert_true(room[0] == 0 && room[size + 1] == 0);
            muster_result_free(result);

            into[1].size = size - 1;
            room[size] = 'x';
            assert_may_have_run(
                muster_call(worker(from), "worker1", "echo", &message, &options, NULL),
                MUSTER_TOO_LARGE);
            assert_int_equal(room[size], 'x');
            free(room);
            free(data);
        }
    assert_int_equal(counters(0).pipes_broken, 0);
}

static void a_destination_is_not_touched_after_its_call_is_cancelled(void) {
    job_start(OPTIONS(.world_size = 2));
    muster_tensor into = {.data = map_bulk(), .size = BULK};
    muster_future *future;
    assert_ok(muster_call_async(worker(0), "worker1", "park", NULL,
                                &(muster_call_options){.into = &into, .into_count = 1}, &future));
    assert_ok(muster_reply(parked_request(0), lent(TENSOR(map_bulk(), BULK))));
    assert_eventually(counters(0).bytes_received > MIB);
    muster_future_cancel(future);
    await_status(future);
    revoke_bulk(into.data);
    latch_wait(&released, 1);
    assert_string_equal(ask(worker(0), "worker1", "echo", "after"), "after");
    assert_int_equal(counters(0).pipes_broken, 0);
}

static latch placed;
static char placed_for[32];

static void place_the_first(muster_placement *placement, void *context) {
    snprintf(placed_for, sizeof placed_for, "%s", placement->caller);
    require(placement->tensors[0].size <= BULK && !placement->tensors[0].data);
    placement->tensors[0].data = context;
    placement->release = latch_callback;
    placement->release_context = &released;
    latch_raise(&placed);
}

static void *serve_with_a_place(muster_agent *agent) {
    void *room = map_bulk();
    assert_ok(muster_register(agent, "placed", park_handler, room,
                              &(muster_handler_options){.place = place_the_first}));
    return room;
}

static void a_requests_tensors_land_where_the_handler_says(void) {
    job_start(OPTIONS(.world_size = 2));
    void *room = serve_with_a_place(worker(1));
    for (int i = 0; i < 6; i++) {
        size_t size = sizes[i % 3];
        void *data = pattern_new(size, (unsigned)i);
        muster_tensor tensors[] = {{.data = data, .size = size}, {.data = data, .size = size}};
        muster_future *future;
        assert_ok(muster_call_async(worker(i / 3), "worker1", "placed",
                                    &(muster_message){.tensors = tensors, .tensor_count = 2}, NULL,
                                    &future));
        const muster_message *message = muster_request_message(parked_request(i));
        assert_string_equal(placed_for, name_of(i / 3));
        assert_ptr_equal(message->tensors[0].data, room);
        assert_true(pattern_matches(room, size, (unsigned)i));
        assert_true(pattern_matches(message->tensors[1].data, size, (unsigned)i));
        assert_int_equal(latch_count(&released), i);

        echo_handler(parked_request(i), NULL);
        latch_wait(&released, i + 1);
        memset(room, 0, size);
        const muster_message *result;
        assert_ok(muster_future_wait(future, &result));
        assert_true(pattern_matches(result->tensors[0].data, size, (unsigned)i));
        muster_future_free(future);
        free(data);
    }
}

/* Killed as soon as the start of its request has arrived. */
static void half_sender(void) {
    muster_agent *agent = role_join();
    role_hear();
    muster_call(agent, "worker0", "placed", TENSOR(map_bulk(), BULK), NULL, NULL);
}

static pid_t victim;

static void place_and_kill(muster_placement *placement, void *context) {
    place_the_first(placement, context);
    require(kill(victim, SIGKILL) == 0);
}

static void a_place_is_released_when_its_request_never_arrives_whole(void) {
    child sender = child_start_job(OPTIONS(.world_size = 2), "half_sender");
    victim = sender.pid;
    assert_ok(muster_register(worker(0), "placed", park_handler, map_bulk(),
                              &(muster_handler_options){.place = place_and_kill}));
    child_tell(sender, 0);
    latch_wait(&released, 1);
    child_kill(sender);
    assert_int_equal(counters(0).requests_served, 0);
    job_finish(MUSTER_DIED, "worker1");
    assert_int_equal(latch_count(&released), 1);
}

static void a_retained_message_outlives_its_request_and_its_agent(void) {
    job_start(OPTIONS(.world_size = 2));
    muster_message *kept[countof(sizes)];
    for (size_t i = 0; i < countof(sizes); i++) {
        void *data = pattern_new(sizes[i], i);
        assert_ok(muster_call_one_way(worker(0), "worker1", "park", TENSOR(data, sizes[i]), NULL));
        free(data);
        muster_request *request = parked_request(i);
        assert_true(muster_request_is_one_way(request));
        assert_ok(muster_request_retain_message(request, &kept[i]));
        muster_result_free(kept[i]);
        assert_true(holds_pattern(muster_request_message(request), sizes[i], i));
        assert_ok(muster_request_retain_message(request, &kept[i]));
        assert_ptr_equal(kept[i]->tensors, muster_request_message(request)->tensors);
        assert_ok(muster_reply(request, NULL));
    }
    job_finish(MUSTER_OK, NULL);
    for (size_t i = 0; i < countof(sizes); i++) {
        assert_true(holds_pattern(kept[i], sizes[i], i));
        muster_result_free(kept[i]);
    }
}

SUITE(ROLE(half_sender), PIPE_TEST(a_copied_message_may_be_overwritten_at_once),
      PIPE_TEST(a_lent_messages_struct_tensor_array_and_shape_are_not_kept),
      PIPE_TEST(release_runs_once_however_a_call_ends),
      PIPE_TEST(a_call_that_times_out_while_being_sent_lets_go_of_its_buffer),
      PIPE_TEST(a_lent_buffer_is_not_copied_and_returns_when_the_agent_is_freed),
      PIPE_TEST(a_replys_tensors_land_where_the_caller_says),
      PIPE_TEST(a_destination_is_not_touched_after_its_call_is_cancelled),
      PIPE_TEST(a_requests_tensors_land_where_the_handler_says),
      PIPE_TEST(a_place_is_released_when_its_request_never_arrives_whole),
      PIPE_TEST(a_retained_message_outlives_its_request_and_its_agent))
