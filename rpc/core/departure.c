#include "rpc/core/departure.h"

#include <stdio.h>

#include "rpc/core/call.h"
#include "rpc/core/peer.h"
#include "rpc/core/pipe.h"
#include "rpc/core/request.h"
#include "rpc/core/visitor.h"

/* A worker that is parting accepts no dial, so one silent pipe must not keep the news from all. */
#define PARTING_GRACE (500 * MU_MILLISECOND)
#define STRANDED_GRACE (10 * MU_SECOND)
#define VISITOR_GRACE (10 * MU_SECOND)

static void conclude(mu_core *core, muster_status status, const char *cause) {
    mu_departure *departure = &core->departure;
    if (departure->done.happened)
        return;
    if (status != MUSTER_OK)
        mu_errand_error(&departure->errand, status, cause, &departure->error);
    mu_event_set(core->host.agenda, &departure->done);
}

void mu_departure_stop(mu_core *core, const mu_error *why) {
    core->departure.holding = false;
    mu_action_cancel(&core->departure.check);
    mu_timer_stop(core->host.agenda, &core->departure.timer);
    mu_timer_stop(core->host.agenda, &core->departure.grace);
    conclude(core, why->status, why->text);
}

static void finish(mu_core *core, muster_status status, const char *cause) {
    mu_error why;
    if (status == MUSTER_EXPELLED)
        mu_error_set(&why, status, "%s", cause);
    else
        mu_error_set(&why, MUSTER_SHUT_DOWN, "%s",
                     core->state == MU_CORE_SHUTTING_DOWN ? "this worker has shut down"
                                                          : "this worker has left the job");
    conclude(core, status, cause);
    mu_core_stop(core, &why);
}

void mu_departure_poke(mu_core *core) {
    if (core->state != MU_CORE_STOPPED)
        mu_action_post(core->host.agenda, &core->departure.check);
}

void mu_departure_release(mu_core *core) {
    core->departure.holding = false;
    core->activity += core->busy; /* what began during the hold */
    if (!core->calls.count)
        return;
    mu_peer_each (peer, core)
        if (peer->unsent_bytes)
            mu_peer_wake(peer);
}

static void strand(mu_core *core, const char *cause) {
    mu_departure *departure = &core->departure;
    mu_error_set(&departure->stranded, MUSTER_STORE_LOST, "%s", cause);
    mu_departure_release(core);
    departure->voted_activity = UINT64_MAX; /* so the quiet time starts now */
    mu_departure_poke(core);
}

/* Whether a stranded worker has been left alone for long enough to give up. */
static bool is_deserted(mu_core *core) {
    mu_departure *departure = &core->departure;
    if (!core->pool.count || !core->counters.requests_served)
        return true;
    if (departure->voted_activity != core->activity) {
        departure->voted_activity = core->activity;
        mu_timer_start(core->host.agenda, &departure->grace,
                       mu_time_min(core->host.settings->liveness_timeout / 3, STRANDED_GRACE));
    }
    return !departure->grace.armed;
}

static void on_vote(mu_wait *wait, const mu_store_answer *answer) {
    mu_core *core = wait->core;
    mu_departure *departure = &core->departure;
    departure->asking = false;
    if (answer->status == MUSTER_STORE_LOST && departure->had_store) {
        strand(core, answer->text);
    } else if (answer->status != MUSTER_OK) {
        finish(core, answer->status, answer->text);
    } else if (answer->number) {
        departure->round = answer->number;
        if (departure->holding)
            mu_departure_release(core);
        mu_departure_poke(core);
    } else {
        departure->released = true;
        if (*answer->text) {
            mu_error_set(&departure->error, MUSTER_DIED, "shutdown finished, but %s", answer->text);
            mu_event_set(core->host.agenda, &departure->done);
        }
        finish(core, MUSTER_OK, "");
    }
}

static void on_left(mu_wait *wait, const mu_store_answer *answer) {
    mu_core *core = wait->core;
    core->departure.asking = false;
    core->departure.released = true;
    if (answer->status == MUSTER_OK)
        mu_departure_poke(core);
    else
        finish(core, answer->status, answer->text);
}

static void ask(mu_core *core, const mu_store_operation *operation, mu_wait_callback next) {
    mu_departure *departure = &core->departure;
    departure->asking = true;
    mu_timer_stop(core->host.agenda, &departure->timer);
    mu_wait_start(&departure->wait, core, &departure->errand, operation, next);
}

static void vote(mu_core *core) {
    mu_departure *departure = &core->departure;
    bool moved = core->activity != departure->voted_activity;
    departure->voted_activity = core->activity;
    departure->holding = !moved;
    ask(core,
        &(mu_store_operation){.kind = MU_STORE_VOTE, .number = departure->round, .moved = moved},
        on_vote);
}

static bool is_seeing_off(const mu_peer *peer) {
    return peer->is_visitor && peer->pipe && peer->pipe->state > MU_PIPE_OPEN;
}

/* A visitor casts no vote, so only its BYE shows that it has read its replies. A vote that could be
 * the last waits for that. */
static bool awaits_visitors(mu_core *core) {
    mu_departure *departure = &core->departure;
    if (core->activity != departure->voted_activity)
        return false;
    bool any = false;
    mu_peer_each (peer, core) {
        if (peer->was_served) {
            peer->was_served = false;
            if (mu_peer_connected(peer))
                mu_pipe_close(peer->pipe);
            mu_timer_start(core->host.agenda, &departure->grace, VISITOR_GRACE);
        }
        any |= is_seeing_off(peer);
    }
    return any && departure->grace.armed;
}

static void check(mu_action *action) {
    mu_core *core = mu_container(action, mu_core, departure.check);
    mu_departure *departure = &core->departure;
    if (departure->asking)
        return;
    if (core->state == MU_CORE_LEAVING && !core->busy) {
        core->state = MU_CORE_PARTING;
        mu_pool_part(core);
        mu_timer_start(core->host.agenda, &departure->grace, PARTING_GRACE);
    }
    bool tell = core->state == MU_CORE_PARTING && !departure->released;
    bool idle = core->state == MU_CORE_SHUTTING_DOWN && !core->busy;
    if (idle && !departure->stranded.status && !awaits_visitors(core))
        vote(core);
    else if (idle && departure->stranded.status && is_deserted(core))
        finish(core, departure->stranded.status, departure->stranded.text);
    else if (tell && (!core->pool.count || !departure->grace.armed))
        ask(core, &(mu_store_operation){.kind = MU_STORE_LEAVE}, on_left);
    else if (core->state == MU_CORE_PARTING && !core->pool.count)
        finish(core, MUSTER_OK, "");
    else if (!departure->timer.armed)
        mu_timer_start(core->host.agenda, &departure->timer,
                       mu_errand_delay(&departure->errand, core));
}

/* Names one thing that is in progress with the peer, if there is any. */
static bool describe_peer(const mu_peer *peer, char text[MU_ERROR_SIZE]) {
    mu_list_each (node, &peer->requests) {
        const mu_request *request = mu_container(node, mu_request, node);
        if (!request->counted || !request->function)
            continue;
        snprintf(text, MU_ERROR_SIZE, "a request from \"%s\" for \"%s\" %s", peer->name,
                 request->function->name,
                 request->stage < MU_REQUEST_RUNNING     ? "has not been dispatched"
                 : request->stage == MU_REQUEST_RETURNED ? "was deferred and has not been answered"
                                                         : "is in its handler");
        return true;
    }
    const mu_list *calls = mu_list_empty(&peer->sent) ? &peer->queued : &peer->sent;
    if (!mu_list_empty(calls))
        snprintf(text, MU_ERROR_SIZE, "a call to \"%s\" function \"%s\" has not been answered",
                 peer->name, mu_call_of(calls->next)->function);
    else if (peer->reply_bytes)
        snprintf(text, MU_ERROR_SIZE, "a reply to \"%s\" has not been sent", peer->name);
    else if (is_seeing_off(peer) ||
             (peer->core->state == MU_CORE_PARTING && peer->pipe && peer->pipe->pooled))
        snprintf(text, MU_ERROR_SIZE, "\"%s\" has not closed its pipe", peer->name);
    else
        return false;
    return true;
}

static void on_timer(mu_timer *timer) {
    mu_core *core = mu_container(timer, mu_core, departure.timer);
    char example[MU_ERROR_SIZE] = "a callback has not returned";
    if (!core->busy && core->departure.stranded.status)
        snprintf(example, sizeof example, "the store is gone, and peers may still call");
    mu_peer_each (peer, core)
        if (describe_peer(peer, example))
            break;
    char facts[MU_ERROR_SIZE];
    snprintf(facts, sizeof facts, "\"%s\" is busy (calls: %zu, requests: %zu); %s", core->name,
             core->calls.count, core->requests.count, example);
    mu_error error;
    if (mu_errand_report(&core->departure.errand, core, facts, &error) != MUSTER_OK)
        finish(core, error.status, error.text);
    else
        mu_departure_poke(core);
}

static void on_grace(mu_timer *timer) {
    mu_core *core = mu_container(timer, mu_core, departure.grace);
    if (core->state == MU_CORE_PARTING)
        mu_visitor_dismiss_all(core);
    mu_departure_poke(core);
}

void mu_departure_init(mu_core *core) {
    mu_departure *departure = &core->departure;
    snprintf(departure->errand.subject, sizeof departure->errand.subject, "shutdown");
    mu_action_init(&departure->check, check);
    mu_timer_init(&departure->timer, on_timer);
    mu_timer_init(&departure->grace, on_grace);
}

static void start(mu_core *core, mu_core_state state, const char *what) {
    mu_departure *departure = &core->departure;
    core->state = state;
    core->activity++; /* so the first vote is never the last */
    departure->round = 1;
    departure->had_store = !core->store_lost;
    mu_errand_start(&departure->errand, core, what, NULL, core->host.settings->shutdown_timeout);
    mu_departure_poke(core);
}

void mu_departure_shut_down(mu_core *core) {
    start(core, MU_CORE_SHUTTING_DOWN, "shutdown");
}

void mu_departure_leave(mu_core *core) {
    start(core, MU_CORE_LEAVING, "leave");
    mu_core_announce_closing(core);
}
