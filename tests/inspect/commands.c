/* `muster status`, `call` and `graph`, on jobs of real processes. */
#include <signal.h>
#include <stdio.h>
#include <string.h>

#include "tests/inspect/runtime.h"

#ifdef WITH_REDIS
#include "tests/redis/server.h"
#include "tests/support/check.h"
#endif
#ifdef CERTIFICATES
#include "tests/tls/certificates.h"
#endif

/* Time enough for a machine that has stalled. */
#define STATUS "muster status --timeout 1m"
#define GRAPH "muster graph --timeout 1m"
#define CALL "muster call --timeout 1m"

static struct command *start_pair(const char *prefix) {
    struct command *job = command_start("%s exec muster run -n 2 -- " WORKER, prefix);
    command_await(job, "rank 0 has joined");
    command_await(job, "rank 1 has joined");
    return job;
}

static struct command *start_by_hand(const char *store, int rank, int size, const char *variables) {
    return command_start("MUSTER_STORE=%s MUSTER_STORE_HOST=no MUSTER_RANK=%d MUSTER_WORLD_SIZE=%d "
                         "%s exec " WORKER,
                         store, rank, size, variables);
}

static void look_into_a_pair(struct command *job, const char *prefix, const char *edge) {
    command_run(0, "%s " CALL " worker0 call worker1", prefix);
    command_await(command_run(0, "%s " GRAPH, prefix), edge);
    struct command *status = command_run(0, "%s " STATUS, prefix);
    command_await(status, "world size 2\n");
    command_await(status, "    1  worker1  running  ");
    command_run(0, "%s " CALL " worker0 quit ''", prefix);
    command_await(command_run(0, "%s " UNTIL(STATUS, "shutdown: 1"), prefix),
                  "shutdown: 1 of 2 workers arrived; missing\n  \"worker1\" (rank 1): running\n");
    command_run(0, "%s " CALL " worker1 quit ''", prefix);
    command_finish(job, 0);
    assert_string_equal(command_run(0, "ls -A $XDG_RUNTIME_DIR/muster; echo")->output, "\n");
    command_await(command_run(1, STATUS), "you have no running job on this host");
}

static void the_one_local_job_needs_no_arguments(void **state) {
    look_into_a_pair(start_pair(""), "", "  \"worker0\" -- \"worker1\" [label=\"shm\"];\n}\n");
}

#ifdef CERTIFICATES
static void a_job_under_tls_can_be_looked_into(void **state) {
    const char *tls = "export MUSTER_TLS_CERTIFICATE='" PEM(
        "worker") "' "
                  "MUSTER_TLS_KEY='" KEY("worker") "' "
                                                   "MUSTER_TLS_AUTHORITY='" PEM("authority") "';";
    look_into_a_pair(start_pair(tls), tls, "[label=\"grpc\"]");
}
#endif

#ifdef WITH_REDIS
static void a_job_in_redis_is_found_through_its_first_rank(void **state) {
    char variables[256];
    redis_start();
    redis_command("ACL SETUSER job on >s3cret ~* &* +@all");
    snprintf(variables, sizeof variables, "export MUSTER_STORE=%s;",
             redis_url("job:s3cret@", "/3"));
    look_into_a_pair(start_pair(variables), "", "[label=\"shm\"]");
    assert_eventually(redis_is_empty());
    redis_finish();
}

static void a_job_in_redis_is_found_while_its_first_rank_is_missing(void **state) {
    redis_start();
    struct command *early = start_by_hand(redis_url("", ""), 1, 2, "");
    command_await(command_run(0, UNTIL(STATUS, "1 of 2")), "missing rank 0\n");
    struct command *late = start_by_hand(redis_url("", ""), 0, 2, "");
    command_await(early, "has joined");
    command_await(late, "has joined");
    assert_string_equal(command_run(0, "ls $XDG_RUNTIME_DIR/muster | wc -l")->output, "1\n");
    redis_finish();
}
#endif

static void a_call_passes_bytes_through_and_says_what_went_wrong(void **state) {
    start_pair("");
    assert_string_equal(command_run(0, CALL " worker1 echo hello")->output, "hello");
    assert_string_equal(command_run(0, "echo hi | " CALL " worker1 echo")->output, "hi\n");
    command_run(0, "cd $XDG_RUNTIME_DIR; head -c 5000000 /dev/urandom >body; " CALL
                   " worker0 echo - <body | cmp - body");
    command_await(command_run(0, CALL " --json worker1 echo 007"), "\"body\":\"007\"");
    command_await(command_run(0, "printf 'a\\377' | " CALL " --json worker1 echo"),
                  "\"body_hex\":\"61ff\"");
    command_await(command_run(1, CALL " worker1 ecko ''"), "did you mean \"echo\"?");
    command_await(command_run(1, CALL " worker2 echo ''"), "was not sent: no such worker");
    command_await(command_run(1, CALL " worker1 fail ''"),
                  "code 7: \"\\x1b[2J\\xff\\xc2\\x9b\\x0a\n");
    command_await(command_run(1, CALL " --json worker1 fail ''"),
                  "\"detail\":\"\\\"\\u001b[2J\xef\xbf\xbd\\u009b\\n\"");
    command_await(command_run(1, CALL " worker1 echo hi >/dev/full"), "cannot write the output");
    command_await(command_run(1, "MUSTER_TOKEN=another-test-token " STATUS), "token");
}

static void a_call_holds_up_shutdown_until_its_caller_is_killed(void **state) {
    struct command *job = start_pair("");
    struct command *caller = command_start("exec muster call --timeout none worker1 park ''");
    command_run(0, UNTIL(STATUS " --json", "deferred"));
    command_run(0, CALL " worker0 quit '' && " CALL " worker1 quit ''");
    command_run(0, UNTIL(STATUS, "shutdown: 1 of 2"));
    struct command *status = command_run(0, UNTIL(STATUS, "(rank 1): in_shutdown"));
    command_await(status, "in_shutdown\n    request from \"muster.visitor.");
    command_await(status, "\" for \"park\": deferred\n");
    command_signal(caller, SIGKILL);
    command_finish(job, 0);
}

static void names_stay_text_in_every_format(void **state) {
    const char *store = command_store();
    struct command *workers[] = {start_by_hand(store, 0, 2, "MUSTER_NAME=007"),
                                 start_by_hand(store, 1, 2, "MUSTER_NAME='a\"&lt;\\'")};
    command_await(workers[0], "has joined");
    command_await(workers[1], "has joined");
    command_run(0, CALL " 'a\"&lt;\\' call 007");
    struct command *json = command_run(0, STATUS " --json");
    command_await(json, "{\"name\":\"007\",\"rank\":0,\"state\":\"running\",\"cause\":null,");
    command_await(json, "\"pipes\":[{\"peer\":\"a\\\"&lt;\\\\\",\"transport\":\"shm\"}]");
    command_await(command_run(0, GRAPH " --json"), "\"pipes\":[{\"worker\":\"007\",\"peer\":");
    struct command *picture = command_run(0, GRAPH " | dot -Tsvg");
    command_await(picture, ">007</text>");
    command_await(picture, ">a&quot;&amp;lt;\\</text>");
    command_await(picture, "id=\"edge1\"");
    assert_null(strstr(picture->output, "id=\"edge2\""));
    assert_null(strstr(picture->output, "id=\"node3\""));
}

static void a_join_shows_the_ranks_that_are_missing(void **state) {
    const char *store = command_store();
    start_by_hand(store, 1, 6, "");
    start_by_hand(store, 5, 6, "");
    struct command *status = command_run(0, UNTIL(STATUS, "2 of 6"));
    command_await(status, "join: 2 of 6 workers arrived; missing ranks 0, 2-4\n");
    command_await(status, "worker5  joining");
    command_await(command_run(0, STATUS " --json --store %s", store),
                  "\"missing\":[{\"name\":null,\"rank\":0},");
}

static void several_jobs_are_listed_with_what_to_give(void **state) {
    start_pair("export MUSTER_JOB=one;");
    start_pair("export MUSTER_JOB=two;");
    struct command *refusal = command_run(2, STATUS);
    command_await(refusal, "2 of your jobs are running here; choose one with:\n  --job one  # ");
    command_await(refusal, "\n  --job two  # ");
    command_await(command_run(0, STATUS " --job two"), "job \"two\", world size 2");
    command_await(command_run(1, STATUS " --job three"), "no job \"three\" on this host");
}

static void jobs_that_share_a_store_are_told_apart(void **state) {
    const char *store = command_store();
    command_await(start_by_hand(store, 0, 1, "MUSTER_JOB=trial.0"), "has joined");
    command_await(start_by_hand(store, 0, 1, "MUSTER_JOB=trial.1"), "has joined");
    command_await(command_run(2, STATUS " --store %s", store), "\n  --job trial.1  # ");
    command_await(command_run(0, STATUS " --job trial.1"), "job \"trial.1\", world size 1");
}

static void the_record_of_a_killed_job_is_ignored_and_removed(void **state) {
    struct command *alone = command_start("exec " WORKER);
    command_await(alone, "has joined");
    assert_string_equal(command_run(0, "cd $XDG_RUNTIME_DIR; stat -c %%a muster muster/*")->output,
                        "700\n600\n");
    command_signal(alone, SIGKILL);
    command_finish(alone, 128 + SIGKILL);
    command_await(command_run(1, STATUS), "you have no running job on this host");
    command_run(0, "rmdir $XDG_RUNTIME_DIR/muster");
}

static void bad_arguments_are_refused_and_help_has_an_example(void **state) {
    command_await(command_run(2, "MUSTER_STORE=nonsense " STATUS), "MUSTER_STORE: ");
    command_await(command_run(0, "muster status --help"), "Example:\n  muster status");
    command_await(command_run(0, "muster call --help"), "Example:\n  muster call");
    command_await(command_run(0, "muster graph --help"), "Example:\n  muster graph");
    command_await(command_run(2, "muster call worker0"), "the function is missing");
    command_await(command_run(2, "muster status now"), "one argument too many");
    assert_null(strstr(command_run(2, "muster status redis://:s3cret@host")->output, "s3cret"));
    command_await(command_run(2, "muster call redis://:s3cret@host worker0 echo"), "after --store");
    command_await(command_run(2, "muster graph --timeout soon"), "takes a duration");
    command_await(command_run(1, STATUS " --store %s --job typo", command_store()),
                  "job \"typo\": it has no live worker");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        runtime_test(the_one_local_job_needs_no_arguments),
#ifdef CERTIFICATES
        runtime_test(a_job_under_tls_can_be_looked_into),
#endif
#ifdef WITH_REDIS
        runtime_test(a_job_in_redis_is_found_through_its_first_rank),
        runtime_test(a_job_in_redis_is_found_while_its_first_rank_is_missing),
#endif
        runtime_test(a_call_passes_bytes_through_and_says_what_went_wrong),
        runtime_test(a_call_holds_up_shutdown_until_its_caller_is_killed),
        runtime_test(names_stay_text_in_every_format),
        runtime_test(a_join_shows_the_ranks_that_are_missing),
        runtime_test(several_jobs_are_listed_with_what_to_give),
        runtime_test(jobs_that_share_a_store_are_told_apart),
        runtime_test(the_record_of_a_killed_job_is_ignored_and_removed),
        runtime_test(bad_arguments_are_refused_and_help_has_an_example),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
