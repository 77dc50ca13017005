/* The public API of <muster/store.h>. */
#include "tests/support/support.h"

static muster_store *store;
static muster_watch *watch;
static char seen[256];
static latch changes;

static muster_store *connect_to_store(void) {
    muster_store *session = muster_store_connect(&job_options);
    require(session);
    return session;
}

static void open_store(void) {
    job_open(OPTIONS(0));
    store = connect_to_store();
}

static void entries_come_whole_in_one_block(void) {
    open_store();
    muster_entry *entries;
    size_t count;
    assert_ok(muster_store_set(store, "b", "x\0y", 3));
    assert_ok(muster_store_compare_set(store, "a", NULL, 0, NULL, 0));
    assert_ok(muster_store_get_many(store, (const char *[]){"b", "c", "a"}, 3, &entries));
    assert_int_equal(entries[0].size, 3);
    assert_memory_equal(entries[0].value, "x\0y", 4);
    assert_string_equal(entries[1].key, "c");
    assert_null(entries[1].value);
    assert_string_equal(entries[2].value, "");
    muster_entries_free(entries);

    assert_ok(muster_store_delete(store, "a"));
    assert_fails(muster_store_get(store, "a", &entries), MUSTER_NO_KEY, "\"a\"");
    assert_null(entries);
    assert_ok(muster_store_list(store, "", &entries, &count));
    assert_int_equal(count, 1);
    assert_string_equal(entries[0].key, "b");
    muster_entries_free(entries);
    muster_store_free(store);
}

static void the_limits_are_exact_and_passing_one_harms_nothing(void) {
    open_store();
    char key[MUSTER_MAX_KEY + 2] = {0};
    memset(key, 'k', MUSTER_MAX_KEY + 1);
    void *value = pattern_new(MUSTER_MAX_VALUE + 1, 1);
    assert_fails(muster_store_set(store, key, "", 0), MUSTER_TOO_LARGE, "1024");
    assert_fails(muster_store_set(store, "k", value, MUSTER_MAX_VALUE + 1), MUSTER_TOO_LARGE,
                 "16 MiB");
    assert_fails(muster_store_set(store, "", "", 0), MUSTER_INVALID, "empty");
    assert_fails(muster_store_set(store, NULL, "", 0), MUSTER_INVALID, "NULL");
    assert_fails(muster_store_set(NULL, "k", "", 0), MUSTER_INVALID, "NULL");
    assert_fails(muster_store_wait(store, "k", -1, NULL), MUSTER_INVALID, "timeout");

    muster_entry *entry;
    assert_ok(muster_store_set(store, key + 1, value, MUSTER_MAX_VALUE));
    assert_ok(muster_store_get(store, key + 1, &entry));
    assert_int_equal(entry->size, MUSTER_MAX_VALUE);
    assert_memory_equal(entry->value, value, MUSTER_MAX_VALUE);
    muster_entries_free(entry);
    free(value);
    muster_store_free(store);
}

static muster_status wait_for_key(muster_agent *unused) {
    muster_entry *entry;
    muster_status status = muster_store_wait(store, "k", 0, &entry);
    require(status != MUSTER_OK || strcmp(entry->value, "v") == 0);
    muster_entries_free(entry);
    return status;
}

static void a_wait_ends_with_the_key_its_deadline_or_the_store(void) {
    open_store();
    assert_fails(muster_store_wait(store, "k", MUSTER_NO_WAIT, NULL), MUSTER_TIMED_OUT, "\"k\"");
    assert_fails(muster_store_wait(store, "k", 0.05, NULL), MUSTER_TIMED_OUT, "\"k\"", "0.05 s");
    task *waiter = task_start(wait_for_key, NULL);
    assert_true(task_keeps_waiting(waiter));
    assert_ok(muster_store_set(store, "k", "v", 1));
    assert_outcome(task_finish(waiter), MUSTER_OK);
    assert_ok(muster_store_wait(store, "k", MUSTER_NO_WAIT, NULL));

    assert_ok(muster_store_delete(store, "k"));
    waiter = task_start(wait_for_key, NULL);
    job_stop_store();
    assert_outcome(task_finish(waiter), MUSTER_STORE_LOST, "\"k\"");
    muster_store_free(store);
}

static void record(const muster_entry *entry, void *context) {
    require_ok(muster_store_add(store, "callbacks may block", 1, NULL));
    size_t length = strlen(seen);
    snprintf(seen + length, sizeof seen - length, "%s=%s ", entry->key,
             entry->value ? (const char *)entry->value : "gone");
    latch_raise(&changes);
}

static void a_watch_sees_changes_in_order_and_an_ephemeral_key_go(void) {
    open_store();
    assert_ok(muster_store_watch(store, "p/", record, NULL, NULL));
    muster_store *other = connect_to_store();
    assert_ok(muster_store_set(other, "p/a", "1", 1));
    assert_ok(muster_store_set(other, "q", "2", 1));
    assert_ok(muster_store_set_ephemeral(other, "p/b", "3", 1));
    muster_store_free(other);
    latch_wait(&changes, 3);
    assert_string_equal(seen, "p/a=1 p/b=3 p/b=gone ");
    muster_store_free(store);
}

static void hold(const muster_entry *entry, void *context) {
    latch_raise(&changes);
    latch_wait(&gate, 1);
    if (context)
        muster_watch_free(watch);
}

static muster_status free_watch(muster_agent *unused) {
    muster_watch_free(watch);
    return MUSTER_OK;
}

static void hold_first_of_three_changes(void *context) {
    open_store();
    assert_ok(muster_store_watch(store, "", hold, context, &watch));
    for (int i = 0; i < 3; i++)
        assert_ok(muster_store_add(store, "n", 1, NULL));
    latch_wait(&changes, 1);
}

static void freeing_a_watch_waits_for_its_callback(void) {
    hold_first_of_three_changes(NULL);
    task *freeing = task_start(free_watch, NULL);
    assert_true(task_keeps_waiting(freeing));
    latch_raise(&gate);
    task_finish(freeing);
    int count = latch_count(&changes);
    assert_ok(muster_store_add(store, "n", 1, NULL));
    muster_store_free(store);
    assert_int_equal(latch_count(&changes), count);
}

static void a_callback_may_free_its_own_watch(void) {
    hold_first_of_three_changes(&watch);
    latch_raise(&gate);
    muster_store_free(store);
    assert_int_equal(latch_count(&changes), 1);
}

static void count_up(int index) {
    int64_t previous = 0;
    for (int i = 0; i < 100; i++) {
        int64_t total;
        require_ok(muster_store_add(store, "n", 1, &total));
        require(total > previous);
        previous = total;
    }
}

static void many_threads_share_a_session(void) {
    open_store();
    in_parallel(16, count_up);
    int64_t total;
    assert_ok(muster_store_add(store, "n", 0, &total));
    assert_int_equal(total, 1600);
    muster_store_free(store);
}

static void an_agent_and_an_onlooker_see_the_same_keys(void) {
    job_start(OPTIONS(.world_size = 1));
    store = connect_to_store();
    assert_ok(muster_store_set(muster_agent_store(worker(0)), "k", "v", 1));
    assert_ok(wait_for_key(NULL));
    job_finish(MUSTER_OK, NULL);
    assert_eventually(muster_store_get(store, "k", NULL) == MUSTER_NO_KEY);
    muster_store_free(store);
}

SUITE(TEST(entries_come_whole_in_one_block),
      TEST(the_limits_are_exact_and_passing_one_harms_nothing),
      TEST(a_wait_ends_with_the_key_its_deadline_or_the_store),
      TEST(a_watch_sees_changes_in_order_and_an_ephemeral_key_go),
      TEST(freeing_a_watch_waits_for_its_callback), TEST(a_callback_may_free_its_own_watch),
      TEST(many_threads_share_a_session), TEST(an_agent_and_an_onlooker_see_the_same_keys))
