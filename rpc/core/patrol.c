#include "rpc/core/patrol.h"

#include "rpc/core/pipe.h"

/* Without a liveness timeout nothing is given up, but a caller still dials to ask for its replies.
 */
#define LONGEST_INTERVAL (10 * MU_SECOND)

mu_time mu_patrol_patience(const mu_core *core) {
    mu_time liveness = core->host.settings->liveness_timeout;
    return mu_time_add(liveness, liveness / 2);
}

static mu_time interval(const mu_core *core) {
    const mu_settings *settings = core->host.settings;
    mu_time shortest = mu_time_min(settings->liveness_timeout / 4, settings->idle_timeout / 2);
    return mu_time_min(shortest + MU_MILLISECOND, LONGEST_INTERVAL);
}

static void give_up(mu_peer *peer) {
    mu_error why;
    mu_error_set(&why, MUSTER_DISCONNECTED, "nothing has come from worker \"%s\" for %.3g s%s%s",
                 peer->name, mu_time_seconds(peer->silence),
                 peer->dial_error ? ", and dialling it failed: " : "",
                 peer->dial_error ? peer->dial_error : "");
    mu_peer_restart(peer, peer->conversation + 1, &why);
}

/* Silence is counted in rounds and not by the clock, so a stall of our own is not held against
 * others. False if the peer needs no more looking at. */
static bool visit(mu_peer *peer) {
    mu_core *core = peer->core;
    mu_pipe *pipe = peer->pipe;
    if (peer->state == MU_PEER_UNKNOWN || (pipe && !pipe->pooled))
        return false;
    bool closing = pipe && (pipe->state > MU_PIPE_OPEN || peer->state == MU_PEER_LEFT);
    if (!closing && !mu_peer_engaged(peer)) {
        peer->silence = 0;
        if (pipe && pipe->state == MU_PIPE_OPEN && !core->host.settings->mesh &&
            mu_core_now(core) - pipe->used >= core->host.settings->idle_timeout)
            mu_pool_evict(pipe);
        return pipe != NULL;
    }
    /* Waiting for room in our own pool is not the peer's silence. */
    bool tried = pipe || peer->dial_failures;
    if (tried && peer->silence >= mu_patrol_patience(core)) {
        give_up(peer);
    } else if (peer->silence && pipe && pipe->state >= MU_PIPE_OPEN) {
        mu_writer_signal(pipe, MU_FRAME_PING);
    } else if (peer->silence && !pipe) {
        /* It may be unable to dial us, or have dropped the conversation. */
        peer->wants_pipe = true;
        mu_peer_wake(peer);
    }
    peer->silence = tried ? peer->silence + interval(core) : interval(core);
    return true;
}

static void patrol(mu_timer *timer) {
    mu_core *core = mu_container(timer, mu_core, patrol);
    bool again = false;
    mu_peer_each (peer, core)
        again |= visit(peer);
    if (again)
        mu_patrol_start(core);
}

void mu_patrol_init(mu_core *core) {
    mu_timer_init(&core->patrol, patrol);
}

void mu_patrol_start(mu_core *core) {
    if (!core->patrol.armed)
        mu_timer_start(core->host.agenda, &core->patrol, interval(core));
}
