/* Merges many streams into one sink, in whole lines and bounded memory. On the loop's thread.
 *
 * A stream keeps an unfinished line to itself up to a limit. Past that it holds the sink until the
 * line ends. While the sink is held or full the other streams are not read, which slows their
 * writers. No byte is lost, and none is added but labels and a newline between the unfinished line
 * of one stream and the text of another. */
#ifndef MU_CLI_RUN_MERGER_H
#define MU_CLI_RUN_MERGER_H

#include <sys/queue.h>

#include "sink.h"

enum {
    MU_MAX_TITLE = 143 /* a worker's name, and its replica's before it */
};

typedef enum mu_stream_state {
    MU_STREAM_CLOSED,
    MU_STREAM_WATCHED,
    MU_STREAM_WAITING, /* for its turn at the sink */
} mu_stream_state;

/* Its owner sets the first three fields. */
typedef struct mu_stream {
    char label[MU_MAX_TITLE + sizeof "[] "];
    void (*on_end)(struct mu_stream *stream); /* may be NULL */
    void *context;

    struct mu_merger *merger;
    mu_stream_state state;
    int fd;
    uv_poll_t poll;
    mu_bytes line;
    TAILQ_ENTRY(mu_stream) link; /* in the merger's list for its state */
} mu_stream;

typedef struct mu_merger {
    mu_sink sink;
    void (*on_change)(void *context); /* the sink has failed, or the merger is done */
    void *context;
    bool eager; /* pass unfinished lines at once, such as a prompt */
    bool finishing;
    TAILQ_HEAD(, mu_stream) watched, waiting;
    mu_stream *unfinished; /* the stream whose line the sink's text ends in */
    mu_stream *holder;
    size_t holder_progress; /* bytes since `patience` started */
    uv_timer_t patience;
} mu_merger;

/* The loop's owner closes the handles before it destroys the merger. */
void mu_merger_init(mu_merger *merger, uv_loop_t *loop, int fd, void (*on_change)(void *),
                    void *context);
void mu_merger_destroy(mu_merger *merger);

/* Takes `fd`, even on failure. Returns 0 or an errno. */
int mu_merger_add(mu_merger *merger, mu_stream *stream, int fd);

/* Passes on what the streams hold now and closes them. `last`, if it is one of them, comes last. */
void mu_merger_finish(mu_merger *merger, mu_stream *last);
bool mu_merger_is_done(const mu_merger *merger);

#endif
