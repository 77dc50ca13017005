/* Messages whose sizes do not fit 31 and 32 bits. These need about 9 GiB of memory. */
#include "tests/support/support.h"

#define PAST_31_BITS (((size_t)1 << 31) + 1)
#define PAST_32_BITS (((size_t)1 << 32) + 1)

static void check_body(muster_request *request, void *context) {
    const muster_message *message = muster_request_message(request);
    require(message->body_size == PAST_31_BITS);
    require(pattern_matches(message->body, message->body_size, 1));
    require_ok(muster_reply(request, TEXT("intact")));
}

static void a_body_of_2_to_the_31_plus_1_bytes_arrives_intact(void) {
    job_start(OPTIONS(.world_size = 2, .call_timeout = MUSTER_FOREVER));
    serve(worker(1), "check", check_body, MUSTER_ORDINARY);
    void *data = pattern_new(PAST_31_BITS, 1);
    muster_message message = {.body = data, .body_size = PAST_31_BITS}, *result;
    assert_ok(muster_call(worker(0), "worker1", "check", &message, NULL, &result));
    assert_string_equal(result->body, "intact");
    muster_result_free(result);
    free(data);
}

static void *sent;

/* The reply lands on top of what was sent, which halves the memory needed. */
static void erase_the_original_and_echo(muster_request *request, void *context) {
    memset(sent, 0, PAST_32_BITS);
    echo_handler(request, context);
}

static void a_tensor_of_2_to_the_32_plus_1_bytes_goes_and_returns_intact(void) {
    job_start(OPTIONS(.world_size = 2, .call_timeout = MUSTER_FOREVER));
    sent = pattern_new(PAST_32_BITS, 2);
    serve(worker(1), "bounce", erase_the_original_and_echo, MUSTER_ORDINARY);
    muster_message *message = TENSOR(sent, PAST_32_BITS), *result;
    muster_call_options options = {.into = message->tensors, .into_count = 1};
    assert_ok(muster_call(worker(0), "worker1", "bounce", message, &options, &result));
    assert_int_equal(result->tensors[0].size, PAST_32_BITS);
    assert_true(pattern_matches(sent, PAST_32_BITS, 2));
    muster_result_free(result);
    free(sent);
}

SUITE(PIPE_TEST(a_body_of_2_to_the_31_plus_1_bytes_arrives_intact),
      PIPE_TEST(a_tensor_of_2_to_the_32_plus_1_bytes_goes_and_returns_intact))
