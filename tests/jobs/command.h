/* Runs shell commands, with the built programs on the path, and reads what they print. Anything
 * unexpected fails the test and shows the command's output. For the test's main thread only. */
#ifndef TESTS_JOBS_COMMAND_H
#define TESTS_JOBS_COMMAND_H

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>
#include <sys/types.h>

#include <cmocka.h>

/* A test whose commands are ended and freed after it, even if it fails. */
#define command_test(name) cmocka_unit_test_teardown(name, command_teardown)
int command_teardown(void **state);

struct command {
    struct command *next;
    char *line;
    pid_t pid; /* 0 once it has been waited for */
    int pipe;
    char *output; /* standard output and error together, so far */
    size_t size;
};

/* Write `exec` before a program that is to be signalled. A command that has printed a page more
 * than has been read blocks until the test reads on. */
struct command *command_start(const char *format, ...) __attribute__((format(printf, 1, 2)));

/* Reads until the output holds `text`. */
void command_await(struct command *command, const char *text);

/* Reads to the end, and checks the exit status, which is 128 plus the number of a fatal signal. */
struct command *command_finish(struct command *command, int status);

#define command_run(status, ...) command_finish(command_start(__VA_ARGS__), status)

void command_signal(const struct command *command, int number);

/* Sends SIGKILL, and waits for the end. */
void command_kill(struct command *command);

/* Reads until a line holds `label`, and starts the rest of that line as a command. */
struct command *command_follow(struct command *command, const char *label);

/* The process id of the launcher's worker of this rank. */
pid_t command_worker(const struct command *launcher, int rank);

/* The number that follows `label` in the last line. */
double command_figure(const struct command *command, const char *label);

/* A number in the JSON object that is the last line. */
double command_json(const struct command *command, const char *key);

/* Starts a store for workers that are started by hand, and gives its URL. */
const char *command_store(void);

#endif
