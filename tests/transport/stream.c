#include "tests/transport/stream.h"

#include <stdlib.h>
#include <string.h>

#include "tests/support/check.h"

enum {
    PERIOD = 1000003, /* a prime, so that no record or ring that is lost or repeated goes unseen */
    WINDOW = 2 << 20,
};

static unsigned char pattern[PERIOD + WINDOW];
static _Thread_local unsigned char input[WINDOW];

__attribute__((constructor)) static void make_pattern(void) {
    unsigned seed = 1;
    for (size_t i = 0; i < sizeof pattern; i++)
        pattern[i] = i < PERIOD ? (unsigned char)rand_r(&seed) : pattern[i - PERIOD];
}

const unsigned char *stream_bytes(size_t position) {
    return pattern + position % PERIOD;
}

/* Cuts the start of a buffer into vectors, and leaves their total in `size`. */
static int cut(stream *self, const unsigned char *buffer, size_t *size, struct iovec *vectors) {
    int most = rand_r(&self->seed) % 2 ? 1 : 1 + rand_r(&self->seed) % MU_MAX_VECTORS;
    int count = 0;
    size_t total = 0;
    for (; count < most && total < *size; count++) {
        size_t length = (size_t)rand_r(&self->seed) % (self->largest_vector + 1);
        if (!length && !total && count == most - 1)
            length = 1;
        if (length > *size - total)
            length = *size - total;
        vectors[count] = (struct iovec){(void *)(buffer + total), length};
        total += length;
    }
    *size = total;
    return count;
}

void stream_send(stream *self, size_t more) {
    self->goal += more;
    while (self->sent < self->goal && !self->blocked && !self->write_failure) {
        struct iovec vectors[MU_MAX_VECTORS];
        size_t size = self->goal - self->sent < WINDOW ? self->goal - self->sent : WINDOW;
        int count = cut(self, stream_bytes(self->sent), &size, vectors);
        ssize_t written = self->link->ops->write(self->link, vectors, count);
        require(written <= (ssize_t)size);
        if (written < 0) {
            self->write_failure = (int)written;
        } else {
            self->sent += (size_t)written;
            self->blocked = (size_t)written < size;
        }
    }
}

void stream_read(stream *self) {
    struct iovec vectors[MU_MAX_VECTORS];
    size_t size = WINDOW;
    int count = cut(self, input, &size, vectors);
    ssize_t got = self->link->ops->read(self->link, vectors, count);
    require(got <= (ssize_t)size);
    require(!self->read_failure || got == self->read_failure);
    if (got < 0) {
        self->read_failure = (int)got;
    } else {
        require(memcmp(input, stream_bytes(self->received), (size_t)got) == 0);
        self->received += (size_t)got;
    }
}

static void on_readable(mu_link *link) {
    stream *self = link->owner;
    require(self->link == link);
    self->readables++;
    if (!self->deaf)
        stream_read(self);
    if (self->after_read)
        self->after_read(self);
}

static void on_writable(mu_link *link) {
    stream *self = link->owner;
    require(self->link == link && self->blocked);
    self->writables++;
    self->blocked = false;
    stream_send(self, 0);
    if (self->after_writable)
        self->after_writable(self);
}

void stream_open(stream *self, mu_link *link) {
    require(link);
    *self = (stream){.link = link, .largest_vector = 256 * KIB, .seed = 7};
    link->on_readable = on_readable;
    link->on_writable = on_writable;
    link->owner = self;
}

void stream_close(stream *self) {
    if (self->link)
        self->link->ops->close(self->link);
    self->link = NULL;
}
