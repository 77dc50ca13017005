/* Reaching Redis as a user does: users, passwords, databases, and URLs that lead elsewhere. */
#include <muster/inspect.h>
#include <muster/store.h>

#include "tests/redis/server.h"
#include "tests/support/support.h"

#define PASSWORD "s3cret@/:% x"
#define ENCODED "s3cret%40%2F%3a%25%20x"

static void assert_refused(muster_options options, muster_status status, const char *phrase) {
    assert_null(muster_store_connect(&options));
    assert_fails(muster_last_error()->status, status, phrase);
    assert_null(strstr(muster_last_error()->message, "s3cret"));
}

static void run_a_job(const char *url) {
    job_start(OPTIONS(.world_size = 2, .store = url));
    assert_string_equal(ask(worker(0), "worker1", "name", ""), "worker1");
    redis_command("CLIENT KILL TYPE normal");
    job_run(meet, MUSTER_OK, NULL);
}

static void a_job_runs_as_a_user_with_few_rights_in_its_own_database(void) {
    redis_start();
    redis_command(
        "ACL SETUSER trainer on %s ~muster:* +@read +@write +@scripting +@connection +time "
        "-@dangerous",
        ">" PASSWORD);
    run_a_job(redis_url("trainer:" ENCODED "@", "/3"));
    assert_true(redis_tells("db3:keys="));
    assert_false(redis_tells("db0:keys="));
    job_finish(MUSTER_OK, NULL);
    assert_eventually(redis_is_empty());
    redis_finish();
}

static void a_wrong_login_is_refused_at_once_and_the_password_is_not_shown(void) {
    redis_start();
    assert_refused(OPTIONS(.store = redis_url(":s3cret@", "")), MUSTER_DENIED, "takes no password");
    assert_refused(OPTIONS(.store = redis_url("", "/99")), MUSTER_INVALID, "no database 99");
    redis_command("ACL SETUSER reader on >s3cret ~* +@read +@connection");
    assert_refused(OPTIONS(.store = redis_url("reader:s3cret@", "")), MUSTER_DENIED,
                   "allow the user");
    redis_command("CONFIG SET requirepass %s", PASSWORD);
    assert_refused(OPTIONS(.store = redis_url("", "")), MUSTER_DENIED, "wants a password");
    assert_refused(OPTIONS(.store = redis_url(":s3cret@", "")), MUSTER_DENIED,
                   "refuses the password");
    assert_refused(OPTIONS(.store = redis_url("nobody:s3cret@", "")), MUSTER_DENIED, "\"nobody\"");
    assert_true(redis_is_empty());
    run_a_job(redis_url(":" ENCODED "@", ""));
    job_finish(MUSTER_OK, NULL);
    redis_finish();
}

static void a_bad_url_is_refused_and_the_password_is_not_shown(void) {
    static const char *const cases[][2] = {
        {"redis://me:s3cret", "port"},
        {"redis://127.0.0.1?password=s3cret", "character"},
        {"redis://:s3cret%@127.0.0.1", "hexadecimal"},
        {"redis://:s3cret%00@127.0.0.1", "zero byte"},
        {"redis://:s3cret@127.0.0.1/first", "database"},
        {"redis://:s3cret@", "no host"},
        {"rediss://:s3cret@127.0.0.1", "TLS"},
    };
    for (size_t i = 0; i < countof(cases); i++)
        assert_refused(OPTIONS(.store = cases[i][0]), MUSTER_INVALID, cases[i][1]);
    assert_null(muster_store_server_start("redis://:s3cret@127.0.0.1:1", NULL));
    assert_fails(muster_last_error()->status, MUSTER_INVALID, "cannot host");
    assert_null(strstr(muster_last_error()->message, "s3cret"));
}

static void what_is_not_redis_is_refused(void) {
    job_open(OPTIONS(0));
    char url[64];
    snprintf(url, sizeof url, "redis://:s3cret@127.0.0.1:%d", job_store_port());
    assert_refused(OPTIONS(.store = url), MUSTER_PROTOCOL, "no Redis server");
}

static void a_job_under_tls_refuses_redis(void) {
    redis_start();
    assert_refused(OPTIONS(.store = redis_url("", ""), .tls_authority = "authority.pem"),
                   MUSTER_INVALID, "a redis:// store is in the clear");
    redis_finish();
}

static void workers_wait_for_redis_and_none_hosts_in_its_place(void) {
    redis_start();
    redis_kill();
    job_open(OPTIONS(.world_size = 1, .store = redis_url("", ""), .store_host = MUSTER_ON));
    task *joining = task_start(muster_join, job_add(0));
    assert_true(task_keeps_waiting(joining));
    redis_start();
    assert_outcome(task_finish(joining), MUSTER_OK);
    job_finish(MUSTER_OK, NULL);
    redis_finish();
}

static void the_largest_value_arrives_whole(void) {
    static char value[MUSTER_MAX_VALUE + 1];
    size_t size = SANITIZED ? MIB : MUSTER_MAX_VALUE;
    for (size_t i = 0; i < size; i += 97)
        value[i] = (char)i;
    redis_start();
    muster_store *store = muster_store_connect(&OPTIONS(.store = redis_url("", "")));
    muster_entry *entry;
    assert_ok(muster_store_set(store, "\xff key", value, size));
    assert_ok(muster_store_get(store, "\xff key", &entry));
    assert_true(entry->size == size && memcmp(entry->value, value, size) == 0);
    muster_entries_free(entry);
    if (!SANITIZED)
        assert_fails(muster_store_set(store, "k", value, sizeof value), MUSTER_TOO_LARGE, "16 MiB");
    muster_store_free(store);
    redis_finish();
}

static void outside_caller(void) {
    muster_inspector_call(muster_inspector_connect(NULL), "worker0", "park", NULL, NULL, NULL);
}

static void redis_is_not_asked_after_a_caller_from_outside(void) {
    redis_start();
    job_start(OPTIONS(.world_size = 1, .store = redis_url("", "")));
    child caller = child_start("outside_caller", 0);
    muster_request *request = parked_request(0);
    uint64_t operations = counters(0).store_operations;
    child_kill(caller);
    latch_wait(&cancelled, 1);
    assert_int_equal(muster_request_cancelled(request), MUSTER_DISCONNECTED);
    assert_int_equal(counters(0).store_operations, operations);
    assert_ok(muster_reply(request, NULL));
    job_finish(MUSTER_OK, NULL);
    redis_finish();
}

SUITE(ROLE(outside_caller), TEST(a_job_runs_as_a_user_with_few_rights_in_its_own_database),
      TEST(a_wrong_login_is_refused_at_once_and_the_password_is_not_shown),
      TEST(a_bad_url_is_refused_and_the_password_is_not_shown), TEST(what_is_not_redis_is_refused),
      TEST(a_job_under_tls_refuses_redis), TEST(workers_wait_for_redis_and_none_hosts_in_its_place),
      TEST(the_largest_value_arrives_whole), TEST(redis_is_not_asked_after_a_caller_from_outside))
