#include "rpc/core/opening.h"

#include <stdlib.h>

#include "proto/pipe.pb-c.h"
#include "rpc/base/protobuf.h"
#include "rpc/core/patrol.h"
#include "rpc/core/visitor.h"
#include "rpc/wire/handshake.h"

/* How long a connection may take to show the token. A real dialler that was too slow tries again.
 */
#define STRANGER_TIMEOUT (5 * MU_SECOND)

typedef struct mu_opening {
    mu_pipe *pipe;
    mu_timer timer;
    mu_handshake handshake;
} mu_opening;

void mu_opening_destroy(mu_pipe *pipe) {
    if (!pipe->opening)
        return;
    mu_timer_stop(pipe->core->host.agenda, &pipe->opening->timer);
    free(pipe->opening);
    pipe->opening = NULL;
}

static bool is_dial(const mu_pipe *pipe) {
    return pipe->opening->handshake.role == MU_DIALLER;
}

/* No frame has crossed, so nothing is lost. */
static void fail(mu_pipe *pipe, const mu_error *why) {
    mu_peer *dialled = is_dial(pipe) ? pipe->peer : NULL;
    if (!pipe->peer)
        mu_core_log(pipe->core, why->status == MUSTER_DENIED ? MUSTER_LOG_INFO : MUSTER_LOG_DEBUG,
                    "closed an incoming connection: %s", why->text);
    mu_pipe_destroy(pipe);
    if (dialled)
        mu_peer_dial_failed(dialled, why);
}

static void on_timeout(mu_timer *timer) {
    mu_pipe *pipe = mu_container(timer, mu_opening, timer)->pipe;
    mu_error why;
    mu_error_set(&why, MUSTER_TIMED_OUT, "no answer in %.3g s",
                 mu_time_seconds(mu_core_now(pipe->core) - pipe->since));
    fail(pipe, &why);
}

static mu_pipe *start(mu_core *core, mu_link *link, mu_role role) {
    mu_pipe *pipe = mu_pipe_new(core, link, true);
    if (!pipe)
        return NULL;
    mu_opening *opening = pipe->opening = malloc(sizeof *opening);
    if (!opening) {
        mu_pipe_destroy(pipe);
        return NULL;
    }
    unsigned char nonce[MU_NONCE_SIZE];
    core->host.random(nonce, sizeof nonce);
    opening->pipe = pipe;
    mu_handshake_init(&opening->handshake, MU_FOR_PIPE, role, core->host.token, nonce);
    mu_timer_init(&opening->timer, on_timeout);
    mu_timer_start(core->host.agenda, &opening->timer,
                   role == MU_DIALLER ? mu_patrol_patience(core) : STRANGER_TIMEOUT);
    mu_pool_file(pipe, role == MU_DIALLER ? MU_POOL_DIALLING : MU_POOL_STRANGERS);
    return pipe;
}

void mu_opening_dial(mu_peer *peer, mu_link *link) {
    mu_pipe *pipe = start(peer->core, link, MU_DIALLER);
    if (!pipe) {
        mu_error error;
        mu_error_no_memory(&error);
        mu_peer_dial_failed(peer, &error);
        return;
    }
    pipe->peer = peer;
    peer->dial = pipe;
    mu_opening_greet(pipe);
}

void mu_opening_accept(mu_core *core, mu_link *link) {
    mu_pipe *pipe = start(core, link, MU_ACCEPTOR);
    if (pipe)
        mu_opening_greet(pipe);
}

/* A connected link has room for a whole handshake. */
static muster_status check_written(const mu_link *link, ssize_t result, size_t size,
                                   mu_error *error) {
    if (result == (ssize_t)size)
        return MUSTER_OK;
    if (result < 0)
        mu_pipe_link_error(link, result, error);
    else
        mu_error_set(error, MUSTER_DISCONNECTED, "the handshake could not be sent");
    return error->status;
}

void mu_opening_greet(mu_pipe *pipe) {
    if (pipe->state != MU_PIPE_CONNECTING)
        return;
    mu_error error;
    ssize_t result = mu_link_write(pipe->link, pipe->opening->handshake.greeting, MU_GREETING_SIZE);
    if (result == 0)
        return;
    if (check_written(pipe->link, result, MU_GREETING_SIZE, &error) == MUSTER_OK)
        pipe->state = MU_PIPE_GREETING;
    else
        fail(pipe, &error);
}

static muster_status introduce(mu_pipe *pipe, const ProtobufCMessage *message, mu_error *error) {
    unsigned char payload[MU_MAX_PAYLOAD];
    unsigned char output[MU_MAX_INTRODUCTION];
    if (protobuf_c_message_get_packed_size(message) > sizeof payload)
        return mu_error_set(error, MUSTER_TOO_LARGE, "the handshake would be too long");
    size_t size = mu_handshake_introduce(&pipe->opening->handshake, payload,
                                         protobuf_c_message_pack(message, payload), output);
    return check_written(pipe->link, mu_link_write(pipe->link, output, size), size, error);
}

static void *unpack(mu_pipe *pipe, const ProtobufCMessageDescriptor *type, mu_error *error) {
    const mu_handshake *handshake = &pipe->opening->handshake;
    bool no_memory;
    void *message =
        mu_protobuf_unpack(type, handshake->payload, handshake->payload_size, &no_memory);
    if (no_memory)
        mu_error_no_memory(error);
    else if (!message)
        mu_error_set(error, MUSTER_PROTOCOL, "its introduction could not be read");
    return message;
}

static void catch_up(mu_peer *peer, uint64_t conversation) {
    if (conversation <= peer->conversation)
        return;
    mu_error why;
    mu_error_set(&why, MUSTER_DISCONNECTED, "the pipe to worker \"%s\" broke at its end",
                 peer->name);
    mu_peer_restart(peer, conversation, &why);
}

/* The dialler's side. */

static muster_status send_hello(mu_pipe *pipe, mu_error *error) {
    mu_core *core = pipe->core;
    Mu__Pipe__Hello hello = MU__PIPE__HELLO__INIT;
    hello.job = core->host.settings->job;
    hello.epoch = core->epoch;
    hello.name = core->name;
    hello.rank = core->rank;
    hello.incarnation = core->incarnation;
    hello.sequence = core->sequence;
    hello.address = core->transport->address;
    hello.callee_name = pipe->peer->name;
    hello.callee_incarnation = pipe->peer->incarnation;
    hello.conversation = pipe->peer->conversation;
    hello.visitor = core->is_visitor;
    pipe->state = MU_PIPE_INTRODUCED;
    return introduce(pipe, &hello.base, error);
}

static void become_open(mu_pipe *pipe) {
    mu_core_log(pipe->core, MUSTER_LOG_DEBUG, "opened a pipe %s \"%s\" over %s",
                is_dial(pipe) ? "to" : "from", pipe->peer->name,
                pipe->link->same_host ? "shared memory" : "the network");
    mu_opening_destroy(pipe);
    mu_pipe_open(pipe);
}

static muster_status take_welcome(mu_pipe *pipe, mu_error *error) {
    mu_peer *peer = pipe->peer;
    Mu__Pipe__Welcome *welcome = unpack(pipe, &mu__pipe__welcome__descriptor, error);
    if (!welcome)
        return error->status;
    uint64_t conversation = welcome->conversation;
    error->status = MUSTER_OK;
    if (*welcome->refusal)
        mu_error_set(error, MUSTER_UNREACHABLE, "%s", welcome->refusal);
    else if (conversation < peer->conversation)
        mu_error_set(error, MUSTER_DISCONNECTED, "a pipe broke while this one was opening");
    mu__pipe__welcome__free_unpacked(welcome, &mu_protobuf_allocator);
    if (error->status != MUSTER_OK)
        return error->status;

    catch_up(peer, conversation);
    if (peer->offer)
        mu_pipe_destroy(peer->offer);
    peer->dial = NULL;
    pipe->core->counters.pipes_dialled++;
    become_open(pipe);
    mu_writer_signal(pipe, MU_FRAME_READY);
    return MUSTER_OK;
}

/* The acceptor's side. */

static mu_peer *identify(mu_core *core, const Mu__Pipe__Hello *hello, mu_error *error) {
    const char *job = core->host.settings->job;
    if (hello->callee_incarnation != core->incarnation ||
        (!hello->visitor && hello->epoch != core->epoch) || strcmp(hello->job, job) != 0 ||
        strcmp(hello->callee_name, core->name) != 0) {
        mu_error_set(error, MUSTER_UNREACHABLE,
                     "that address now belongs to another process, worker \"%s\" of job \"%s\"",
                     core->name, job);
        return NULL;
    }
    if (mu_name_check("worker", hello->name, error) != MUSTER_OK)
        return NULL;
    if (strcmp(hello->name, core->name) == 0 || hello->incarnation == core->incarnation) {
        mu_error_set(error, MUSTER_CONFLICT, "the dialler claims to be the worker that it dialled");
        return NULL;
    }
    if (hello->visitor)
        return mu_visitor_admit(core, hello->incarnation, error);
    mu_member member = {.name = hello->name,
                        .address = hello->address,
                        .rank = hello->rank,
                        .incarnation = hello->incarnation,
                        .sequence = hello->sequence};
    return mu_peer_learn(core, &member, false, error);
}

static muster_status take_hello(mu_pipe *pipe, mu_error *error) {
    mu_core *core = pipe->core;
    Mu__Pipe__Hello *hello = unpack(pipe, &mu__pipe__hello__descriptor, error);
    if (!hello)
        return error->status;
    mu_peer *peer = identify(core, hello, error);
    uint64_t conversation = hello->conversation;
    mu__pipe__hello__free_unpacked(hello, &mu_protobuf_allocator);
    if (!peer) {
        mu_error ignored;
        Mu__Pipe__Welcome welcome = MU__PIPE__WELCOME__INIT;
        welcome.refusal = error->text;
        introduce(pipe, &welcome.base, &ignored);
        return error->status;
    }
    catch_up(peer, conversation);
    if (peer->offer)
        mu_pipe_destroy(peer->offer);
    peer->offer = pipe;
    pipe->peer = peer;
    pipe->counted = !peer->is_visitor;
    pipe->state = MU_PIPE_OFFERED;
    mu_pool_file(pipe, MU_POOL_OFFERS);
    mu_timer_start(core->host.agenda, &pipe->opening->timer, mu_patrol_patience(core));
    mu_peer_wake(peer);
    return MUSTER_OK;
}

void mu_opening_settle(mu_peer *peer) {
    mu_pipe *pipe = peer->offer;
    bool outranked = peer->dial && peer->dial->state == MU_PIPE_INTRODUCED &&
                     peer->core->sequence < peer->sequence;
    if (peer->pipe || outranked)
        return;
    if (peer->dial)
        mu_pipe_destroy(peer->dial);
    mu_error error;
    Mu__Pipe__Welcome welcome = MU__PIPE__WELCOME__INIT;
    welcome.conversation = peer->conversation;
    if (introduce(pipe, &welcome.base, &error) != MUSTER_OK) {
        fail(pipe, &error);
        return;
    }
    pipe->state = MU_PIPE_WELCOMED;
    peer->offer = NULL;
    peer->pipe = pipe;
}

void mu_opening_finish(mu_pipe *pipe) {
    pipe->core->counters.pipes_accepted += pipe->counted;
    become_open(pipe);
}

/* Both sides. */

static muster_status take_step(mu_pipe *pipe, mu_handshake_step step, mu_error *error) {
    if (step == MU_HANDSHAKE_GREETED && is_dial(pipe))
        return send_hello(pipe, error);
    if (step == MU_HANDSHAKE_INTRODUCED)
        return is_dial(pipe) ? take_welcome(pipe, error) : take_hello(pipe, error);
    if (step != MU_HANDSHAKE_FAILED)
        return MUSTER_OK;
    if (error->status == MUSTER_DENIED && !is_dial(pipe)) {
        unsigned char rejection[MU_MAX_INTRODUCTION];
        mu_link_write(pipe->link, rejection, mu_handshake_reject(rejection));
    }
    return error->status;
}

static muster_status feed(mu_pipe *pipe, const unsigned char **input, size_t *size,
                          mu_error *error) {
    while (*size && pipe->state < MU_PIPE_OFFERED) {
        size_t consumed = 0;
        mu_handshake_step step =
            mu_handshake_feed(&pipe->opening->handshake, *input, *size, &consumed, error);
        *input += consumed;
        *size -= consumed;
        if (take_step(pipe, step, error) != MUSTER_OK)
            return error->status;
    }
    if (*size && pipe->state == MU_PIPE_OFFERED)
        return mu_error_set(error, MUSTER_PROTOCOL, "it sent frames before it was welcomed");
    return MUSTER_OK;
}

void mu_opening_read(mu_pipe *pipe) {
    if (pipe->state == MU_PIPE_CONNECTING) {
        mu_opening_greet(pipe); /* ours goes first; theirs is still there next turn */
        return;
    }
    unsigned char buffer[4096];
    mu_error error;
    ssize_t result = mu_link_read(pipe->link, buffer, sizeof buffer);
    if (result < 0) {
        mu_pipe_link_error(pipe->link, result, &error);
        fail(pipe, &error);
        return;
    }
    const unsigned char *input = buffer;
    size_t size = (size_t)result;
    if (feed(pipe, &input, &size, &error) != MUSTER_OK) {
        fail(pipe, &error);
        return;
    }
    if (!size)
        return;
    if (pipe->state == MU_PIPE_WELCOMED)
        mu_opening_finish(pipe);
    mu_reader_feed(pipe, input, size);
}
