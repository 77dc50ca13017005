#include "sink.h"

#include <errno.h>
#include <poll.h>
#include <unistd.h>

enum {
    FULL = 256 * 1024
};

static void write_batch(uv_work_t *work) {
    mu_sink *sink = work->data;
    for (size_t done = 0; done < sink->writing.size && !sink->write_error;) {
        ssize_t size = write(sink->fd, sink->writing.data + done, sink->writing.size - done);
        if (size >= 0)
            done += (size_t)size;
        else if (errno == EAGAIN)
            poll(&(struct pollfd){.fd = sink->fd, .events = POLLOUT}, 1, -1);
        else if (errno != EINTR)
            sink->write_error = errno;
    }
}

static void after_batch(uv_work_t *work, int status) {
    mu_sink *sink = work->data;
    sink->writing.size = 0;
    if (sink->write_error) {
        sink->error = sink->write_error;
        sink->filling.size = 0;
    }
    mu_sink_flush(sink);
    sink->on_written(sink);
}

void mu_sink_append(mu_sink *sink, const char *data, size_t size) {
    if (!sink->error && !mu_bytes_append(&sink->filling, data, size))
        sink->error = ENOMEM;
}

void mu_sink_flush(mu_sink *sink) {
    if (sink->writing.size || !sink->filling.size)
        return;
    mu_bytes spare = sink->writing;
    sink->writing = sink->filling;
    sink->filling = spare;
    sink->work.data = sink;
    uv_queue_work(sink->loop, &sink->work, write_batch, after_batch);
}

bool mu_sink_is_full(const mu_sink *sink) {
    return sink->filling.size >= FULL;
}

bool mu_sink_is_empty(const mu_sink *sink) {
    return !sink->filling.size && !sink->writing.size;
}

void mu_sink_destroy(mu_sink *sink) {
    mu_bytes_release(&sink->filling);
    mu_bytes_release(&sink->writing);
}
