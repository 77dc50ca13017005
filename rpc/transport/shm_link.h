/* What the files of the shared-memory transport share. Only the thread that holds the loop may
 * touch any of it. docs/transports.md describes the protocol.
 *
 *   shm.c         listening and dialling
 *   shm_link.c    a link's life, and its events
 *   shm_record.c  records on the socket
 *   shm_write.c   the outgoing direction, which makes and retires a ring
 *   shm_read.c    the incoming direction
 *   shm_poller.c  the links whose rings are being watched */
#ifndef MU_TRANSPORT_SHM_LINK_H
#define MU_TRANSPORT_SHM_LINK_H

#include "rpc/transport/listener.h"
#include "rpc/transport/ring.h"

enum {
    MU_SHM_MAX_DATA = 16 * 1024,   /* in a record on the socket */
    MU_SHM_MAX_COPY = 1024 * 1024, /* in one read or write, so that other links get their turn */
};

/* The first byte of a record on the socket. */
typedef enum mu_shm_record {
    MU_SHM_DATA = 1,
    MU_SHM_OFFER,   /* a ring for my data; its memfd comes along */
    MU_SHM_ACCEPT,  /* I have mapped your ring */
    MU_SHM_DECLINE, /* I cannot */
    MU_SHM_SWITCH,  /* my data goes on in the ring */
    MU_SHM_BELL,    /* look at both rings */
    MU_SHM_RETIRE,  /* my data goes on here, after what the ring still holds */
} mu_shm_record;

/* Each direction goes round these in order, except that a ring may be dropped before it is used. */
typedef enum mu_shm_state {
    MU_SHM_ON_SOCKET,
    MU_SHM_OFFERED,  /* outgoing only */
    MU_SHM_ACCEPTED, /* mapped at both ends, but data still goes by the socket */
    MU_SHM_ON_RING,
    MU_SHM_DRAINING, /* incoming only: retired, and not yet empty */
} mu_shm_state;

typedef struct mu_shm_transport {
    mu_listener listener;
    mu_poller poller;
    mu_list hot;
    mu_list writers; /* links that have an outgoing ring */
    mu_timer sweep;
    unsigned char record[1 + MU_SHM_MAX_DATA]; /* the one being sent or received */
} mu_shm_transport;

typedef struct mu_shm_outgoing {
    mu_shm_state state;
    mu_ring ring;
    bool blocked;  /* on_writable is owed */
    bool used;     /* since the last sweep */
    bool for_bulk; /* the ring is large, or a large one could not be had */
    int failure;
    unsigned burst_writes;
    mu_time burst_start, next_offer;
    mu_list node; /* in `writers` */
} mu_shm_outgoing;

typedef struct mu_shm_incoming {
    mu_shm_state state;
    mu_ring ring;
    int failure;         /* given once all data has been */
    unsigned char *rest; /* of a record that did not fit the reader's vectors */
    size_t rest_start, rest_end;
} mu_shm_incoming;

typedef struct mu_shm_link {
    mu_link link;
    mu_shm_transport *transport;
    mu_shm_outgoing out;
    mu_shm_incoming in;
    unsigned owed; /* a bit for each type of record that found the socket full */

    mu_list hot_node;
    bool polled;         /* its flags are down, so the loop is awake and will look again */
    mu_time quiet_since; /* MU_NEVER if it has stirred since the last poll */

    mu_socket socket;
} mu_shm_link;

/* Takes over `link`, which is uninitialised heap memory, and the descriptor, even if it fails. */
mu_link *mu_shm_link_open(mu_shm_link *link, mu_shm_transport *transport, int descriptor,
                          mu_error *error);

/* Brings the socket's watch in line with what the link waits for. */
void mu_shm_link_watch(mu_shm_link *link);

/* Ends both directions with this errno. */
void mu_shm_link_break(mu_shm_link *link, int number);

/* Calls on_writable if it is owed and a write would get somewhere. True if it did. */
bool mu_shm_link_unblock(mu_shm_link *link, bool socket_writable);

/* Sends a record whose `size` bytes of data are in place in the transport's `record`, with a
 * descriptor unless that is -1. False if it did not go; `out.failure` tells if it never will. */
bool mu_shm_send(mu_shm_link *link, mu_shm_record type, size_t size, int descriptor);

/* Sends a record that has no place in the order of data: now, or once the socket has room. */
void mu_shm_signal(mu_shm_link *link, mu_shm_record type);
void mu_shm_send_owed(mu_shm_link *link);

/* Fills the transport's `record`. Gives its whole size, 0 if none waits, or a negative errno.
 * `descriptor` is the caller's to close, or -1. */
ssize_t mu_shm_receive(mu_shm_link *link, int *descriptor);

ssize_t mu_shm_write(mu_link *base, const struct iovec *vectors, int count);
void mu_shm_take_answer(mu_shm_link *link, mu_shm_record answer);
void mu_shm_drop_outgoing_ring(mu_shm_link *link);
void mu_shm_sweep(mu_timer *timer);

ssize_t mu_shm_read(mu_link *base, const struct iovec *vectors, int count);

/* Handles the next record on the socket. Gives the size of its data, 0 if it had none, or -1 if
 * there was no record. */
ssize_t mu_shm_take_record(mu_shm_link *link);

void mu_shm_poller_init(mu_shm_transport *transport);

/* Has the link polled for as long as the loop stays awake. Does not wake it. */
void mu_shm_heat(mu_shm_link *link);

/* Has the loop look at the link, even if it is asleep: for work that no bell will announce. */
static inline void mu_shm_attend(mu_shm_link *link) {
    if (link->polled)
        return;
    mu_shm_heat(link);
    mu_loop_note_memory(link->socket.loop);
}

#endif
