/* How often the driver looks for work between two tries to sleep. It runs alone here, on a loop
 * whose one poller never finds anything. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include "rpc/runtime/threads.h"

static const mu_settings settings = {.poll = 50 * MU_MICROSECOND, .poll_adapts = true};
static mu_runtime runtime = {.mutex = PTHREAD_MUTEX_INITIALIZER, .settings = &settings};
static mu_event finished;
static int rests, later_polls;

static bool find_nothing(mu_poller *poller) {
    later_polls += rests == 1;
    return false;
}

/* Asks for one more turn, as a socket does on its return to epoll, and then ends the wait. */
static bool refuse_to_rest(mu_poller *poller) {
    if (++rests == 2)
        mu_event_set(&runtime.loop.agenda, &finished);
    return false;
}

static void a_turn_before_a_sleep_starts_no_second_poll(void **state) {
    mu_error error = {0};
    assert_int_equal(mu_loop_init(&runtime.loop, &error), MUSTER_OK);
    mu_scheduler_init(&runtime.scheduler, 1, 1);
    mu_poller poller = {.poll = find_nothing, .rest = refuse_to_rest};
    mu_list_append(&runtime.loop.pollers, &poller.node);

    mu_thread self = {.events = (mu_event *[]){&finished}, .event_count = 1, .deadline = MU_NEVER};
    mu_runtime_lock(&runtime);
    mu_drive(&runtime, &self);
    mu_runtime_unlock(&runtime);

    assert_int_equal(later_polls, 1);
    assert_int_equal(runtime.poll_misses, 1);
    mu_list_remove(&poller.node);
    mu_loop_destroy(&runtime.loop);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_turn_before_a_sleep_starts_no_second_poll),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
