/* What is peculiar to Redis behind the store's interface: dropped connections, leases and keys. */
#include <netinet/in.h>
#include <signal.h>
#include <sys/socket.h>

#include "tests/redis/server.h"
#include "tests/store/fixture.h"

#define LONG_LEASE (600 * MU_SECOND)

static session *leased_member(const char *name, int rank, int world_size, mu_time lease) {
    session *self = open_session("demo", lease);
    assert_int_equal(answered(claim(self, name, rank, world_size))->status, MUSTER_OK);
    return self;
}

static void drop_connections(void) {
    redis_command("CLIENT KILL TYPE normal");
}

/* As if whatever Redis has sent and nobody has read were lost on the way. */
static void lose_replies(void) {
    for (int descriptor = 3; descriptor < 256; descriptor++) {
        struct sockaddr_in peer = {0};
        char bytes[4096];
        getpeername(descriptor, (struct sockaddr *)&peer, &(socklen_t){sizeof peer});
        while (ntohs(peer.sin_port) == redis_port() &&
               recv(descriptor, bytes, sizeof bytes, MSG_DONTWAIT) > 0) {
        }
    }
}

static bool counter_is(int value) {
    return redis_command("EVAL %s 0",
                         "return tonumber(redis.call('HGET', 'muster:1:{demo}:epoch:1:values', "
                         "'n'))") == value;
}

static void a_request_whose_reply_was_lost_takes_effect_once(void **state) {
    session *a = open_session("demo", LONG_LEASE);
    question *watch = ASK(a, MU_STORE_WATCH, .key = "");
    for (int n = 1; n <= 5; n++) {
        question *sum = SUBMIT(a, MU_STORE_ADD, .key = "n", .number = 1);
        redis_signal(SIGSTOP);
        backend_turn();
        backend_freeze(true);
        redis_signal(SIGCONT);
        UNTIL(counter_is(n));
        drop_connections();
        lose_replies();
        backend_freeze(false);
        assert_int_equal(answered(sum)->number, n);
        catch_up(a);
    }
    assert_gives(watch, "n=1 n=2 n=3 n=4 n=5 ");
}

static void no_event_is_lost_or_repeated_however_often_connections_drop(void **state) {
    session *a = leased_member("a", 0, 2, LONG_LEASE), *b = leased_member("b", 1, 2, LONG_LEASE);
    question *watch = ASK(b, MU_STORE_WATCH, .key = "");
    for (int round = 1; round <= 40; round++) {
        question *sum = SUBMIT(a, MU_STORE_ADD, .key = "n", .number = 1);
        question *first = arrive(a, "step"), *second = arrive(b, "step");
        for (int turn = 0; turn < round % 5; turn++)
            backend_turn();
        drop_connections();
        if (round % 3 == 0)
            redis_command("SCRIPT FLUSH");
        assert_gives(first, "");
        assert_gives(second, "");
        assert_int_equal(sum->number, round);
        assert_int_equal(watch->answer_count, 1 + round); /* it was before the barrier */
    }
    assert_int_equal(a->loss.status + b->loss.status, MUSTER_OK);
}

static void a_redis_that_comes_back_empty_is_the_loss_of_the_store(void **state) {
    question *wait = SUBMIT(leased_member("a", 0, 0, LONG_LEASE), MU_STORE_WAIT, .key = "k");
    assert_true(is_pending(wait));
    redis_kill();
    redis_start();
    assert_answer(wait, MUSTER_STORE_LOST, "Redis has lost the job's keys");
    assert_true(redis_is_empty());
}

static void fill_the_job(session *self) {
    ASK(self, MU_STORE_SET, .key = "permanent", VALUE("1"));
    ASK(self, MU_STORE_SET, .key = "ephemeral", VALUE("1"), .ephemeral = true);
    ASK(self, MU_STORE_WATCH, .key = "");
    ASK(self, MU_STORE_WATCH_MEMBERS, .key = NULL);
    ASK(self, MU_STORE_LOOKUP, .number = 0);
    assert_gives(arrive(self, "passed"), "");
    assert_true(is_pending(SUBMIT(self, MU_STORE_ARRIVE, .key = "open", NAMES("a", "absent"))));
    assert_false(redis_is_empty());
}

static void the_last_session_to_close_leaves_no_keys(void **state) {
    session *a = member("a", 0, 0), *onlooker = visitor();
    fill_the_job(a);
    kill_session(a);
    kill_session(onlooker);
    UNTIL(redis_is_empty());
}

static void a_job_that_falls_silent_leaves_no_keys(void **state) {
    session *a = leased_member("a", 0, 0, LIVENESS * MU_SECOND);
    fill_the_job(a);
    backend_freeze(true);
    UNTIL(redis_is_empty());
    backend_freeze(false);
    UNTIL(a->loss.status);
    assert_int_equal(a->loss.status, MUSTER_EXPELLED);
    assert_true(redis_is_empty());
}

static void what_everybody_has_read_is_not_kept(void **state) {
    session *w[] = {leased_member("a", 0, 2, LONG_LEASE), leased_member("b", 1, 2, LONG_LEASE)};
    for (int round = 0; round < 100; round++) {
        question *first = arrive(w[0], "step");
        assert_gives(arrive(w[1], "step"), "");
        assert_gives(first, "");
    }
    assert_in_range(redis_command("EVAL %s 0",
                                  "local sum = 0 "
                                  "for _, key in ipairs(redis.call('KEYS', '*')) do "
                                  "  sum = sum + (tonumber(redis.pcall('XLEN', key)) or 0) "
                                  "end return sum"),
                    1, 8);
}

/* Redis numbers its clients in order, and the test's own is the first. */
static void a_worker_that_is_cut_off_loses_the_store_and_later_hears_of_its_death(void **state) {
    long long own = redis_command("CLIENT ID");
    session *a = leased_member("a", 0, 0, LIVENESS * MU_SECOND), *b = member("b", 1, 0);
    ASK(b, MU_STORE_LOOKUP, .key = "a");
    redis_command("CONFIG SET maxclients 3");
    assert_int_equal(redis_command("CLIENT KILL ID %lld", own + 1), 1);
    UNTIL(a->loss.status && *b->news);
    assert_string_equal(b->news, "a:0:dead ");
    assert_int_equal(a->loss.status, MUSTER_STORE_LOST);
    assert_non_null(strstr(a->loss.text, "out of reach for"));
    a->loss.status = MUSTER_OK;
    redis_command("CONFIG SET maxclients 100");
    UNTIL(a->loss.status);
    assert_int_equal(a->loss.status, MUSTER_EXPELLED);
}

static void a_claim_waits_out_a_silent_holder_and_is_refused_by_a_live_one(void **state) {
    leased_member("a", 0, 0, LIVENESS * MU_SECOND);
    session *next = visitor(), *survivor = member("b", 1, 0);
    assert_answer(claim(next, "a", 0, 0), MUSTER_CONFLICT, "claims a name");
    ASK(survivor, MU_STORE_SET, .key = "k", VALUE("kept"));
    backend_freeze(true);
    assert_gives(claim(next, "a", -1, 0), "a:0 ");
    assert_gives(SUBMIT(next, MU_STORE_LIST, .key = ""), "k=kept ");
}

static void a_verifying_lookup_waits_for_a_sign_of_life_or_for_the_end(void **state) {
    session *b = leased_member("b", 1, 0, LONG_LEASE), *a = member("a", 0, 0);
    backend_freeze(true);
    question *first = SUBMIT(a, MU_STORE_LOOKUP, .key = "b", .verify = true);
    assert_true(is_pending(first));
    backend_freeze(false);
    assert_gives(first, "b:1 ");
    catch_up(b);
    backend_freeze(true);
    SUBMIT(b, MU_STORE_MEMBERS, .key = NULL); /* made before the question, and delivered after */
    question *second = SUBMIT(a, MU_STORE_LOOKUP, .key = "b", .verify = true);
    assert_true(is_pending(second));
    kill_session(b);
    assert_answer(second, MUSTER_DIED, "\"b\"");
}

static void a_rerun_waits_out_a_silent_job_and_sees_nothing_of_it(void **state) {
    session *old = leased_member("a", 0, 0, LONG_LEASE),
            *other = leased_member("b", 1, 0, LONG_LEASE);
    session *next[] = {visitor(), visitor()};
    ASK(old, MU_STORE_SET, .key = "stale", VALUE("1"));
    catch_up(other);
    backend_freeze(true);
    question *namesake = claim(next[0], "a", -1, 0), *newcomer = claim(next[1], "c", 5, 0);
    assert_non_null(strstr(progress(namesake), "\"a\" (rank 0) of job \"demo\" is silent"));
    assert_true(is_pending(newcomer));
    kill_session(old);
    await_end(next[0], "a");
    assert_true(is_pending(namesake) && is_pending(newcomer));
    kill_session(other);
    assert_gives(namesake, "a:0 ");
    assert_gives(newcomer, "c:5 ");
    assert_gives(SUBMIT(next[0], MU_STORE_LIST, .key = ""), "");
}

/* The commands that Redis runs for the last worker's claim and arrival, which passes the join. */
static long long cost_of_completing_a_join(int size) {
    for (int rank = 0; rank < size - 1; rank++)
        assert_true(is_pending(arrive(leased_member("", rank, size, LONG_LEASE), "")));
    session *last = open_session("demo", LONG_LEASE);
    redis_command("CONFIG RESETSTAT");
    claim(last, "", size - 1, size);
    assert_gives(arrive(last, ""), "");
    return redis_command("EVAL %s 0", "local sum = 0 "
                                      "for name, calls in redis.call('INFO', 'commandstats')"
                                      "    :gmatch('cmdstat_([^:]+):calls=(%d+)') do "
                                      "  sum = sum + (name == 'xread' and 0 or calls) "
                                      "end return sum");
}

static void passing_the_join_costs_the_script_no_more_in_a_larger_job(void **state) {
    long long small = cost_of_completing_a_join(2);
    fixture_finish(state);
    fixture_start(state);
    assert_in_range(cost_of_completing_a_join(50), 1,
                    small + 8); /* a few records may be rewritten */
}

int main(void) {
    const struct CMUnitTest tests[] = {
        STORE_TEST(a_request_whose_reply_was_lost_takes_effect_once),
        STORE_TEST(no_event_is_lost_or_repeated_however_often_connections_drop),
        STORE_TEST(a_redis_that_comes_back_empty_is_the_loss_of_the_store),
        STORE_TEST(the_last_session_to_close_leaves_no_keys),
        STORE_TEST(a_job_that_falls_silent_leaves_no_keys),
        STORE_TEST(what_everybody_has_read_is_not_kept),
        STORE_TEST(a_worker_that_is_cut_off_loses_the_store_and_later_hears_of_its_death),
        STORE_TEST(a_claim_waits_out_a_silent_holder_and_is_refused_by_a_live_one),
        STORE_TEST(a_verifying_lookup_waits_for_a_sign_of_life_or_for_the_end),
        STORE_TEST(a_rerun_waits_out_a_silent_job_and_sees_nothing_of_it),
        STORE_TEST(passing_the_join_costs_the_script_no_more_in_a_larger_job),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
