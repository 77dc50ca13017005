#include "command.h"

#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include <muster/store_server.h>

#define SILENCE_LIMIT_MS (120 * 1000)
#define PAGE 4096

static struct command *commands;
static muster_store_server *store;

static void reject(const struct command *command, const char *complaint, const char *detail) {
    fprintf(stderr, "$ %s\n%s\n", command->line, command->output);
    fail_msg("the command above %s %s", complaint, detail);
}

struct command *command_start(const char *format, ...) {
    struct command *command = calloc(1, sizeof *command);
    assert_non_null(command);
    assert_non_null(command->output = strdup(""));
    va_list arguments;
    va_start(arguments, format);
    assert_true(vasprintf(&command->line, format, arguments) > 0);
    va_end(arguments);

    char *script;
    int ends[2];
    assert_true(asprintf(&script, "PATH=\"${MUSTER_BIN:?}:$PATH\"; %s", command->line) > 0);
    assert_return_code(pipe2(ends, O_CLOEXEC), 0);
    assert_return_code(fcntl(ends[0], F_SETPIPE_SZ, PAGE), 0);
    assert_return_code(command->pid = fork(), 0);
    if (command->pid == 0) {
        prctl(PR_SET_PDEATHSIG, SIGKILL);
        setpgid(0, 0);
        dup2(open("/dev/null", O_RDONLY | O_CLOEXEC), STDIN_FILENO);
        dup2(ends[1], STDOUT_FILENO);
        dup2(ends[1], STDERR_FILENO);
        execl("/bin/sh", "sh", "-c", script, (char *)NULL);
        _exit(127);
    }
    setpgid(command->pid, 0); /* whichever of the two runs first */
    free(script);
    close(ends[1]);
    command->pipe = ends[0];
    command->next = commands;
    return commands = command;
}

static bool read_more(struct command *command) {
    if (poll(&(struct pollfd){.fd = command->pipe, .events = POLLIN}, 1, SILENCE_LIMIT_MS) != 1)
        reject(command, "hangs", "in silence");
    assert_non_null(command->output = realloc(command->output, command->size + PAGE + 1));
    ssize_t size = read(command->pipe, command->output + command->size, PAGE);
    assert_return_code(size, 0);
    command->size += (size_t)size;
    command->output[command->size] = '\0';
    return size > 0;
}

void command_await(struct command *command, const char *text) {
    while (!strstr(command->output, text))
        if (!read_more(command))
            reject(command, "ended without printing:", text);
}

struct command *command_finish(struct command *command, int status) {
    while (read_more(command))
        continue;
    int raw;
    assert_int_equal(waitpid(command->pid, &raw, 0), command->pid);
    command->pid = 0;

    int actual = WIFEXITED(raw) ? WEXITSTATUS(raw) : 128 + WTERMSIG(raw);
    char detail[64];
    snprintf(detail, sizeof detail, "%d, not %d", actual, status);
    if (actual != status)
        reject(command, "exited with", detail);
    return command;
}

void command_signal(const struct command *command, int number) {
    assert_true(command->pid > 0);
    assert_return_code(kill(command->pid, number), 0);
}

void command_kill(struct command *command) {
    command_signal(command, SIGKILL);
    command_finish(command, 128 + SIGKILL);
}

struct command *command_follow(struct command *command, const char *label) {
    command_await(command, label);
    size_t start = (size_t)(strstr(command->output, label) - command->output) + strlen(label);
    while (!strchr(command->output + start, '\n'))
        if (!read_more(command))
            reject(command, "ended in the line with", label);
    const char *line = command->output + start;
    return command_start("exec %.*s", (int)strcspn(line, "\n"), line);
}

pid_t command_worker(const struct command *launcher, int rank) {
    struct command *search =
        command_run(0,
                    "for p in $(cat /proc/%d/task/*/children); do "
                    "grep -qszx MUSTER_RANK=%d /proc/$p/environ && echo $p; done; true",
                    launcher->pid, rank);
    pid_t pid = (pid_t)strtol(search->output, NULL, 10);
    assert_true(pid > 0);
    return pid;
}

static const char *last_line(const struct command *command) {
    const char *newline = command->size ? memrchr(command->output, '\n', command->size - 1) : NULL;
    return newline ? newline + 1 : command->output;
}

double command_figure(const struct command *command, const char *label) {
    const char *found = strstr(last_line(command), label);
    const char *number = found ? found + strlen(label) : "";
    char *end;
    double figure = strtod(number, &end);
    if (end == number || !isfinite(figure))
        reject(command, "has no number in its last line after", label);
    return figure;
}

double command_json(const struct command *command, const char *key) {
    if (*last_line(command) != '{' || strcmp(command->output + command->size - 2, "}\n") != 0)
        reject(command, "does not end with", "a JSON object");
    char label[64];
    snprintf(label, sizeof label, "\"%s\":", key);
    return command_figure(command, label);
}

const char *command_store(void) {
    if (!store && !(store = muster_store_server_start("tcp://127.0.0.1:0", NULL)))
        fail_msg("%s", muster_last_error()->message);
    return muster_store_server_url(store);
}

int command_teardown(void **state) {
    while (commands) {
        struct command *command = commands;
        commands = command->next;
        if (command->pid) {
            kill(-command->pid, SIGKILL);
            waitpid(command->pid, NULL, 0);
        }
        close(command->pipe);
        free(command->output);
        free(command->line);
        free(command);
    }
    muster_store_server_free(store);
    store = NULL;
    return 0;
}
