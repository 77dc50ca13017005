/* Gives each test an empty working folder. Its commands find worker.c's program in $WORKER, and
 * scripts that start with AWAIT can wait for files with `await FILE...`. */
#ifndef TESTS_CLI_SCRATCH_H
#define TESTS_CLI_SCRATCH_H

#include <signal.h>
#include <stdbool.h>
#include <string.h>

#include "tests/jobs/command.h"

#define AWAIT "await() { for f; do until [ -e $f ]; do sleep 0.01; done; done; }; "

#define IDLE "while :; do sleep 1000 & wait; done"

#define scratch_test(name) cmocka_unit_test_setup_teardown(name, scratch_enter, scratch_leave)
int scratch_enter(void **state);
int scratch_leave(void **state);

/* Runs a command to its end, and checks its status and all that it printed. */
#define assert_prints(status, text, ...)                                                           \
    assert_string_equal(command_run(status, __VA_ARGS__)->output, text)

/* Checks that the command has printed `text` this many times. */
void assert_mentions(const struct command *command, const char *text, int times);

/* Checks that the file "pids" lists `count` processes, and that none of them runs. */
void assert_all_gone(int count);

#endif
