/* The job's output: what workers write to, where it goes, and how it is labelled. On the loop's
 * thread. The launcher's own messages take the same way, so that they break no line. */
#ifndef MU_CLI_RUN_OUTPUT_H
#define MU_CLI_RUN_OUTPUT_H

#include "merger.h"

typedef enum mu_labelling {
    MU_LABEL_AUTO, /* standard error, and standard output on a terminal */
    MU_LABEL_ALWAYS,
    MU_LABEL_NEVER,
} mu_labelling;

typedef struct mu_output {
    mu_merger mergers[2];
    mu_merger *out, *errors; /* the same if both descriptors are one file */
    bool label_out, label_errors;
    int terminals_left;
    mu_stream messages, store_log;
    int message_fd;
} mu_output;

/* `on_change` is called when writing has failed or is done, and may be called for no reason. */
void mu_output_init(mu_output *output, uv_loop_t *loop, mu_labelling labelling, int worker_count,
                    void (*on_change)(void *), void *context);
void mu_output_destroy(mu_output *output);

/* Each of these opens a stream and returns the descriptor that writes to it, or -errno. The log's
 * descriptor never blocks, and any thread may write whole lines to it. */
int mu_output_open_messages(mu_output *output);
int mu_output_open_store_log(mu_output *output);
int mu_output_open_worker(mu_output *output, mu_stream *stream, int standard_fd, const char *name);

/* One line of the launcher's own, on standard error. */
void mu_output_say(mu_output *output, const char *format, ...)
    __attribute__((format(printf, 2, 3)));

/* An errno once a write has failed, else 0. */
int mu_output_error(const mu_output *output);

/* Passes on what has been written so far, and takes no more. */
void mu_output_finish(mu_output *output);
bool mu_output_is_done(const mu_output *output);

#endif
