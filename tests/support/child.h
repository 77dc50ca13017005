/* A worker in a process of its own: the test program, run again to play a role. Main thread only.
 *
 * A role is a function listed with ROLE() among the tests, and may use their assertions. Parent and
 * child keep in step by sending each other numbers. */
#ifndef TESTS_SUPPORT_CHILD_H
#define TESTS_SUPPORT_CHILD_H

#include <sys/types.h>

#include "tests/support/check.h"

typedef struct child {
    pid_t pid;
    int channel;
} child;

/* The child gets the store, size and liveness timeout of job_options, through its environment. */
child child_start(const char *role, int rank);

/* Starts a job whose last rank is a child, and joins the others. */
child child_start_job(muster_options options, const char *role);

void child_tell(child self, int number);
int child_hear(child self);

/* Each returns once it has taken effect. */
void child_stop(child self);
void child_continue(child self);
void child_kill(child self);

/* Waits for the child to end, and gives its status as waitpid() does. */
int child_wait(child self);

/* For a child that plays "server": shuts the whole job down, and checks that all end well. */
void child_finish_job(child self);

/* For roles. The first adds the process's one worker and joins the job. */
muster_agent *role_join(void);
void role_tell(int number);
int role_hear(void);

/* The role "server", which every program has: joins, tells 0, and shuts down when it hears. */
void role_server(void);

#endif
