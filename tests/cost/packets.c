/* The writes of a large payload suit the packets that the kernel cuts them into. */
#include <dlfcn.h>
#include <sys/socket.h>

#include "tests/support/support.h"

#define PAYLOAD ((252 + 256) << 10) /* leaves as much as the wire allows for the last fragment */
#define PACKET 65464                /* the most that TCP puts in one, over IPv6 */

static atomic_size_t largest_write;

/* Takes the C library's place. */
/* NOLINTNEXTLINE(readability-inconsistent-declaration-parameter-name) */
__attribute__((visibility("default"))) ssize_t sendmsg(int socket, const struct msghdr *message,
                                                       int flags) {
    ssize_t (*next)(int, const struct msghdr *, int);
    *(void **)&next = dlsym(RTLD_NEXT, "sendmsg");
    size_t size = 0;
    for (size_t i = 0; i < message->msg_iovlen; i++)
        size += message->msg_iov[i].iov_len;
    if (size > largest_write)
        largest_write = size;
    return next(socket, message, flags);
}

static void a_fragment_fills_four_packets_and_starts_no_fifth(void) {
    job_start(OPTIONS(.world_size = 2));
    void *bytes = pattern_new(PAYLOAD, 1);
    assert_ok(muster_call(worker(0), "worker1", "name", TENSOR(bytes, PAYLOAD), NULL, NULL));
    free(bytes);
    assert_in_range(largest_write, 3 * PACKET + PACKET / 2, 4 * PACKET);
}

SUITE(TCP_TEST(a_fragment_fills_four_packets_and_starts_no_fifth))
