#include "rpc/base/agenda.h"

#include "checks.h"

enum {
    TIMERS = 200,
    SEEDS = 20,
    STEPS = 5000
};

static mu_agenda agenda;
static mu_timer timers[TIMERS];
static mu_time model[TIMERS]; /* when each is due */
static unsigned seed;
static int runs;

static mu_time earliest_in_model(void) {
    mu_time earliest = MU_NEVER;
    for (size_t i = 0; i < TIMERS; i++)
        earliest = mu_time_min(earliest, model[i]);
    return earliest;
}

static void fire_in_order(mu_timer *timer) {
    mu_time *due = &model[timer - timers];
    if (*due != earliest_in_model() || *due > agenda.now)
        fail_msg("seed %u: timer %td fired out of turn", seed, timer - timers);
    *due = MU_NEVER;
}

static void take_step(unsigned *random) {
    int i = rand_r(random) % TIMERS;
    int choice = rand_r(random) % 8;
    if (choice < 5) {
        mu_time delay = 1 + rand_r(random) % 1000;
        mu_timer_start(&agenda, &timers[i], delay);
        model[i] = agenda.now + delay;
    } else if (choice < 7) {
        mu_timer_stop(&agenda, &timers[i]);
        model[i] = MU_NEVER;
    } else {
        agenda.now += rand_r(random) % 60;
        bool due = earliest_in_model() <= agenda.now;
        if (mu_agenda_run_timers(&agenda) != due || earliest_in_model() <= agenda.now)
            fail_msg("seed %u: the timers that ran are not those that were due", seed);
    }
}

static void timers_fire_as_a_sorted_model_says(void **state) {
    for (seed = 1; seed <= SEEDS; seed++) {
        mu_agenda_init(&agenda, 0);
        for (size_t i = 0; i < TIMERS; i++) {
            mu_timer_init(&timers[i], fire_in_order);
            model[i] = MU_NEVER;
        }
        unsigned random = seed;
        for (int step = 0; step < STEPS; step++) {
            take_step(&random);
            if (mu_agenda_next_timer(&agenda) != earliest_in_model())
                fail_msg("seed %u: the wrong timer is next after step %d", seed, step);
        }
    }
}

static void restart(mu_timer *timer) {
    runs++;
    mu_timer_start(&agenda, timer, 0);
}

static void a_timer_that_restarts_itself_fires_once_a_turn(void **state) {
    runs = 0;
    mu_agenda_init(&agenda, 0);
    mu_timer_init(timers, restart);
    mu_timer_start(&agenda, timers, 0);
    agenda.now = MU_SECOND;
    assert_true(mu_agenda_run_timers(&agenda));
    assert_int_equal(runs, 1);
}

static void a_delay_past_the_end_of_time_stops_the_timer(void **state) {
    mu_agenda_init(&agenda, MU_SECOND);
    mu_timer_init(timers, restart);
    mu_timer_start(&agenda, timers, 1);
    mu_timer_start(&agenda, timers, MU_NEVER - 1);
    assert_false(timers->armed);
    assert_int_equal(mu_agenda_next_timer(&agenda), MU_NEVER);
}

static mu_action actions[2];

static void repost_and_cancel_the_other(mu_action *action) {
    runs++;
    mu_action_post(&agenda, action);
    mu_action_cancel(&actions[1]);
}

static void an_action_runs_once_a_turn_unless_cancelled(void **state) {
    runs = 0;
    mu_agenda_init(&agenda, 0);
    assert_false(mu_agenda_run_actions(&agenda));
    for (size_t i = 0; i < 2; i++) {
        mu_action_init(&actions[i], repost_and_cancel_the_other);
        mu_action_post(&agenda, &actions[i]);
        mu_action_post(&agenda, &actions[i]);
    }
    for (int turn = 1; turn <= 2; turn++) {
        assert_true(mu_agenda_run_actions(&agenda));
        assert_int_equal(runs, turn);
    }
}

static void count_wake(mu_agenda *from, mu_event *event) {
    runs++;
}

static void an_event_wakes_only_if_it_has_waiters(void **state) {
    runs = 0;
    mu_agenda_init(&agenda, 0);
    agenda.wake = count_wake;
    for (unsigned waiters = 0; waiters < 2; waiters++) {
        mu_event event = {.waiter_count = waiters};
        mu_event_set(&agenda, &event);
        assert_true(event.happened);
        assert_int_equal(runs, waiters);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(timers_fire_as_a_sorted_model_says),
        cmocka_unit_test(a_timer_that_restarts_itself_fires_once_a_turn),
        cmocka_unit_test(a_delay_past_the_end_of_time_stops_the_timer),
        cmocka_unit_test(an_action_runs_once_a_turn_unless_cancelled),
        cmocka_unit_test(an_event_wakes_only_if_it_has_waiters),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
