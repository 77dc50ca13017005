#include "rpc/core/conversation.h"

#include "rpc/core/call.h"
#include "rpc/core/pipe.h"
#include "rpc/core/request.h"

static void on_cut_grace(mu_timer *timer) {
    mu_peer *peer = mu_container(timer, mu_peer, cut_grace);
    if (mu_peer_in_doubt(peer))
        mu_timer_start(peer->core->host.agenda, timer, MU_CUT_GRACE);
    else
        mu_request_cancel_orphans(peer, MUSTER_DISCONNECTED);
}

void mu_conversation_init(mu_peer *peer) {
    mu_list *lists[] = {&peer->credit[MU_WINDOW].waiting,
                        &peer->credit[MU_RESERVE].waiting,
                        &peer->queued,
                        &peer->sent,
                        &peer->cut,
                        &peer->cancels,
                        &peer->requests,
                        &peer->parked,
                        &peer->replies,
                        &peer->streamed_replies};
    for (size_t i = 0; i < mu_countof(lists); i++)
        mu_list_init(lists[i]);
    mu_timer_init(&peer->cut_grace, on_cut_grace);
}

void mu_conversation_advance(mu_peer *peer) {
    if (peer->reply_lost) {
        /* The only way left to tell the caller. */
        mu_error why;
        mu_error_set(&why, MUSTER_DISCONNECTED, "there was no memory for a reply to \"%s\"",
                     peer->name);
        mu_peer_restart(peer, peer->conversation + 1, &why);
    }
    mu_call_admit_waiting(peer);
    if (!mu_peer_congested(peer))
        mu_request_unpark_all(peer);
}

bool mu_conversation_has_frames(const mu_peer *peer) {
    return !mu_list_empty(&peer->queued) || peer->reply_bytes || !mu_list_empty(&peer->cancels) ||
           peer->credit[MU_WINDOW].due >= MU_CREDIT_BATCH ||
           peer->credit[MU_RESERVE].due >= MU_CREDIT_BATCH;
}

bool mu_peer_engaged(const mu_peer *peer) {
    return !mu_list_empty(&peer->sent) || peer->unsent_bytes || peer->replies_owed ||
           mu_conversation_has_frames(peer);
}

muster_status mu_peer_take_credit(mu_peer *peer, mu_account account, uint64_t cost,
                                  mu_error *error) {
    if (peer->credit[account].taken >= mu_credit_limit(account))
        return mu_error_set(error, MUSTER_PROTOCOL, "a request came without credit");
    peer->credit[account].taken += cost;
    return MUSTER_OK;
}

void mu_peer_return_credit(mu_peer *peer, mu_account account, uint64_t cost) {
    peer->credit[account].due += cost;
    if (peer->credit[account].due >= MU_CREDIT_BATCH)
        mu_peer_wake(peer);
}

void mu_peer_queue_reply(mu_peer *peer, mu_outgoing *reply) {
    mu_list_append(reply->streamed_size ? &peer->streamed_replies : &peer->replies,
                   &reply->release_task.node);
    peer->reply_bytes += MU_REQUEST_OVERHEAD + mu_outgoing_size(reply);
    peer->unflushed++;
    peer->core->busy++;
    mu_peer_wake(peer);
}

void mu_peer_release_reply(mu_peer *peer, mu_outgoing *reply) {
    peer->reply_bytes -= MU_REQUEST_OVERHEAD + mu_outgoing_size(reply);
    mu_outgoing_release(reply);
    mu_core_end_work(peer->core);
    if (!mu_list_empty(&peer->parked))
        mu_peer_wake(peer);
}

void mu_peer_lose_reply(mu_peer *peer) {
    peer->reply_lost = true;
    mu_peer_wake(peer);
}

static void fail_all(mu_list *calls, const mu_error *why, muster_delivery delivery) {
    while (!mu_list_empty(calls))
        mu_call_fail(mu_call_of(calls->next), why, delivery);
}

void mu_conversation_fail_unsent(mu_peer *peer, const mu_error *why) {
    fail_all(&peer->queued, why, MUSTER_NOT_SENT);
    for (int account = 0; account < MU_ACCOUNT_COUNT; account++)
        fail_all(&peer->credit[account].waiting, why, MUSTER_NOT_SENT);
}

/* Forgets all that the other end knew of, but for the sent calls. */
static void clear(mu_peer *peer, const mu_error *why) {
    if (peer->pipe) {
        mu_outgoing *begun = peer->pipe->writer.streams[MU_REQUESTS].message;
        if (begun)
            mu_call_cut(begun->call, why);
        mu_pipe_destroy(peer->pipe);
    }
    mu_list_splice(&peer->replies, &peer->streamed_replies);
    while (!mu_list_empty(&peer->replies))
        mu_peer_release_reply(peer, mu_outgoing_of(peer->replies.next));
    while (mu_list_pop(&peer->cancels)) {
    }
    mu_request_orphan_all(peer);
    mu_request_unpark_all(peer);
    peer->reply_lost = false;

    for (int account = 0; account < MU_ACCOUNT_COUNT; account++) {
        mu_credit *credit = &peer->credit[account];
        credit->spent = credit->taken = credit->due = 0;
    }
    mu_list_each (node, &peer->queued)
        peer->credit[mu_credit_account(mu_call_of(node)->flags)].spent += mu_call_of(node)->cost;
}

void mu_conversation_cut(mu_peer *peer, const mu_error *why) {
    clear(peer, why);
    while (!mu_list_empty(&peer->sent))
        mu_call_cut(mu_call_of(peer->sent.next), why);
    if (!mu_list_empty(&peer->requests) && !peer->cut_grace.armed)
        mu_timer_start(peer->core->host.agenda, &peer->cut_grace, MU_CUT_GRACE);
}

void mu_conversation_end(mu_peer *peer, const mu_error *why, muster_delivery delivery) {
    clear(peer, why);
    mu_list_each (node, &peer->sent) {
        mu_call *call = mu_call_of(node);
        mu_call_fail(call, why, call->replying ? MUSTER_MAY_HAVE_RUN : delivery);
    }
    mu_list_each (node, &peer->cut)
        mu_call_fail(mu_call_of(node), why, mu_call_of(node)->outcome.delivery);
    mu_timer_stop(peer->core->host.agenda, &peer->cut_grace);
    mu_request_cancel_orphans(peer, why->status);
}
