#include "rpc/core/call.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

#include "rpc/core/peer.h"
#include "rpc/core/pipe.h"

#define FAILURE_SPELL (5 * MU_SECOND)

static void on_timer(mu_timer *timer);

static mu_call *allocate(mu_core *core, const mu_call_plan *plan) {
    mu_block memory = mu_cache_take(&core->cache, sizeof(mu_call));
    mu_call *call = (mu_call *)(void *)memory.bytes;
    if (!call)
        return NULL;
    memset(call, 0, offsetof(mu_call, worker));
    call->core = core;
    call->memory = memory;
    call->references = 1;
    call->stage = MU_CALL_RETIRED;
    call->flags = plan->flags;
    call->subject = plan->subject;
    call->result = plan->result;
    call->started = mu_core_now(core) + plan->leeway;
    call->deadline = mu_time_add(call->started, plan->timeout);
    call->into = plan->options->into;
    call->into_count = plan->options->into ? plan->options->into_count : 0;
    call->callback = plan->options->callback;
    call->callback_context = plan->options->callback_context;
    call->task.lane = plan->options->callback_inline ? MU_LANE_INLINE : MU_LANE_RESERVE;
    mu_list_init(&call->node);
    mu_list_init(&call->cancel_node);
    mu_timer_init(&call->timer, on_timer);
    memcpy(call->worker, plan->worker, plan->worker_size + 1);
    memcpy(call->function, plan->function, plan->function_size + 1);
    core->calls_alive++;
    return call;
}

mu_call *mu_call_new(mu_core *core, const mu_call_plan *plan, const muster_message *message,
                     mu_error *error) {
    mu_descriptor descriptor = {.function = plan->function,
                                .function_size = plan->function_size,
                                .has_objects = plan->subject || plan->result,
                                .subject = plan->subject,
                                .result = plan->result};
    if (plan->parent && plan->parent->chain_length) {
        size_t length = plan->parent->chain_length;
        descriptor.chain_length = length < MU_MAX_CHAIN ? length : MU_MAX_CHAIN;
        descriptor.chain = plan->parent->chain + (length - descriptor.chain_length);
    }
    mu_outgoing *outgoing = mu_outgoing_new(core, MU_FRAME_REQUEST, &descriptor, message,
                                            plan->flags & MU_FLAG_AWAITED, error);
    if (!outgoing)
        return NULL;
    if (core->references && !(plan->flags & MU_FLAG_OUTSIDE) &&
        mu_outgoing_pack(outgoing, message, plan->margins, plan->worker, error) != MUSTER_OK)
        return NULL;
    mu_call *call = allocate(core, plan);
    if (!call) {
        mu_outgoing_discard(outgoing);
        mu_error_no_memory(error);
        return NULL;
    }
    call->outgoing = outgoing;
    call->cost = mu_credit_cost(&descriptor, plan->flags);
    outgoing->call = call;
    outgoing->flags |= plan->flags | (descriptor.has_objects ? MU_FLAG_OBJECTS : 0);
    return call;
}

void mu_call_unref(mu_call *call) {
    if (--call->references)
        return;
    mu_core *core = call->core;
    if (call->outgoing)
        mu_outgoing_discard(call->outgoing); /* it never started */
    if (call->detail)
        free(call->detail);
    mu_parcel_destroy(&call->reply, &core->cache);
    mu_cache_give(&core->cache, &call->memory);
    core->calls_alive--;
}

static void move(mu_call *call, mu_call_stage stage, mu_list *list) {
    call->stage = stage;
    mu_list_remove(&call->node);
    mu_list_append(list, &call->node);
}

static bool has_credit(const mu_peer *peer, mu_account account) {
    return peer->credit[account].spent < mu_credit_limit(account);
}

static void admit(mu_call *call) {
    mu_peer *peer = call->peer;
    peer->credit[mu_credit_account(call->flags)].spent += call->cost;
    move(call, MU_CALL_QUEUED, &peer->queued);
    call->provisional = false;
    mu_event_set(call->core->host.agenda, &call->admitted);
    mu_peer_wake(peer);
    peer->unflushed++;
}

void mu_call_admit_waiting(mu_peer *peer) {
    if (peer->core->departure.holding)
        return;
    for (int account = 0; account < MU_ACCOUNT_COUNT; account++) {
        if (account == MU_WINDOW && peer->state == MU_PEER_UNKNOWN)
            continue;
        mu_list *waiting = &peer->credit[account].waiting;
        while (!mu_list_empty(waiting) && has_credit(peer, account))
            admit(mu_call_of(waiting->next));
    }
}

muster_status mu_call_start(mu_call *call, mu_error *error) {
    mu_core *core = call->core;
    if (mu_core_check_member(core, error) != MUSTER_OK)
        return error->status;
    if ((call->flags & MU_FLAG_OUTSIDE) && core->state == MU_CORE_LEAVING)
        return mu_error_set(error, MUSTER_LEFT, "worker \"%s\" is leaving the job", core->name);
    mu_peer *peer = mu_peer_get(core, call->worker);
    if (!peer)
        return mu_error_no_memory(error);
    /* A handler that waited for credit could be what the credit is waiting for. */
    mu_account account = mu_credit_account(call->flags);
    if (account == MU_RESERVE && !has_credit(peer, account))
        return mu_error_set(error, MUSTER_EXHAUSTED,
                            "%" PRIu64 " MiB of calls made from handlers are waiting to be "
                            "dispatched there; wait for some before making more",
                            peer->credit[account].spent >> 20);

    mu_core_begin_own_work(core);
    core->counters.calls_started++;
    call->references++;
    call->peer = peer;
    if (call->subject || call->result)
        core->reference_ops->call_started(call);
    call->outgoing->id = ++core->last_id;
    mu_table_insert(&core->calls, &call->by_id, call->outgoing->id);
    mu_timer_start(core->host.agenda, &call->timer,
                   call->deadline == MU_NEVER ? MU_NEVER : call->deadline - mu_core_now(core));
    /* A one-way call has no later chance to say that its worker is mistyped or dead. */
    bool unchecked = (call->flags & MU_FLAG_ONE_WAY) && peer->state == MU_PEER_UNKNOWN;
    bool crowded = peer->unsent_bytes > core->host.settings->max_queued_bytes;
    /* The front door has a bound of its own, and one thread for all of its callers. */
    bool may_wait = account == MU_WINDOW && !(call->flags & MU_FLAG_OUTSIDE);
    call->provisional = may_wait && (unchecked || crowded);
    peer->unsent_bytes += MU_REQUEST_OVERHEAD + mu_outgoing_size(call->outgoing);
    move(call, MU_CALL_WAITING, &peer->credit[account].waiting);
    mu_call_admit_waiting(peer);
    mu_peer_wake(peer);
    return MUSTER_OK;
}

static void release_message(mu_call *call) {
    call->peer->unsent_bytes -= MU_REQUEST_OVERHEAD + mu_outgoing_size(call->outgoing);
    if (call->provisional)
        mu_outgoing_discard(call->outgoing);
    else
        mu_outgoing_release(call->outgoing);
    call->outgoing = NULL;
}

void mu_call_sent(mu_call *call) {
    mu_outgoing_ship(call->outgoing);
    release_message(call);
    move(call, MU_CALL_SENT, &call->peer->sent);
    if (call->flags & MU_FLAG_ONE_WAY)
        mu_timer_stop(call->core->host.agenda, &call->timer);
}

static void run_callback(mu_task *task) {
    mu_call *call = mu_container(task, mu_call, task);
    call->callback(call, call->callback_context);
}

static void end_callback(mu_task *task) {
    mu_call *call = mu_container(task, mu_call, task);
    mu_core_end_work(call->core);
    mu_call_unref(call);
}

static void post_callback(mu_call *call) {
    static const mu_task_ops ops = {.run = run_callback, .end = end_callback};
    mu_core *core = call->core;
    call->references++;
    call->task.ops = &ops;
    call->task.slow_runs = &core->slow_callbacks;
    mu_core_begin_own_work(core);
    mu_scheduler_post(core->host.scheduler, &call->task);
}

/* A sender that never looks back can fail a million times a second, so after the first few in a
 * spell only the 16th, 32nd, 64th and so on are logged. */
static void log_one_way_failure(const mu_call *call) {
    mu_core *core = call->core;
    if (mu_core_now(core) - core->last_one_way_failure > FAILURE_SPELL)
        core->one_way_failures = 0;
    core->last_one_way_failure = mu_core_now(core);
    uint64_t count = ++core->one_way_failures;
    if (count > 8 && (count & (count - 1)))
        return;
    char subject[MU_ERROR_SIZE];
    char tally[64] = "";
    mu_call_subject(call, subject);
    if (count > 8)
        snprintf(tally, sizeof tally, " (%" PRIu64 " have failed lately; not all are logged)",
                 count);
    mu_core_log(core, MUSTER_LOG_WARNING, "%s: %s%s", subject, call->outcome.detail, tally);
}

/* With the outcome in place. */
static void complete(mu_call *call) {
    mu_core *core = call->core;
    mu_timer_stop(core->host.agenda, &call->timer);
    if (call->outcome.status != MUSTER_OK) {
        core->counters.calls_failed++;
        if (call->peer->pipe)
            mu_reader_forget(call->peer->pipe, call);
        if ((call->flags & MU_FLAG_ONE_WAY) && !call->provisional && !call->callback)
            log_one_way_failure(call);
    }
    mu_event_set(core->host.agenda, &call->admitted);
    mu_event_set(core->host.agenda, &call->completed);
    if (call->completion)
        mu_action_post(core->host.agenda, call->completion);
    if (call->callback && !call->provisional)
        post_callback(call);
}

static void set_failure(mu_call *call, muster_status status, muster_delivery delivery,
                        const char *detail) {
    free(call->detail);
    call->detail = strdup(detail);
    call->outcome =
        (muster_error){.status = status,
                       .delivery = delivery,
                       .detail = call->detail ? call->detail : muster_status_text(status)};
}

mu_call *mu_call_promise(mu_core *core, const mu_call_plan *plan, mu_keeper *keeper) {
    mu_call *call = allocate(core, plan);
    if (call) {
        call->keeper = keeper;
        call->reply.message.body = "";
    }
    return call;
}

mu_call *mu_call_adopt(mu_core *core, mu_parcel *parcel) {
    static const muster_call_options options;
    mu_call *call = allocate(core, &(mu_call_plan){"", "", .options = &options});
    if (call) {
        call->reply.message = parcel->message;
        call->reply.layout = parcel->layout;
        call->reply.data = parcel->data;
        parcel->layout = parcel->data = (mu_block){0};
    }
    return call;
}

void mu_call_settle(mu_call *call, const mu_error *failure) {
    if (failure)
        set_failure(call, failure->status, MUSTER_MAY_HAVE_RUN, failure->text);
    mu_event_set(call->core->host.agenda, &call->completed);
    if (call->callback)
        post_callback(call);
}

static muster_delivery delivery_so_far(const mu_call *call) {
    if (call->stage == MU_CALL_CUT)
        return call->outcome.delivery;
    return call->outgoing ? MUSTER_NOT_SENT : MUSTER_MAY_HAVE_RUN;
}

/* Takes back a call that has not been sent whole. The callee returns the credit for one that it has
 * begun to receive. */
static void recall(mu_call *call) {
    mu_peer *peer = call->peer;
    bool begun = peer->pipe && mu_writer_abort(peer->pipe, call->outgoing);
    if (call->stage == MU_CALL_QUEUED && !begun)
        peer->credit[mu_credit_account(call->flags)].spent -= call->cost;
    release_message(call);
}

static void retire(mu_call *call) {
    mu_core *core = call->core;
    if (call->outgoing)
        recall(call);
    mu_list_remove(&call->node);
    mu_list_remove(&call->cancel_node);
    mu_table_remove(&core->calls, &call->by_id);
    if (call->outcome.status != MUSTER_OK)
        mu_peer_wake(call->peer); /* credit may have come free, or the peer may be needed no more */
    call->stage = MU_CALL_RETIRED;
    call->peer = NULL;
    if (call->subject || call->result)
        core->reference_ops->call_retired(call);
    mu_core_end_work(core);
    mu_call_unref(call);
}

void mu_call_fail(mu_call *call, const mu_error *why, muster_delivery delivery) {
    if (!call->completed.happened) {
        set_failure(call, why->status, delivery, why->text);
        complete(call);
    }
    retire(call);
}

static mu_time time_left(const mu_call *call) {
    return call->flags & MU_FLAG_ONE_WAY ? MU_NEVER : call->deadline - mu_core_now(call->core);
}

static void start_grace(mu_call *call) {
    mu_timer_start(call->core->host.agenda, &call->timer,
                   mu_time_min(time_left(call), MU_CUT_GRACE));
}

void mu_call_cut(mu_call *call, const mu_error *why) {
    if (call->completed.happened) {
        retire(call);
        return;
    }
    set_failure(call, why->status, delivery_so_far(call), why->text);
    if (call->outgoing)
        recall(call);
    move(call, MU_CALL_CUT, &call->peer->cut);
    start_grace(call);
}

void mu_call_abandon(mu_call *call, muster_status status, const char *detail) {
    if (call->completed.happened)
        return;
    if (call->keeper) {
        call->keeper->abandon(call->keeper, status, detail);
        return;
    }
    set_failure(call, status, delivery_so_far(call), detail);
    complete(call);
    if (call->stage != MU_CALL_SENT) {
        retire(call);
        return;
    }
    mu_list_append(&call->peer->cancels, &call->cancel_node);
    mu_peer_wake(call->peer);
}

static void on_timer(mu_timer *timer) {
    mu_call *call = mu_container(timer, mu_call, timer);
    if (call->stage == MU_CALL_CUT && mu_peer_in_doubt(call->peer) && time_left(call) > 0) {
        start_grace(call);
        return;
    }
    if (call->stage == MU_CALL_CUT) {
        complete(call);
        retire(call);
        return;
    }
    char cause[MU_ERROR_SIZE];
    mu_error error;
    mu_call_explain(call, cause);
    mu_error_set(&error, MUSTER_TIMED_OUT, "timed out after %g s: %s",
                 mu_time_seconds(call->deadline - call->started), cause);
    mu_call_abandon(call, error.status, error.text);
}

static muster_status place_reply(mu_call *call, const mu_descriptor *descriptor, mu_error *error) {
    mu_core *core = call->core;
    mu_parcel *reply = &call->reply;
    size_t limit =
        descriptor->status == MUSTER_OK ? core->host.settings->max_message_size : MU_MAX_INLINE;
    if (mu_parcel_describe(reply, &core->cache, descriptor, limit, error) != MUSTER_OK)
        return error->status;
    for (size_t i = 0; i < call->into_count && i < reply->message.tensor_count; i++) {
        if (call->into[i].data && reply->tensors[i].size > call->into[i].size)
            return mu_error_set(error, MUSTER_TOO_LARGE,
                                "tensor %zu has %zu bytes, and its destination only %zu", i,
                                reply->tensors[i].size, call->into[i].size);
        reply->tensors[i].data = call->into[i].data;
    }
    return mu_parcel_allocate(reply, &core->cache, error);
}

mu_call *mu_call_reply_begin(mu_peer *peer, uint64_t id, const mu_descriptor *descriptor,
                             mu_span **destination) {
    mu_table_node *node = mu_table_find(&peer->core->calls, id);
    mu_call *call = node ? mu_container(node, mu_call, by_id) : NULL;
    if (!call || call->peer != peer || call->stage != MU_CALL_SENT || call->replying)
        return NULL;
    call->replying = true;
    *destination = NULL;
    if (call->completed.happened)
        return call;
    mu_error error;
    if (place_reply(call, descriptor, &error) != MUSTER_OK) {
        mu_error_wrap(&error, "cannot take the reply");
        set_failure(call, error.status, MUSTER_MAY_HAVE_RUN, error.text);
        complete(call);
        return call;
    }
    call->outcome = (muster_error){.status = descriptor->status,
                                   .delivery = descriptor->delivery,
                                   .code = descriptor->code,
                                   .detail = call->reply.message.body};
    *destination = &call->reply.unfilled;
    return call;
}

void mu_call_reply_end(mu_call *call) {
    if (!call->completed.happened) {
        if (call->reply.has_cargo)
            mu_parcel_unpack(&call->reply, call->core);
        complete(call);
    }
    retire(call);
}

void mu_call_subject(const mu_call *call, char text[MU_ERROR_SIZE]) {
    if (call->keeper) {
        snprintf(text, MU_ERROR_SIZE, "%s \"%s\"%s", call->function, call->worker,
                 call->outcome.status == MUSTER_OK ? "" : " failed");
        return;
    }
    char fate[80] = "";
    if (call->outcome.status == MUSTER_HANDLER_FAILED && call->subject &&
        call->outcome.delivery == MUSTER_NOT_SENT)
        snprintf(fate, sizeof fate, " was not sent: the object's creation failed with code %d",
                 call->outcome.code);
    else if (call->outcome.status == MUSTER_HANDLER_FAILED)
        snprintf(fate, sizeof fate, " failed with code %d", call->outcome.code);
    else if (call->outcome.status != MUSTER_OK)
        snprintf(fate, sizeof fate,
                 call->outcome.delivery == MUSTER_NOT_SENT ? " was not sent" : " may have run");
    snprintf(text, MU_ERROR_SIZE, "%scall to \"%s\" function \"%s\"%s",
             call->flags & MU_FLAG_ONE_WAY ? "one-way " : "", call->worker, call->function, fate);
}

void mu_call_explain(const mu_call *call, char text[MU_ERROR_SIZE]) {
    if (call->keeper) {
        call->keeper->explain(call->keeper, text);
        return;
    }
    const mu_peer *peer = call->peer;
    const char *cause =
        call->subject ? "no reply has come; the object may not be ready" : "no reply has come";
    if (call->stage == MU_CALL_WAITING && call->core->departure.holding) {
        cause = "this worker has voted to shut down, and others have yet to vote";
    } else if (call->outgoing && !mu_peer_connected(peer)) {
        mu_peer_explain(peer, text);
        return;
    } else if (call->stage == MU_CALL_WAITING) {
        cause = "earlier calls have not been dispatched there yet";
    } else if (call->stage == MU_CALL_QUEUED) {
        cause = "the worker has not read the request yet";
    } else if (call->replying) {
        cause = "the reply is still arriving";
    }
    snprintf(text, MU_ERROR_SIZE, "%s", cause);
}
