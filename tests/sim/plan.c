#include "tests/sim/plan.h"

#include <stdio.h>

#include "tests/sim/run.h"
#include "tests/sim/totals.h"

#define US MU_MICROSECOND
#define MS MU_MILLISECOND

sim_scenario sim_plan;

static void draw_job(sim_scenario *plan, sim_fault_mode mode) {
    plan->faults = (sim_chance(50) && mode == SIM_FAULTS_SOMETIMES) || mode == SIM_FAULTS_ON;
    plan->size = (int)sim_between(2, sim_chance(75) ? 6 : 24);
    if (sim_chance(1))
        plan->size = SIM_MAX_WORKERS;
    plan->elastic = plan->faults && sim_chance(25);
    plan->mesh = !plan->elastic && sim_chance(plan->size > 12 ? 3 : 10);
    plan->quiet = sim_chance(plan->size == SIM_MAX_WORKERS ? 40 : 5);
    plan->naming = (sim_naming)sim_between(SIM_NAME_AND_RANK, SIM_RANK_ONLY);
    plan->barrier_count = (int)sim_pick(0, 0, 1, 2, SIM_MAX_BARRIERS);
    for (int i = 0; i < plan->barrier_count; i++)
        if (sim_chance(50))
            plan->barriers[i] = sim_draw() >> (SIM_MAX_WORKERS - plan->size);
}

static void draw_settings(sim_scenario *plan) {
    plan->max_pipes = (int)sim_pick(2, 2, 3, 4, 8, 1000, 1000);
    if (plan->mesh && plan->max_pipes < plan->size - 1)
        plan->max_pipes = plan->size - 1;
    plan->handler_threads = (int)sim_pick(1, 1, 2, 4, 32);
    plan->max_threads = plan->handler_threads * (int)sim_pick(2, 2, 3, 16);
    plan->max_queued_bytes = (size_t)sim_pick(1, 4096, 100000, 64 << 20, 64 << 20);
    plan->liveness_timeout =
        plan->faults ? sim_pick(2, 2, 4) * MU_SECOND : sim_pick(30 * MU_SECOND, MU_NEVER);
    plan->idle_timeout = sim_pick(2 * MS, 50 * MS, MU_SECOND, 60 * MU_SECOND, MU_NEVER);
    plan->tight_messages = sim_chance(8);
}

static void draw_network(sim_scenario *plan) {
    plan->latency = sim_pick(5 * US, 200 * US, 200 * US, 4 * MS);
    plan->lag = sim_pick(US, 20 * US, 300 * US);
    plan->stagger = sim_pick(0, MS, 100 * MS, 2 * MU_SECOND);
    plan->window = (size_t)sim_pick(4096, 20000, 256 << 10, 4 << 20);
    plan->backlog = (int)sim_pick(1, 4, 4096, 4096);
    plan->ports = (int)sim_pick(2, 5, 1000, 1000, 1000, 1000, 1000, 1000);
    plan->descriptors = (int)sim_pick(2, 4, 1000, 1000, 1000, 1000, 1000, 1000);
    plan->short_percent = (int)sim_pick(0, 0, 10, 40);
    plan->shortage_percent = (int)sim_pick(0, 0, 0, 4);
}

static void draw_workload(sim_scenario *plan) {
    plan->shape = (sim_shape)sim_pick(SIM_RANDOM, SIM_RANDOM, SIM_RING, SIM_STAR, SIM_PAIRS);
    plan->pace = sim_pick(0, 100 * US, 3 * MS, 40 * MS);
    plan->handler_time = sim_pick(0, 50 * US, 2 * MS, 30 * MS);
    plan->threads = (int)sim_pick(0, 1, 1, 3);
    int load = (int)sim_pick(10, 40, 100);
    plan->calls = 1 + load / (plan->size * (plan->threads + 1) * (plan->barrier_count + 1));
    plan->depth = (int)sim_pick(1, 2, 5);
    plan->nest_percent = (int)sim_pick(0, 15, 55);
    plan->serial_percent = (int)sim_pick(0, 15, 60);
    plan->defer_percent = (int)sim_pick(0, 10, 50);
    plan->large_percent = (int)sim_pick(0, 0, 3, 20);
    plan->deadline_percent = (int)sim_pick(0, 10, 40);
    plan->cancel_percent = (int)sim_pick(0, 0, 25);
    plan->mistake_percent = (int)sim_pick(0, 0, 4);
    plan->late_percent = (int)sim_pick(0, 30, 90);
    plan->watch_percent = plan->quiet ? 0 : (int)sim_pick(0, 0, 0, 40);
    plan->flood = !plan->quiet && sim_chance(4);
    plan->objects = plan->quiet || sim_chance(60) ? 0 : plan->size > 6 ? 1 : (int)sim_pick(1, 2, 4);
}

void sim_plan_draw(sim_fault_mode mode) {
    sim_scenario *plan = &sim_plan;
    *plan = (sim_scenario){0};
    draw_job(plan, mode);
    draw_settings(plan);
    draw_network(plan);
    draw_workload(plan);
    sim_totals[SIM_QUIET_JOBS] += plan->quiet;
    sim_totals[SIM_MESHES] += plan->mesh;
    sim_totals[SIM_ELASTIC_JOBS] += plan->elastic;
    sim_trace("plan",
              "%d workers%s%s%s%s%s; pool %d, ports %d, descriptors %d, backlog %d; threads %d of "
              "%d; queue %zu; liveness %g s, idle %g s, latency %g s",
              plan->size, plan->faults ? ", faults" : "", plan->elastic ? ", elastic" : "",
              plan->mesh ? ", mesh" : "", plan->quiet ? ", quiet" : "",
              plan->flood ? ", flood" : "", plan->max_pipes, plan->ports, plan->descriptors,
              plan->backlog, plan->handler_threads, plan->max_threads, plan->max_queued_bytes,
              mu_time_seconds(plan->liveness_timeout), mu_time_seconds(plan->idle_timeout),
              mu_time_seconds(plan->latency));
}

const char *sim_slot_name(int slot) {
    static char names[SIM_SLOT_COUNT][16];
    if (!*names[slot])
        snprintf(names[slot], sizeof names[slot], "worker%d", slot);
    return names[slot];
}

mu_time sim_plan_patience(void) {
    return sim_plan.faults ? 60 * MU_SECOND : MU_NEVER;
}

void sim_plan_settings(mu_settings *settings, int slot) {
    const sim_scenario *plan = &sim_plan;
    *settings = (mu_settings){
        .job = "simulated",
        .rank = plan->naming == SIM_NAME_ONLY ? -1 : slot,
        .world_size = plan->elastic ? 0 : plan->size,
        .max_pipes = plan->max_pipes,
        .mesh = plan->mesh,
        .join_timeout = sim_plan_patience(),
        .shutdown_timeout = MU_NEVER,
        .liveness_timeout = plan->liveness_timeout,
        .idle_timeout = plan->idle_timeout,
        .handler_threads = plan->handler_threads,
        .max_threads = plan->max_threads,
        .max_message_size = plan->tight_messages && slot % 2 ? SIM_TIGHT_MESSAGE_SIZE : 1 << 30,
        .max_queued_bytes = plan->max_queued_bytes};
    if (plan->naming != SIM_RANK_ONLY)
        mu_name_copy(settings->name, sim_slot_name(slot));
}
