/* The "hot" links of a shared-memory transport: those whose rings the loop looks at on every turn.
 * Only the thread that holds the loop may touch them.
 *
 * No wake-up is lost because a link is always hot, or about to be (a bell is on the way), or else
 * has its flags raised and was found with nothing ready after they were. */
#include "rpc/transport/shm_link.h"

/* A link that has been quiet for this long goes back to its bell, so that polling stays cheap. */
#define QUIET_TIME MU_MILLISECOND

static void set_flags(mu_shm_link *link, bool raised) {
    link->polled = !raised;
    if (link->in.state == MU_SHM_ON_RING)
        mu_ring_set_flag(&link->in.ring.memory->reader_asleep, raised);
    if (link->out.state == MU_SHM_ON_RING)
        mu_ring_set_flag(&link->out.ring.memory->writer_waiting, raised && link->out.blocked);
}

static bool is_readable(const mu_shm_link *link) {
    if (link->in.state == MU_SHM_ON_RING)
        return mu_ring_has_data(&link->in.ring);
    return link->in.rest || link->in.state == MU_SHM_DRAINING;
}

static bool is_ready(const mu_shm_link *link) {
    return is_readable(link) || (link->out.blocked && link->out.state == MU_SHM_ON_RING &&
                                 mu_ring_has_room(&link->out.ring));
}

/* False if the link has work, and so stays hot. */
static bool cool(mu_shm_link *link) {
    if (is_ready(link))
        return false;
    /* Recheck after raising the flags: the peer may have moved before it could see them. */
    set_flags(link, true);
    if (is_ready(link))
        return false;
    mu_list_remove(&link->hot_node);
    return true;
}

static bool poll_link(mu_shm_link *link, mu_time now) {
    if (!link->polled)
        set_flags(link, false);
    bool happened = is_readable(link);
    if (happened)
        link->link.on_readable(&link->link);
    happened |= mu_shm_link_unblock(link, false);

    if (happened || link->quiet_since == MU_NEVER)
        link->quiet_since = now;
    else if (now - link->quiet_since >= QUIET_TIME)
        cool(link);
    return happened;
}

/* A callback may close or heat any link, so the links still to be visited are in a list too. */
static bool poll_links(mu_poller *poller) {
    mu_shm_transport *transport = mu_container(poller, mu_shm_transport, poller);
    mu_time now = transport->listener.socket.loop->agenda.now;
    mu_list unvisited;
    mu_list_init(&unvisited);
    mu_list_splice(&unvisited, &transport->hot);
    bool happened = false;
    for (mu_list *node; (node = mu_list_pop(&unvisited));) {
        mu_list_append(&transport->hot, node);
        happened |= poll_link(mu_container(node, mu_shm_link, hot_node), now);
    }
    if (mu_list_empty(&transport->hot))
        mu_list_remove(&poller->node);
    return happened;
}

static bool rest_links(mu_poller *poller) {
    mu_shm_transport *transport = mu_container(poller, mu_shm_transport, poller);
    mu_list_each (node, &transport->hot)
        if (!cool(mu_container(node, mu_shm_link, hot_node)))
            return false;
    mu_list_remove(&poller->node);
    return true;
}

void mu_shm_heat(mu_shm_link *link) {
    mu_shm_transport *transport = link->transport;
    link->quiet_since = MU_NEVER; /* the agenda's time is stale while the loop sleeps */
    if (mu_list_linked(&link->hot_node))
        return;
    mu_list_append(&transport->hot, &link->hot_node);
    if (!mu_list_linked(&transport->poller.node))
        mu_list_append(&link->socket.loop->pollers, &transport->poller.node);
}

void mu_shm_poller_init(mu_shm_transport *transport) {
    transport->poller = (mu_poller){.poll = poll_links, .rest = rest_links};
    mu_list_init(&transport->poller.node);
    mu_list_init(&transport->hot);
}
