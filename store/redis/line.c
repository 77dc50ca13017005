#include "store/redis/line.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define FIRST_PAUSE (5 * MU_MILLISECOND)
#define LONGEST_PAUSE MU_SECOND

enum {
    TICKS = 4,                 /* in one liveness timeout */
    REPORT_INTERVAL = 1 << 20, /* bytes read, after which Redis is told that it may drop them */
    STREAMS = 2,
};

static mu_agenda *agenda_of(mu_redis_line *line) {
    return line->options.client.agenda;
}

static bool has_lease(const mu_redis_line *line) {
    return line->options.client.liveness_timeout != MU_NEVER;
}

static mu_time patience(const mu_redis_line *line) {
    mu_time timeout =
        has_lease(line) ? line->options.client.liveness_timeout : line->options.longest_outage;
    return timeout < MU_MILLISECOND ? MU_MILLISECOND : timeout;
}

static int64_t lease_in_milliseconds(const mu_redis_line *line) {
    return has_lease(line) ? patience(line) / MU_MILLISECOND : 0;
}

void mu_redis_line_send(mu_redis_line *line, mu_redis_request *request) {
    if (!request)
        return;
    line->unreported = 0;
    mu_list_append(&line->unconfirmed, &request->node);
    if (line->has_script)
        mu_redis_send_encoded(&line->requests, request->bytes, request->size);
}

static void say(mu_redis_line *line, const char *kind) {
    mu_redis_line_send(line, mu_redis_request_new(&line->sender, kind, NULL, 0));
}

static void drop_requests(mu_redis_line *line) {
    mu_list_each (node, &line->unconfirmed)
        mu_redis_request_free(mu_container(node, mu_redis_request, node));
}

static void hang_up(mu_redis_line *line) {
    mu_redis_connection_close(&line->requests);
    mu_redis_connection_close(&line->messages);
    line->has_script = line->is_woken = false;
}

void mu_redis_line_close(mu_redis_line *line) {
    if (line->has_script)
        say(line, "CLOSE");
    line->state = MU_LINE_CLOSED;
    hang_up(line);
    drop_requests(line);
    mu_timer_stop(agenda_of(line), &line->tick);
    mu_timer_stop(agenda_of(line), &line->sweep);
    mu_timer_stop(agenda_of(line), &line->redial);
}

static void end(mu_redis_line *line, muster_status status, const char *cause) {
    mu_error error;
    mu_error_set(&error, status, "%s", cause);
    bool is_news = line->state != MU_LINE_SILENT || status == MUSTER_EXPELLED;
    mu_redis_line_close(line);
    if (is_news)
        line->ops->on_end(line, &error);
}

static void expel(mu_redis_line *line) {
    char cause[64];
    snprintf(cause, sizeof cause, "it was silent for %g s", mu_time_seconds(patience(line)));
    end(line, MUSTER_EXPELLED, cause);
}

/* Dialling. Whichever connection fails, both start afresh. */

static void start_over(mu_redis_line *line) {
    hang_up(line);
    mu_timer_start(agenda_of(line), &line->redial, line->pause);
    mu_time longest = line->state == MU_LINE_SILENT
                          ? LONGEST_PAUSE
                          : mu_time_min(LONGEST_PAUSE, patience(line) / 16);
    line->pause = mu_time_min(line->pause ? 2 * line->pause : FIRST_PAUSE, longest);
}

static void stumble(mu_redis_line *line, const mu_error *error) {
    if (line->state == MU_LINE_OPENING || error->status != MUSTER_UNREACHABLE) {
        end(line, error->status, error->text);
        return;
    }
    line->obstacle = *error;
    start_over(line);
}

static void dial(mu_redis_line *line, mu_redis_connection *connection) {
    mu_error error;
    mu_link *link = mu_lent->dial(line->options.loop, &line->options.address, &error);
    if (link) {
        mu_redis_connection_open(connection, link);
    } else {
        error.status = MUSTER_UNREACHABLE;
        stumble(line, &error);
    }
}

static void redial(mu_timer *timer) {
    mu_redis_line *line = mu_container(timer, mu_redis_line, redial);
    dial(line, &line->requests);
}

/* The connection for requests. */

static mu_redis_line *of_requests(mu_redis_connection *connection) {
    return mu_container(connection, mu_redis_line, requests);
}

static void on_requests_connected(mu_redis_connection *connection) {
    mu_redis_line *line = of_requests(connection);
    if (line->state == MU_LINE_OPENING)
        line->ops->on_connected(line, connection->link);
}

static void on_requests_ready(mu_redis_connection *connection) {
    mu_redis_send(connection, "SCRIPT LOAD %s", mu_redis_script);
}

static void take_digest(mu_redis_line *line, const redisReply *reply) {
    if (reply->type != REDIS_REPLY_STRING) {
        end(line, MUSTER_PROTOCOL, "what answers is no Redis server: it takes no script");
        return;
    }
    snprintf(line->sender.digest, sizeof line->sender.digest, "%s", reply->str);
    line->has_script = true;
    mu_list_each (node, &line->unconfirmed) {
        const mu_redis_request *request = mu_container(node, mu_redis_request, node);
        mu_redis_send_encoded(&line->requests, request->bytes, request->size);
    }
    /* Its receipt has the other connection dialled. */
    mu_redis_request *request =
        line->state == MU_LINE_OPENING
            ? mu_redis_request_new(&line->sender, "OPEN", line->job, lease_in_milliseconds(line))
            : mu_redis_request_new(&line->sender, line->state == MU_LINE_OPEN ? "BEAT" : "CLOSE",
                                   NULL, 0);
    if (request)
        mu_redis_line_send(line, request);
    else
        end(line, MUSTER_NO_MEMORY, "this process ran out of memory");
}

/* Redis has no timers, so a lease ends when somebody next runs the script. In a healthy job every
 * lease outlasts the next heartbeat, and this timer never fires. */
static void note_renewal(mu_redis_line *line, const mu_redis_receipt *receipt) {
    line->latest = *receipt;
    if (line->sender.cursor < receipt->since)
        line->sender.cursor = receipt->since;
    bool is_near = receipt->first_expiry >= 0 && receipt->first_expiry < INT32_MAX;
    mu_timer_start(agenda_of(line), &line->sweep,
                   is_near ? (receipt->first_expiry + 1) * MU_MILLISECOND : MU_NEVER);
    if (line->messages.step == MU_REDIS_CLOSED)
        dial(line, &line->messages);
}

static void take_receipt(mu_redis_line *line, const mu_redis_receipt *receipt) {
    bool ran_out =
        has_lease(line) && receipt->now - line->latest.now >= lease_in_milliseconds(line);
    if (line->state == MU_LINE_SILENT) {
        if (receipt->job == line->latest.job)
            expel(line);
        else
            mu_redis_line_close(line);
    } else if (receipt->result == MU_REDIS_DONE) {
        note_renewal(line, receipt);
    } else if (receipt->result == MU_REDIS_NO_SESSION && ran_out) {
        expel(line);
    } else {
        end(line, MUSTER_PROTOCOL,
            "Redis has lost the job's keys, or their latest changes; it was restarted, flushed or "
            "failed over, or it evicts keys");
    }
}

static void on_requests_reply(mu_redis_connection *connection, const redisReply *reply) {
    mu_redis_line *line = of_requests(connection);
    mu_redis_receipt receipt;
    if (!line->has_script) {
        take_digest(line, reply);
    } else if (mu_redis_receipt_read(&receipt, reply) && !mu_list_empty(&line->unconfirmed)) {
        mu_redis_request_free(mu_container(line->unconfirmed.next, mu_redis_request, node));
        take_receipt(line, &receipt);
    } else {
        end(line, MUSTER_PROTOCOL, "it sent a malformed receipt");
    }
}

static void on_requests_failure(mu_redis_connection *connection, const mu_error *error) {
    stumble(of_requests(connection), error);
}

/* The connection for messages. */

static mu_redis_line *of_messages(mu_redis_connection *connection) {
    return mu_container(connection, mu_redis_line, messages);
}

#define STREAMS_AFTER_CURSOR                                                                       \
    "STREAMS " MU_REDIS_PREFIX "inbox:%s " MU_REDIS_PREFIX "news:%" PRId64 " 0-%" PRIu64           \
    " 0-%" PRIu64

/* A read that blocked may give one stream's entries and not the other's, which would spoil their
 * order. So it only wakes the next, which sees both at one moment. */
static void listen_for_messages(mu_redis_line *line) {
    const char *const commands[] = {"XREAD COUNT 1 BLOCK 0 " STREAMS_AFTER_CURSOR,
                                    "XREAD " STREAMS_AFTER_CURSOR};
    for (size_t i = 0; i < mu_countof(commands); i++)
        mu_redis_send(&line->messages, commands[i], line->job, line->sender.session, line->job,
                      line->latest.job, line->sender.cursor, line->sender.cursor);
}

static void on_messages_ready(mu_redis_connection *connection) {
    mu_redis_line *line = of_messages(connection);
    listen_for_messages(line);
    if (line->state != MU_LINE_OPENING)
        return;
    line->state = MU_LINE_OPEN;
    line->silent_ticks = 0;
    line->ops->on_open(line);
}

/* NULL unless the reply is an array that long. */
static const redisReply *element(const redisReply *reply, size_t index) {
    return reply && index < reply->elements ? reply->element[index] : NULL;
}

/* An entry is ["0-NUMBER", ["m", MESSAGE]]. */
static uint64_t number_of(const redisReply *entry) {
    const redisReply *id = element(entry, 0);
    return id && id->len > 2 ? strtoull(id->str + 2, NULL, 10) : UINT64_MAX;
}

static void take_entry(mu_redis_line *line, const redisReply *entry) {
    const redisReply *bytes = element(element(entry, 1), 1);
    mu_redis_message message = {0};
    muster_status status =
        bytes ? mu_redis_message_read(&message, bytes->str, bytes->len) : MUSTER_PROTOCOL;
    line->sender.cursor = number_of(entry);
    line->unreported += message.size;
    if (status != MUSTER_OK)
        end(line, status,
            status == MUSTER_NO_MEMORY ? "this process ran out of memory"
                                       : "it sent a malformed message");
    else if (message.kind == MU_REDIS_REMINDER || line->unreported > REPORT_INTERVAL)
        say(line, "BEAT");
    if (status == MUSTER_OK)
        line->ops->on_message(line, &message);
    mu_redis_message_destroy(&message);
}

static void on_messages_reply(mu_redis_connection *connection, const redisReply *reply) {
    mu_redis_line *line = of_messages(connection);
    line->is_woken = !line->is_woken;
    if (line->is_woken)
        return;
    line->pause = 0;
    line->obstacle.status = MUSTER_OK;
    for (size_t taken[STREAMS] = {0}; line->state == MU_LINE_OPEN;) {
        const redisReply *next[STREAMS];
        for (size_t i = 0; i < STREAMS; i++)
            next[i] = element(element(element(reply, i), 1), taken[i]);
        size_t earlier = number_of(next[1]) < number_of(next[0]);
        if (!next[earlier]) {
            listen_for_messages(line);
            return;
        }
        taken[earlier]++;
        take_entry(line, next[earlier]);
    }
}

static void on_messages_failure(mu_redis_connection *connection, const mu_error *error) {
    stumble(of_messages(connection), error);
}

/* The lease. */

static void give_up(mu_redis_line *line) {
    mu_error error;
    double seconds = mu_time_seconds(patience(line));
    if (line->obstacle.status)
        mu_error_set(&error, MUSTER_TIMED_OUT, "it was out of reach for %g s: %s", seconds,
                     line->obstacle.text);
    else
        mu_error_set(&error, MUSTER_TIMED_OUT, "it was silent for %g s", seconds);
    line->state = MU_LINE_SILENT;
    drop_requests(line);
    start_over(line);
    line->ops->on_end(line, &error);
}

/* Silence is counted in ticks, so a stall at this end is one tick however long it was. It is
 * measured on the connection for messages, where each heartbeat has an echo, and so covers both. */
static void tick(mu_timer *timer) {
    mu_redis_line *line = mu_container(timer, mu_redis_line, tick);
    mu_timer_start(agenda_of(line), timer, patience(line) / TICKS);
    if (line->messages.heard || (!has_lease(line) && line->messages.step == MU_REDIS_READY))
        line->silent_ticks = 0;
    line->messages.heard = false;
    if (line->state != MU_LINE_OPENING)
        line->silent_ticks++;
    if (line->state == MU_LINE_OPEN && line->silent_ticks > TICKS)
        give_up(line);
    else if (line->silent_ticks % TICKS == TICKS - 1)
        start_over(line); /* a connection can be dead without either end having been told */
    else if (line->has_script && line->state != MU_LINE_SILENT)
        say(line, "BEAT");
}

static void sweep(mu_timer *timer) {
    mu_redis_line *line = mu_container(timer, mu_redis_line, sweep);
    if (line->state != MU_LINE_SILENT)
        say(line, "BEAT");
}

void mu_redis_line_open(mu_redis_line *line, const mu_redis_line_ops *ops, mu_link *link,
                        const mu_redis_options *options) {
    static const mu_redis_connection_ops for_requests = {on_requests_connected, on_requests_ready,
                                                         on_requests_reply, on_requests_failure};
    static const mu_redis_connection_ops for_messages = {NULL, on_messages_ready, on_messages_reply,
                                                         on_messages_failure};
    *line = (mu_redis_line){.ops = ops, .options = *options};
    mu_redis_sender *sender = &line->sender;
    mu_name_copy(line->job, options->client.job);
    snprintf(sender->key, sizeof sender->key, MU_REDIS_PREFIX "records", line->job);
    for (size_t i = 0; i < sizeof sender->session / 2; i++)
        snprintf(sender->session + 2 * i, 3, "%02x", options->client.nonce[i]);
    mu_list_init(&line->unconfirmed);
    mu_timer_init(&line->tick, tick);
    mu_timer_init(&line->sweep, sweep);
    mu_timer_init(&line->redial, redial);
    mu_timer_start(agenda_of(line), &line->tick, patience(line) / TICKS);
    mu_redis_connection_init(&line->requests, &for_requests, agenda_of(line), options->login);
    mu_redis_connection_init(&line->messages, &for_messages, agenda_of(line), options->login);
    mu_redis_connection_open(&line->requests, link);
}
