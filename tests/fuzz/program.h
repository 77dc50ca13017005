/* A worker's user, who keeps the rules: serves functions, makes calls, and ends the job. Requires
 * that each call completes once, that each release runs once, and that messages are as promised. */
#ifndef TESTS_FUZZ_PROGRAM_H
#define TESTS_FUZZ_PROGRAM_H

#include "rpc/core/core.h"
#include "tests/fuzz/fuzz.h"

enum {
    PROGRAM_THREADS = 2 /* so few that they are easily all in use */
};

void program_start(mu_core *core);
muster_status program_open_references(mu_core *core, mu_error *error);

/* Does one thing of the input's choosing. */
void program_act(fuzz_input *input);

/* Runs every task that can run. False if there was none. */
bool program_run_tasks(void);

/* The first once the core has stopped, and the second once it has been destroyed. */
void program_finish(void);
void program_check(void);

#endif
