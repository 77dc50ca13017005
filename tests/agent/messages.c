/* What a message can hold, and that it arrives as it was sent. */
#include "tests/support/support.h"

/* Echoes through worker1, and checks all that is promised of a received message. */
static void check_echo(int from, const muster_message *sent) {
    muster_message *result;
    assert_ok(muster_call(worker(from), "worker1", "echo", sent, NULL, &result));
    assert_int_equal(result->body_size, sent->body_size);
    assert_true(!sent->body_size || memcmp(result->body, sent->body, sent->body_size) == 0);
    assert_int_equal(((const char *)result->body)[result->body_size], 0);
    assert_int_equal(result->tensor_count, sent->tensor_count);
    for (size_t i = 0; i < sent->tensor_count; i++) {
        const muster_tensor *got = &result->tensors[i], *expected = &sent->tensors[i];
        assert_int_equal(got->size, expected->size);
        assert_int_equal(got->dtype, expected->dtype);
        assert_in_range(got->device, 0, MUSTER_DEVICE_CPU);
        assert_int_equal(got->dimensions, expected->dimensions);
        for (int k = 0; k < got->dimensions; k++)
            assert_int_equal(got->shape[k], expected->shape[k]);
        assert_int_equal((uintptr_t)got->data % 64, 0);
        if (got->size) {
            assert_ptr_not_equal(got->data, expected->data);
            assert_true(memcmp(got->data, expected->data, got->size) == 0);
            memset(got->data, 0, got->size);
        }
    }
    muster_result_free(result);
}

static void check_sizes(int from, size_t largest) {
    job_start(OPTIONS(.world_size = 2));
    char *data = pattern_new(largest + 64, 1);
    size_t skew = 0;
    for (size_t power = 1; power <= largest; power *= 2)
        for (size_t size = power - 1; size <= power + 1; size++, skew = (skew + 1) % 63) {
            check_echo(from, &(muster_message){.body = data + skew, .body_size = size});
            check_echo(from, TENSOR(data + skew, size));
        }
    free(data);
}

static void every_power_of_two_and_its_neighbours_arrive_intact(void) {
    check_sizes(0, (SANITIZED ? 8 : 32) * MIB);
}

static void every_size_arrives_intact_at_oneself(void) {
    check_sizes(1, 4 * MIB);
}

static void a_body_and_a_tensor_arrive_intact_however_they_are_split(void) {
    job_start(OPTIONS(.world_size = 2));
    char *data = pattern_new(MIB, 1);
    for (size_t body = 0; body < MIB; body = body * 3 + 1)
        for (size_t size = 0; size < MIB; size = size * 5 + 3) {
            muster_message *message = TENSOR(data + 1, size);
            message->body = data;
            message->body_size = body;
            check_echo(0, message);
        }
    free(data);
}

static void the_most_tensors_arrive_with_empty_ones_among_them(void) {
    job_start(OPTIONS(.world_size = 2));
    char *data = pattern_new(MIB, 2);
    static muster_tensor tensors[MUSTER_MAX_TENSORS + 1];
    for (size_t i = 0; i < countof(tensors); i++)
        if (i % 5)
            tensors[i] = (muster_tensor){.data = data + i, .size = i % 1000 == 1 ? 70000 : i % 97};
    const size_t counts[] = {1, 2, 1023, 1024, 1025, MUSTER_MAX_TENSORS};
    for (size_t i = 0; i < countof(counts); i++)
        check_echo(0, &(muster_message){.tensors = tensors, .tensor_count = counts[i]});

    muster_message too_many = {.tensors = tensors, .tensor_count = countof(tensors)};
    assert_not_sent(muster_call(worker(0), "worker1", "echo", &too_many, NULL, NULL),
                    MUSTER_TOO_LARGE, "65535");

    static const int64_t empty_shape[MUSTER_MAX_DIMENSIONS];
    for (size_t i = 0; i < countof(tensors); i++)
        tensors[i] = (muster_tensor){.shape = empty_shape, .dimensions = MUSTER_MAX_DIMENSIONS};
    check_echo(0, &(muster_message){.tensors = tensors, .tensor_count = 7900});
    too_many.tensor_count = 8000;
    assert_not_sent(muster_call(worker(0), "worker1", "echo", &too_many, NULL, NULL),
                    MUSTER_TOO_LARGE, "describing the tensors", "4194304");
    free(data);
}

static void shapes_and_dtypes_arrive(void) {
    job_start(OPTIONS(.world_size = 2));
    void *data = pattern_new(KIB, 3);
    int64_t ones[MUSTER_MAX_DIMENSIONS];
    for (size_t i = 0; i < countof(ones); i++)
        ones[i] = 1;
    const muster_tensor tensors[] = {
        {data, 96, (int64_t[]){2, 3, 4}, 3, MUSTER_FLOAT32, .device = MUSTER_DEVICE_CPU},
        {data, 8, .dtype = MUSTER_FLOAT64},
        {data, 10, (int64_t[]){5}, 1, .dtype = MUSTER_BFLOAT16},
        {data, 7, (int64_t[]){7}, 1, .dtype = MUSTER_BOOL},
        {NULL, 0, (int64_t[]){INT64_C(1) << 40, 0}, 2, .dtype = MUSTER_INT64},
        {data, 2, ones, MUSTER_MAX_DIMENSIONS, .dtype = MUSTER_INT16},
        {data, 48, (int64_t[]){3}, 1, .dtype = MUSTER_DTYPE(2, 32, 4)},
    };
    for (int from = 0; from < 2; from++)
        check_echo(from, &(muster_message){.tensors = tensors, .tensor_count = countof(tensors)});
    assert_int_equal(MUSTER_DTYPE_CODE(tensors[6].dtype), 2);
    assert_int_equal(MUSTER_DTYPE_BITS(tensors[6].dtype), 32);
    assert_int_equal(MUSTER_DTYPE_LANES(tensors[6].dtype), 4);
    free(data);
}

static muster_status send_message(muster_message message) {
    return muster_call(worker(0), "worker1", "echo", &message, NULL, NULL);
}

static void a_message_that_makes_no_sense_is_refused(void) {
    job_start(OPTIONS(.world_size = 2));
    static char data[64];
    static const int64_t zeros[MUSTER_MAX_DIMENSIONS + 1];
    const muster_tensor tensors[] = {
        {.size = 8},
        {data, 20, (int64_t[]){2, 3}, 2, .dtype = MUSTER_FLOAT32},
        {data, 24, (int64_t[]){-2, -3}, 2, .dtype = MUSTER_FLOAT32},
        {data, 0, (int64_t[]){INT64_C(1) << 32, INT64_C(1) << 32}, 2, .dtype = MUSTER_UINT8},
        {data, 4, NULL, 1, .dtype = MUSTER_FLOAT32},
        {data, 4, zeros, -1, .dtype = MUSTER_FLOAT32},
        {data, 0, zeros, MUSTER_MAX_DIMENSIONS + 1, .dtype = MUSTER_FLOAT32},
    };
    for (size_t i = 0; i < countof(tensors); i++)
        assert_not_sent(send_message((muster_message){.tensors = &tensors[i], .tensor_count = 1}),
                        MUSTER_INVALID, "tensor");
    assert_not_sent(send_message((muster_message){.body_size = 1}), MUSTER_INVALID);
    assert_not_sent(send_message((muster_message){.tensor_count = 1}), MUSTER_INVALID);
    assert_int_equal(counters(1).requests_served, 0);
}

/* The address is never valid on the CPU. */
static const muster_message on_device = {
    .tensors = &(muster_tensor){.data = (void *)16, .size = 64, .device = 2}, .tensor_count = 1};

static void a_tensor_in_device_memory_is_refused(void) {
    job_start(OPTIONS(.world_size = 2));
    assert_not_sent(send_message(on_device), MUSTER_INVALID, "CPU");

    muster_future *future = start_call(worker(0), "worker1", "park", "");
    assert_fails(muster_reply(parked_request(0), &on_device), MUSTER_INVALID, "CPU");
    assert_may_have_run(await_status(future), MUSTER_INVALID, "CPU");
}

static void a_destination_that_cannot_be_used_is_refused(void) {
    job_start(OPTIONS(.world_size = 2));
    muster_tensor into[2] = {[1] = *on_device.tensors};
    muster_call_options options = {.into = into, .into_count = 2};
    assert_not_sent(muster_call(worker(0), "worker1", "echo", NULL, &options, NULL), MUSTER_INVALID,
                    "into[1] is not in CPU memory");
    into[1] = (muster_tensor){.reserved = {1}};
    assert_not_sent(muster_call(worker(0), "worker1", "echo", NULL, &options, NULL), MUSTER_INVALID,
                    "reserved");
}

static char too_large[2 * MIB];

/* Only worker0 has a limit. */
static void start_with_a_limit(void) {
    job_open(OPTIONS(.world_size = 2, .max_message_size = MIB));
    job_add(0);
    job_options.max_message_size = 0;
    job_add(1);
    job_join();
}

static void a_request_past_either_ends_limit_is_not_sent(void) {
    start_with_a_limit();
    for (int from = 0; from < 2; from++) {
        assert_not_sent(muster_call(worker(from), name_of(1 - from), "echo",
                                    TENSOR(too_large, sizeof too_large), NULL, NULL),
                        MUSTER_TOO_LARGE, "max_message_size");
        assert_int_equal(counters(1 - from).requests_served, 0);
        assert_ok(muster_call(worker(from), name_of(1 - from), "echo", TENSOR(too_large, MIB / 2),
                              NULL, NULL));
    }
    assert_int_equal(counters(0).pipes_broken, 0);
}

static void a_reply_past_either_ends_limit_fails_that_call_alone(void) {
    start_with_a_limit();
    for (int from = 0; from < 2; from++) {
        muster_future *future = start_call(worker(from), name_of(1 - from), "park", "");
        assert_fails(muster_reply(parked_request(from), TENSOR(too_large, sizeof too_large)),
                     from == 0 ? MUSTER_OK : MUSTER_TOO_LARGE);
        assert_may_have_run(await_status(future), MUSTER_TOO_LARGE, "max_message_size");
        assert_ok(call(worker(from), name_of(1 - from), "echo", ""));
    }
    assert_int_equal(counters(0).pipes_broken, 0);
}

#define BULK ((SANITIZED ? 32 : 128) * MIB)

static void *bulk;
static latch completions;

static void answer_large_then_small(muster_request *request, void *context) {
    muster_message *large = TENSOR(bulk, BULK);
    large->lend = true;
    require_ok(muster_reply(parked_request(0), large));
    require_ok(muster_reply(request, TEXT("small")));
}

static void note_place(muster_future *future, void *context) {
    require_ok(muster_future_wait(future, NULL));
    require(latch_raise(&completions) == (intptr_t)context);
}

static void a_small_reply_overtakes_a_large_one(void) {
    job_start(OPTIONS(.world_size = 2));
    bulk = calloc(1, BULK);
    serve(worker(1), "both", answer_large_then_small, MUSTER_INLINE);
    muster_call_options options = {
        .callback = note_place, .callback_context = (void *)1, .callback_inline = true};
    assert_ok(muster_call_async(worker(0), "worker1", "park", NULL, &options, NULL));
    parked_request(0);
    options.callback_context = (void *)0;
    assert_ok(muster_call_async(worker(0), "worker1", "both", NULL, &options, NULL));
    latch_wait(&completions, 2);
    job_finish(MUSTER_OK, NULL);
    free(bulk);
}

static void echo_mixed_sizes(int index) {
    for (unsigned i = 0; i < 12; i++) {
        size_t size = ((size_t)37 << (i * 5 + (unsigned)index) % 18) + i;
        unsigned seed = (unsigned)index * 100 + i;
        void *data = pattern_new(size, seed);
        muster_message *result;
        require_ok(muster_call(worker(index % 2), name_of(1 - index % 2), "echo",
                               TENSOR(data, size), NULL, &result));
        require(result->tensors[0].size == size);
        require(pattern_matches(result->tensors[0].data, size, seed));
        muster_result_free(result);
        free(data);
    }
}

static void large_and_small_messages_share_a_pipe_in_both_directions(void) {
    job_start(OPTIONS(.world_size = 2));
    in_parallel(8, echo_mixed_sizes);
}

SUITE(PIPE_TEST(every_power_of_two_and_its_neighbours_arrive_intact),
      TEST(every_size_arrives_intact_at_oneself),
      PIPE_TEST(a_body_and_a_tensor_arrive_intact_however_they_are_split),
      PIPE_TEST(the_most_tensors_arrive_with_empty_ones_among_them),
      PIPE_TEST(shapes_and_dtypes_arrive), TEST(a_message_that_makes_no_sense_is_refused),
      TEST(a_tensor_in_device_memory_is_refused),
      TEST(a_destination_that_cannot_be_used_is_refused),
      PIPE_TEST(a_request_past_either_ends_limit_is_not_sent),
      PIPE_TEST(a_reply_past_either_ends_limit_fails_that_call_alone),
      PIPE_TEST(a_small_reply_overtakes_a_large_one),
      PIPE_TEST(large_and_small_messages_share_a_pipe_in_both_directions))
