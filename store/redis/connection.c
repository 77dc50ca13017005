#include "store/redis/connection.h"

#include <errno.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>

enum {
    READ_SIZE = 16 << 10
};

#define NOT_REDIS "what answers is no Redis server; check the host and the port"

void mu_redis_send_encoded(mu_redis_connection *connection, const char *bytes, size_t size) {
    mu_action_post(connection->agenda, &connection->flush);
    size_t needed = connection->output_end + size;
    if (needed > connection->output_capacity) {
        size_t capacity = needed + connection->output_end / 2;
        char *output = realloc(connection->output, capacity);
        if (!output) {
            connection->lacks_memory = true;
            return;
        }
        connection->output = output;
        connection->output_capacity = capacity;
    }
    memcpy(connection->output + connection->output_end, bytes, size);
    connection->output_end = needed;
}

void mu_redis_send(mu_redis_connection *connection, const char *format, ...) {
    char *command;
    va_list arguments;
    va_start(arguments, format);
    int size = redisvFormatCommand(&command, format, arguments);
    va_end(arguments);
    if (size < 0) {
        connection->lacks_memory = true;
        mu_action_post(connection->agenda, &connection->flush);
        return;
    }
    mu_redis_send_encoded(connection, command, (size_t)size);
    redisFreeCommand(command);
}

static void clear_output(mu_redis_connection *connection) {
    free(connection->output);
    connection->output = NULL;
    connection->output_start = connection->output_end = connection->output_capacity = 0;
}

/* A failure to write is left for reading to report, after whatever Redis said last. */
static bool write_output(mu_redis_connection *connection) {
    size_t size = connection->output_end - connection->output_start;
    if (!size || connection->lacks_memory)
        return false;
    ssize_t written =
        mu_link_write(connection->link, connection->output + connection->output_start, size);
    if (written < 0 || (size_t)written == size)
        clear_output(connection);
    else
        connection->output_start += (size_t)written;
    return written > 0;
}

static void fail(mu_redis_connection *connection, muster_status status, const char *cause) {
    mu_error error;
    mu_error_set(&error, status, "%s", cause);
    connection->ops->on_failure(connection, &error);
}

static void fail_for_memory(mu_redis_connection *connection) {
    fail(connection, MUSTER_NO_MEMORY, "this process ran out of memory");
}

static void flush(mu_action *action) {
    mu_redis_connection *connection = mu_container(action, mu_redis_connection, flush);
    if (connection->lacks_memory) {
        fail_for_memory(connection);
    } else if (write_output(connection) && !connection->connected) {
        connection->connected = true;
        if (connection->ops->on_connected)
            connection->ops->on_connected(connection);
    }
}

static bool begins(const redisReply *reply, const char *start) {
    return strncmp(reply->str, start, strlen(start)) == 0;
}

static bool is_passing(const redisReply *refusal) {
    return begins(refusal, "LOADING") || begins(refusal, "BUSY") || begins(refusal, "NOSCRIPT") ||
           begins(refusal, "ERR max number of clients");
}

/* A server that does not know AUTH quotes the command back, so that reply is never repeated. */
static void explain(const mu_redis_connection *connection, const redisReply *refusal,
                    mu_error *error) {
    const mu_redis_login *login = connection->login;
    bool authenticating = connection->step == MU_REDIS_AUTHENTICATING;
    if (is_passing(refusal))
        mu_error_set(error, MUSTER_UNREACHABLE, "Redis says: %.300s", refusal->str);
    else if (begins(refusal, "DENIED"))
        mu_error_set(error, MUSTER_DENIED,
                     "Redis is in protected mode, and takes only its own host; give it a password");
    else if (authenticating && begins(refusal, "WRONGPASS"))
        mu_error_set(error, MUSTER_DENIED,
                     "Redis refuses the password of user \"%s\", or has no such user; check the "
                     "URL, in which both are percent-encoded",
                     *login->user ? login->user : "default");
    else if (authenticating)
        mu_error_set(error, MUSTER_DENIED, "the server takes no password; leave it out of the URL");
    else if (begins(refusal, "NOAUTH"))
        mu_error_set(error, MUSTER_DENIED,
                     "Redis wants a password; use redis://[USER]:PASSWORD@HOST:PORT");
    else if (begins(refusal, "NOPERM"))
        mu_error_set(error, MUSTER_DENIED,
                     "Redis says: %.300s; allow the user scripts, streams and the keys muster:*",
                     refusal->str);
    else if (connection->step == MU_REDIS_SELECTING && login->database)
        mu_error_set(error, MUSTER_INVALID, "Redis has no database %d (%.300s); choose another",
                     login->database, refusal->str);
    else
        mu_error_set(error, MUSTER_PROTOCOL, "Redis says: %.600s", refusal->str);
}

/* Nothing is sent ahead of a reply here: after a refusal it would run as another user, or in
 * another database. */
static void select_database(mu_redis_connection *connection) {
    connection->step = MU_REDIS_SELECTING;
    if (connection->login->database)
        mu_redis_send(connection, "SELECT %d", connection->login->database);
    else
        mu_redis_send(connection, "PING");
}

static void take_reply(mu_redis_connection *connection, const redisReply *reply) {
    if (reply->type == REDIS_REPLY_ERROR) {
        mu_error error;
        explain(connection, reply, &error);
        connection->ops->on_failure(connection, &error);
    } else if (connection->step == MU_REDIS_READY) {
        connection->ops->on_reply(connection, reply);
    } else if (reply->type != REDIS_REPLY_STATUS) {
        fail(connection, MUSTER_PROTOCOL, NOT_REDIS);
    } else if (connection->step == MU_REDIS_AUTHENTICATING) {
        select_database(connection);
    } else {
        connection->step = MU_REDIS_READY;
        connection->ops->on_ready(connection);
    }
}

static void on_readable(mu_link *link) {
    mu_redis_connection *connection = link->owner;
    char bytes[READ_SIZE];
    ssize_t size = mu_link_read(link, bytes, sizeof bytes);
    if (size < 0) {
        bool closed = size == -EPIPE || size == -ECONNRESET;
        fail(connection, MUSTER_UNREACHABLE,
             closed ? "its connection closed" : mu_strerror((int)-size));
        return;
    }
    if (!size || connection->lacks_memory)
        return;
    connection->heard |= connection->step == MU_REDIS_READY;
    redisReaderFeed(connection->reader, bytes, (size_t)size); /* its failure is the reader's */
    void *reply;
    while (connection->link && redisReaderGetReply(connection->reader, &reply) == REDIS_OK) {
        if (!reply)
            return;
        take_reply(connection, reply);
        freeReplyObject(reply);
    }
    if (connection->link && connection->reader->err == REDIS_ERR_OOM)
        fail_for_memory(connection);
    else if (connection->link)
        fail(connection, MUSTER_PROTOCOL, NOT_REDIS);
}

static void on_writable(mu_link *link) {
    mu_redis_connection *connection = link->owner;
    flush(&connection->flush);
}

void mu_redis_connection_init(mu_redis_connection *connection, const mu_redis_connection_ops *ops,
                              mu_agenda *agenda, const mu_redis_login *login) {
    *connection = (mu_redis_connection){.ops = ops, .agenda = agenda, .login = login};
    mu_action_init(&connection->flush, flush);
}

void mu_redis_connection_open(mu_redis_connection *connection, mu_link *link) {
    const mu_redis_login *login = connection->login;
    link->on_readable = on_readable;
    link->on_writable = on_writable;
    link->owner = connection;
    connection->link = link;
    connection->connected = false;
    connection->reader = redisReaderCreate();
    connection->lacks_memory = !connection->reader;
    connection->step = MU_REDIS_AUTHENTICATING;
    if (*login->user)
        mu_redis_send(connection, "AUTH %s %s", login->user, login->password);
    else if (*login->password)
        mu_redis_send(connection, "AUTH %s", login->password);
    else
        select_database(connection);
}

void mu_redis_connection_close(mu_redis_connection *connection) {
    if (!connection->link)
        return;
    /* Unread input would make the close a reset, which could take the last words with it. */
    if (write_output(connection)) {
        char unread[READ_SIZE];
        mu_link_read(connection->link, unread, sizeof unread);
    }
    connection->link->ops->close(connection->link);
    connection->link = NULL;
    connection->step = MU_REDIS_CLOSED;
    mu_action_cancel(&connection->flush);
    clear_output(connection);
    if (connection->reader)
        redisReaderFree(connection->reader);
    connection->reader = NULL;
}
