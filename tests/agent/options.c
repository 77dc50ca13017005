/* Options as an agent takes them, the log, and the library's fixed strings. */
#include "tests/support/support.h"

static muster_status try_options(muster_options options) {
    muster_agent *agent = muster_agent_new(&options);
    muster_status status = agent ? MUSTER_OK : muster_last_error()->status;
    muster_agent_free(agent);
    return status;
}

static void a_bad_option_is_refused_with_its_cause_and_the_accepted_form(void) {
    const char *store = "tcp://127.0.0.1:1";
    assert_fails(try_options(OPTIONS(.name = "two words")), MUSTER_INVALID, "two words", "space");
    assert_fails(try_options(OPTIONS(.store = "127.0.0.1", .world_size = 2)), MUSTER_INVALID,
                 "tcp://HOST:PORT");
    assert_fails(try_options(OPTIONS(.store = store)), MUSTER_INVALID, "WORLD_SIZE");
    assert_fails(try_options(OPTIONS(.store = store, .world_size = 2, .rank = MUSTER_SET(2))),
                 MUSTER_INVALID, "rank");
    assert_fails(try_options(OPTIONS(.max_pipes = 1)), MUSTER_INVALID, "max_pipes", "2");
    assert_fails(try_options(OPTIONS(.call_timeout = -1)), MUSTER_INVALID, "call_timeout");
    setenv("MUSTER_JOIN_TIMEOUT", "soon", 1);
    assert_fails(try_options(OPTIONS(0)), MUSTER_INVALID, "MUSTER_JOIN_TIMEOUT", "soon", "ms");
}

static void an_option_wins_over_its_variable_and_is_copied(void) {
    setenv("MUSTER_NAME", "from-variable", 1);
    setenv("MUSTER_JOB", "from-variable", 1);
    setenv("MUSTER_RANK", "1", 1);
    char name[] = "from-option";
    job_open(OPTIONS(.world_size = 1, .name = name));
    muster_agent *agent = job_add(0);
    memset(name, 'x', sizeof name - 1);
    job_join();
    assert_string_equal(muster_name(agent), "from-option");
    assert_string_equal(muster_job(agent), "from-variable");
    assert_int_equal(muster_rank(agent), 0);
}

static void the_log_callback_gets_the_lines_of_its_level(void) {
    job_open(OPTIONS(.world_size = 3));
    const muster_log_level levels[] = {MUSTER_LOG_DEBUG, MUSTER_LOG_WARNING, MUSTER_LOG_OFF};
    for (int rank = 0; rank < 3; rank++) {
        job_options.log = levels[rank];
        job_add(rank);
    }
    job_join();
    assert_ok(call(worker(0), "worker1", "echo", ""));
    assert_ok(muster_call_one_way(worker(2), "worker2", "absent", NULL, NULL));
    job_finish(MUSTER_OK, NULL);
    assert_true(log_count(0, MUSTER_LOG_INFO) + log_count(0, MUSTER_LOG_DEBUG) > 0);
    assert_true(log_holds(0, "worker1"));
    assert_false(log_holds(1, ""));
    assert_false(log_holds(2, ""));
}

static void calls_work_with_polling_off_and_always_on(void) {
    job_open(OPTIONS(.world_size = 2, .poll = MUSTER_SET(0)));
    job_add(0);
    job_options.poll.value = 0.001;
    job_add(1);
    job_join();
    for (int i = 0; i < 200; i++)
        assert_string_equal(ask(worker(i % 2), name_of(1 - i % 2), "echo", "polled"), "polled");
}

static void a_job_runs_without_authentication_if_all_agree(void) {
    int reservation = socket_reserve();
    job_start(OPTIONS(.world_size = 2, .auth = MUSTER_OFF,
                      .store = socket_url(socket_port(reservation))));
    assert_string_equal(ask(worker(0), "worker1", "name", ""), "worker1");
    assert_false(muster_authenticates(worker(0)));
    job_options.auth = MUSTER_ON;
    assert_fails(muster_join(job_add(1)), MUSTER_DENIED, "MUSTER_AUTH");
    assert_true(muster_authenticates(worker(2)));
    job_remove(2);
    close(reservation);
}

static void a_worker_listens_in_its_port_range_and_is_dialled_where_it_advertises(void) {
    int listened = socket_reserve(), advertised = socket_reserve();
    char range[16], address[32];
    snprintf(range, sizeof range, "%d-%d", socket_port(listened), socket_port(listened));
    snprintf(address, sizeof address, "127.0.0.1:%d", socket_port(advertised));
    job_open(OPTIONS(.elastic = MUSTER_ON, .port_range = range, .advertise = address));
    job_add(0);
    job_join();
    assert_int_equal(socket_find_listener(job_store_port()), socket_port(listened));

    job_options.port_range = job_options.advertise = NULL;
    job_add(1);
    job_join();
    assert_not_sent(call(worker(1), "worker0", "echo", ""), MUSTER_UNREACHABLE, address);
    close(listened);
    close(advertised);
}

static void statuses_and_the_version_have_their_strings(void) {
#define CHECK_STRINGS(value, name, text)                                                           \
    assert_string_equal(muster_status_name(MUSTER_##name), #name);                                 \
    assert_string_equal(muster_status_text(MUSTER_##name), text);
    MUSTER_STATUS_MAP(CHECK_STRINGS)
    assert_non_null(muster_status_name((muster_status)1000));
    assert_non_null(muster_status_text((muster_status)1000));
    char parts[3][11];
    assert_int_equal(
        sscanf(muster_version(), "%10[0-9].%10[0-9].%10[0-9]", parts[0], parts[1], parts[2]), 3);
}

SUITE(TEST(a_bad_option_is_refused_with_its_cause_and_the_accepted_form),
      TEST(an_option_wins_over_its_variable_and_is_copied),
      TEST(the_log_callback_gets_the_lines_of_its_level),
      PIPE_TEST(calls_work_with_polling_off_and_always_on),
      PIPE_TEST(a_job_runs_without_authentication_if_all_agree),
      TCP_TEST(a_worker_listens_in_its_port_range_and_is_dialled_where_it_advertises),
      TEST(statuses_and_the_version_have_their_strings))
