#include "rpc/base/log.h"

#include <errno.h>
#include <limits.h>
#include <poll.h>
#include <signal.h>
#include <stdarg.h>
#include <stdatomic.h>
#include <stdio.h>
#include <unistd.h>

/* Standard error may be a pipe that nobody reads any more, and that must not end the process. */
static void write_without_sigpipe(const char *line, size_t size) {
    sigset_t sigpipe;
    sigset_t previous;
    sigemptyset(&sigpipe);
    sigaddset(&sigpipe, SIGPIPE);
    pthread_sigmask(SIG_BLOCK, &sigpipe, &previous);
    if (write(STDERR_FILENO, line, size) < 0 && errno == EPIPE)
        sigtimedwait(&sigpipe, NULL, &(struct timespec){0});
    pthread_sigmask(SIG_SETMASK, &previous, NULL);
}

/* Lines are logged with an agent locked, so waiting for a reader would stop its heartbeats. */
static void write_or_drop(const char *line, size_t size) {
    static atomic_uint dropped;
    if (poll(&(struct pollfd){.fd = STDERR_FILENO, .events = POLLOUT}, 1, 0) != 1) {
        dropped++;
        return;
    }
    char text[PIPE_BUF];
    unsigned count = atomic_exchange(&dropped, 0);
    if (count) {
        size = (size_t)snprintf(text, sizeof text,
                                "muster: %u lines were dropped while standard error was full\n%s",
                                count, line);
        line = text;
    }
    write_without_sigpipe(line, size);
}

void mu_log(const mu_logger *logger, muster_log_level level, const char *format, ...) {
    if (level > logger->level)
        return;
    char text[2 * MU_ERROR_SIZE];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(text, sizeof text, format, arguments);
    va_end(arguments);
    if (logger->callback) {
        logger->callback(level, text, logger->context);
        return;
    }
    char line[sizeof text + sizeof logger->source + 16];
    int size = snprintf(line, sizeof line, "muster%s%s: %s\n", *logger->source ? " " : "",
                        logger->source, text);
    write_or_drop(line, (size_t)size);
}
