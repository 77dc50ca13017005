#include "merger.h"

#include <errno.h>
#include <unistd.h>

enum {
    LINE_LIMIT = 64 * 1024,
    PATIENCE_MS = 1000,
};

static void on_readable(uv_poll_t *poll, int status, int events);
static void on_patience(uv_timer_t *timer);

/* Lines. */

static void end_line(mu_merger *merger) {
    mu_sink_append(&merger->sink, "\n", 1);
    merger->unfinished = NULL;
}

static void emit(mu_stream *stream, const char *data, size_t size) {
    mu_merger *merger = stream->merger;
    if (size && merger->unfinished && merger->unfinished != stream)
        end_line(merger);
    size_t label_size = strlen(stream->label);
    while (size) {
        const char *newline = label_size ? memchr(data, '\n', size) : NULL;
        size_t length = newline ? (size_t)(newline - data) + 1 : size;
        if (!merger->unfinished)
            mu_sink_append(&merger->sink, stream->label, label_size);
        mu_sink_append(&merger->sink, data, length);
        merger->unfinished = data[length - 1] == '\n' ? NULL : stream;
        data += length;
        size -= length;
    }
}

static void emit_kept_line(mu_stream *stream) {
    emit(stream, stream->line.data, stream->line.size);
    mu_bytes_release(&stream->line);
}

static void release_sink(mu_merger *merger) {
    merger->holder = NULL;
    uv_timer_stop(&merger->patience);
}

static void take(mu_stream *stream, const char *data, size_t size) {
    mu_merger *merger = stream->merger;
    const char *newline = memrchr(data, '\n', size);
    size_t whole = merger->eager ? size : newline ? (size_t)(newline - data) + 1 : 0;
    if (whole) {
        emit_kept_line(stream);
        emit(stream, data, whole);
        release_sink(merger);
    }
    size_t rest = size - whole;
    if (!merger->holder && stream->line.size + rest <= LINE_LIMIT &&
        mu_bytes_append(&stream->line, data + whole, rest))
        return;
    emit_kept_line(stream);
    emit(stream, data + whole, rest);
    merger->holder = stream;
    merger->holder_progress += rest;
}

/* Turns at the sink. */

static void move(mu_stream *stream, mu_stream_state state) {
    mu_merger *merger = stream->merger;
    if (stream->state == MU_STREAM_WATCHED)
        TAILQ_REMOVE(&merger->watched, stream, link);
    else if (stream->state == MU_STREAM_WAITING)
        TAILQ_REMOVE(&merger->waiting, stream, link);
    stream->state = state;
    switch (state) {
    case MU_STREAM_WATCHED:
        TAILQ_INSERT_TAIL(&merger->watched, stream, link);
        uv_poll_start(&stream->poll, UV_READABLE, on_readable);
        break;
    case MU_STREAM_WAITING:
        TAILQ_INSERT_TAIL(&merger->waiting, stream, link);
        uv_poll_stop(&stream->poll);
        break;
    case MU_STREAM_CLOSED:
        uv_close((uv_handle_t *)&stream->poll, NULL);
        close(stream->fd);
        break;
    }
}

static void close_stream(mu_stream *stream) {
    mu_merger *merger = stream->merger;
    emit_kept_line(stream);
    if (merger->unfinished == stream && *stream->label)
        end_line(merger);
    release_sink(merger);
    move(stream, MU_STREAM_CLOSED);
    if (stream->on_end)
        stream->on_end(stream);
}

/* For the holder, or for any stream if there is none. A terminal ends with EIO. */
static void read_once(mu_stream *stream) {
    static char data[LINE_LIMIT];
    ssize_t size = read(stream->fd, data, sizeof data);
    if (size > 0)
        take(stream, data, (size_t)size);
    else if (size == 0 || errno != EAGAIN || stream->merger->finishing)
        close_stream(stream);
}

static mu_stream *next_waiting(const mu_merger *merger) {
    if (mu_sink_is_full(&merger->sink))
        return NULL;
    if (merger->holder)
        return merger->holder->state == MU_STREAM_WAITING ? merger->holder : NULL;
    return TAILQ_FIRST(&merger->waiting);
}

static void serve(mu_merger *merger) {
    for (mu_stream *stream; (stream = next_waiting(merger));) {
        if (!merger->finishing)
            move(stream, MU_STREAM_WATCHED);
        read_once(stream);
    }
    if (merger->holder && !TAILQ_EMPTY(&merger->waiting) &&
        !uv_is_active((uv_handle_t *)&merger->patience)) {
        merger->holder_progress = 0;
        uv_timer_start(&merger->patience, on_patience, PATIENCE_MS, 0);
    }
    mu_sink_flush(&merger->sink);
    if (merger->sink.error || mu_merger_is_done(merger))
        merger->on_change(merger->context);
}

/* A holder that dawdles may be a progress bar, or be waiting for a worker that it keeps waiting. */
static void on_patience(uv_timer_t *timer) {
    mu_merger *merger = timer->data;
    if (merger->holder_progress < LINE_LIMIT && !mu_sink_is_full(&merger->sink))
        release_sink(merger);
    serve(merger);
}

static void on_readable(uv_poll_t *poll, int status, int events) {
    mu_stream *stream = poll->data;
    mu_merger *merger = stream->merger;
    if (status < 0 || mu_sink_is_full(&merger->sink) ||
        (merger->holder && merger->holder != stream))
        move(stream, MU_STREAM_WAITING);
    else
        read_once(stream);
    serve(merger);
}

static void on_written(mu_sink *sink) {
    serve((mu_merger *)sink);
}

void mu_merger_init(mu_merger *merger, uv_loop_t *loop, int fd, void (*on_change)(void *),
                    void *context) {
    *merger = (mu_merger){.sink = {.loop = loop, .fd = fd, .on_written = on_written},
                          .on_change = on_change,
                          .context = context};
    TAILQ_INIT(&merger->watched);
    TAILQ_INIT(&merger->waiting);
    uv_timer_init(loop, &merger->patience);
    merger->patience.data = merger;
}

void mu_merger_destroy(mu_merger *merger) {
    mu_sink_destroy(&merger->sink);
}

int mu_merger_add(mu_merger *merger, mu_stream *stream, int fd) {
    int status = uv_poll_init(merger->sink.loop, &stream->poll, fd);
    if (status < 0) {
        close(fd);
        return -status;
    }
    stream->poll.data = stream;
    stream->merger = merger;
    stream->fd = fd;
    move(stream, MU_STREAM_WATCHED);
    return 0;
}

void mu_merger_finish(mu_merger *merger, mu_stream *last) {
    merger->finishing = true;
    while (!TAILQ_EMPTY(&merger->watched))
        move(TAILQ_FIRST(&merger->watched), MU_STREAM_WAITING);
    if (last->merger == merger && last->state == MU_STREAM_WAITING)
        move(last, MU_STREAM_WAITING);
    serve(merger);
}

bool mu_merger_is_done(const mu_merger *merger) {
    return merger->finishing && TAILQ_EMPTY(&merger->waiting) && mu_sink_is_empty(&merger->sink);
}
