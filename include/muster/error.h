/* How operations report failure. */
#ifndef MUSTER_ERROR_H
#define MUSTER_ERROR_H

#include <muster/export.h>

/* The values travel between workers and never change. */
#define MUSTER_STATUS_MAP(X)                                                                       \
    X(0, OK, "success")                                                                            \
    X(1, INVALID, "bad argument, option or use")                                                   \
    X(2, NO_MEMORY, "out of memory")                                                               \
    X(3, SYSTEM, "the operating system refused")                                                   \
    X(4, TIMED_OUT, "deadline passed")                                                             \
    X(5, CANCELLED, "cancelled")                                                                   \
    X(6, NO_WORKER, "no such worker")                                                              \
    X(7, NO_FUNCTION, "no such function")                                                          \
    X(8, NO_KEY, "no such key")                                                                    \
    X(9, CONFLICT, "at odds with another claim or value")                                          \
    X(10, HANDLER_FAILED, "the handler reported an error")                                         \
    X(11, DIED, "a worker died")                                                                   \
    X(12, LEFT, "a worker left the job")                                                           \
    X(13, UNREACHABLE, "no connection could be made")                                              \
    X(14, DISCONNECTED, "the connection broke")                                                    \
    X(15, STORE_LOST, "the store is gone")                                                         \
    X(16, EXPELLED, "this worker was declared dead")                                               \
    X(17, DENIED, "authentication failed")                                                         \
    X(18, PROTOCOL, "the other end broke the protocol")                                            \
    X(19, TOO_LARGE, "past a size limit")                                                          \
    X(20, EXHAUSTED, "out of threads, credit, ports or descriptors")                               \
    X(21, DEADLOCK, "would wait for itself")                                                       \
    X(22, SHUT_DOWN, "the agent or its job has shut down")

typedef enum muster_status {
#define MUSTER_STATUS_ENUMERATOR(value, name, text) MUSTER_##name = (value),
    MUSTER_STATUS_MAP(MUSTER_STATUS_ENUMERATOR)
#undef MUSTER_STATUS_ENUMERATOR
} muster_status;

/* What became of a failed call. Muster never resends one by itself. */
typedef enum muster_delivery {
    MUSTER_NOT_SENT = 0,     /* the handler has not run and never will: safe to repeat */
    MUSTER_MAY_HAVE_RUN = 1, /* the handler ran, is running, or may yet run */
} muster_delivery;

/* Only the library makes these, so later releases may add fields. */
typedef struct muster_error {
    muster_status status;
    muster_delivery delivery; /* for calls */
    int code;                 /* with MUSTER_HANDLER_FAILED, the handler's own code */
    const char *message;      /* subject, cause and, where there is one, remedy */
    const char *detail;       /* the cause alone; with MUSTER_HANDLER_FAILED, the handler's text */
} muster_error;

/* This thread's latest failure; never NULL. Valid until another operation fails on this thread. */
MUSTER_API const muster_error *muster_last_error(void);

/* Static strings such as "TIMED_OUT" and "deadline passed". */
MUSTER_API const char *muster_status_name(muster_status status);
MUSTER_API const char *muster_status_text(muster_status status);

#endif
