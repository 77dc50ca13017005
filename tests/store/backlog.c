/* A watch whose callback does not keep up. */
#include "tests/support/support.h"

static void hold_until_the_gate_opens(const muster_entry *entry, void *calls) {
    latch_raise(calls);
    require(latch_reaches(&gate, 1, 10 * PATIENCE));
}

static void a_watch_ends_when_its_callback_is_256_mib_behind(void) {
    static char value[MUSTER_MAX_VALUE];
    static latch calls;
    job_open(OPTIONS(0));
    muster_options options = job_options;
    log_capture(&options, 0);
    muster_store *store = muster_store_connect(&options);
    assert_ok(muster_store_watch(store, "", hold_until_the_gate_opens, &calls, NULL));
    assert_ok(muster_store_set(store, "k", "", 0));
    latch_wait(&calls, 1);
    for (int i = 0; i < 16; i++) {
        assert_int_equal(log_count(0, MUSTER_LOG_ERROR), 0);
        assert_ok(muster_store_set(store, "k", value, sizeof value));
    }
    log_wait(0, "a watch on the store has ended: its callback fell 256 MiB behind");
    latch_raise(&gate);
    latch_wait(&calls, 16); /* what was already waiting is not lost */
    assert_ok(muster_store_set(store, "k", "", 0));
    muster_store_free(store);
    assert_int_equal(latch_count(&calls), 16);
}

SUITE(TEST(a_watch_ends_when_its_callback_is_256_mib_behind))
