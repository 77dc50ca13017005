/* The outgoing direction of a shared-memory link. Only the thread that holds the loop may touch it.
 *
 * The state moves only once the record that announces the move is in the socket. So offers,
 * switches and retirements keep their place among the data, and none is ever owed. */
#include <errno.h>
#include <unistd.h>

#include "rpc/transport/shm_link.h"

/* A ring is offered after this many writes within BURST_TIME, or for one write of this size. */
enum {
    BURST_WRITES = 16,
    LARGE_WRITE = 64 * 1024,
};

#define BURST_TIME (100 * MU_MILLISECOND)
#define RETRY_DELAY (30 * MU_SECOND)
#define SWEEP_INTERVAL MU_SECOND

void mu_shm_drop_outgoing_ring(mu_shm_link *link) {
    mu_shm_transport *transport = link->transport;
    link->out.state = MU_SHM_ON_SOCKET;
    link->out.burst_writes = 0;
    mu_ring_unmap(&link->out.ring);
    mu_list_remove(&link->out.node);
    if (mu_list_empty(&transport->writers))
        mu_timer_stop(&link->socket.loop->agenda, &transport->sweep);
}

static void give_up_on_ring(mu_shm_link *link, mu_time delay) {
    mu_shm_drop_outgoing_ring(link);
    link->out.next_offer = mu_clock() + delay;
}

static bool warrants_ring(mu_shm_outgoing *out, size_t size) {
    mu_time now = mu_clock();
    if (now - out->burst_start > BURST_TIME) {
        out->burst_start = now;
        out->burst_writes = 0;
    }
    out->burst_writes++;
    return (out->burst_writes >= BURST_WRITES || size >= LARGE_WRITE) && now >= out->next_offer;
}

static void offer_ring(mu_shm_link *link) {
    int descriptor = link->link.writing_bulk ? mu_ring_make(&link->out.ring, MU_RING_LARGE) : -1;
    if (descriptor < 0)
        descriptor = mu_ring_make(&link->out.ring, MU_RING_SMALL);
    link->out.for_bulk = link->link.writing_bulk;
    if (descriptor < 0) {
        give_up_on_ring(link, RETRY_DELAY);
        return;
    }
    bool sent = mu_shm_send(link, MU_SHM_OFFER, 0, descriptor);
    bool socket_full = !sent && errno == EAGAIN;
    close(descriptor);
    if (!sent) {
        give_up_on_ring(link, socket_full ? MU_MILLISECOND : RETRY_DELAY);
        return;
    }
    mu_shm_transport *transport = link->transport;
    link->out.state = MU_SHM_OFFERED;
    if (mu_list_empty(&transport->writers))
        mu_timer_start(&link->socket.loop->agenda, &transport->sweep, SWEEP_INTERVAL);
    mu_list_append(&transport->writers, &link->out.node);
}

void mu_shm_take_answer(mu_shm_link *link, mu_shm_record answer) {
    if (link->out.state != MU_SHM_OFFERED)
        mu_shm_link_break(link, EPROTO);
    else if (answer == MU_SHM_ACCEPT)
        link->out.state = MU_SHM_ACCEPTED;
    else
        give_up_on_ring(link, RETRY_DELAY);
}

/* If the socket is full, the ring stays. */
static void retire_ring(mu_shm_link *link) {
    if (mu_shm_send(link, MU_SHM_RETIRE, 0, -1) || link->out.failure)
        mu_shm_drop_outgoing_ring(link);
}

/* A process that could make no other ring just now keeps the one that it has. */
static void outgrow_ring(mu_shm_link *link) {
    if (mu_ring_probe() == 0)
        retire_ring(link);
    else
        link->out.for_bulk = true;
}

/* An offer stands until it is answered, so a peer that does not read costs one ring at most. */
void mu_shm_sweep(mu_timer *timer) {
    mu_shm_transport *transport = mu_container(timer, mu_shm_transport, sweep);
    mu_timer_start(&transport->listener.socket.loop->agenda, timer, SWEEP_INTERVAL);
    mu_list_each (node, &transport->writers) {
        mu_shm_link *link = mu_container(node, mu_shm_link, out.node);
        bool idle = !link->out.used && !link->out.blocked && link->out.state != MU_SHM_OFFERED;
        link->out.used = false;
        if (idle)
            retire_ring(link);
    }
}

static size_t write_socket(mu_shm_link *link, mu_vectors *from) {
    size_t written = 0;
    while (from->left && written < MU_SHM_MAX_COPY) {
        size_t size = mu_size_min(from->left, MU_SHM_MAX_DATA);
        mu_vectors_gather(from, link->transport->record + 1, size);
        if (!mu_shm_send(link, MU_SHM_DATA, size, -1))
            break;
        written += size;
    }
    mu_loop_note_write(link->socket.loop);
    return written;
}

/* The bell goes after the first record and not the last, so that the reader copies alongside. */
static size_t write_ring(mu_shm_link *link, mu_vectors *from) {
    size_t written = 0;
    while (from->left && written < MU_SHM_MAX_COPY) {
        bool bell = false;
        ssize_t size = mu_ring_put(&link->out.ring, from, &bell);
        if (size < 0)
            mu_shm_link_break(link, EPROTO);
        if (size <= 0)
            break;
        written += (size_t)size;
        if (bell)
            mu_shm_signal(link, MU_SHM_BELL);
    }
    return written;
}

ssize_t mu_shm_write(mu_link *base, const struct iovec *vectors, int count) {
    mu_shm_link *link = mu_container(base, mu_shm_link, link);
    mu_shm_outgoing *out = &link->out;
    mu_vectors from = mu_vectors_of(vectors, count);
    size_t size = from.left;
    if (out->failure || !size)
        return out->failure;

    from.bulk = base->writing_bulk;
    out->used = true;
    if (from.bulk && out->state == MU_SHM_ON_RING && !out->for_bulk)
        outgrow_ring(link);
    if (out->state == MU_SHM_ON_SOCKET && warrants_ring(out, size))
        offer_ring(link);
    else if (out->state == MU_SHM_ACCEPTED && mu_shm_send(link, MU_SHM_SWITCH, 0, -1))
        out->state = MU_SHM_ON_RING;

    bool on_ring = out->state == MU_SHM_ON_RING;
    size_t written = on_ring ? write_ring(link, &from) : write_socket(link, &from);
    if (!written && out->failure)
        return out->failure;

    if (link->in.state == MU_SHM_ON_RING)
        mu_shm_heat(link); /* an answer is likely */
    out->blocked |= written < size;
    if (out->blocked && on_ring)
        mu_shm_attend(link); /* it is the poller that asks the reader for a bell */
    else if (out->blocked)
        mu_shm_link_watch(link);
    return (ssize_t)written;
}
