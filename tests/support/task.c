#include "tests/support/task.h"

#include <pthread.h>
#include <stdlib.h>

#include "tests/support/latch.h"

struct task {
    pthread_t thread;
    agent_operation operation;
    muster_agent *agent;
    outcome result;
    latch done;
};

static void *run_task(void *argument) {
    task *self = argument;
    self->result = outcome_of(self->operation(self->agent));
    latch_raise(&self->done);
    return NULL;
}

task *task_start(agent_operation operation, muster_agent *agent) {
    task *self = malloc(sizeof *self);
    assert_non_null(self);
    *self = (task){.operation = operation, .agent = agent};
    assert_int_equal(pthread_create(&self->thread, NULL, run_task, self), 0);
    return self;
}

outcome task_finish(task *self) {
    latch_wait(&self->done, 1);
    pthread_join(self->thread, NULL);
    outcome result = self->result;
    free(self);
    return result;
}

bool task_keeps_waiting(task *self) {
    return !latch_reaches(&self->done, 1, 0.2);
}

bool task_has_ended(task *self) {
    return latch_count(&self->done);
}

typedef struct runner {
    pthread_t thread;
    pthread_barrier_t *start;
    void (*body)(int index);
    int index;
} runner;

static void *run_body(void *argument) {
    runner *self = argument;
    pthread_barrier_wait(self->start);
    self->body(self->index);
    return NULL;
}

void in_parallel(int count, void (*body)(int index)) {
    pthread_barrier_t start;
    pthread_barrier_init(&start, NULL, (unsigned)count);
    runner *runners = calloc((size_t)count, sizeof *runners);
    assert_non_null(runners);
    for (int i = 0; i < count; i++) {
        runners[i] = (runner){.start = &start, .body = body, .index = i};
        assert_int_equal(pthread_create(&runners[i].thread, NULL, run_body, &runners[i]), 0);
    }
    for (int i = 0; i < count; i++)
        pthread_join(runners[i].thread, NULL);
    pthread_barrier_destroy(&start);
    free(runners);
}
