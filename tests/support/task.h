/* Blocking operations on threads of their own. The main thread starts and finishes them. */
#ifndef TESTS_SUPPORT_TASK_H
#define TESTS_SUPPORT_TASK_H

#include "tests/support/check.h"

typedef struct task task;
typedef muster_status (*agent_operation)(muster_agent *agent);

task *task_start(agent_operation operation, muster_agent *agent);

/* Waits for the task and frees it. */
outcome task_finish(task *self);

/* Gives a task that must not end a moment in which to do so. That is no sign that it has begun. */
bool task_keeps_waiting(task *self);
bool task_has_ended(task *self);

/* Releases `count` threads into `body` at once, and waits for them. */
void in_parallel(int count, void (*body)(int index));

#endif
