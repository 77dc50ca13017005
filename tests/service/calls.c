/* Calls through generated stubs. */
#include "tests/service/garden.h"

static void check_echoes(muster_handler_mode mode) {
    muster_stub stub = garden_start(mode);
    uint8_t *data = pattern_new(MIB, 1);
    for (size_t size = 0; size <= MIB; size = size ? size * 32 : 1) {
        tree *input = labelled("oak");
        input->data = (ProtobufCBinaryData){size, data};
        for (int async = 0; async < 2; async++) {
            answer result = {0};
            stub.async = async;
            test__garden__echo(&stub.base, input, record, &result);
            latch_wait(&result.given, 1);
            assert_outcome(result.outcome, MUSTER_OK);
            assert_string_equal(result.label, "oak");
            assert_int_equal(result.packed_size, test__shapes__tree__get_packed_size(input));
        }
    }
    free(data);
}

static void messages_of_any_size_come_back(void) {
    check_echoes(MUSTER_ORDINARY);
}

static void a_service_may_be_inline(void) {
    check_echoes(MUSTER_INLINE);
}

static void a_method_is_an_ordinary_function_under_its_grpc_path(void) {
    garden_start(MUSTER_ORDINARY);
    assert_string_equal(ask(worker(0), "worker1", "/test.Garden/Echo", "\x1a\x03oak"),
                        "\x1a\x03oak");
}

static void a_method_sees_its_caller_and_deadline(void) {
    muster_stub stub = garden_start(MUSTER_ORDINARY);
    stub.timeout = 5000;
    answer result = invoke(test__garden__describe, &stub, labelled(""));
    assert_string_equal(result.label, "worker0");
    assert_true(result.height > 4000 && result.height < 5001);
}

static void a_failure_brings_its_code_and_text(void) {
    muster_stub stub = garden_start(MUSTER_ORDINARY);
    for (int async = 0; async < 2; async++) {
        answer result = {0};
        stub.async = async;
        test__garden__fail(&stub.base, labelled("moss"), record, &result);
        latch_wait(&result.given, 1);
        assert_outcome(result.outcome, MUSTER_HANDLER_FAILED, "/test.Garden/Fail",
                       "too dry for moss");
        assert_int_equal(result.code, 9);
    }
}

static void a_bad_output_fails_the_call(void) {
    muster_stub stub = garden_start(MUSTER_ORDINARY);
    assert_outcome(invoke(test__garden__fail, &stub, labelled("nothing")).outcome,
                   MUSTER_HANDLER_FAILED, "gave no output");
    assert_outcome(invoke(test__garden__fail, &stub, labelled("zeroed")).outcome,
                   MUSTER_HANDLER_FAILED, "not a test.shapes.Tree", "__INIT");
}

static void a_call_that_cannot_start_runs_its_closure_once(void) {
    muster_stub stub = garden_start(MUSTER_ORDINARY);
    static uint8_t data[5000];
    for (int async = 0; async < 2; async++) {
        stub.async = async;
        assert_outcome(invoke(test__garden__echo, &stub, NULL).outcome, MUSTER_INVALID,
                       "was not sent", "not a test.shapes.Tree");
        tree *input = labelled("");
        input->n_branches = 1;
        assert_outcome(invoke(test__garden__echo, &stub, input).outcome, MUSTER_INVALID,
                       "holds NULL");
        input = labelled("");
        input->data = (ProtobufCBinaryData){sizeof data, data};
        muster_stub nowhere = stub;
        nowhere.worker = NULL;
        assert_outcome(invoke(test__garden__echo, &nowhere, input).outcome, MUSTER_INVALID,
                       "was not sent", "worker");
    }
}

static void a_worker_without_the_service_says_so(void) {
    muster_stub stub = garden_start(MUSTER_ORDINARY);
    stub.worker = "worker0";
    assert_outcome(invoke(test__garden__echo, &stub, labelled("")).outcome, MUSTER_NO_FUNCTION);
}

/* The method is serial, so its first call has returned once its second has begun. */
static void a_method_may_answer_later_from_its_input(void) {
    muster_stub stub = garden_start(MUSTER_SERIAL);
    stub.async = true;
    answer results[2] = {0};
    kept_call calls[2];
    const char *labels[] = {"ash", "elm"};
    for (int i = 0; i < 2; i++) {
        test__garden__keep(&stub.base, labelled(labels[i]), record, &results[i]);
        latch_wait(&parked, i + 1);
        calls[i] = kept;
    }
    for (int i = 0; i < 2; i++) {
        calls[i].closure(calls[i].input, calls[i].request);
        latch_wait(&results[i].given, 1);
        assert_string_equal(results[i].label, labels[i]);
    }
}

static void a_stub_times_out(void) {
    muster_stub stub = garden_start(MUSTER_ORDINARY);
    stub.timeout = 0.05;
    assert_outcome(invoke(test__garden__keep, &stub, labelled("")).outcome, MUSTER_TIMED_OUT,
                   "/test.Garden/Keep");
}

/* It is never answered, so the sanitizer also sees that its input is freed with the agent. */
static void a_kept_call_hears_that_its_caller_has_gone(void) {
    muster_stub stub = garden_start(MUSTER_ORDINARY);
    stub.async = true;
    answer result = {0};
    test__garden__keep(&stub.base, labelled("watch"), record, &result);
    latch_wait(&parked, 1);
    muster_shutdown_now(worker(0));
    latch_wait(&result.given, 1);
    assert_outcome(result.outcome, MUSTER_SHUT_DOWN);
    latch_wait(&cancelled, 1);
    job_abandon();
    kept = (kept_call){0};
}

static muster_stub shared;

static void echo_often(int index) {
    for (int i = 0; i < 50; i++)
        require(strcmp(invoke(test__garden__echo, &shared, labelled(name_of(index))).label,
                       name_of(index)) == 0);
}

static void threads_may_share_a_stub(void) {
    shared = garden_start(MUSTER_ORDINARY);
    in_parallel(4, echo_often);
    test__garden__echo(&shared.base, labelled(""), NULL, NULL);
    assert_int_equal(counters(1).requests_served, 4 * 50 + 1);
}

SUITE(PIPE_TEST(messages_of_any_size_come_back), TEST(a_service_may_be_inline),
      TEST(a_method_is_an_ordinary_function_under_its_grpc_path),
      TEST(a_method_sees_its_caller_and_deadline), TEST(a_failure_brings_its_code_and_text),
      TEST(a_bad_output_fails_the_call), TEST(a_call_that_cannot_start_runs_its_closure_once),
      TEST(a_worker_without_the_service_says_so), TEST(a_method_may_answer_later_from_its_input),
      TEST(a_stub_times_out), TEST(a_kept_call_hears_that_its_caller_has_gone),
      TEST(threads_may_share_a_stub))
