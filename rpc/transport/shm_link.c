/* A shared-memory link from open to close, and what its socket's events mean. Only the thread that
 * holds the loop may touch it. */
#include "rpc/transport/shm_link.h"

#include <stdlib.h>

void mu_shm_link_watch(mu_shm_link *link) {
    bool wants_room = link->owed || (link->out.blocked && link->out.state != MU_SHM_ON_RING);
    mu_socket_watch(&link->socket, UV_READABLE | (wants_room ? UV_WRITABLE : 0));
}

void mu_shm_link_break(mu_shm_link *link, int number) {
    link->in.failure = link->out.failure = -number;
    link->in.state = MU_SHM_ON_SOCKET;
    mu_ring_unmap(&link->in.ring);
    /* Tells the peer, and leaves the socket readable so that the owner hears on every turn. */
    shutdown(link->socket.descriptor, SHUT_RDWR);
}

bool mu_shm_link_unblock(mu_shm_link *link, bool socket_writable) {
    mu_shm_outgoing *out = &link->out;
    if (!out->blocked || !mu_socket_is_open(&link->socket))
        return false;
    bool room = out->state == MU_SHM_ON_RING ? mu_ring_has_room(&out->ring) : socket_writable;
    if (!room && !out->failure)
        return false;
    out->blocked = false;
    link->link.on_writable(&link->link);
    return true;
}

static void on_event(mu_socket *socket, int events) {
    mu_shm_link *link = mu_container(socket, mu_shm_link, socket);
    if (events & UV_WRITABLE)
        mu_shm_send_owed(link);
    if (events & UV_READABLE) {
        /* While data comes by the ring, reads leave the socket alone and it is served here. */
        if (link->in.state == MU_SHM_ON_RING)
            mu_shm_take_record(link);
        link->link.on_readable(&link->link);
    }
    mu_shm_link_unblock(link, events & UV_WRITABLE);
    mu_shm_link_watch(link);
}

static void link_close(mu_link *base) {
    mu_shm_link *link = mu_container(base, mu_shm_link, link);
    mu_list_remove(&link->hot_node);
    mu_shm_drop_outgoing_ring(link);
    mu_ring_unmap(&link->in.ring);
    free(link->in.rest);
    mu_socket_close(&link->socket);
}

mu_link *mu_shm_link_open(mu_shm_link *link, mu_shm_transport *transport, int descriptor,
                          mu_error *error) {
    static const mu_link_ops ops = {mu_shm_write, mu_shm_read, link_close};
    *link = (mu_shm_link){.link = {.ops = &ops, .same_host = true}, .transport = transport};
    mu_list_init(&link->out.node);
    mu_list_init(&link->hot_node);
    mu_loop *loop = transport->listener.socket.loop;
    if (mu_socket_open(&link->socket, link, loop, descriptor, on_event, error) != MUSTER_OK)
        return NULL;
    return &link->link;
}
