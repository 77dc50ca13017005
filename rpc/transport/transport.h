/* The transport interface: reliable byte streams ("links"), dialled and accepted. This header has
 * no I/O in it, so the core may include it and a simulator may implement it.
 *
 * Nothing here blocks or raises SIGPIPE. One thread at a time uses a transport and its links,
 * though not always the same one. Callbacks come only from the loop, never from inside these
 * functions, and may use or close any link. */
#ifndef MU_TRANSPORT_TRANSPORT_H
#define MU_TRANSPORT_TRANSPORT_H

#include <stdbool.h>
#include <sys/types.h>
#include <sys/uio.h>

#include "rpc/base/error.h"

enum {
    MU_ADDRESS_SIZE = 400,
    MU_MAX_VECTORS = 128,    /* in one read or write */
    MU_BULK_SIZE = 16 << 20, /* a payload of this size does not stay in a processor's caches */
};

typedef struct mu_link mu_link;

typedef struct mu_link_ops {
    /* Takes as many bytes as it can now, perhaps none, and keeps no pointer. After a short count
     * on_writable follows. A new link takes nothing while it connects, and once connected takes its
     * first 4 KiB without a short count. Failure is a negative errno. */
    ssize_t (*write)(mu_link *link, const struct iovec *vectors, int count);

    /* Gives what has arrived, perhaps nothing. At the end of the stream, after all of its data,
     * gives -EPIPE; other failures, a failed dial included, are other negative errnos. */
    ssize_t (*read)(mu_link *link, const struct iovec *vectors, int count);

    /* Frees the link and its descriptor, and no callback follows. What was written still arrives,
     * provided that nothing was or will be left unread at this end. */
    void (*close)(mu_link *link);
} mu_link_ops;

struct mu_link {
    const mu_link_ops *ops;
    bool same_host; /* carried by shared memory, where a write costs little */

    /* The owner sets these as soon as it has the link. on_readable comes on every turn for as long
     * as read would give data or a failure, and may come when it would not. */
    void (*on_readable)(mu_link *link);
    void (*on_writable)(mu_link *link);
    void *owner;

    /* The owner may set these while what it writes or reads is part of a payload of MU_BULK_SIZE or
     * more. They change only how the bytes are moved. */
    bool writing_bulk, reading_bulk;

    /* The owner may set this before closing, if it knows that both ends have read all there is. */
    bool settled;

    /* A link may set this before it gives a failure, to say more than an errno can. MUSTER_DENIED
     * means that dialling again would not help. It lasts until the link is closed. */
    const mu_error *cause;
};

typedef struct mu_transport mu_transport;

typedef struct mu_transport_ops {
    /* Starts a connection to the transport that has this address. NULL on failure, with
     * MUSTER_EXHAUSTED if ports or descriptors ran out here, MUSTER_TIMED_OUT if the other end's
     * backlog is full, MUSTER_NO_MEMORY, or else MUSTER_UNREACHABLE. */
    mu_link *(*dial)(mu_transport *transport, const char *address, mu_error *error);

    /* Takes one waiting connection. NULL with MUSTER_OK if there is none, or with MUSTER_EXHAUSTED
     * or MUSTER_NO_MEMORY if it cannot be taken now; on_pending then stays quiet until the owner
     * has tried again. */
    mu_link *(*accept)(mu_transport *transport, mu_error *error);

    /* Stops listening and frees the transport. Its links must have been closed. */
    void (*close)(mu_transport *transport);
} mu_transport_ops;

struct mu_transport {
    const mu_transport_ops *ops;

    /* What others dial: URLs with spaces between them, of which each transport picks its own.
     * "tcp://:PORT" means the host where the dialler reaches the store. */
    char address[MU_ADDRESS_SIZE];

    /* A connection waits. This is not said again until accept has been called, so an owner pauses
     * accepting by not calling it, and diallers wait in the backlog. */
    void (*on_pending)(mu_transport *transport);
    void *owner;
};

static inline ssize_t mu_link_write(mu_link *link, const void *bytes, size_t size) {
    return link->ops->write(link, &(struct iovec){(void *)bytes, size}, 1);
}

static inline ssize_t mu_link_read(mu_link *link, void *bytes, size_t size) {
    return link->ops->read(link, &(struct iovec){bytes, size}, 1);
}

#endif
