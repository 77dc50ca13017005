/* A runtime directory for each test, so that the only jobs that it finds are its own. */
#ifndef TESTS_INSPECT_RUNTIME_H
#define TESTS_INSPECT_RUNTIME_H

#include "tests/jobs/command.h"

#define runtime_test(name) cmocka_unit_test_setup_teardown(name, runtime_setup, runtime_teardown)
int runtime_setup(void **state);
int runtime_teardown(void **state);

/* A shell command that repeats another until its output holds a fixed string, and prints that. */
#define UNTIL(command, text)                                                                       \
    "until out=$(" command " 2>&1); printf '%%s\\n' \"$out\" | grep -qF -- '" text "'; "           \
    "do sleep 0.02; done; printf '%%s\\n' \"$out\""

#endif
