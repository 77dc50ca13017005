/* Small frames that are ready together leave in one write. A busy machine may split any one batch,
 * so a test looks for one window of calls that was cheap. */
#include <dlfcn.h>
#include <sys/socket.h>

#include "tests/support/support.h"

#define WINDOW 64

static atomic_int writes;

/* Takes the C library's place. A batch of small frames is one buffer, which goes out by this call.
 */
/* NOLINTNEXTLINE(readability-inconsistent-declaration-parameter-name) */
__attribute__((visibility("default"))) ssize_t send(int socket, const void *bytes, size_t size,
                                                    int flags) {
    ssize_t (*next)(int, const void *, size_t, int);
    *(void **)&next = dlsym(RTLD_NEXT, "send");
    writes++;
    return next(socket, bytes, size, flags);
}

/* Of both ends. */
static int writes_for_a_window(void) {
    muster_future *futures[WINDOW];
    int before = writes;
    for (int i = 0; i < WINDOW; i++)
        futures[i] = start_call(worker(0), "worker1", "small", "text");
    for (int i = 0; i < WINDOW; i++)
        assert_ok(await_status(futures[i]));
    return writes - before;
}

static void requests_and_inline_replies_share_their_writes(void) {
    job_start(OPTIONS(.world_size = 2));
    serve(worker(1), "small", echo_handler, MUSTER_INLINE);
    assert_true(writes_for_a_window() >= 2); /* which shows that writes are counted */
    /* An end that wrote each frame alone would take WINDOW by itself. */
    assert_eventually(writes_for_a_window() < WINDOW);
}

SUITE(TCP_TEST(requests_and_inline_replies_share_their_writes))
