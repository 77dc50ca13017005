/* Writes to one of the launcher's standard descriptors without holding up its loop. Other programs
 * share such a descriptor, so it cannot be made non-blocking: a pool thread does the writing. All
 * else happens on the loop's thread. */
#ifndef MU_CLI_RUN_SINK_H
#define MU_CLI_RUN_SINK_H

#include <uv.h>

#include "bytes.h"

typedef struct mu_sink {
    uv_loop_t *loop;
    int fd;
    void (*on_written)(struct mu_sink *sink); /* after each batch, written or failed */
    int error;                                /* an errno; from then on bytes are dropped */
    mu_bytes filling;

    /* The pool thread's, while `writing` is not empty. */
    uv_work_t work;
    mu_bytes writing;
    int write_error;
} mu_sink;

/* A full sink still takes bytes: it is for the caller to stop producing them. */
void mu_sink_append(mu_sink *sink, const char *data, size_t size);
void mu_sink_flush(mu_sink *sink);
bool mu_sink_is_full(const mu_sink *sink);
bool mu_sink_is_empty(const mu_sink *sink);
void mu_sink_destroy(mu_sink *sink);

#endif
