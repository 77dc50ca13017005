#include "rpc/core/roster.h"

#include <stdlib.h>

#include "rpc/core/core.h"

typedef struct notice {
    mu_task task;
    mu_core *core;
    muster_worker_event event;
    muster_worker worker;
} notice;

void mu_worker_describe(muster_worker *worker, const char *name, int rank, uint64_t incarnation) {
    *worker = (muster_worker){.rank = rank, .incarnation = incarnation};
    mu_name_copy(worker->name, name);
}

void mu_roster_init(mu_roster *roster) {
    mu_strand_init(&roster->strand);
}

static void run(mu_task *task) {
    notice *self = mu_container(task, notice, task);
    self->core->roster.callback(self->event, &self->worker, self->core->roster.context);
}

static void end(mu_task *task) {
    notice *self = mu_container(task, notice, task);
    mu_core_end_work(self->core);
    free(self);
}

void mu_roster_report(mu_core *core, const mu_member *member) {
    static const mu_task_ops ops = {.run = run, .end = end};
    static const muster_worker_event events[] = {[MU_MEMBER_LIVE] = MUSTER_WORKER_JOINED,
                                                 [MU_MEMBER_LEFT] = MUSTER_WORKER_LEFT,
                                                 [MU_MEMBER_DEAD] = MUSTER_WORKER_DIED};
    if (!core->roster.callback || member->incarnation == core->incarnation)
        return;
    notice *self = malloc(sizeof *self);
    if (!self) {
        mu_core_log(core, MUSTER_LOG_ERROR, "out of memory: an event of worker \"%s\" is lost",
                    member->name);
        return;
    }
    *self = (notice){.task = {.ops = &ops, .lane = MU_LANE_RESERVE, .strand = &core->roster.strand},
                     .core = core,
                     .event = events[member->state]};
    mu_worker_describe(&self->worker, member->name, member->rank, member->incarnation);
    mu_core_begin_work(core);
    mu_scheduler_post(core->host.scheduler, &self->task);
}
