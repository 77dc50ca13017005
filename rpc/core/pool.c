#include "rpc/core/pool.h"

#include "rpc/core/opening.h"

#define RETRY_INTERVAL (5 * MU_MILLISECOND)
#define BUSY_GRACE (20 * MU_MILLISECOND)     /* a reply this quick is not made to dial back */
#define CLOSING_GRACE (200 * MU_MILLISECOND) /* after which a close is not counted on */
#define STRANGER_GRACE MU_SECOND
#define CEILING_TIME MU_SECOND

enum {
    MAX_STRANGERS = 256,
    VICTIM_SEARCH = 32,
};

static mu_pipe *pipe_of(mu_list *node) {
    return mu_container(node, mu_pipe, node);
}

static mu_time age(const mu_pipe *pipe) {
    return mu_core_now(pipe->core) - pipe->since;
}

void mu_pool_wake(mu_core *core) {
    mu_pool *pool = &core->pool;
    bool active = core->state != MU_CORE_NEW && core->state < MU_CORE_PARTING;
    if (active && (pool->pending || !mu_list_empty(&pool->waiting)))
        mu_action_post(core->host.agenda, &pool->advance);
}

static void unfile(mu_pipe *pipe) {
    if (pipe->list != MU_POOL_NONE)
        pipe->core->pool.sizes[pipe->list]--;
    mu_list_remove(&pipe->node);
    mu_pool_wake(pipe->core);
}

void mu_pool_file(mu_pipe *pipe, mu_pool_list list) {
    mu_pool *pool = &pipe->core->pool;
    unfile(pipe);
    pipe->list = list;
    pipe->since = pipe->used = mu_core_now(pipe->core);
    mu_list_append(&pool->lists[list], &pipe->node);
    pool->sizes[list]++;
}

void mu_pool_remove(mu_pipe *pipe) {
    unfile(pipe);
    bool was_last = !--pipe->core->pool.count;
    if ((was_last || !pipe->counted) && pipe->core->state > MU_CORE_MEMBER)
        mu_departure_poke(pipe->core);
}

void mu_pool_touch(mu_pipe *pipe) {
    mu_list *open = &pipe->core->pool.lists[MU_POOL_OPEN];
    pipe->used = mu_core_now(pipe->core);
    if (pipe->list == MU_POOL_OPEN && open->previous != &pipe->node) {
        mu_list_remove(&pipe->node);
        mu_list_append(open, &pipe->node);
    }
}

void mu_pool_request(mu_peer *peer) {
    if (!mu_list_linked(&peer->pool_node))
        mu_list_append(&peer->core->pool.waiting, &peer->pool_node);
    mu_pool_wake(peer->core);
}

void mu_pool_evict(mu_pipe *pipe) {
    pipe->core->counters.pipes_evicted += pipe->counted;
    mu_pipe_close(pipe);
}

static size_t limit(const mu_core *core) {
    const mu_pool *pool = &core->pool;
    return mu_core_now(core) < pool->ceiling_until ? pool->ceiling
                                                   : (size_t)core->host.settings->max_pipes;
}

/* The least recently used pipe that nothing is waiting on, or else one that has had its chance. */
static mu_pipe *choose_victim(mu_pool *pool) {
    mu_pipe *engaged = NULL;
    int searched = 0;
    mu_list_each (node, &pool->lists[MU_POOL_OPEN]) {
        mu_pipe *pipe = pipe_of(node);
        /* One that has only been accepted has yet to hear what it was dialled for. */
        if (!mu_peer_engaged(pipe->peer) && (pipe->used > pipe->since || age(pipe) >= BUSY_GRACE))
            return pipe;
        if (!engaged && age(pipe) >= BUSY_GRACE)
            engaged = pipe;
        if (++searched >= VICTIM_SEARCH && engaged)
            break;
    }
    return engaged;
}

static void drop_stale_stranger(mu_pool *pool) {
    mu_list *strangers = &pool->lists[MU_POOL_STRANGERS];
    if (!mu_list_empty(strangers) && age(pipe_of(strangers->next)) >= STRANGER_GRACE)
        mu_pipe_destroy(pipe_of(strangers->next));
}

static void make_room(mu_pool *pool, size_t wanted) {
    mu_list_each (node, &pool->lists[MU_POOL_CLOSING])
        if (wanted && age(pipe_of(node)) < CLOSING_GRACE)
            wanted--;
    for (; wanted; wanted--) {
        mu_pipe *victim = choose_victim(pool);
        if (!victim) {
            drop_stale_stranger(pool);
            return;
        }
        mu_pool_evict(victim);
    }
}

/* A ceiling can come down on dials under way. Those past its half must wait their turn again. */
static bool take_back_dial(mu_core *core) {
    mu_pool *pool = &core->pool;
    if (pool->sizes[MU_POOL_DIALLING] <= limit(core) / 2)
        return false;
    mu_pipe_destroy(pipe_of(pool->lists[MU_POOL_DIALLING].previous));
    return true;
}

/* False if the pool is too small for giving anything up to help. */
static bool lower_ceiling(mu_core *core, const mu_error *why) {
    mu_pool *pool = &core->pool;
    if (pool->count < 2)
        return false;
    mu_core_log(core, pool->ceiling ? MUSTER_LOG_DEBUG : MUSTER_LOG_INFO,
                "making do with %zu pipes: %s", pool->count, why->text);
    pool->ceiling = pool->count;
    pool->ceiling_until = mu_core_now(core) + CEILING_TIME;
    return true;
}

/* False if accepting must wait. */
static bool accept_one(mu_core *core) {
    mu_error error = {.status = MUSTER_OK};
    mu_link *link = core->transport->ops->accept(core->transport, &error);
    core->pool.pending = !link && error.status != MUSTER_OK;
    if (link)
        mu_opening_accept(core, link);
    return !core->pool.pending || lower_ceiling(core, &error);
}

static void dial_one(mu_core *core) {
    mu_peer *peer = mu_container(mu_list_pop(&core->pool.waiting), mu_peer, pool_node);
    mu_error error;
    mu_link *link = core->transport->ops->dial(core->transport, peer->address, &error);
    if (link)
        mu_opening_dial(peer, link);
    else if (error.status == MUSTER_EXHAUSTED && lower_ceiling(core, &error))
        mu_list_prepend(&core->pool.waiting, &peer->pool_node);
    else if (error.status == MUSTER_TIMED_OUT) /* its backlog is full, which is no failure */
        mu_timer_start(core->host.agenda, &peer->retry, 4 * RETRY_INTERVAL);
    else
        mu_peer_dial_failed(peer, &error);
}

/* How many dials could start now, given the room, counting no further than is useful. */
static size_t dials_wanted(mu_core *core) {
    mu_pool *pool = &core->pool;
    size_t wanted = 0;
    mu_list_each (node, &pool->waiting) {
        if (pool->sizes[MU_POOL_DIALLING] + wanted >= limit(core) / 2 || wanted == VICTIM_SEARCH)
            break;
        if (mu_peer_needs_pipe(mu_container(node, mu_peer, pool_node)))
            wanted++;
        else
            mu_list_remove(node);
    }
    return wanted;
}

static void advance(mu_action *action) {
    mu_core *core = mu_container(action, mu_core, pool.advance);
    mu_pool *pool = &core->pool;
    bool can_accept = true;
    for (;;) {
        size_t dials = dials_wanted(core);
        if (pool->pending && pool->sizes[MU_POOL_STRANGERS] >= MAX_STRANGERS)
            drop_stale_stranger(pool);
        bool accepts =
            pool->pending && can_accept && pool->sizes[MU_POOL_STRANGERS] < MAX_STRANGERS;
        if (!dials && !accepts)
            break;
        if (pool->count >= limit(core)) {
            if (accepts && take_back_dial(core))
                continue;
            make_room(pool, dials + accepts);
            break;
        }
        pool->dial_next = dials && !(accepts && pool->dial_next);
        if (pool->dial_next)
            dial_one(core);
        else
            can_accept = accept_one(core);
    }
    /* Graces run out without any event. A wait for our own dials ends with one. */
    if (pool->pending || dials_wanted(core))
        mu_timer_start(core->host.agenda, &pool->retry, RETRY_INTERVAL);
}

static void on_retry(mu_timer *timer) {
    mu_pool_wake(mu_container(timer, mu_core, pool.retry));
}

static void on_pending(mu_transport *transport) {
    mu_core *core = transport->owner;
    core->pool.pending = true;
    mu_pool_wake(core);
}

void mu_pool_init(mu_core *core) {
    mu_pool *pool = &core->pool;
    for (int list = 0; list < MU_POOL_LIST_COUNT; list++)
        mu_list_init(&pool->lists[list]);
    mu_list_init(&pool->waiting);
    mu_action_init(&pool->advance, advance);
    mu_timer_init(&pool->retry, on_retry);
}

void mu_pool_listen(mu_core *core) {
    core->transport->owner = core;
    core->transport->on_pending = on_pending;
}

static void drop_all(mu_pool *pool, mu_pool_list list) {
    while (!mu_list_empty(&pool->lists[list]))
        mu_pipe_destroy(pipe_of(pool->lists[list].next));
}

static void stop_opening(mu_core *core) {
    mu_pool *pool = &core->pool;
    drop_all(pool, MU_POOL_DIALLING);
    drop_all(pool, MU_POOL_STRANGERS);
    drop_all(pool, MU_POOL_OFFERS);
    mu_action_cancel(&pool->advance);
    mu_timer_stop(core->host.agenda, &pool->retry);
}

void mu_pool_part(mu_core *core) {
    mu_pool *pool = &core->pool;
    /* A dialler that has been welcomed may have sent requests already, and is owed the truth. */
    mu_list_each (node, &pool->lists[MU_POOL_OFFERS])
        if (pipe_of(node)->state == MU_PIPE_WELCOMED)
            mu_opening_finish(pipe_of(node));
    mu_list_each (node, &pool->lists[MU_POOL_OPEN])
        mu_pipe_part(pipe_of(node));
    stop_opening(core);
}

void mu_pool_close(mu_core *core) {
    stop_opening(core);
    if (core->transport)
        core->transport->ops->close(core->transport);
    core->transport = NULL;
}
