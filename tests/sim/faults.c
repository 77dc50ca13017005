#include "tests/sim/faults.h"

#include <string.h>

#include "tests/sim/network.h"
#include "tests/sim/store.h"

enum {
    MAX_FAULTS = SIM_PORTS_IN_A_SLOT - 1 /* each may start a worker, which needs a port */
};

typedef struct fault {
    mu_timer timer;
    void (*strike)(sim_worker *victim);
    int victim_slot, trigger_slot;
    sim_stage trigger_stage;
    bool ambushes; /* a worker that has just sent a reference, instead */
    bool triggered;
} fault;

sim_damage sim_harm;
static fault faults[MAX_FAULTS];

/* Either so short that nobody may give anything up, or long enough that somebody may. */
static mu_time draw_outage(bool *is_long) {
    mu_time liveness = sim_plan.liveness_timeout;
    *is_long = sim_chance(55);
    sim_harm.long_silence |= *is_long;
    return *is_long ? sim_between(liveness * 3 / 4, sim_chance(80) ? 2 * liveness : 5 * liveness)
                    : sim_between(0, liveness / (2 * MAX_FAULTS));
}

static void trouble(int a, int b, mu_time until) {
    if (until > sim_harm.troubled_until[a][b])
        sim_harm.troubled_until[a][b] = sim_harm.troubled_until[b][a] = until;
}

static void perhaps_restart(const sim_worker *victim, mu_time usual_delay) {
    if (!sim_chance(50))
        return;
    sim_harm.restarted = true;
    sim_worker_start(victim->host.slot, sim_about(usual_delay));
}

static mu_time soon(void) {
    return sim_pick(4 * sim_plan.latency, 4 * sim_plan.pace, 4 * sim_plan.handler_time);
}

static void kill_worker(sim_worker *victim) {
    bool unplugged = sim_chance(25);
    sim_trace("fault", "%s is %s", victim->host.name, unplugged ? "unplugged" : "killed");
    sim_totals[SIM_KILLS]++;
    sim_harm.long_silence |= unplugged;
    victim->host.state = unplugged ? SIM_UNPLUGGED : SIM_KILLED;
    sim_worker_abort(victim);
    perhaps_restart(victim, unplugged ? sim_plan.liveness_timeout : soon());
}

static void abort_worker(sim_worker *victim) {
    if (victim->host.frozen_until > sim_now())
        return;
    sim_trace("fault", "%s shuts down without waiting", victim->host.name);
    sim_totals[SIM_ABORTS]++;
    sim_worker_abort(victim);
    perhaps_restart(victim, soon());
}

static void ask_to_leave(sim_worker *victim) {
    if (victim->stage >= SIM_DEPARTING)
        return;
    sim_trace("fault", "%s will leave", victim->host.name);
    victim->leaves = true;
    perhaps_restart(victim, 4 * soon());
}

static bool freeze_host(sim_host *host) {
    bool is_long;
    mu_time until = sim_now() + draw_outage(&is_long);
    sim_trace("fault", "%s is frozen until %.6f", host->name, mu_time_seconds(until));
    sim_totals[SIM_FREEZES]++;
    if (until > host->frozen_until)
        host->frozen_until = until;
    return is_long;
}

static void freeze_worker(sim_worker *victim) {
    bool is_long = freeze_host(&victim->host);
    victim->stalled = true;
    victim->suspect |= is_long;
    if (is_long)
        perhaps_restart(victim, sim_plan.liveness_timeout);
}

static void freeze_store(sim_worker *victim) {
    sim_harm.store_stalled = true;
    sim_harm.store_lost |= freeze_host(sim_store_host());
}

static void kill_store(sim_worker *victim) {
    sim_trace("fault", "the store is killed");
    sim_totals[SIM_STORE_LOSSES]++;
    sim_harm.store_stalled = sim_harm.store_lost = true;
    sim_store_stop();
}

static void cut(sim_link *link, bool silently) {
    sim_trace("fault", "link %d is %s", link->id, silently ? "silenced" : "reset");
    sim_totals[SIM_CUTS]++;
    sim_harm.long_silence |= silently;
    (silently ? sim_link_silence : sim_link_reset)(link);
}

/* A silent pipe is found out whenever it is next used. */
static void cut_pipes(sim_worker *victim) {
    bool silently = sim_chance(35);
    mu_list_each (node, &victim->host.links) {
        sim_link *link = mu_container(node, sim_link, node);
        if (!link->listener || link->silent || link->connected_at > sim_now() || sim_chance(30))
            continue;
        cut(link, silently);
        mu_time known = sim_network_arrival(link->slot, link->other->slot);
        trouble(link->slot, link->other->slot,
                silently ? MU_NEVER : known + sim_plan.liveness_timeout);
    }
}

/* Before the handshake is over, it is rpc/agent that would time out and dial again. */
static void cut_from_store(sim_worker *victim) {
    if (!victim->connected.happened || !victim->store_link)
        return;
    victim->stalled = victim->suspect = true;
    cut(victim->store_link, sim_chance(50));
}

static void separate(int a, int b, mu_time until, bool is_long) {
    sim_trace("fault", "%s and %s are apart until %.6f", sim_slot_name(a),
              b == SIM_STORE_SLOT ? "the store" : sim_slot_name(b), mu_time_seconds(until));
    sim_network_partition(a, b, until);
    if (is_long)
        trouble(a, b, until + 3 * sim_plan.liveness_timeout);
    if (b != SIM_STORE_SLOT)
        return;
    trouble(a, b, until);
    sim_slot_each(worker, a) {
        worker->stalled = true;
        worker->suspect |= is_long;
    }
}

/* Parts the victim and perhaps others from the rest of the workers, from the store, or from both.
 */
static void partition(sim_worker *victim) {
    bool is_long;
    mu_time until = sim_now() + draw_outage(&is_long);
    uint64_t side = sim_slot_bit(victim->host.slot) | (sim_chance(30) ? sim_draw() : 0);
    bool from_store = sim_chance(45);
    bool from_workers = !from_store || sim_chance(50);
    sim_totals[SIM_PARTITIONS]++;
    for (int a = 0; a < sim_plan.size; a++) {
        if (!(side & sim_slot_bit(a)))
            continue;
        if (from_store)
            separate(a, SIM_STORE_SLOT, until, is_long);
        for (int b = 0; from_workers && b < sim_plan.size; b++)
            if (!(side & sim_slot_bit(b)))
                separate(a, b, until, is_long);
    }
}

static void strike(mu_timer *timer) {
    const fault *self = mu_container(timer, fault, timer);
    sim_worker *victim = sim_workers[self->victim_slot];
    if (victim->stage == SIM_GONE || victim->core.state == MU_CORE_STOPPED)
        return;
    sim_harm.any = true;
    self->strike(victim);
}

void sim_faults_plan(void) {
    static void (*const kinds[])(sim_worker *) = {
        kill_worker,   kill_worker,   kill_worker, abort_worker, ask_to_leave,   ask_to_leave,
        freeze_worker, freeze_worker, cut_pipes,   cut_pipes,    cut_pipes,      cut_pipes,
        partition,     partition,     partition,   kill_store,   cut_from_store, freeze_store};
    memset(&sim_harm, 0, sizeof sim_harm);
    memset(faults, 0, sizeof faults);
    int count = sim_plan.faults ? (int)sim_between(1, MAX_FAULTS) : 0;
    for (fault *self = faults; self < faults + count; self++) {
        mu_timer_init(&self->timer, strike);
        self->strike = kinds[sim_draw() % mu_countof(kinds)];
        self->victim_slot = sim_chance(30) ? 0 : (int)sim_between(0, sim_plan.size - 1);
        self->trigger_slot = sim_chance(60) ? self->victim_slot : sim_plan.size - 1;
        self->trigger_stage = sim_chance(8)    ? SIM_JOINING
                              : sim_chance(75) ? SIM_WORKING
                                               : SIM_DEPARTING;
        self->ambushes = sim_plan.objects && sim_chance(60);
    }
}

void sim_faults_reach(const sim_worker *worker) {
    for (fault *self = faults; self < faults + MAX_FAULTS; self++) {
        if (!self->strike || self->triggered || self->ambushes ||
            self->trigger_slot != worker->host.slot || self->trigger_stage != worker->stage)
            continue;
        self->triggered = true;
        mu_time delay = sim_about(3 * (sim_plan.latency + sim_plan.lag));
        if (sim_chance(70))
            delay += sim_about(soon());
        mu_timer_start(&sim.agenda, &self->timer, delay);
    }
}

void sim_faults_ambush(const sim_worker *sender, int receiver_slot) {
    for (fault *self = faults; self < faults + MAX_FAULTS; self++) {
        if (!self->ambushes || self->triggered || !sim_chance(30))
            continue;
        self->triggered = true;
        self->victim_slot = sim_chance(70) ? sender->host.slot : receiver_slot;
        mu_timer_start(&sim.agenda, &self->timer, sim_about(3 * (sim_plan.latency + sim_plan.lag)));
    }
}
