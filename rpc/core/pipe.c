#include "rpc/core/pipe.h"

#include <errno.h>
#include <stdlib.h>

#include "rpc/core/opening.h"
#include "rpc/core/patrol.h"
#include "rpc/core/visitor.h"

static void on_readable(mu_link *link) {
    mu_pipe *pipe = link->owner;
    if (pipe->state < MU_PIPE_OPEN)
        mu_opening_read(pipe);
    else
        mu_reader_read(pipe);
}

static void on_writable(mu_link *link) {
    mu_pipe *pipe = link->owner;
    if (pipe->state < MU_PIPE_OPEN) {
        mu_opening_greet(pipe);
        return;
    }
    pipe->peer->silence = 0;
    pipe->writer.blocked = false;
    mu_peer_wake(pipe->peer);
}

mu_pipe *mu_pipe_new(mu_core *core, mu_link *link, bool pooled) {
    mu_pipe *pipe = malloc(sizeof *pipe);
    if (!pipe) {
        link->ops->close(link);
        return NULL;
    }
    *pipe = (mu_pipe){.core = core, .link = link, .pooled = pooled, .counted = pooled};
    mu_list_init(&pipe->node);
    link->owner = pipe;
    link->on_readable = on_readable;
    link->on_writable = on_writable;
    core->pool.count += pooled;
    return pipe;
}

void mu_pipe_open(mu_pipe *pipe) {
    muster_counters *counters = &pipe->core->counters;
    pipe->state = MU_PIPE_OPEN;
    pipe->peer->pipe = pipe;
    if (pipe->counted) {
        if (++counters->pipes_open > counters->pipes_peak)
            counters->pipes_peak = counters->pipes_open;
        counters->pipes_shm += pipe->link->same_host;
    }
    if (pipe->pooled) {
        mu_pool_file(pipe, MU_POOL_OPEN);
        mu_patrol_start(pipe->core);
    }
    mu_peer_pipe_opened(pipe->peer);
}

static void wind_down(mu_pipe *pipe, mu_pipe_state state) {
    pipe->state = state;
    pipe->peer->silence = 0;
    mu_pool_file(pipe, MU_POOL_CLOSING);
    mu_peer_wake(pipe->peer);
}

void mu_pipe_close(mu_pipe *pipe) {
    wind_down(pipe, MU_PIPE_CLOSING);
}

void mu_pipe_part(mu_pipe *pipe) {
    wind_down(pipe, MU_PIPE_PARTING);
    mu_writer_signal(pipe, MU_FRAME_FAREWELL);
}

bool mu_pipe_finish(mu_pipe *pipe) {
    if (pipe->state != MU_PIPE_BYE_SAID || !pipe->reader.bye_heard || pipe->writer.staged.bytes)
        return false;
    mu_peer *peer = pipe->peer;
    mu_core_log(peer->core, MUSTER_LOG_DEBUG, "closed the pipe to \"%s\"", peer->name);
    mu_pipe_destroy(pipe);
    if (peer->core->is_visitor)
        mu_visitor_pipe_closed(peer);
    return true;
}

void mu_pipe_link_error(const mu_link *link, ssize_t result, mu_error *error) {
    if (link->cause)
        *error = *link->cause;
    else
        mu_error_set(error, MUSTER_DISCONNECTED, "%s",
                     result == -EPIPE ? "the other end closed it" : mu_strerror((int)-result));
}

void mu_pipe_break(mu_pipe *pipe, const mu_error *cause) {
    mu_peer *peer = pipe->peer;
    mu_error why;
    mu_error_set(&why, MUSTER_DISCONNECTED, "the pipe to worker \"%s\" broke: %s", peer->name,
                 cause->text);
    if (cause->status == MUSTER_PROTOCOL)
        mu_core_log(pipe->core, MUSTER_LOG_WARNING, "%s", why.text);
    mu_peer_restart(peer, peer->conversation + 1, &why);
}

void mu_pipe_destroy(mu_pipe *pipe) {
    mu_core *core = pipe->core;
    mu_peer *peer = pipe->peer;
    if (peer) {
        if (peer->pipe == pipe)
            peer->pipe = NULL;
        if (peer->dial == pipe)
            peer->dial = NULL;
        if (peer->offer == pipe)
            peer->offer = NULL;
        mu_peer_wake(peer);
    }
    if (pipe->pooled) {
        core->counters.pipes_open -= pipe->counted && pipe->state >= MU_PIPE_OPEN;
        mu_pool_remove(pipe);
    }
    mu_opening_destroy(pipe);
    pipe->link->ops->close(pipe->link);
    mu_parser_destroy(&pipe->reader.parser);
    mu_cache_give(&core->cache, &pipe->writer.staged);
    free(pipe);
}
