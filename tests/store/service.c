/* The native service under strain: bad input, stalls, slow readers, numbers and lack of memory. */
#include <errno.h>
#include <stdlib.h>

#include "tests/store/backend_memory.h"
#include "tests/store/fixture.h"

static long allocations_until_failure; /* 0 for never */

#define WRAP(type, name, parameters, arguments)                                                    \
    type __real_##name parameters;                                                                 \
    type __wrap_##name parameters;                                                                 \
    type __wrap_##name parameters {                                                                \
        if (allocations_until_failure && --allocations_until_failure == 0)                         \
            return NULL;                                                                           \
        return __real_##name arguments;                                                            \
    }

WRAP(void *, malloc, (size_t size), (size))
WRAP(void *, calloc, (size_t count, size_t size), (count, size))
WRAP(void *, realloc, (void *memory, size_t size), (memory, size))
WRAP(char *, strdup, (const char *text), (text))

static size_t links(void) {
    return mu_service_count(memory_service()).links;
}

static void pass(mu_time duration) {
    mu_time began = backend_now();
    UNTIL(backend_now() - began >= duration);
}

static void garbage_after_the_handshake_closes_that_session_alone(void **state) {
    static const struct {
        const char *bytes;
        size_t size;
        const char *cause;
    } cases[] = {
        {"\xff\xff\xff\x7f", 4, "past the size limit"},
        {"\x01\0\0\x04", 4, "past the size limit"}, /* by one byte */
        {"\x03\0\0\0\xff\xff\xff", 7, "malformed"},
        {"\x04\0\0\0\x08\x01\x10\x63", 8, "does not know"}, /* kind 99 */
        {"\x02\0\0\0\x10\x01", 6, "does not know"},         /* no id */
    };
    session *bystander = visitor();
    for (size_t i = 0; i < mu_countof(cases); i++) {
        session *offender = visitor();
        mu_link_write(memory_latest_link(), cases[i].bytes, cases[i].size);
        UNTIL(offender->loss.status);
        assert_non_null(strstr(offender->loss.text, cases[i].cause));
        catch_up(bystander);
        assert_int_equal(links(), 1);
    }
}

static void a_stranger_is_closed_in_time_even_if_it_trickles(void **state) {
    mu_link *silent = memory_dial(), *trickling = memory_dial();
    assert_false(mu_service_make_room(memory_service()));
    for (const char *next = "MUSTE"; *next; next++) {
        assert_int_equal(links(), 2);
        mu_link_write(trickling, next, 1);
        pass(2 * MU_SECOND + 50 * MU_MILLISECOND);
    }
    assert_int_equal(links(), 0);
    silent->ops->close(silent);
    trickling->ops->close(trickling);
}

static void room_is_made_at_a_strangers_cost_and_never_a_sessions(void **state) {
    session *a = visitor();
    mu_link *stranger = memory_dial();
    pass(3 * MU_SECOND);
    assert_true(mu_service_make_room(memory_service()));
    assert_false(mu_service_make_room(memory_service()));
    assert_int_equal(mu_link_write(stranger, "M", 1), -EPIPE);
    stranger->ops->close(stranger);
    catch_up(a);
}

static void past_4096_strangers_the_next_waits_until_the_oldest_has_had_2_s(void **state) {
    static mu_link *strangers[4096];
    session *a = visitor();
    for (size_t i = 0; i < mu_countof(strangers); i++) {
        assert_true(mu_service_may_accept(memory_service()));
        strangers[i] = memory_dial();
    }
    memory_stall(2 * MU_SECOND - 1);
    assert_false(mu_service_may_accept(memory_service()));
    memory_stall(1);
    assert_true(mu_service_may_accept(memory_service()));
    assert_int_equal(mu_link_write(strangers[0], "M", 1), -EPIPE);
    assert_int_equal(mu_link_write(strangers[1], "M", 1), 1);
    catch_up(a);
    for (size_t i = 0; i < mu_countof(strangers); i++)
        strangers[i]->ops->close(strangers[i]);
}

static void a_request_past_64_mib_is_refused_and_the_session_goes_on(void **state) {
    enum {
        COUNT = 64 * 1024
    };
    static char key[MUSTER_MAX_KEY + 1];
    static const char *keys[COUNT];
    memset(key, 'k', MUSTER_MAX_KEY);
    for (size_t i = 0; i < COUNT; i++)
        keys[i] = key;
    session *a = visitor();
    assert_answer(SUBMIT(a, MU_STORE_GET, .names = keys, .name_count = COUNT), MUSTER_TOO_LARGE,
                  "the request is past the store's limit of 64 MiB");
    catch_up(a);
}

static void lack_of_memory_to_read_a_message_is_blamed_on_the_end_that_lacks_it(void **state) {
    int blamed_on_store = 0, blamed_on_client = 0;
    for (long nth = 1, unused = 0; !unused; nth++) {
        session *a = visitor();
        question *asked = SUBMIT(a, MU_STORE_GET, NAMES("k"));
        allocations_until_failure = nth;
        answered(asked);
        unused = allocations_until_failure;
        allocations_until_failure = 0;
        const char *text = a->loss.text;
        bool store = strstr(text, "dead: the store ran out of memory");
        bool client = !strcmp(text, "the store session has ended: this process ran out of memory");
        assert_true(store || client || !a->loss.status);
        blamed_on_store += store;
        blamed_on_client += client;
    }
    assert_true(blamed_on_store && blamed_on_client);
}

/* Workers "t<first>" and so on, one after another. */
static void come_and_go(session *observer, int first, int count, int world_size, bool die) {
    for (int i = first; i < first + count; i++) {
        mu_name name;
        snprintf(name, sizeof name, "t%d", i);
        session *passing = member(name, -1, world_size);
        if (!die)
            leave(passing);
        kill_session(passing);
        await_end(observer, name);
    }
}

static const char *verdict(session *voter) {
    ASK(voter, MU_STORE_VOTE, .number = 1);
    return ASK(voter, MU_STORE_VOTE, .number = 2)->text;
}

static void the_oldest_ended_workers_are_forgotten_but_their_deaths_still_count(void **state) {
    session *a = member("a", 0, 0);
    come_and_go(a, 0, 300, 0, true); /* the last claim leaves 256, and 2 for the job's size */
    assert_answer(SUBMIT(a, MU_STORE_LOOKUP, .key = "t40"), MUSTER_NO_WORKER, "ended long ago");
    assert_answer(SUBMIT(a, MU_STORE_LOOKUP, .key = "t41"), MUSTER_DIED, "its connection closed");
    assert_non_null(strstr(verdict(a), "\"t56\" (rank 1) and 284 more died"));
}

static void the_verdict_tells_of_a_death_even_if_it_can_name_nobody(void **state) {
    session *a = member("a", 0, 0);
    kill_session(member("lost", 7, 0));
    await_end(a, "lost");
    come_and_go(a, 0, 300, 0, false);
    assert_answer(SUBMIT(a, MU_STORE_LOOKUP, .number = 7), MUSTER_NO_WORKER, "ended long ago");
    assert_string_equal(verdict(a), "1 of the job's workers died, too long ago to be named");
}

static void a_job_of_fixed_size_forgets_only_workers_that_were_replaced(void **state) {
    session *w[3];
    join_job(w, 3, 3);
    kill_session(w[2]);
    leave(w[1]);
    come_and_go(w[0], 0, 300, 3, true);
    member("last", 1, 3);
    assert_answer(SUBMIT(w[0], MU_STORE_LOOKUP, .key = "t0"), MUSTER_NO_WORKER, "ended long ago");
    assert_answer(arrive(w[0], "all"), MUSTER_DIED, "\"w2\" (rank 2) died");
}

static void a_barrier_waits_for_a_forgotten_worker_unless_the_job_is_full(void **state) {
    session *w[2];
    join_job(w, 2, 2);
    leave(w[1]);
    come_and_go(w[0], 0, 300, 2, true);
    question *early = SUBMIT(w[0], MU_STORE_ARRIVE, .key = "early", NAMES("w0", "t0"));
    catch_up(w[0]);
    session *returned = member("t0", 1, 2);
    assert_answer(SUBMIT(w[0], MU_STORE_ARRIVE, .key = "late", NAMES("w0", "t1")), MUSTER_NO_WORKER,
                  "ended long ago");
    ASK(returned, MU_STORE_ARRIVE, .key = "early", NAMES("w0", "t0"));
    assert_int_equal(answered(early)->status, MUSTER_OK);
}

static void a_stall_of_both_ends_is_nobodys_death(void **state) {
    session *a = open_session("demo", MU_SECOND);
    for (int i = 0; i < 10; i++) {
        memory_stall(100 * MU_SECOND);
        backend_turn();
    }
    catch_up(a);
}

static void a_watcher_that_does_not_read_is_expelled_at_the_limit(void **state) {
    static char value[MUSTER_MAX_VALUE];
    session *writer = visitor(), *watcher = open_session("demo", 3600 * MU_SECOND);
    for (int i = 0; i < 9; i++) /* so that each change queues 144 MiB */
        ASK(watcher, MU_STORE_WATCH, .key = "");
    backend_freeze(true);
    for (size_t expected = 2; expected >= 1; expected--) {
        ASK(writer, MU_STORE_SET, .key = "k", .value = value, .value_size = sizeof value);
        catch_up(writer);
        assert_int_equal(links(), expected);
    }
}

static void a_sessions_requests_wait_until_it_has_read_its_backlog(void **state) {
    static char value[MUSTER_MAX_VALUE];
    session *a = visitor();
    SUBMIT(a, MU_STORE_SET, .key = "k", .value = value, .value_size = sizeof value);
    catch_up(a);
    question *first = SUBMIT(a, MU_STORE_GET, NAMES("k"));
    question *second = SUBMIT(a, MU_STORE_ADD, .key = "n", .number = 1);
    assert_gives(SUBMIT(visitor(), MU_STORE_GET, NAMES("n")), "n ");
    assert_gives(first, "k= ");
    assert_int_equal(answered(second)->number, 1);
    assert_answer(SUBMIT(a, MU_STORE_GET, NAMES("k", "k", "k", "k")), MUSTER_TOO_LARGE, "64 MiB");
}

static void sixteen_thousand_sessions_join_and_shut_down(void **state) {
    enum {
        COUNT = 16000
    };
    static session *w[COUNT];
    static question *last[COUNT];
    for (int i = 0; i < COUNT; i++) {
        w[i] = member("", -1, COUNT);
        last[i] = arrive(w[i], "");
    }
    for (int round = 1; round <= 2; round++) {
        for (int i = 0; i < COUNT; i++) {
            assert_gives(last[i], "");
            last[i] = SUBMIT(w[i], MU_STORE_VOTE, .number = round);
        }
    }
    for (int i = 0; i < COUNT; i++) {
        assert_gives(last[i], "");
        assert_int_equal(last[i]->number, 0);
        assert_int_equal(w[i]->store->operations, 4);
        kill_session(w[i]);
    }
    UNTIL(links() == 0);
}

static void use_everything(session *a, session *b) {
    claim(a, "a", -1, 2);
    SUBMIT(a, MU_STORE_WATCH, .key = "k");
    SUBMIT(a, MU_STORE_WAIT, .key = "k");
    SUBMIT(a, MU_STORE_LOOKUP, .key = "b", .wait = true);
    pass(MU_SECOND / 10);
    claim(b, "b", -1, 2);
    session *both[] = {a, b};
    for (int i = 0; i < 2; i++) {
        arrive(both[i], "");
        SUBMIT(both[i], MU_STORE_SET, .key = "k", VALUE("v"), .ephemeral = true);
        SUBMIT(both[i], MU_STORE_GET, NAMES("k", "none"));
        SUBMIT(both[i], MU_STORE_LIST, .key = "");
        SUBMIT(both[i], MU_STORE_WATCH_MEMBERS, .key = NULL);
        question *pair = SUBMIT(both[i], MU_STORE_ARRIVE, .key = "pair", NAMES("a", "b"));
        SUBMIT(both[i], MU_STORE_GIVE_UP, .target = &pair->operation, .key = "timed out");
        SUBMIT(both[i], MU_STORE_VOTE, .number = 1);
    }
    pass(MU_SECOND / 10);
    kill_session(b);
    pass(MU_SECOND / 10);
}

/* The sanitizers and the fixture's own checks are what would catch a fault here. */
static void any_allocation_may_fail_and_the_service_goes_on(void **state) {
    long nth = 0;
    for (bool failed = true; failed;) {
        allocations_until_failure = ++nth;
        session *a = open_session("demo", MU_NEVER), *b = open_session("demo", MU_NEVER);
        if (a && b)
            use_everything(a, b);
        failed = allocations_until_failure == 0;
        allocations_until_failure = 0;
        catch_up(visitor());
        fixture_finish(state);
        fixture_start(state);
    }
    assert_true(nth > 100);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        STORE_TEST(garbage_after_the_handshake_closes_that_session_alone),
        STORE_TEST(a_stranger_is_closed_in_time_even_if_it_trickles),
        STORE_TEST(room_is_made_at_a_strangers_cost_and_never_a_sessions),
        STORE_TEST(past_4096_strangers_the_next_waits_until_the_oldest_has_had_2_s),
        STORE_TEST(a_request_past_64_mib_is_refused_and_the_session_goes_on),
        STORE_TEST(lack_of_memory_to_read_a_message_is_blamed_on_the_end_that_lacks_it),
        STORE_TEST(the_oldest_ended_workers_are_forgotten_but_their_deaths_still_count),
        STORE_TEST(the_verdict_tells_of_a_death_even_if_it_can_name_nobody),
        STORE_TEST(a_job_of_fixed_size_forgets_only_workers_that_were_replaced),
        STORE_TEST(a_barrier_waits_for_a_forgotten_worker_unless_the_job_is_full),
        STORE_TEST(a_stall_of_both_ends_is_nobodys_death),
        STORE_TEST(a_watcher_that_does_not_read_is_expelled_at_the_limit),
        STORE_TEST(a_sessions_requests_wait_until_it_has_read_its_backlog),
        STORE_TEST(sixteen_thousand_sessions_join_and_shut_down),
        STORE_TEST(any_allocation_may_fail_and_the_service_goes_on),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
