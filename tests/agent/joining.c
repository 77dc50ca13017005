/* Joins that are slow, contested or aimed at the wrong thing. */
#include <sys/socket.h>

#include <muster/store.h>

#include "tests/support/support.h"

static task *joins[8];

#define SIX_OF_EIGHT "6 of 8 workers arrived; missing ranks 3, 5"

static void start_six_of_eight(double timeout) {
    job_open(OPTIONS(.world_size = 8, .join_timeout = timeout));
    const int ranks[] = {0, 1, 2, 4, 6, 7};
    for (int i = 0; i < 6; i++)
        job_add(ranks[i]);
    for (int i = 0; i < 6; i++)
        joins[i] = task_start(muster_join, worker(i));
}

static bool time_out_with_six_of_eight(double timeout) {
    start_six_of_eight(timeout);
    outcome results[6];
    bool all_logged = true;
    for (int i = 0; i < 6; i++) {
        results[i] = task_finish(joins[i]);
        all_logged &= log_holds(i, SIX_OF_EIGHT);
    }
    char cause[64];
    snprintf(cause, sizeof cause, "join timed out after %g s", timeout);
    for (int i = 0; i < 6 && all_logged; i++)
        assert_outcome(results[i], MUSTER_TIMED_OUT, cause, SIX_OF_EIGHT);
    job_reset();
    return all_logged;
}

static void a_short_job_logs_who_is_missing_and_then_fails_naming_them(void) {
    with_growing_timeout(time_out_with_six_of_eight);
}

static void the_job_runs_if_the_missing_come_in_time(void) {
    start_six_of_eight(MUSTER_FOREVER);
    for (int i = 0; i < 6; i++)
        log_wait(i, SIX_OF_EIGHT);
    joins[6] = task_start(muster_join, job_add(3));
    joins[7] = task_start(muster_join, job_add(5));
    for (int i = 0; i < 8; i++)
        assert_outcome(task_finish(joins[i]), MUSTER_OK);
    assert_string_equal(ask(worker(0), "worker3", "relay", "worker5/name"), "worker5");
}

static void a_death_during_join_reaches_the_others_with_its_name(void) {
    job_open(OPTIONS(.world_size = 4));
    for (int rank = 0; rank < 2; rank++)
        joins[rank] = task_start(muster_join, job_add(rank));
    child victim = child_start("server", 2);
    for (int rank = 0; rank < 3; rank++)
        assert_eventually(job_store_has(name_of(rank)));
    child_kill(victim);
    for (int rank = 0; rank < 2; rank++)
        assert_outcome(task_finish(joins[rank]), MUSTER_DIED, "join", "\"worker2\"");
    job_abandon();
}

static muster_status try_to_join(const char *name, int rank, int world_size) {
    muster_options options = job_options;
    options.name = name;
    options.rank = (muster_optional_int)MUSTER_SET(rank);
    options.world_size = world_size;
    muster_agent *agent = muster_agent_new(&options);
    assert_non_null(agent);
    muster_status status = muster_join(agent);
    muster_agent_free(agent);
    return status;
}

static void a_conflicting_claim_is_refused_with_both_claims_and_harms_nobody(void) {
    job_open(OPTIONS(.world_size = 2, .name = "first"));
    joins[0] = task_start(muster_join, job_add(0));
    assert_eventually(job_store_has("first"));
    assert_fails(try_to_join("first", 1, 2), MUSTER_CONFLICT, "\"first\"", "rank 0", "rank 1");
    assert_fails(try_to_join("second", 0, 2), MUSTER_CONFLICT, "\"first\"", "\"second\"", "rank 0");
    assert_fails(try_to_join("second", 1, 37), MUSTER_CONFLICT, " 2", " 37");

    job_options.name = "second";
    assert_ok(muster_join(job_add(1)));
    assert_outcome(task_finish(joins[0]), MUSTER_OK);
}

static void a_wrong_token_is_refused_with_the_remedy(void) {
    job_open(OPTIONS(.world_size = 1, .token = "another token"));
    assert_fails(try_to_join(NULL, 0, 1), MUSTER_DENIED, "token");
    assert_null(strstr(muster_last_error()->message, "another token"));
}

/* Lets a worker join a listener of ours that sends these bytes. */
static outcome join_impostor(int rank, int listener, const void *bytes, size_t size) {
    task *joining = task_start(muster_join, job_add(rank));
    assert_true(socket_wait(listener));
    int connection = accept(listener, NULL, NULL);
    assert_int_equal(send(connection, bytes, size, MSG_NOSIGNAL), size);
    outcome result = task_finish(joining);
    close(connection);
    job_abandon();
    return result;
}

static int listen_as_the_store(void) {
    int listener = socket_reserve();
    assert_int_equal(listen(listener, 8), 0);
    job_open(OPTIONS(.world_size = 2, .store = socket_url(socket_port(listener))));
    return listener;
}

static void a_port_held_by_another_program_is_reported_by_all(void) {
    int listener = listen_as_the_store();
    static const char reply[] = "HTTP/1.1 400 Bad Request\r\n\r\n";
    assert_outcome(join_impostor(1, listener, reply, sizeof reply - 1), MUSTER_PROTOCOL,
                   "no Muster store", strrchr(job_options.store, ':'));
    assert_outcome(join_impostor(0, listener, reply, sizeof reply - 1), MUSTER_CONFLICT,
                   "another program", strrchr(job_options.store, ':'));

    job_options.store_host = MUSTER_ON;
    assert_fails(try_to_join(NULL, 0, 2), MUSTER_CONFLICT, strrchr(job_options.store, ':'));
    close(listener);
}

static void another_wire_version_is_refused_with_both_versions(void) {
    unsigned char greeting[GREETING_SIZE];
    job_open(OPTIONS(0));
    int connection = socket_connect(job_store_port());
    assert_int_equal(recv(connection, greeting, sizeof greeting, MSG_WAITALL), sizeof greeting);
    close(connection);
    greeting[GREETING_VERSION] = 99;

    int listener = listen_as_the_store();
    assert_outcome(join_impostor(1, listener, greeting, sizeof greeting), MUSTER_PROTOCOL,
                   "version 99", "version 1");
    close(listener);
}

static void workers_may_start_before_the_stores_host(void) {
    int reservation = socket_reserve();
    job_open(OPTIONS(.world_size = 2, .store = socket_url(socket_port(reservation))));
    task *early = task_start(muster_join, job_add(1));
    assert_true(task_keeps_waiting(early));
    assert_ok(muster_join(job_add(0)));
    assert_outcome(task_finish(early), MUSTER_OK);
    assert_string_equal(ask(worker(0), "worker0", "name", ""), "worker0");
    close(reservation);
}

static bool wait_for_the_store_in_vain(double timeout) {
    job_options.join_timeout = timeout;
    assert_fails(try_to_join(NULL, 1, 2), MUSTER_TIMED_OUT, strrchr(job_options.store, ':'));
    return log_holds(0, strrchr(job_options.store, ':'));
}

static void a_store_that_never_comes_is_named(void) {
    int reservation = socket_reserve();
    job_open(OPTIONS(.store = socket_url(socket_port(reservation))));
    log_capture(&job_options, 0);
    with_growing_timeout(wait_for_the_store_in_vain);
    close(reservation);
}

static void doomed_worker(void) {
    muster_agent *agent = role_join();
    assert_ok(muster_store_set(muster_agent_store(agent), "stale", "", 0));
    if (muster_rank(agent) == 1)
        start_meeting(0);
    role_tell(0);
    role_hear();
}

static void a_rerun_sees_nothing_of_a_killed_job(void) {
    job_open(OPTIONS(.world_size = 2));
    child doomed[] = {child_start("doomed_worker", 0), child_start("doomed_worker", 1)};
    for (int rank = 0; rank < 2; rank++)
        child_hear(doomed[rank]);
    child_stop(doomed[0]);
    for (int rank = 1; rank >= 0; rank--)
        child_kill(doomed[rank]);
    job_finish(MUSTER_OK, NULL);

    task *first = task_start(muster_join, job_add(0));
    assert_true(task_keeps_waiting(first));
    assert_ok(muster_join(job_add(1)));
    assert_outcome(task_finish(first), MUSTER_OK);
    muster_entry *entry;
    assert_fails(muster_store_get(muster_agent_store(worker(0)), "stale", &entry), MUSTER_NO_KEY);
    assert_string_equal(ask(worker(0), "worker1", "name", ""), "worker1");

    first = task_start(meet, worker(0));
    assert_true(task_keeps_waiting(first));
    assert_ok(meet(worker(1)));
    assert_outcome(task_finish(first), MUSTER_OK);
}

static void two_jobs_share_a_store_without_cross_talk(void) {
    job_open(OPTIONS(.world_size = 2));
    for (int i = 0; i < 4; i++) {
        job_options.job = i < 2 ? "red" : "blue";
        job_add(i % 2);
    }
    job_join();
    assert_ok(call(worker(2), "worker1", "echo", ""));
    assert_int_equal(counters(3).requests_served, 1);
    assert_int_equal(counters(1).requests_served, 0);

    task *red = task_start(muster_shutdown, worker(0));
    task *blue = task_start(muster_shutdown, worker(3));
    assert_true(task_keeps_waiting(red));
    assert_ok(muster_shutdown(worker(1)));
    assert_outcome(task_finish(red), MUSTER_OK);
    assert_ok(call(worker(2), "worker1", "echo", ""));
    assert_ok(muster_shutdown(worker(2)));
    assert_outcome(task_finish(blue), MUSTER_OK);
    job_abandon();
}

SUITE(ROLE(doomed_worker), TEST(a_short_job_logs_who_is_missing_and_then_fails_naming_them),
      TEST(the_job_runs_if_the_missing_come_in_time),
      TEST(a_death_during_join_reaches_the_others_with_its_name),
      TEST(a_conflicting_claim_is_refused_with_both_claims_and_harms_nobody),
      TEST(a_wrong_token_is_refused_with_the_remedy),
      TEST(a_port_held_by_another_program_is_reported_by_all),
      TEST(another_wire_version_is_refused_with_both_versions),
      TEST(workers_may_start_before_the_stores_host), TEST(a_store_that_never_comes_is_named),
      TEST(a_rerun_sees_nothing_of_a_killed_job), TEST(two_jobs_share_a_store_without_cross_talk))
