#include "rpc/core/loopback.h"

#include <stdlib.h>

#include "rpc/core/pipe.h"

typedef struct loopback {
    mu_link link;
    mu_agenda *agenda;
    mu_action deliver;
    bool filled; /* a write came up short */
    size_t start, end;
    unsigned char bytes[64 << 10];
} loopback;

static size_t smaller(size_t a, size_t b) {
    return a < b ? a : b;
}

static ssize_t loopback_write(mu_link *link, const struct iovec *vectors, int count) {
    loopback *self = mu_container(link, loopback, link);
    size_t before = self->end;
    for (int i = 0; i < count; i++) {
        size_t size = smaller(vectors[i].iov_len, sizeof self->bytes - self->end);
        memcpy(self->bytes + self->end, vectors[i].iov_base, size);
        self->end += size;
        self->filled |= size < vectors[i].iov_len;
    }
    mu_action_post(self->agenda, &self->deliver);
    return (ssize_t)(self->end - before);
}

static ssize_t loopback_read(mu_link *link, const struct iovec *vectors, int count) {
    loopback *self = mu_container(link, loopback, link);
    size_t before = self->start;
    for (int i = 0; i < count; i++) {
        size_t size = smaller(vectors[i].iov_len, self->end - self->start);
        memcpy(vectors[i].iov_base, self->bytes + self->start, size);
        self->start += size;
    }
    size_t total = self->start - before;
    if (self->start == self->end)
        self->start = self->end = 0;
    if (self->end || self->filled)
        mu_action_post(self->agenda, &self->deliver);
    return (ssize_t)total;
}

static void loopback_close(mu_link *link) {
    loopback *self = mu_container(link, loopback, link);
    mu_action_cancel(&self->deliver);
    free(self);
}

/* One callback at a time, since either may close the link. */
static void deliver(mu_action *action) {
    loopback *self = mu_container(action, loopback, deliver);
    if (self->end) {
        self->link.on_readable(&self->link);
    } else if (self->filled) {
        self->filled = false;
        self->link.on_writable(&self->link);
    }
}

static mu_pipe *make_pipe(mu_core *core) {
    static const mu_link_ops ops = {loopback_write, loopback_read, loopback_close};
    loopback *self = malloc(sizeof *self);
    if (!self)
        return NULL;
    memset(self, 0, offsetof(loopback, bytes));
    self->link = (mu_link){.ops = &ops, .same_host = true};
    self->agenda = core->host.agenda;
    mu_action_init(&self->deliver, deliver);
    return mu_pipe_new(core, &self->link, false);
}

void mu_loopback_open(mu_peer *self) {
    mu_pipe *pipe = make_pipe(self->core);
    if (!pipe) {
        mu_error error;
        mu_error_no_memory(&error);
        mu_peer_dial_failed(self, &error);
        return;
    }
    pipe->peer = self;
    mu_pipe_open(pipe);
}
