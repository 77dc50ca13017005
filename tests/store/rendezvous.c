/* How workers find their store, and when one of them hosts it. */
#include <sys/socket.h>

#include "tests/support/support.h"

static char directory[] = "/tmp/muster-store-XXXXXX";
static char url[64];
static const char *const path = url + sizeof "file://" - 1;

static void open_job_by_file(void) {
    assert_non_null(mkdtemp(directory));
    snprintf(url, sizeof url, "file://%s/store", directory);
    job_open(OPTIONS(.store = url, .world_size = 2, .interface = "lo"));
}

/* Rank 1 comes first, and must keep waiting. */
static void run_with_a_late_host(void) {
    task *early = task_start(muster_join, job_add(1));
    assert_true(task_keeps_waiting(early));
    assert_ok(muster_join(job_add(0)));
    assert_outcome(task_finish(early), MUSTER_OK);
    job_finish(MUSTER_OK, NULL);
}

static void run_after_a_stale_file(int port) {
    open_job_by_file();
    FILE *file = fopen(path, "w");
    fprintf(file, "id 1234\n%s\n", socket_url(port));
    fclose(file);
    run_with_a_late_host();
    assert_int_equal(rmdir(directory), 0);
}

static void rank_0_publishes_its_store_in_a_file_and_removes_that(void) {
    open_job_by_file();
    run_with_a_late_host();
    assert_int_equal(rmdir(directory), 0);
}

static void a_stale_file_that_leads_nowhere_does_no_harm(void) {
    int reserved = socket_reserve();
    run_after_a_stale_file(socket_port(reserved));
    close(reserved);
}

static void a_stale_file_that_leads_to_a_silent_program_does_no_harm(void) {
    int silent = socket_reserve();
    assert_int_equal(listen(silent, 16), 0);
    run_after_a_stale_file(socket_port(silent));
    close(silent);
}

static void a_stale_file_that_leads_to_another_store_does_no_harm(void) {
    job_open(OPTIONS(0));
    run_after_a_stale_file(job_store_port());
}

static void a_file_that_cannot_be_written_fails_rank_0_at_once(void) {
    open_job_by_file();
    assert_int_equal(rmdir(directory), 0);
    assert_fails(muster_join(job_add(0)), MUSTER_SYSTEM, url, "cannot write");
    job_abandon();
}

static void rank_0_uses_a_store_that_is_there_unless_it_must_host(void) {
    job_open(OPTIONS(.world_size = 1));
    job_options.store_host = MUSTER_ON;
    assert_fails(muster_join(job_add(0)), MUSTER_CONFLICT, "held by another program");
    job_abandon();
    job_options.store_host = MUSTER_AUTO;
    assert_ok(muster_join(job_add(0)));
    assert_true(job_store_has("worker0"));
}

static void one_setting_of_store_host_serves_every_rank(void) {
    int reserved = socket_reserve();
    job_open(OPTIONS(.store = socket_url(socket_port(reserved)), .world_size = 2,
                     .store_host = MUSTER_ON));
    run_with_a_late_host();
    close(reserved);
}

static void rank_0_says_that_a_silent_program_holds_its_port(void) {
    int silent = socket_reserve();
    assert_int_equal(listen(silent, 16), 0);
    job_open(
        OPTIONS(.store = socket_url(socket_port(silent)), .world_size = 2, .liveness_timeout = 1));
    task *other = task_start(muster_join, job_add(1));
    assert_fails(muster_join(job_add(0)), MUSTER_CONFLICT, "held by another program");
    assert_outcome(task_finish(other), MUSTER_PROTOCOL, "what answers is no Muster store");
    assert_true(log_holds(0, "still waiting for the store"));
    job_abandon();
    close(silent);
}

static void run_again_and_again(int rank) {
    muster_options options = job_options;
    options.rank = (muster_optional_int)MUSTER_SET(rank);
    for (int run = 0; run < 30; run++) {
        muster_agent *agent = muster_agent_new(&options);
        int64_t count;
        require_ok(muster_join(agent));
        require_ok(muster_store_add(muster_agent_store(agent), "count", 1, &count));
        require(count <= options.world_size);
        require_ok(muster_shutdown(agent));
        muster_agent_free(agent);
    }
}

static void runs_follow_each_other_on_a_store_apart(void) {
    job_open(OPTIONS(.world_size = 4));
    in_parallel(4, run_again_and_again);
}

static void runs_follow_each_other_on_rank_0s_port(void) {
    int reserved = socket_reserve();
    job_open(OPTIONS(.store = socket_url(socket_port(reserved)), .world_size = 4));
    in_parallel(4, run_again_and_again);
    close(reserved);
}

static void runs_follow_each_other_through_one_file(void) {
    open_job_by_file();
    in_parallel(2, run_again_and_again);
    assert_int_equal(rmdir(directory), 0);
}

static void an_onlooker_needs_a_store_to_be_named(void) {
    assert_null(muster_store_connect(NULL));
    assert_fails(muster_last_error()->status, MUSTER_INVALID, "MUSTER_STORE");
}

SUITE(TEST(rank_0_publishes_its_store_in_a_file_and_removes_that),
      TEST(a_stale_file_that_leads_nowhere_does_no_harm),
      TEST(a_stale_file_that_leads_to_a_silent_program_does_no_harm),
      TEST(a_stale_file_that_leads_to_another_store_does_no_harm),
      TEST(a_file_that_cannot_be_written_fails_rank_0_at_once),
      TEST(rank_0_uses_a_store_that_is_there_unless_it_must_host),
      TEST(one_setting_of_store_host_serves_every_rank),
      TEST(rank_0_says_that_a_silent_program_holds_its_port),
      TEST(runs_follow_each_other_on_a_store_apart), TEST(runs_follow_each_other_on_rank_0s_port),
      TEST(runs_follow_each_other_through_one_file), TEST(an_onlooker_needs_a_store_to_be_named))
