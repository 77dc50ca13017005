/* A mu_store over a line to Redis: the pending operations, and which message answers which. Only
 * the thread that holds the loop may touch it. */
#include <stdlib.h>

#include "store/redis/line.h"

typedef struct redis_session {
    mu_store store;
    mu_redis_line line;
    bool was_open, is_closed;
    mu_error refusal; /* what submit says unless the line is open */
    mu_table pending; /* operations, with their ids for hashes */
    mu_list tickets;
} redis_session;

/* An operation that waits for the outcome of a meeting or of a round of votes. */
typedef struct ticket {
    mu_list node;
    uint64_t id, topic;
} ticket;

static redis_session *session_of(mu_redis_line *line) {
    return mu_container(line, redis_session, line);
}

static void forget(redis_session *session, mu_store_operation *operation) {
    mu_table_remove(&session->pending, &operation->node);
    operation->id = 0;
}

static void refuse_pending(redis_session *session) {
    mu_store_answer refusal = {.status = session->refusal.status, .text = session->refusal.text};
    while (session->pending.count) {
        mu_store_operation *operation =
            mu_container(mu_table_next(&session->pending, NULL), mu_store_operation, node);
        forget(session, operation);
        operation->on_answer(operation, &refusal);
    }
}

static void on_end(mu_redis_line *line, const mu_error *error) {
    redis_session *session = session_of(line);
    mu_error *refusal = &session->refusal;
    if (!session->was_open) {
        *refusal = *error;
        line->options.client.on_failed(&session->store, refusal);
        return;
    }
    bool expelled = error->status == MUSTER_EXPELLED;
    mu_error_set(refusal, expelled ? MUSTER_EXPELLED : MUSTER_STORE_LOST, "%s: %s%s",
                 expelled                            ? "the store declared this worker dead"
                 : error->status == MUSTER_NO_MEMORY ? "the store session has ended"
                                                     : "the store is gone",
                 error->text,
                 error->status == MUSTER_TIMED_OUT ? " (or this worker is cut off from it)" : "");
    refuse_pending(session);
    if (!session->is_closed && session->store.on_lost)
        session->store.on_lost(&session->store, refusal);
}

static void break_off(redis_session *session, const mu_error *error) {
    mu_redis_line_close(&session->line);
    on_end(&session->line, error);
}

static void answer(redis_session *session, uint64_t id, const mu_redis_message *message) {
    mu_table_node *node = mu_table_find(&session->pending, id);
    if (!node)
        return; /* it crossed a cancel */
    mu_store_operation *operation = mu_container(node, mu_store_operation, node);
    if (!mu_redis_message_fits(message, operation)) {
        break_off(session,
                  &(mu_error){MUSTER_PROTOCOL, "it sent an answer that does not fit the request"});
        return;
    }
    if (operation->kind != MU_STORE_PROGRESS)
        session->store.bytes += message->size;
    if (operation->kind != MU_STORE_WATCH || message->answer.status != MUSTER_OK)
        forget(session, operation);
    operation->on_answer(operation, &message->answer);
}

static void keep_ticket(redis_session *session, const mu_redis_message *message) {
    ticket *kept = malloc(sizeof *kept);
    if (!kept) {
        break_off(session, &(mu_error){MUSTER_NO_MEMORY, "this process ran out of memory"});
        return;
    }
    *kept = (ticket){.id = message->subject, .topic = (uint64_t)message->answer.number};
    mu_list_append(&session->tickets, &kept->node);
}

/* No callback touches the tickets. Those of cancelled operations go here too. */
static void redeem_tickets(redis_session *session, const mu_redis_message *outcome) {
    mu_list_each (node, &session->tickets) {
        ticket *each = mu_container(node, ticket, node);
        if (each->topic == outcome->subject)
            answer(session, each->id, outcome);
        if (!mu_table_find(&session->pending, each->id)) {
            mu_list_remove(node);
            free(each);
        }
    }
}

static void on_message(mu_redis_line *line, const mu_redis_message *message) {
    redis_session *session = session_of(line);
    mu_store *store = &session->store;
    if (message->kind == MU_REDIS_ANSWER) {
        answer(session, message->subject, message);
    } else if (message->kind == MU_REDIS_TICKET) {
        keep_ticket(session, message);
    } else if (message->kind == MU_REDIS_OUTCOME) {
        redeem_tickets(session, message);
    } else if (message->kind == MU_REDIS_MEMBER && message->answer.member_count) {
        store->bytes += message->size;
        if (store->on_member)
            store->on_member(store, message->answer.members);
    }
}

static void on_connected(mu_redis_line *line, mu_link *link) {
    if (line->options.client.on_connected)
        line->options.client.on_connected(&session_of(line)->store, link);
}

static void on_open(mu_redis_line *line) {
    redis_session *session = session_of(line);
    session->was_open = true;
    line->options.client.on_ready(&session->store,
                                  &(mu_store_welcome){.is_public = line->options.is_public});
}

static muster_status submit(mu_store *store, mu_store_operation *operation, mu_error *error) {
    redis_session *session = mu_container(store, redis_session, store);
    mu_redis_line *line = &session->line;
    if (line->state != MU_LINE_OPEN) {
        *error = session->refusal;
        return error->status;
    }
    mu_redis_request *request = mu_redis_request_for(&line->sender, operation, error);
    if (!request)
        return error->status;
    if (operation->kind != MU_STORE_PROGRESS) {
        store->operations++;
        store->bytes += request->size;
    }
    operation->id = line->sender.serial;
    mu_table_insert(&session->pending, &operation->node, operation->id);
    mu_redis_line_send(line, request);
    return MUSTER_OK;
}

/* If Redis cannot be told it keeps the wait, and its answer is dropped here. */
static void cancel(mu_store *store, mu_store_operation *operation) {
    redis_session *session = mu_container(store, redis_session, store);
    mu_redis_line *line = &session->line;
    int64_t id = (int64_t)operation->id;
    if (!id)
        return;
    forget(session, operation);
    mu_store_kind kind = operation->kind;
    bool may_wait = kind == MU_STORE_WAIT || kind == MU_STORE_WATCH || kind == MU_STORE_LOOKUP ||
                    kind == MU_STORE_CLAIM;
    if (may_wait && line->state == MU_LINE_OPEN)
        mu_redis_line_send(line, mu_redis_request_new(&line->sender, "CANCEL", NULL, id));
}

static void close_session(mu_store *store) {
    redis_session *session = mu_container(store, redis_session, store);
    if (session->line.state == MU_LINE_OPENING || session->line.state == MU_LINE_OPEN)
        mu_error_set(&session->refusal, MUSTER_SHUT_DOWN, "the store session has been closed");
    session->is_closed = true;
    mu_redis_line_close(&session->line);
    refuse_pending(session);
}

static void free_session(mu_store *store) {
    redis_session *session = mu_container(store, redis_session, store);
    close_session(store);
    mu_list_each (node, &session->tickets)
        free(mu_container(node, ticket, node));
    mu_table_destroy(&session->pending);
    free(session);
}

mu_store *mu_redis_session_new(mu_link *link, const mu_redis_options *options) {
    static const mu_store_ops store_ops = {submit, cancel, close_session, free_session};
    static const mu_redis_line_ops line_ops = {on_connected, on_open, on_message, on_end};
    redis_session *session = calloc(1, sizeof *session);
    if (!session) {
        link->ops->close(link);
        return NULL;
    }
    session->store =
        (mu_store){.ops = &store_ops, .has_leases = true, .owner = options->client.owner};
    mu_error_set(&session->refusal, MUSTER_INVALID, "the store session is not open yet");
    mu_table_init(&session->pending);
    mu_list_init(&session->tickets);
    mu_redis_line_open(&session->line, &line_ops, link, options);
    return &session->store;
}
