#include "rpc/core/wait.h"

#include <stdio.h>

#include "rpc/core/core.h"

/* How long past a deadline the store is given to say who was missing. */
#define OVERDUE_GRACE (5 * MU_SECOND)

void mu_errand_start(mu_errand *errand, const mu_core *core, const char *what, const char *name,
                     mu_time timeout) {
    if (name)
        snprintf(errand->subject, sizeof errand->subject, "%s \"%s\"", what, name);
    else
        snprintf(errand->subject, sizeof errand->subject, "%s", what);
    errand->started = mu_core_now(core);
    errand->timeout = timeout;
    errand->next_report = mu_time_min(mu_log_interval(0), timeout / 2);
}

static mu_time waited(const mu_errand *errand, const mu_core *core) {
    return mu_core_now(core) - errand->started;
}

mu_time mu_errand_delay(const mu_errand *errand, const mu_core *core) {
    return mu_time_min(errand->next_report, errand->timeout) - waited(errand, core);
}

static void postpone_report(mu_errand *errand, const mu_core *core) {
    errand->next_report = waited(errand, core) + mu_log_interval(waited(errand, core));
}

static void log_facts(const mu_errand *errand, mu_core *core, const char *facts) {
    mu_core_log(core, MUSTER_LOG_WARNING, "%s is still waiting after %.1f s: %s", errand->subject,
                mu_time_seconds(waited(errand, core)), facts);
}

static muster_status time_out(const mu_errand *errand, const char *facts, mu_error *error) {
    return mu_error_set(error, MUSTER_TIMED_OUT, "timed out after %g s%s%s",
                        mu_time_seconds(errand->timeout), *facts ? ": " : "", facts);
}

muster_status mu_errand_report(mu_errand *errand, mu_core *core, const char *facts,
                               mu_error *error) {
    if (waited(errand, core) >= errand->timeout)
        return time_out(errand, facts, error);
    log_facts(errand, core, facts);
    postpone_report(errand, core);
    return MUSTER_OK;
}

void mu_errand_error(const mu_errand *errand, muster_status status, const char *cause,
                     mu_error *error) {
    mu_error_set(error, status, "%s %s%s", errand->subject,
                 status == MUSTER_TIMED_OUT ? "" : "failed: ", cause);
}

static void end(mu_wait *wait, const mu_store_answer *answer) {
    mu_store *store = wait->core->store;
    store->ops->cancel(store, &wait->operation);
    store->ops->cancel(store, &wait->aside);
    mu_timer_stop(wait->core->host.agenda, &wait->timer);
    mu_list_remove(&wait->node);
    wait->on_end(wait, answer);
}

static void fail(mu_wait *wait, const mu_error *why) {
    end(wait, &(mu_store_answer){.status = why->status, .text = why->text});
}

static void fail_overdue(mu_wait *wait, const char *facts) {
    mu_error error;
    time_out(wait->errand, facts, &error);
    fail(wait, &error);
}

static void on_answer(mu_store_operation *operation, const mu_store_answer *answer) {
    end(mu_container(operation, mu_wait, operation), answer);
}

static void on_aside(mu_store_operation *operation, const mu_store_answer *answer) {
    mu_wait *wait = mu_container(operation, mu_wait, aside);
    if (operation->kind != MU_STORE_PROGRESS || answer->status != MUSTER_OK || !*answer->text)
        return;
    if (wait->overdue)
        fail_overdue(wait, answer->text);
    else
        log_facts(wait->errand, wait->core, answer->text);
}

static void ask_aside(mu_wait *wait, mu_store_kind kind, const char *cause) {
    mu_store *store = wait->core->store;
    mu_error ignored; /* a store that is lost answers the main operation */
    store->ops->cancel(store, &wait->aside);
    wait->aside = (mu_store_operation){
        .kind = kind, .key = cause, .target = &wait->operation, .on_answer = on_aside};
    store->ops->submit(store, &wait->aside, &ignored);
}

static void on_timer(mu_timer *timer) {
    static const char unanswered[] = "the store has not answered";
    mu_wait *wait = mu_container(timer, mu_wait, timer);
    mu_core *core = wait->core;
    mu_errand *errand = wait->errand;
    mu_store_kind kind = wait->operation.kind;
    bool gathers = kind == MU_STORE_ARRIVE || kind == MU_STORE_VOTE ||
                   (kind == MU_STORE_CLAIM && core->store->has_leases);

    if (waited(errand, core) < errand->timeout) {
        if (!gathers || wait->aside.id)
            log_facts(errand, core, unanswered);
        else
            ask_aside(wait, MU_STORE_PROGRESS, NULL);
        postpone_report(errand, core);
        mu_timer_start(core->host.agenda, timer, mu_errand_delay(errand, core));
    } else if (wait->overdue || !gathers) {
        fail_overdue(wait, unanswered);
    } else {
        /* A barrier is failed at the store, so that all who wait report one cause. */
        mu_error cause;
        time_out(errand, "", &cause);
        wait->overdue = true;
        ask_aside(wait, kind == MU_STORE_ARRIVE ? MU_STORE_GIVE_UP : MU_STORE_PROGRESS, cause.text);
        mu_timer_start(core->host.agenda, timer, OVERDUE_GRACE);
    }
}

void mu_wait_start(mu_wait *wait, mu_core *core, mu_errand *errand,
                   const mu_store_operation *operation, mu_wait_callback on_end) {
    *wait = (mu_wait){.core = core, .errand = errand, .on_end = on_end, .operation = *operation};
    wait->operation.on_answer = on_answer;
    mu_list_append(&core->waits, &wait->node);
    mu_timer_init(&wait->timer, on_timer);
    mu_timer_start(core->host.agenda, &wait->timer, mu_errand_delay(errand, core));
    mu_error error;
    if (core->store->ops->submit(core->store, &wait->operation, &error) != MUSTER_OK)
        fail(wait, &error);
}

void mu_wait_give_up(mu_wait *wait, const char *cause) {
    mu_error for_others;
    mu_error_set(&for_others, MUSTER_TIMED_OUT, "was interrupted on \"%s\"", wait->core->name);
    ask_aside(wait, MU_STORE_GIVE_UP, for_others.text);
    end(wait, &(mu_store_answer){.status = MUSTER_CANCELLED, .text = cause});
}

void mu_wait_fail_all(mu_core *core, const mu_error *why) {
    while (!mu_list_empty(&core->waits))
        fail(mu_container(core->waits.next, mu_wait, node), why);
}
