#include "output.h"

#include <errno.h>
#include <fcntl.h>
#include <stdarg.h>
#include <stdio.h>
#include <sys/ioctl.h>
#include <sys/stat.h>
#include <termios.h>
#include <unistd.h>

enum {
    MAX_TERMINALS = 256 /* of the 4,096 that a whole system usually has */
};

static bool are_one_file(int a, int b) {
    struct stat first;
    struct stat second;
    return fstat(a, &first) == 0 && fstat(b, &second) == 0 && first.st_dev == second.st_dev &&
           first.st_ino == second.st_ino;
}

void mu_output_init(mu_output *output, uv_loop_t *loop, mu_labelling labelling, int worker_count,
                    void (*on_change)(void *), void *context) {
    bool on_terminal = isatty(STDOUT_FILENO);
    *output = (mu_output){
        .out = &output->mergers[0],
        .errors = &output->mergers[are_one_file(STDOUT_FILENO, STDERR_FILENO) ? 0 : 1],
        .label_out = labelling == MU_LABEL_ALWAYS || (labelling == MU_LABEL_AUTO && on_terminal),
        .label_errors = labelling != MU_LABEL_NEVER,
        .terminals_left = on_terminal ? MAX_TERMINALS : 0,
        .messages = {.label = "muster: "},
        .store_log = {.label = "muster store: "},
        .message_fd = -1,
    };
    mu_merger_init(&output->mergers[0], loop, STDOUT_FILENO, on_change, context);
    mu_merger_init(&output->mergers[1], loop, STDERR_FILENO, on_change, context);
    output->out->eager = on_terminal && worker_count == 1;
}

void mu_output_destroy(mu_output *output) {
    if (output->message_fd >= 0)
        close(output->message_fd);
    mu_merger_destroy(&output->mergers[0]);
    mu_merger_destroy(&output->mergers[1]);
}

/* A program writes each line at once to a terminal, but saves them up for a pipe. This one changes
 * no byte, and is as wide as the room beside the label. */
static bool open_terminal(int ends[2], size_t label_size) {
    ends[0] = posix_openpt(O_RDWR | O_NOCTTY | O_CLOEXEC);
    if (ends[0] < 0)
        return false;
    struct termios mode;
    if (unlockpt(ends[0]) < 0 || tcgetattr(ends[0], &mode) < 0 ||
        (ends[1] = ioctl(ends[0], TIOCGPTPEER, O_RDWR | O_NOCTTY | O_CLOEXEC)) < 0) {
        close(ends[0]);
        return false;
    }
    cfmakeraw(&mode);
    tcsetattr(ends[1], TCSANOW, &mode);
    struct winsize window;
    if (ioctl(STDOUT_FILENO, TIOCGWINSZ, &window) == 0 && window.ws_col > label_size) {
        window.ws_col -= label_size;
        ioctl(ends[1], TIOCSWINSZ, &window);
    }
    return true;
}

static int attach(mu_merger *merger, mu_stream *stream, const int ends[2]) {
    int error = mu_merger_add(merger, stream, ends[0]);
    if (error)
        close(ends[1]);
    return error ? -error : ends[1];
}

static int open_pipe(mu_merger *merger, mu_stream *stream, int flags) {
    int ends[2];
    return pipe2(ends, O_CLOEXEC | flags) < 0 ? -errno : attach(merger, stream, ends);
}

int mu_output_open_messages(mu_output *output) {
    return output->message_fd = open_pipe(output->errors, &output->messages, O_NONBLOCK);
}

int mu_output_open_store_log(mu_output *output) {
    return open_pipe(output->errors, &output->store_log, O_NONBLOCK);
}

int mu_output_open_worker(mu_output *output, mu_stream *stream, int standard_fd, const char *name) {
    bool is_out = standard_fd == STDOUT_FILENO;
    if (is_out ? output->label_out : output->label_errors)
        snprintf(stream->label, sizeof stream->label, "[%s] ", name);
    int ends[2];
    if (is_out && output->terminals_left && open_terminal(ends, strlen(stream->label))) {
        output->terminals_left--;
        return attach(output->out, stream, ends);
    }
    return open_pipe(is_out ? output->out : output->errors, stream, 0);
}

void mu_output_say(mu_output *output, const char *format, ...) {
    char text[2048];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(text, sizeof text, format, arguments);
    va_end(arguments);
    dprintf(output->message_fd, "%s\n", text);
}

int mu_output_error(const mu_output *output) {
    return output->out->sink.error ? output->out->sink.error : output->errors->sink.error;
}

void mu_output_finish(mu_output *output) {
    mu_merger_finish(&output->mergers[0], &output->messages);
    mu_merger_finish(&output->mergers[1], &output->messages);
}

bool mu_output_is_done(const mu_output *output) {
    return mu_merger_is_done(&output->mergers[0]) && mu_merger_is_done(&output->mergers[1]);
}
