/* Blocking and one-way calls, and the ways in which a call is refused or fails. */
#include "tests/support/support.h"

static void a_call_returns_its_handlers_reply(void) {
    job_start(OPTIONS(.world_size = 3));
    for (int from = 0; from < 3; from++)
        for (int to = 0; to < 3; to++)
            assert_string_equal(ask(worker(from), name_of(to), "name", ""), name_of(to));
}

static void a_call_to_oneself_needs_no_pipe(void) {
    job_start(OPTIONS(.world_size = 2));
    assert_string_equal(ask(worker(1), "worker1", "echo", "blocking"), "blocking");
    assert_string_equal(await_text(start_call(worker(1), "worker1", "echo", "future")), "future");
    assert_ok(muster_call_one_way(worker(1), "worker1", "park", TEXT("one way"), NULL));
    assert_string_equal(request_text(parked_request(0)), "one way");
    assert_ok(muster_reply(parked_request(0), NULL));
    assert_int_equal(counters(1).pipes_peak, 0);
}

static void describe(muster_request *request, void *context) {
    char text[128];
    snprintf(text, sizeof text, "%s called %s on %s with %s", muster_request_caller(request),
             muster_request_function(request), muster_name(muster_request_agent(request)),
             (const char *)context);
    require_ok(muster_reply(request, TEXT(text)));
}

static void a_handler_knows_its_caller_function_agent_and_context(void) {
    job_start(OPTIONS(.world_size = 2));
    char function[] = "décrire";
    assert_ok(muster_register(worker(1), function, describe, "context", NULL));
    memset(function, 'x', sizeof function - 1);
    assert_string_equal(ask(worker(0), "worker1", "décrire", ""),
                        "worker0 called décrire on worker1 with context");
}

static void a_handler_that_does_not_answer_sends_an_empty_reply(void) {
    job_start(OPTIONS(.world_size = 2));
    latch_raise(&gate);
    muster_message *result;
    assert_ok(muster_call(worker(0), "worker1", "block", NULL, NULL, &result));
    assert_int_equal(result->body_size, 0);
    assert_string_equal(result->body, "");
    assert_int_equal(result->tensor_count, 0);
    muster_result_free(result);
}

static latch answered;
static outcome second_answer;

static void answer_twice(muster_request *request, void *context) {
    require_ok(muster_reply(request, TEXT("first")));
    second_answer = outcome_of(muster_reply(request, TEXT("second")));
    block_handler(request, context);
    require(strcmp(request_text(request), "still here") == 0);
    latch_raise(&answered);
}

static void the_first_answer_leaves_at_once_and_a_second_is_refused(void) {
    job_start(OPTIONS(.world_size = 2));
    serve(worker(1), "twice", answer_twice, MUSTER_ORDINARY);
    assert_string_equal(ask(worker(0), "worker1", "twice", "still here"), "first");
    latch_raise(&gate);
    latch_wait(&answered, 1);
    assert_outcome(second_answer, MUSTER_INVALID);
}

static void a_one_way_call_returns_before_its_handler(void) {
    job_start(OPTIONS(.world_size = 2));
    assert_ok(muster_call_one_way(worker(0), "worker1", "block", NULL, NULL));
    latch_wait(&blocked, 1);
    latch_raise(&gate);
}

static void the_failure_of_a_one_way_call_is_logged(void) {
    job_start(OPTIONS(.world_size = 2));
    assert_ok(muster_call_one_way(worker(0), "worker1", "absent", NULL, NULL));
    assert_eventually(log_holds(0, "absent") || log_holds(1, "absent"));
}

static void an_unknown_worker_is_reported_with_a_suggestion(void) {
    job_start(OPTIONS(.world_size = 2, .job = "demo"));
    muster_message *result = &(muster_message){0};
    assert_not_sent(muster_call(worker(0), "wroker1", "echo", NULL, NULL, &result),
                    MUSTER_NO_WORKER, "\"wroker1\"", "\"echo\"", "was not sent", "\"demo\"",
                    "did you mean \"worker1\"");
    assert_null(result);
    assert_null(strstr(muster_last_error()->detail, "\"echo\""));
}

static void an_unknown_function_is_reported_with_a_suggestion(void) {
    job_start(OPTIONS(.world_size = 2));
    for (int to = 0; to < 2; to++)
        assert_not_sent(call(worker(0), name_of(to), "ehco", ""), MUSTER_NO_FUNCTION, "\"ehco\"",
                        name_of(to), "did you mean \"echo\"");
    serve(worker(1), "ehco", echo_handler, MUSTER_ORDINARY);
    assert_string_equal(ask(worker(0), "worker1", "ehco", "now"), "now");
}

static void refuse(muster_request *request, void *context) {
    require_ok(muster_reply_error(request, -42, "%s", request_text(request)));
}

static void a_handlers_error_arrives_with_its_code_and_text(void) {
    job_start(OPTIONS(.world_size = 2));
    serve(worker(1), "refuse", refuse, MUSTER_ORDINARY);
    for (int from = 0; from < 2; from++) {
        assert_may_have_run(call(worker(from), "worker1", "refuse", "100% wrong"),
                            MUSTER_HANDLER_FAILED, "\"worker1\"", "\"refuse\"", "100% wrong");
        assert_int_equal(muster_last_error()->code, -42);
        assert_string_equal(muster_last_error()->detail, "100% wrong");
    }
}

static void a_handlers_text_arrives_whole_up_to_16_kib(void) {
    job_start(OPTIONS(.world_size = 2));
    serve(worker(1), "refuse", refuse, MUSTER_ORDINARY);
    static char text[40000];
    for (size_t i = 0; i < 16000; i++)
        text[i] = i % 80 ? (char)('a' + i % 23) : '\n';
    assert_fails(call(worker(0), "worker1", "refuse", text), MUSTER_HANDLER_FAILED);
    assert_string_equal(muster_last_error()->detail, text);

    memset(text + 16000, 'z', sizeof text - 16001);
    assert_fails(call(worker(0), "worker1", "refuse", text), MUSTER_HANDLER_FAILED);
    assert_in_range(strlen(muster_last_error()->detail), 16000, 16 * KIB);
    assert_memory_equal(muster_last_error()->detail, text, 16000);
}

static muster_status call_nobody(muster_agent *agent) {
    return call(agent, "nobody", "echo", "");
}

static void the_last_error_survives_successes_and_other_threads(void) {
    assert_non_null(muster_last_error());
    job_start(OPTIONS(.world_size = 1));
    assert_fails(call(worker(0), "worker0", "absent", ""), MUSTER_NO_FUNCTION);
    assert_outcome(task_finish(task_start(call_nobody, worker(0))), MUSTER_NO_WORKER);
    assert_ok(call(worker(0), "worker0", "echo", ""));
    assert_fails(muster_last_error()->status, MUSTER_NO_FUNCTION, "absent");
}

static void bad_names_are_refused(void) {
    job_start(OPTIONS(.world_size = 1));
    char name[MUSTER_MAX_NAME + 2] = {0};
    memset(name, 'n', MUSTER_MAX_NAME + 1);
    const char *names[] = {NULL, "", "two words", "line\n", "\xff\xfe", name};
    muster_worker found;
    for (size_t i = 0; i < countof(names); i++) {
        assert_not_sent(call(worker(0), names[i], "echo", ""), MUSTER_INVALID);
        assert_not_sent(call(worker(0), "worker0", names[i], ""), MUSTER_INVALID);
        assert_fails(muster_register(worker(0), names[i], echo_handler, NULL, NULL),
                     MUSTER_INVALID);
        assert_fails(muster_barrier(worker(0), names[i], NULL), MUSTER_INVALID);
        assert_fails(muster_worker_by_name(worker(0), names[i], &found), MUSTER_INVALID);
    }
    name[MUSTER_MAX_NAME] = '\0';
    serve(worker(0), name, echo_handler, MUSTER_ORDINARY);
    assert_string_equal(ask(worker(0), "worker0", name, "longest"), "longest");
}

static void bad_arguments_are_refused(void) {
    job_open(OPTIONS(.world_size = 1));
    muster_agent *agent = job_add(0);
    assert_not_sent(call(agent, "worker0", "echo", ""), MUSTER_INVALID, "join");
    job_join();

    assert_not_sent(call(NULL, "worker0", "echo", ""), MUSTER_INVALID);
    assert_not_sent(muster_call(agent, "worker0", "echo", NULL, WITHIN(-1), NULL), MUSTER_INVALID);
    assert_not_sent(muster_call(agent, "worker0", "echo", NULL, WITHIN(NAN), NULL), MUSTER_INVALID);
    assert_not_sent(muster_call_async(agent, "worker0", "echo", NULL, NULL, NULL), MUSTER_INVALID);
    assert_not_sent(
        muster_call(agent, "worker0", "echo", NULL, &(muster_call_options){.into_count = 1}, NULL),
        MUSTER_INVALID);
    assert_int_equal(counters(0).requests_served, 0);

    assert_fails(muster_register(agent, "new", NULL, NULL, NULL), MUSTER_INVALID);
    assert_fails(
        muster_register(agent, "new", echo_handler, NULL, &(muster_handler_options){.mode = 99}),
        MUSTER_INVALID);
    assert_int_not_equal(muster_register(agent, "echo", refuse, NULL, NULL), MUSTER_OK);
    assert_non_null(strstr(muster_last_error()->message, "\"echo\""));
    assert_string_equal(ask(agent, "worker0", "echo", "unchanged"), "unchanged");
}

static void call_everyone_in_turn(int index) {
    muster_agent *agent = worker(index % 3);
    for (int i = 0; i < 200; i++) {
        char text[32];
        snprintf(text, sizeof text, "%d of thread %d", i, index);
        const char *reply = i % 2 ? ask(agent, name_of(i % 3), "echo", text)
                                  : await_text(start_call(agent, name_of(i % 3), "echo", text));
        require(strcmp(reply, text) == 0);
    }
}

static void each_of_many_threads_gets_its_own_replies(void) {
    job_start(OPTIONS(.world_size = 3));
    in_parallel(24, call_everyone_in_turn);
    assert_int_equal(counters(0).requests_served + counters(1).requests_served +
                         counters(2).requests_served,
                     24 * 200);
}

SUITE(PIPE_TEST(a_call_returns_its_handlers_reply), TEST(a_call_to_oneself_needs_no_pipe),
      PIPE_TEST(a_handler_knows_its_caller_function_agent_and_context),
      PIPE_TEST(a_handler_that_does_not_answer_sends_an_empty_reply),
      PIPE_TEST(the_first_answer_leaves_at_once_and_a_second_is_refused),
      PIPE_TEST(a_one_way_call_returns_before_its_handler),
      TEST(the_failure_of_a_one_way_call_is_logged),
      TEST(an_unknown_worker_is_reported_with_a_suggestion),
      PIPE_TEST(an_unknown_function_is_reported_with_a_suggestion),
      PIPE_TEST(a_handlers_error_arrives_with_its_code_and_text),
      PIPE_TEST(a_handlers_text_arrives_whole_up_to_16_kib),
      TEST(the_last_error_survives_successes_and_other_threads), TEST(bad_names_are_refused),
      TEST(bad_arguments_are_refused), PIPE_TEST(each_of_many_threads_gets_its_own_replies))
