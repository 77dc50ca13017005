/* One end of a store connection: the handshake, then length-prefixed protobuf messages and
 * heartbeats. It belongs to whichever thread runs its agenda, and holds buffers only while there
 * are bytes in them. */
#ifndef MU_STORE_CHANNEL_H
#define MU_STORE_CHANNEL_H

#include "rpc/base/agenda.h"
#include "rpc/base/protobuf.h"
#include "rpc/transport/transport.h"
#include "rpc/wire/handshake.h"

enum {
    MU_STORE_LAYOUT = 1,
    MU_STORE_MAX_MESSAGE = 64 << 20,
    MU_STORE_MAX_QUEUED = 256 << 20, /* for one session, in each direction */
};

typedef struct mu_channel mu_channel;

/* Callbacks come only from the loop. They may close the channel, but not free its memory. */
typedef struct mu_channel_ops {
    mu_role role;
    const ProtobufCMessageDescriptor *introduction, *message; /* what the other end sends */

    /* A dialler's alone: the link has connected; and it is time for mu_channel_introduce(). */
    void (*on_connected)(mu_channel *channel);
    void (*on_greeted)(mu_channel *channel);

    /* An acceptor replies with mu_channel_introduce(). */
    void (*on_introduced)(mu_channel *channel, const ProtobufCMessage *introduction);
    void (*on_message)(mu_channel *channel, const ProtobufCMessage *message, size_t wire_size);

    /* Must close the channel, and may send last words first. MUSTER_DISCONNECTED is a broken link.
     * MUSTER_TIMED_OUT is silence, after which it may set a new patience instead. The text reads
     * well after "the other end is gone: ". */
    void (*on_failure)(mu_channel *channel, const mu_error *error);
} mu_channel_ops;

typedef struct mu_byte_queue {
    unsigned char *bytes;
    size_t start, end, capacity;
} mu_byte_queue;

struct mu_channel {
    const mu_channel_ops *ops;
    mu_agenda *agenda;
    mu_link *link;           /* NULL once closed */
    mu_handshake *handshake; /* NULL once the other end has been introduced */
    mu_byte_queue input, output;
    mu_action flush;
    bool connected;
    int broken; /* the errno that ended writing, or 0 */

    mu_timer tick;
    mu_time patience;
    int silent_ticks;
};

/* Takes the link, unless it fails for lack of memory. */
bool mu_channel_open(mu_channel *channel, const mu_channel_ops *ops, mu_agenda *agenda,
                     mu_link *link, const mu_token *token,
                     const unsigned char nonce[MU_NONCE_SIZE]);

/* Sends what it can without waiting, and closes the link. May be repeated. */
void mu_channel_close(mu_channel *channel);

/* From now on, fails after this much silence, and sends heartbeats so that the other end need not.
 * During the handshake, fails unless that is over in this time. */
void mu_channel_set_patience(mu_channel *channel, mu_time patience);

/* False for lack of memory. */
bool mu_channel_introduce(mu_channel *channel, const ProtobufCMessage *introduction);

/* Queues a message for the end of the turn. Fails with MUSTER_TOO_LARGE or MUSTER_NO_MEMORY, and
 * for an acceptor with MUSTER_EXHAUSTED if too much is unread. `wire_size` may be NULL. */
muster_status mu_channel_send(mu_channel *channel, const ProtobufCMessage *message,
                              size_t *wire_size);

#endif
