#include "rpc/core/request.h"

#include <stdlib.h>

#include "rpc/core/call.h"
#include "rpc/core/visitor.h"

static const mu_task_ops handler_ops, notice_ops, release_ops;

static mu_request *request_of(mu_task *task) {
    return mu_container(task, mu_request, task);
}

/* Every caller numbers its calls from 1. */
static uint64_t key_of(const mu_peer *peer, uint64_t id) {
    return id + peer->node.hash;
}

static void destroy(mu_request *request) {
    mu_peer *peer = request->peer;
    mu_cache *cache = &request->core->cache;
    mu_list_remove(&request->node);
    free(request->refusal);
    if (request->subject || request->result)
        request->core->reference_ops->unbind(request);
    mu_parcel_destroy(&request->parcel, cache);
    if (request->retained)
        mu_call_unref(request->retained);
    mu_cache_give(cache, &request->memory);
    if (peer->state != MU_PEER_LIVE)
        mu_peer_wake(peer); /* this may have been its last use */
}

/* Called after every change that could be the last. May free the request. */
static void settle(mu_request *request) {
    mu_core *core = request->core;
    if (request->stage != MU_REQUEST_RETURNED)
        return;
    bool finished = request->answered && !request->pinned;
    if (finished && request->release) {
        core->busy += !request->counted;
        request->counted = false;
        request->task = (mu_task){.ops = &release_ops, .lane = MU_LANE_INLINE};
        mu_scheduler_post(core->host.scheduler, &request->task);
        return;
    }
    if (request->counted && (request->answered || request->cancelled)) {
        request->counted = false;
        mu_core_end_work(core);
    }
    if (finished)
        destroy(request);
}

static void forgive_reply(mu_request *request) {
    if (!request->owes_reply)
        return;
    request->owes_reply = false;
    request->peer->replies_owed--;
    mu_table_remove(&request->core->requests, &request->by_id);
}

static void return_credit(mu_request *request) {
    mu_peer_return_credit(request->peer, mu_credit_account(request->flags), request->credit);
    request->credit = 0;
}

static void send_reply(mu_request *request, mu_outgoing *reply) {
    if (!request->owes_reply) {
        mu_outgoing_release(reply);
        return;
    }
    forgive_reply(request);
    reply->id = request->id;
    mu_outgoing_ship(reply);
    mu_peer_queue_reply(request->peer, reply);
}

static void conclude(mu_request *request, muster_status status, int code, const char *text) {
    if (request->result)
        request->core->reference_ops->conclude(request, status, code, text);
}

/* Replies with a status and text, and no data of the user's. */
static void send_outcome(mu_request *request, mu_descriptor outcome, const char *text) {
    conclude(request, outcome.status, outcome.code, text);
    if (!request->owes_reply)
        return;
    mu_error error;
    muster_message message = {.body = text, .body_size = strnlen(text, MU_MAX_INLINE)};
    mu_outgoing *reply =
        mu_outgoing_new(request->core, MU_FRAME_REPLY, &outcome, &message, false, &error);
    if (reply) {
        send_reply(request, reply);
    } else {
        forgive_reply(request);
        mu_peer_lose_reply(request->peer);
    }
}

void mu_request_heed_cancellation(mu_request *request) {
    muster_status why = request->cancelled;
    if (why == MUSTER_OK && request->seen_expired)
        why = MUSTER_TIMED_OUT;
    if (why != MUSTER_OK)
        send_outcome(request, (mu_descriptor){.status = why, .delivery = MUSTER_MAY_HAVE_RUN},
                     why == MUSTER_TIMED_OUT ? "timed out in the handler"
                                             : muster_status_text(why));
}

void mu_request_refuse(mu_request *request, muster_status status, int code, const char *text) {
    return_credit(request);
    send_outcome(request,
                 (mu_descriptor){.status = status, .delivery = MUSTER_NOT_SENT, .code = code},
                 text);
    request->stage = MU_REQUEST_RETURNED;
    request->answered = true;
    settle(request);
}

static void refuse(mu_request *request, muster_status status, const char *text) {
    mu_request_refuse(request, status, 0, text);
}

/* Arrival. */

static muster_status check_welcome(const mu_core *core, unsigned flags, const mu_function *function,
                                   mu_error *error) {
    /* A worker that is leaving still serves what its own calls may be waiting for. */
    bool needed =
        ((flags & MU_FLAG_NESTED) && core->calls.count) || (function && function->immediate);
    if (core->state > MU_CORE_LEAVING || (core->state == MU_CORE_LEAVING && !needed))
        return mu_error_set(error, MUSTER_LEFT, "worker \"%s\" is leaving the job", core->name);
    return MUSTER_OK;
}

static void set_task(mu_request *request, mu_function *function, const mu_descriptor *descriptor) {
    mu_core *core = request->core;
    mu_task *task = &request->task;
    task->ops = &handler_ops;
    task->slow_runs = &function->slow_runs;
    task->brief = function->brief;
    task->lane = function->mode == MUSTER_INLINE   ? MU_LANE_INLINE
                 : request->flags & MU_FLAG_NESTED ? MU_LANE_RESERVE
                                                   : MU_LANE_ORDINARY;
    task->chain = request->chain;
    task->chain_length = descriptor->chain_length;
    memcpy(request->chain, descriptor->chain, descriptor->chain_length * sizeof(uint64_t));
    if (function->mode == MUSTER_SERIAL) {
        task->strand = &function->strand;
        request->chain[task->chain_length++] = core->incarnation + ++core->last_id;
    }
}

static void place(mu_request *request) {
    muster_placement placement = {.caller = request->peer->name,
                                  .tensors = request->parcel.tensors,
                                  .tensor_count = request->parcel.message.tensor_count};
    request->function->place(&placement, request->function->context);
    request->release = placement.release;
    request->release_context = placement.release_context;
}

static muster_status bind_objects(mu_request *request, const mu_descriptor *descriptor,
                                  mu_error *error) {
    if (request->flags & MU_FLAG_OUTSIDE)
        return mu_error_set(error, MUSTER_DENIED, "remote references are for the job alone");
    if (mu_core_need_references(request->core, error) != MUSTER_OK)
        return error->status;
    return request->core->reference_ops->bind(request, descriptor, error);
}

static muster_status receive(mu_request *request, const mu_descriptor *descriptor,
                             mu_error *error) {
    mu_core *core = request->core;
    request->counted = true;
    mu_core_begin_work(core);
    mu_function *function = mu_function_find(core, descriptor->function, descriptor->function_size,
                                             request->flags & MU_FLAG_OUTSIDE, error);
    if (check_welcome(core, request->flags, function, error) != MUSTER_OK || !function)
        return error->status;
    if (descriptor->has_objects && bind_objects(request, descriptor, error) != MUSTER_OK)
        return error->status;
    request->function = function;
    set_task(request, function, descriptor);
    if (mu_parcel_describe(&request->parcel, &core->cache, descriptor,
                           core->host.settings->max_message_size, error) != MUSTER_OK)
        return error->status;
    if (function->place && descriptor->tensor_count)
        place(request);
    return mu_parcel_allocate(&request->parcel, &core->cache, error);
}

/* The reply is sent at once. What remains of the request ends as a refusal that nobody is owed. */
static muster_status report(mu_request *request, mu_error *error) {
    muster_message message = {0};
    void *body = mu_visitor_report(request->core, &message.body_size);
    if (!body)
        return mu_error_no_memory(error);
    message.body = body;
    mu_outgoing *reply = mu_request_prepare(request, &message, error);
    if (reply) {
        if (reply->copy.bytes)
            mu_outgoing_copy(reply);
        send_reply(request, reply);
        mu_error_set(error, MUSTER_CANCELLED, "it has been answered");
    }
    free(body);
    return error->status;
}

/* No member is busy on a visitor's behalf, so its request cannot show that a round of votes will
 * not be the last. After a vote that could be, it is too late. */
static muster_status receive_from_visitor(mu_request *request, const mu_descriptor *descriptor,
                                          mu_error *error) {
    if (!descriptor->payload_size && descriptor->function_size == strlen(MU_REPORT_FUNCTION) &&
        memcmp(descriptor->function, MU_REPORT_FUNCTION, descriptor->function_size) == 0)
        return report(request, error);
    if (request->core->departure.holding)
        return mu_error_set(error, MUSTER_SHUT_DOWN, "the job is shutting down");
    request->flags |= MU_FLAG_OUTSIDE;
    request->peer->was_served = true;
    return receive(request, descriptor, error);
}

mu_request *mu_request_begin(mu_peer *peer, const mu_frame *frame, const mu_descriptor *descriptor,
                             mu_span **destination, mu_error *error) {
    mu_core *core = peer->core;
    uint64_t cost = mu_credit_cost(descriptor, frame->flags);
    if (mu_peer_take_credit(peer, mu_credit_account(frame->flags), cost, error) != MUSTER_OK)
        return NULL;
    mu_block memory = mu_cache_take(
        &core->cache, sizeof(mu_request) + (descriptor->chain_length + 1) * sizeof(uint64_t));
    mu_request *request = (mu_request *)(void *)memory.bytes;
    if (!request) {
        mu_error_no_memory(error);
        return NULL;
    }
    *request = (mu_request){.core = core,
                            .peer = peer,
                            .memory = memory,
                            .id = frame->id,
                            .incarnation = peer->incarnation,
                            .flags = frame->flags,
                            .credit = cost,
                            .deadline = mu_time_add(mu_core_now(core), descriptor->timeout),
                            .owes_reply = true};
    mu_list_append(&peer->requests, &request->node);
    mu_table_insert(&core->requests, &request->by_id, key_of(peer, frame->id));
    peer->replies_owed++;

    *destination = &request->parcel.unfilled;
    if (peer->is_visitor ? receive_from_visitor(request, descriptor, error)
                         : receive(request, descriptor, error)) {
        /* A streamed request may yet be aborted, so the refusal waits for its end. */
        *destination = NULL;
        request->refusal = malloc(sizeof *error);
        if (!request->refusal) {
            mu_error_no_memory(error);
            return NULL;
        }
        *request->refusal = *error;
    }
    return request;
}

void mu_request_end(mu_request *request) {
    if (request->refusal) {
        refuse(request, request->refusal->status, request->refusal->text);
        return;
    }
    request->stage = MU_REQUEST_QUEUED;
    if (request->parcel.has_cargo && !(request->flags & MU_FLAG_OUTSIDE))
        mu_parcel_unpack(&request->parcel, request->core);
    if (!request->subject || !request->core->reference_ops->detain(request))
        mu_request_dispatch(request);
}

void mu_request_abort(mu_request *request) {
    forgive_reply(request);
    refuse(request, MUSTER_CANCELLED, "");
}

/* Dispatch. */

static bool begin_handler(mu_task *task) {
    mu_request *request = request_of(task);
    mu_peer *peer = request->peer;
    if (request->deadline <= mu_core_now(request->core)) {
        refuse(request, MUSTER_TIMED_OUT, "timed out while it waited for a handler there");
        return false;
    }
    if (mu_peer_congested(peer) || !mu_list_empty(&peer->parked)) {
        request->stage = MU_REQUEST_PARKED;
        mu_list_append(&peer->parked, &task->node);
        return false;
    }
    request->stage = MU_REQUEST_RUNNING;
    request->core->counters.requests_served++;
    return_credit(request);
    return true;
}

void mu_request_unpark_all(mu_peer *peer) {
    while (!mu_list_empty(&peer->parked)) {
        mu_task *task = mu_container(peer->parked.previous, mu_task, node);
        mu_list_remove(&task->node);
        request_of(task)->stage = MU_REQUEST_QUEUED;
        mu_scheduler_post_first(peer->core->host.scheduler, task);
    }
}

static void run_handler(mu_task *task) {
    mu_request *request = request_of(task);
    request->function->handler(request, request->function->context);
}

/* A deferred request that nobody waits for must not hold up its caller's shutdown, or ours. */
static void drop_deferred(mu_request *request) {
    mu_request_heed_cancellation(request);
    if (!request->on_cancel) {
        settle(request);
        return;
    }
    request->stage = MU_REQUEST_NOTIFYING;
    request->task.ops = &notice_ops;
    if (request->task.lane == MU_LANE_ORDINARY)
        request->task.lane = MU_LANE_RESERVE;
    mu_scheduler_post(request->core->host.scheduler, &request->task);
}

static void end_handler(mu_task *task) {
    mu_request *request = request_of(task);
    request->stage = MU_REQUEST_RETURNED;
    if (!request->answered && !request->deferred)
        mu_request_fail(request, MUSTER_OK, 0, "");
    else if (!request->answered && request->cancelled)
        drop_deferred(request);
    else
        settle(request);
}

void mu_request_dispatch(mu_request *request) {
    if (!request->function->immediate) {
        mu_scheduler_post(request->core->host.scheduler, &request->task);
        return;
    }
    request->stage = MU_REQUEST_RUNNING;
    return_credit(request);
    run_handler(&request->task);
    end_handler(&request->task);
}

static void refuse_handler(mu_task *task, bool reentry) {
    mu_request *request = request_of(task);
    mu_error error;
    if (reentry)
        mu_error_set(&error, MUSTER_DEADLOCK,
                     "the function is serial, and is itself waiting for the chain of calls that "
                     "led here");
    else
        mu_error_set(&error, MUSTER_EXHAUSTED,
                     "all %d handler threads there are waiting for nested calls "
                     "(max_threads, MUSTER_MAX_THREADS)",
                     request->core->host.scheduler->max_threads);
    refuse(request, error.status, error.text);
}

static const mu_task_ops handler_ops = {begin_handler, run_handler, end_handler, refuse_handler};

/* Cancellation. */

static void end_notice(mu_task *task) {
    request_of(task)->stage = MU_REQUEST_RETURNED;
    settle(request_of(task));
}

static bool begin_notice(mu_task *task) {
    if (!request_of(task)->answered && !request_of(task)->answering)
        return true;
    end_notice(task);
    return false;
}

static void run_notice(mu_task *task) {
    mu_request *request = request_of(task);
    request->on_cancel(request, request->cancel_context);
}

static const mu_task_ops notice_ops = {.begin = begin_notice, .run = run_notice, .end = end_notice};

static void cancel(mu_request *request, muster_status why) {
    if (request->cancelled || request->answered)
        return;
    request->cancelled = why;
    conclude(request, why, 0, muster_status_text(why));
    switch (request->stage) {
    case MU_REQUEST_QUEUED:
    case MU_REQUEST_PARKED:
        mu_scheduler_withdraw(&request->task);
        /* fall through */
    case MU_REQUEST_ARRIVING:
        refuse(request, why, muster_status_text(why));
        break;
    case MU_REQUEST_RETURNED:
        drop_deferred(request);
        break;
    default:
        break;
    }
}

void mu_request_cancel(mu_peer *peer, uint64_t id, muster_status why) {
    mu_table_each (node, &peer->core->requests, key_of(peer, id)) {
        mu_request *request = mu_container(node, mu_request, by_id);
        if (request->peer == peer && request->stage != MU_REQUEST_ARRIVING) {
            cancel(request, why);
            return;
        }
    }
}

/* A call that has arrived needs nothing more of its caller, if it is one-way or others may hold its
 * result. But one that waits for its subject may be waiting for a call that was lost with it. */
static bool stands_alone(const mu_request *request) {
    if (request->subject && request->stage == MU_REQUEST_QUEUED)
        return false;
    return ((request->flags & MU_FLAG_ONE_WAY) || request->result) &&
           request->core->state != MU_CORE_STOPPED && request->stage != MU_REQUEST_ARRIVING &&
           request->stage != MU_REQUEST_RETURNED;
}

void mu_request_orphan_all(mu_peer *peer) {
    mu_list_each (node, &peer->requests) {
        mu_request *request = mu_container(node, mu_request, node);
        forgive_reply(request);
        request->credit = 0;
        if (request->stage < MU_REQUEST_RUNNING && !stands_alone(request))
            cancel(request, MUSTER_DISCONNECTED);
    }
}

void mu_request_cancel_orphans(mu_peer *peer, muster_status why) {
    mu_list_each (node, &peer->requests) {
        mu_request *request = mu_container(node, mu_request, node);
        if (!request->owes_reply && !stands_alone(request))
            cancel(request, why);
    }
}

/* Answering. */

mu_outgoing *mu_request_prepare(mu_request *request, const muster_message *message,
                                mu_error *error) {
    mu_descriptor descriptor = {.delivery = MUSTER_MAY_HAVE_RUN};
    request->answering = true;
    mu_core *core = request->core;
    if (request->result) {
        mu_request_heed_cancellation(request);
        if (core->reference_ops->keep(request, message, error) != MUSTER_OK)
            return NULL;
    }
    bool echo = message == &request->parcel.message;
    muster_message emptied;
    if ((request->flags & MU_FLAG_ONE_WAY) || request->cancelled || request->result) {
        emptied = (muster_message){.release = message->release,
                                   .release_context = message->release_context};
        message = &emptied;
    }
    /* Memory that the user named may change once the answer has been given, unless it is released.
     */
    bool ours = echo && (!request->function->place || request->release);
    mu_outgoing *reply =
        mu_outgoing_new(request->core, MU_FRAME_REPLY, &descriptor, message, ours, error);
    if (reply && core->references && !(request->flags & MU_FLAG_OUTSIDE) &&
        mu_outgoing_pack(reply, message, request->margins, request->peer->name, error) != MUSTER_OK)
        return NULL;
    if (reply && ours && reply->streamed_size) {
        reply->echoed = request;
        request->pinned = true;
    }
    return reply;
}

void mu_request_answer(mu_request *request, mu_outgoing *reply) {
    mu_request_heed_cancellation(request);
    send_reply(request, reply);
    request->answered = true;
    settle(request);
}

void mu_request_fail(mu_request *request, muster_status status, int code, const char *text) {
    mu_request_heed_cancellation(request);
    send_outcome(request,
                 (mu_descriptor){.status = status, .delivery = MUSTER_MAY_HAVE_RUN, .code = code},
                 text);
    request->answered = true;
    settle(request);
}

void mu_request_reject(mu_request *request, muster_status status, const char *text) {
    send_outcome(request, (mu_descriptor){.status = status, .delivery = MUSTER_NOT_SENT}, text);
    request->answered = true;
}

void mu_request_unpin(mu_request *request) {
    request->pinned = false;
    settle(request);
}

/* The end. */

static void run_release(mu_task *task) {
    request_of(task)->release(request_of(task)->release_context);
}

static void end_release(mu_task *task) {
    mu_core *core = request_of(task)->core;
    destroy(request_of(task));
    mu_core_end_work(core);
}

static const mu_task_ops release_ops = {.run = run_release, .end = end_release};

void mu_request_release_abandoned(mu_core *core) {
    mu_peer_each (peer, core) {
        mu_list_each (node, &peer->requests) {
            mu_request *request = mu_container(node, mu_request, node);
            if (request->release)
                run_release(&request->task);
            request->release = NULL;
        }
    }
    if (core->references)
        core->reference_ops->release_abandoned(core);
}

void mu_request_destroy_all(mu_peer *peer) {
    mu_list_each (node, &peer->requests)
        destroy(mu_container(node, mu_request, node));
}
