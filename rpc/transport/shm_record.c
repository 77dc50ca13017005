/* Sends and receives single records on a shared-memory link's socket. Only the thread that holds
 * the loop may call it. */
#include <errno.h>

#include "rpc/transport/shm_link.h"

/* The length given to the kernel leaves out the padding, which has room for a second descriptor. */
typedef union one_descriptor {
    struct cmsghdr header;
    char space[CMSG_SPACE(sizeof(int))];
} one_descriptor;

static struct msghdr message_of(struct iovec *record, one_descriptor *control) {
    return (struct msghdr){.msg_iov = record,
                           .msg_iovlen = 1,
                           .msg_control = control,
                           .msg_controllen = CMSG_LEN(sizeof(int))};
}

static ssize_t send_descriptor(int socket, struct iovec record, int descriptor) {
    one_descriptor control = {.header = {.cmsg_len = CMSG_LEN(sizeof descriptor),
                                         .cmsg_level = SOL_SOCKET,
                                         .cmsg_type = SCM_RIGHTS}};
    memcpy(CMSG_DATA(&control.header), &descriptor, sizeof descriptor);
    struct msghdr message = message_of(&record, &control);
    return sendmsg(socket, &message, MSG_NOSIGNAL);
}

bool mu_shm_send(mu_shm_link *link, mu_shm_record type, size_t size, int descriptor) {
    if (link->out.failure)
        return false;
    unsigned char *record = link->transport->record;
    record[0] = (unsigned char)type;
    /* There are limits on descriptors in flight, and the link can do without. */
    if (descriptor >= 0)
        return send_descriptor(link->socket.descriptor, (struct iovec){record, 1 + size},
                               descriptor) > 0;
    if (send(link->socket.descriptor, record, 1 + size, MSG_NOSIGNAL) > 0)
        return true;
    if (errno == EPIPE || errno == ECONNRESET) {
        link->out.failure = -EPIPE; /* what the peer sent can still be read */
    } else if (errno != EAGAIN) {
        /* Nothing says when to try again, and a bell that is dropped would hang the peer. */
        link->out.failure = -errno;
        shutdown(link->socket.descriptor, SHUT_RDWR);
    }
    return false;
}

void mu_shm_signal(mu_shm_link *link, mu_shm_record type) {
    if (mu_shm_send(link, type, 0, -1) || link->out.failure)
        return;
    link->owed |= 1u << type;
    mu_shm_link_watch(link);
}

void mu_shm_send_owed(mu_shm_link *link) {
    for (mu_shm_record type = MU_SHM_DATA; link->owed >> type; type++)
        if ((link->owed >> type & 1) && (mu_shm_send(link, type, 0, -1) || link->out.failure))
            link->owed &= ~(1u << type);
}

ssize_t mu_shm_receive(mu_shm_link *link, int *descriptor) {
    one_descriptor control;
    struct iovec record = {link->transport->record, sizeof link->transport->record};
    struct msghdr message = message_of(&record, &control);
    ssize_t size;
    /* A peer that closes with a bell unread causes one ECONNRESET, ahead of its last records. */
    do
        size = recvmsg(link->socket.descriptor, &message, MSG_CMSG_CLOEXEC);
    while (size < 0 && errno == ECONNRESET);

    *descriptor = -1;
    if (size < 0)
        return errno == EAGAIN ? 0 : -errno;
    if (message.msg_controllen >= CMSG_LEN(sizeof(int)) && control.header.cmsg_type == SCM_RIGHTS)
        memcpy(descriptor, CMSG_DATA(&control.header), sizeof *descriptor);
    if (message.msg_flags & MSG_TRUNC)
        return -EPROTO;
    return size ? size : -EPIPE;
}
