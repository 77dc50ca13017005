#include "tests/sim/membership.h"

#include <inttypes.h>
#include <stdlib.h>

#include "tests/sim/blame.h"
#include "tests/sim/faults.h"

enum {
    QUIET_OPERATIONS = 4, /* a claim, an arrival and two votes */
    QUIET_BYTES = 64,     /* for each, and for each name that a barrier lists */
};

static bool is_explained(const sim_worker *worker, const mu_error *error) {
    if (error->status == MUSTER_DIED || error->status == MUSTER_LEFT)
        return sim_blame_fits_text(error->status, error->text);
    return error->status == MUSTER_OK || sim_blame_fits_self(error->status, worker);
}

static void judge(const sim_worker *worker, const char *what, const mu_error *error, bool excused) {
    sim_trace(worker->host.name, "%s returns %s %s", what, muster_status_name(error->status),
              error->text);
    sim_require(excused || is_explained(worker, error), "explained failures", "%s got %s: %s",
                worker->host.name, muster_status_name(error->status), error->text);
}

static bool timed_out(const mu_error *error, const mu_errand *errand) {
    return error->status == MUSTER_TIMED_OUT && (sim_harm.any || sim_plan.elastic) &&
           sim_now() >= errand->timeout;
}

/* A restarted worker may be too early for its name, and any may be too late for the job. */
void sim_membership_joined(sim_worker *worker) {
    const mu_core *core = &worker->core;
    muster_status status = core->join.error.status;
    bool excused = timed_out(&core->join.error, &core->join.errand) ||
                   (status == MUSTER_CONFLICT && sim_harm.restarted) ||
                   (status == MUSTER_SHUT_DOWN && (worker->predecessor || sim_plan.elastic)) ||
                   (status == MUSTER_UNREACHABLE && sim_plan.mesh && sim_harm.any);
    judge(worker, "join", &core->join.error, excused);
    sim_totals[SIM_FAILED_JOINS] += status != MUSTER_OK;
    if (status != MUSTER_OK)
        return;
    sim_totals[SIM_REJOINS] += worker->predecessor != NULL;
    sim_require(strcmp(core->name, sim_slot_name(worker->host.slot)) == 0, "join",
                "%s was named %s", worker->host.name, core->name);
    for (int slot = 0; slot < sim_plan.size; slot++) {
        bool arrived = sim_plan.elastic;
        sim_slot_each(other, slot) {
            arrived |= other->core.sequence != 0;
            sim_require(other == worker || other->core.rank != core->rank || sim_harm.any ||
                            sim_plan.elastic,
                        "join", "%s has the rank of %s", worker->host.name, other->host.name);
        }
        sim_require(arrived, "join", "%s passed without %s", worker->host.name,
                    sim_slot_name(slot));
    }
}

void sim_membership_met(const sim_worker *worker) {
    const mu_barrier *barrier = &worker->barrier;
    judge(worker, "barrier", &barrier->error, timed_out(&barrier->error, &barrier->errand));
    bool passed = barrier->error.status == MUSTER_OK;
    sim_totals[passed ? SIM_BARRIERS : SIM_FAILED_BARRIERS]++;
    uint64_t party = sim_plan.barriers[worker->barriers_reached - 1];
    if (!passed || sim_plan.elastic)
        return; /* there "all" is a matter of timing, and so is which use meets which */
    for (int slot = 0; slot < sim_plan.size; slot++) {
        bool arrived = party && !(party & sim_slot_bit(slot));
        sim_slot_each(other, slot) arrived |= other->barriers_reached >= worker->barriers_reached;
        sim_require(arrived, "barrier", "%s passed without %s", worker->host.name,
                    sim_slot_name(slot));
    }
}

static void check_quiet_cost(const sim_worker *worker) {
    uint64_t operations = QUIET_OPERATIONS;
    uint64_t names = 0;
    for (int i = 0; i < sim_plan.barrier_count; i++) {
        uint64_t party = sim_plan.barriers[i];
        operations += !party || (party & sim_slot_bit(worker->host.slot));
        names += (uint64_t)__builtin_popcountll(party);
    }
    const mu_store *store = worker->store;
    sim_require(store->operations == operations &&
                    store->bytes <= QUIET_BYTES * (operations + names),
                "promise 1 (sparse cost)",
                "%s made %" PRIu64 " store operations of %" PRIu64 " bytes, not %" PRIu64,
                worker->host.name, store->operations, store->bytes, operations);
}

static void check_verdict(const sim_worker *worker) {
    for (int slot = 0; slot < sim_plan.size; slot++) {
        const sim_worker *other = sim_workers[slot];
        if (other->core.epoch != worker->core.epoch || other->voting)
            continue;
        sim_require(other->core.state >= MU_CORE_PARTING || sim_blame_fits_slot(MUSTER_DIED, slot),
                    "promise 7 (shutdown is quiescence)", "it returned at %s before %s entered it",
                    worker->host.name, other->host.name);
        bool died = other->host.state != SIM_RUNNING && !other->leaves && !sim_harm.restarted;
        sim_require(!died || worker->core.departure.error.status == MUSTER_DIED,
                    "explained failures", "the shutdown of %s said nothing of the death of %s",
                    worker->host.name, other->host.name);
    }
    sim_ledger_verdict(worker);
}

void sim_membership_departed(const sim_worker *worker) {
    const mu_departure *departure = &worker->core.departure;
    judge(worker, "departure", &departure->error, false);
    if (worker->voting && departure->released)
        check_verdict(worker);
    if (sim_plan.quiet && !sim_plan.faults && !sim_plan.mesh)
        check_quiet_cost(worker);
}

static void on_event(muster_worker_event event, const muster_worker *subject, void *context) {
    const sim_worker *worker = context;
    int slot = (int)strtol(subject->name + strlen("worker"), NULL, 10);
    sim_trace(worker->host.name, "hears event %d of %s", (int)event, subject->name);
    sim_totals[SIM_ROSTER_EVENTS]++;
    sim_require(
        event == MUSTER_WORKER_JOINED ||
            sim_blame_fits_slot(event == MUSTER_WORKER_DIED ? MUSTER_DIED : MUSTER_LEFT, slot),
        "explained failures", "%s heard event %d of %s", worker->host.name, (int)event,
        subject->name);
}

static void on_members(mu_store_operation *operation, const mu_store_answer *answer) {
    sim_worker *worker = mu_container(operation, sim_worker, watch);
    worker->core.roster.callback = on_event;
    worker->core.roster.context = worker;
    for (size_t i = 0; i < answer->member_count; i++)
        mu_roster_report(&worker->core, &answer->members[i]);
}

void sim_membership_watch(sim_worker *worker) {
    mu_error ignored; /* the store is lost, which the worker's next wait reports */
    worker->watch = (mu_store_operation){.kind = MU_STORE_WATCH_MEMBERS, .on_answer = on_members};
    worker->store->ops->submit(worker->store, &worker->watch, &ignored);
}
