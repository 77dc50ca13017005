#include "rpc/grpc/pump.h"

#include <errno.h>
#include <sched.h>
#include <stdlib.h>
#include <sys/eventfd.h>

#define OFFER_AFTER (20 * MU_MICROSECOND)
#define LONG_LOAN MU_MILLISECOND
#define OFFER_PAUSE (100 * MU_MILLISECOND)

enum {
    MOST_AT_ONCE = 64, /* completions in a turn */
    PATIENCE_MS = 1000,
};

/* The lookout. */

static void *keep_watch(void *argument) {
    mu_pump *pump = argument;
    pthread_mutex_lock(&pump->mutex);
    while (pump->state != MU_DISMISSED) {
        if (pump->state != MU_WATCHING) {
            pthread_cond_wait(&pump->changed, &pump->mutex);
            continue;
        }
        pthread_mutex_unlock(&pump->mutex);
        grpc_event event = grpc_completion_queue_next(pump->queue, MU_GRPC_FOR_EVER, NULL);
        if (event.type != GRPC_OP_COMPLETE)
            return NULL;
        pump->caught = event;
        pump->state = MU_CAUGHT;
        eventfd_write(pump->bell.descriptor, 1);
        pthread_mutex_lock(&pump->mutex);
    }
    pthread_mutex_unlock(&pump->mutex);
    return NULL;
}

static void tell_lookout(mu_pump *pump, int state) {
    pthread_mutex_lock(&pump->mutex);
    pump->state = state;
    pthread_mutex_unlock(&pump->mutex);
    pthread_cond_signal(&pump->changed);
}

static void on_bell(mu_socket *bell, int events) {
    eventfd_t count;
    eventfd_read(bell->descriptor, &count);
}

/* Completions. */

void mu_pump_post(mu_pump *pump, mu_errand *errand) {
    pthread_mutex_lock(&pump->mutex);
    mu_list_append(&pump->errands, &errand->node);
    pump->has_errands = true;
    eventfd_write(pump->bell.descriptor, 1);
    pthread_mutex_unlock(&pump->mutex);
}

static void take_from_other_threads(mu_pump *pump) {
    if (pump->state == MU_CAUGHT) {
        pump->state = MU_PARKED;
        mu_grpc_complete(pump->caught);
    }
    if (!pump->has_errands)
        return;
    mu_list errands;
    mu_list_init(&errands);
    pthread_mutex_lock(&pump->mutex);
    mu_list_splice(&errands, &pump->errands);
    pump->has_errands = false;
    pthread_mutex_unlock(&pump->mutex);
    for (mu_list *node; (node = mu_list_pop(&errands));) {
        mu_grpc_tag *tag = &mu_container(node, mu_errand, node)->tag;
        tag->done(tag, true);
    }
}

static bool take_one(mu_pump *pump, gpr_timespec deadline) {
    grpc_event event = grpc_completion_queue_next(pump->queue, deadline, NULL);
    if (event.type == GRPC_OP_COMPLETE)
        mu_grpc_complete(event);
    return event.type == GRPC_OP_COMPLETE;
}

static bool notify_ready(mu_pump *pump) {
    if (mu_list_empty(&pump->ready))
        return false;
    mu_list ready;
    mu_list_init(&ready);
    mu_list_splice(&ready, &pump->ready);
    pump->notifying = true;
    for (mu_list *node; (node = mu_list_pop(&ready));) {
        mu_tenant *tenant = mu_container(node, mu_tenant, ready_node);
        tenant->notify(tenant);
    }
    pump->notifying = false;
    return true;
}

static void resume_deferred(mu_pump *pump) {
    for (mu_list *node; (node = mu_list_pop(&pump->deferred));) {
        mu_tenant *tenant = mu_container(node, mu_tenant, deferred_node);
        tenant->resume(tenant);
    }
}

/* A peer that sleeps needs two threads to wake, and on a small host one of them is often queued
 * behind this one. Polling would then never pay, and both ends would sleep for every message. If
 * the processor goes to somebody who keeps it, it is not offered again for a while. */
static void offer_processor(mu_pump *pump) {
    mu_time now = pump->loop->agenda.now;
    if (now - pump->quiet_since < OFFER_AFTER || now < pump->next_offer)
        return;
    sched_yield();
    if (mu_host->clock() - now > LONG_LOAN)
        pump->next_offer = now + OFFER_PAUSE;
}

static bool poll_queue(mu_poller *poller) {
    mu_pump *pump = mu_container(poller, mu_pump, poller);
    if (pump->polled == pump->loop->agenda.now)
        return false; /* a glance, for which a system call is too slow */
    pump->polled = pump->loop->agenda.now;
    resume_deferred(pump);
    take_from_other_threads(pump);

    /* Taking the lookout's completion from it would leave it doing the I/O for good. */
    for (int i = 0; i < MOST_AT_ONCE && pump->state == MU_PARKED; i++)
        if (!take_one(pump, gpr_inf_past(GPR_CLOCK_MONOTONIC)))
            break;
    bool happened = notify_ready(pump);
    if (happened || pump->rested)
        pump->quiet_since = pump->polled;
    else
        offer_processor(pump);
    pump->rested = false;
    return happened;
}

static bool rest(mu_poller *poller) {
    mu_pump *pump = mu_container(poller, mu_pump, poller);
    int state = pump->state;
    if (state == MU_CAUGHT || pump->has_errands || !mu_list_empty(&pump->ready))
        return false;
    resume_deferred(pump);
    pump->rested = true;
    if (state == MU_PARKED)
        tell_lookout(pump, MU_WATCHING);
    return true;
}

/* Tenants. */

void mu_pump_admit(mu_pump *pump, mu_tenant *tenant) {
    mu_list_init(&tenant->ready_node);
    mu_list_init(&tenant->deferred_node);
    mu_list_append(&pump->tenants, &tenant->node);
}

void mu_pump_dismiss(mu_tenant *tenant) {
    mu_list_remove(&tenant->ready_node);
    mu_list_remove(&tenant->deferred_node);
    mu_list_remove(&tenant->node);
}

void mu_pump_ready(mu_pump *pump, mu_tenant *tenant) {
    if (!mu_list_linked(&tenant->ready_node))
        mu_list_append(&pump->ready, &tenant->ready_node);
    mu_loop_note_memory(pump->loop);
}

void mu_pump_defer(mu_pump *pump, mu_tenant *tenant) {
    if (!mu_list_linked(&tenant->deferred_node))
        mu_list_append(&pump->deferred, &tenant->deferred_node);
}

/* Starting and stopping. */

static gpr_timespec in_milliseconds(int count) {
    return gpr_time_add(gpr_now(GPR_CLOCK_MONOTONIC), gpr_time_from_millis(count, GPR_TIMESPAN));
}

static void outlast_tenants(mu_pump *pump) {
    gpr_timespec deadline = in_milliseconds(PATIENCE_MS);
    for (take_from_other_threads(pump); !mu_list_empty(&pump->tenants);
         take_from_other_threads(pump)) {
        if (gpr_time_cmp(gpr_now(GPR_CLOCK_MONOTONIC), deadline) > 0) {
            mu_list_each (node, &pump->tenants) {
                mu_tenant *tenant = mu_container(node, mu_tenant, node);
                tenant->abort(tenant);
            }
            deadline = in_milliseconds(PATIENCE_MS);
        }
        resume_deferred(pump);
        take_one(pump, in_milliseconds(1));
    }
}

static void destroy(mu_pump *pump) {
    grpc_completion_queue_destroy(pump->queue);
    pthread_cond_destroy(&pump->changed);
    pthread_mutex_destroy(&pump->mutex);
    mu_host->socket_close(&pump->bell); /* which frees the pump */
    mu_grpc_release();
}

static void retire(mu_action *action) {
    mu_pump *pump = mu_container(action, mu_pump, retirement);
    mu_list_remove(&pump->poller.node);
    outlast_tenants(pump);
    grpc_completion_queue_shutdown(pump->queue);
    tell_lookout(pump, MU_DISMISSED);
    pthread_join(pump->lookout, NULL);
    destroy(pump);
}

static mu_pump *make(mu_loop *loop, mu_error *error) {
    mu_pump *pump = calloc(1, sizeof *pump);
    int bell = pump ? eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK) : -1;
    if (bell < 0) {
        mu_host->socket_error(error, errno, MUSTER_SYSTEM);
        free(pump);
        return NULL;
    }
    if (mu_host->socket_open(&pump->bell, pump, loop, bell, on_bell, error) != MUSTER_OK)
        return NULL;
    if (mu_grpc_acquire(error) != MUSTER_OK) {
        mu_host->socket_close(&pump->bell);
        return NULL;
    }
    pump->loop = loop;
    pump->queue = grpc_completion_queue_create_for_next(NULL);
    pump->poller = (mu_poller){.poll = poll_queue, .rest = rest};
    pump->users = 1;
    mu_action_init(&pump->retirement, retire);
    mu_list_init(&pump->tenants);
    mu_list_init(&pump->ready);
    mu_list_init(&pump->deferred);
    mu_list_init(&pump->errands);
    pthread_mutex_init(&pump->mutex, NULL);
    pthread_cond_init(&pump->changed, NULL);
    if (mu_grpc_start_thread(&pump->lookout, keep_watch, pump, error) != MUSTER_OK) {
        destroy(pump);
        return NULL;
    }
    mu_list_prepend(&loop->pollers, &pump->poller.node);
    return pump;
}

mu_pump *mu_pump_acquire(mu_loop *loop, mu_error *error) {
    mu_list_each (node, &loop->pollers) {
        mu_pump *pump = mu_container(node, mu_pump, poller.node);
        if (mu_container(node, mu_poller, node)->poll == poll_queue) {
            mu_action_cancel(&pump->retirement);
            pump->users++;
            return pump;
        }
    }
    return make(loop, error);
}

void mu_pump_release(mu_pump *pump, bool later) {
    if (--pump->users)
        return;
    if (later || pump->notifying)
        mu_action_post(&pump->loop->agenda, &pump->retirement);
    else
        retire(&pump->retirement);
}
