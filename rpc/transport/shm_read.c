/* The incoming direction of a shared-memory link. Only the thread that holds the loop may touch it.
 *
 * Order is kept by never reading past a record while earlier data is undelivered: the socket waits
 * for the rest of a data record, and for a retired ring to drain. So one ring is mapped at most. */
#include <errno.h>
#include <stdlib.h>
#include <unistd.h>

#include "rpc/transport/shm_link.h"

enum {
    MAX_RECORDS = 64 /* from the socket in one read, so that a flood cannot hold the loop */
};

/* At the descriptor limit an offer comes without its descriptor. */
static void take_offer(mu_shm_link *link, int descriptor) {
    bool mapped = descriptor >= 0 && mu_ring_map(&link->in.ring, descriptor);
    if (mapped)
        link->in.state = MU_SHM_ACCEPTED;
    mu_shm_signal(link, mapped ? MU_SHM_ACCEPT : MU_SHM_DECLINE);
}

/* False if the record is not allowed in this state. */
static bool obey(mu_shm_link *link, mu_shm_record type, int descriptor) {
    mu_shm_incoming *in = &link->in;
    switch (type) {
    case MU_SHM_DATA:
        return in->state != MU_SHM_ON_RING;
    case MU_SHM_OFFER:
        if (in->state != MU_SHM_ON_SOCKET)
            return false;
        take_offer(link, descriptor);
        return true;
    case MU_SHM_ACCEPT:
    case MU_SHM_DECLINE:
        mu_shm_take_answer(link, type);
        return true;
    case MU_SHM_SWITCH:
        if (in->state != MU_SHM_ACCEPTED)
            return false;
        in->state = MU_SHM_ON_RING;
        break;
    case MU_SHM_RETIRE:
        if (in->state == MU_SHM_ON_SOCKET)
            return false;
        in->state = MU_SHM_DRAINING;
        break;
    case MU_SHM_BELL:
        break;
    default:
        return false;
    }
    mu_shm_attend(link);
    return true;
}

ssize_t mu_shm_take_record(mu_shm_link *link) {
    if (link->in.failure)
        return -1;
    int descriptor;
    ssize_t size = mu_shm_receive(link, &descriptor);
    mu_shm_record type = link->transport->record[0];
    if (size == -EPIPE) /* the ring is still delivered */
        link->in.failure = link->out.failure = link->out.failure ? link->out.failure : -EPIPE;
    else if (size < 0)
        mu_shm_link_break(link, (int)-size);
    else if (size && ((type == MU_SHM_DATA) != (size > 1) || !obey(link, type, descriptor)))
        mu_shm_link_break(link, EPROTO);
    if (descriptor >= 0)
        close(descriptor);
    return link->in.failure ? -1 : size - 1;
}

static void read_rest(mu_shm_incoming *in, mu_vectors *to) {
    size_t size = mu_size_min(in->rest_end - in->rest_start, to->left);
    mu_vectors_scatter(to, in->rest + in->rest_start, size);
    in->rest_start += size;
    if (in->rest_start == in->rest_end) {
        free(in->rest);
        in->rest = NULL;
    }
}

static void deliver_record(mu_shm_link *link, size_t size, mu_vectors *to) {
    mu_shm_incoming *in = &link->in;
    const unsigned char *data = link->transport->record + 1;
    size_t fitting = mu_size_min(size, to->left);
    mu_vectors_scatter(to, data, fitting);
    if (fitting == size)
        return;
    in->rest_start = 0;
    in->rest_end = size - fitting;
    if (!(in->rest = malloc(in->rest_end))) {
        mu_shm_link_break(link, ENOMEM);
        return;
    }
    memcpy(in->rest, data + fitting, in->rest_end);
    mu_shm_attend(link);
}

/* A short data record was most likely the last, so no system call is spent on making sure. */
static void read_socket(mu_shm_link *link, mu_vectors *to) {
    for (int i = 0; i < MAX_RECORDS && to->left; i++) {
        if (link->in.state == MU_SHM_ON_RING || link->in.state == MU_SHM_DRAINING)
            return;
        ssize_t size = mu_shm_take_record(link);
        if (size > 0)
            deliver_record(link, (size_t)size, to);
        if (size != 0 && size < MU_SHM_MAX_DATA)
            return;
    }
}

static void read_ring(mu_shm_link *link, mu_vectors *to) {
    mu_shm_incoming *in = &link->in;
    for (size_t copied = 0; to->left && copied < MU_SHM_MAX_COPY;) {
        bool bell = false;
        ssize_t size = mu_ring_get(&in->ring, to, &bell);
        if (size < 0) {
            mu_shm_link_break(link, EPROTO);
        } else if (size == 0 && in->state == MU_SHM_DRAINING) {
            in->state = MU_SHM_ON_SOCKET;
            mu_ring_unmap(&in->ring);
        }
        if (size <= 0)
            return;
        copied += (size_t)size;
        if (bell)
            mu_shm_signal(link, MU_SHM_BELL);
    }
}

ssize_t mu_shm_read(mu_link *base, const struct iovec *vectors, int count) {
    mu_shm_link *link = mu_container(base, mu_shm_link, link);
    mu_shm_incoming *in = &link->in;
    mu_vectors to = mu_vectors_of(vectors, count);
    size_t size = to.left;
    if (!size)
        return 0;

    to.bulk = base->reading_bulk;
    if (in->rest)
        read_rest(in, &to);
    else
        read_socket(link, &to);
    if (in->state == MU_SHM_ON_RING || in->state == MU_SHM_DRAINING)
        read_ring(link, &to);
    return to.left < size ? (ssize_t)(size - to.left) : in->failure;
}
