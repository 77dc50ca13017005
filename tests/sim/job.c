#include "tests/sim/job.h"

#include <stdio.h>

#include "rpc/core/pipe.h"
#include "tests/sim/census.h"
#include "tests/sim/faults.h"
#include "tests/sim/ledger.h"
#include "tests/sim/network.h"
#include "tests/sim/store.h"

#define WORKERS_LIMIT (MU_SECOND * 20 * 60)
#define STORE_LIMIT (MU_SECOND * 3 * 3600) /* it waits long for those whom it has expelled */

enum {
    TURN_LIMIT = 20 * 1000 * 1000
};

static void print_waits(const sim_worker *worker) {
    const mu_core *core = &worker->core;
    printf("%s: core state %d, busy %zu, %zu links; %d tasks running, %d of them blocked\n",
           worker->host.name, (int)core->state, core->busy, core->pool.count,
           worker->scheduler.running, worker->scheduler.blocked);
    mu_list_each (node, &worker->threads) {
        const sim_thread *thread = mu_container(node, sim_thread, node);
        printf("  a thread waits for %s\n", thread->awaited ? thread->awaited : "its next step");
    }
    mu_peer_each (peer, core) {
        char why[MU_ERROR_SIZE] = "the pipe is open";
        if (!mu_peer_connected(peer))
            mu_peer_explain(peer, why);
        if (mu_peer_engaged(peer))
            printf("  engaged with %s, and owes it %zu replies; %s\n", peer->name,
                   peer->replies_owed, why);
    }
    const sim_call *call;
    for (uint64_t id = 1; (call = sim_ledger_find(id)); id++) {
        char why[MU_ERROR_SIZE];
        if (call->caller != worker || !call->pending)
            continue;
        mu_call_explain(call->pending, why);
        printf("  %s%s: %s\n", sim_ledger_describe(call), call->ran_at ? ", dispatched" : "", why);
    }
}

static void check_all_gone(void) {
    int left = 0;
    for (int slot = 0; slot < sim_plan.size; slot++) {
        sim_slot_each(worker, slot) {
            if (worker->stage != SIM_GONE) {
                print_waits(worker);
                left++;
            }
        }
    }
    sim_require(!left, "no hang", "%d workers have not ended, and %s", left,
                sim.agenda.timers ? "the run is at its limit" : "nothing more will happen");
}

static void run_until(mu_time limit) {
    uint64_t last_turn = sim_totals[SIM_TURNS] + TURN_LIMIT;
    while (mu_agenda_next_timer(&sim.agenda) <= limit && sim_totals[SIM_TURNS] < last_turn) {
        sim.agenda.now = mu_agenda_next_timer(&sim.agenda);
        mu_agenda_run_timers(&sim.agenda);
    }
}

void sim_job_run(uint64_t seed, sim_fault_mode mode) {
    long blocks = sim_heap_blocks();
    sim_run_begin(seed);
    sim_plan_draw(mode);
    sim_network_init();
    sim_ledger_init();
    sim_census_init();
    sim_faults_plan();
    sim_store_start();
    memset(sim_workers, 0, sizeof sim_workers);
    for (int slot = 0; slot < sim_plan.size; slot++)
        sim_worker_start(slot, sim_between(0, sim_plan.stagger));

    run_until(WORKERS_LIMIT);
    check_all_gone();
    run_until(STORE_LIMIT);
    sim_require(!sim.agenda.timers, "no hang", "the store is still busy without workers");

    sim_store_stop();
    sim_ledger_close();
    sim_census_close();
    sim_require(!sim_loan_releases_due(), "release once", "%ld releases never ran",
                sim_loan_releases_due());
    sim_run_end();
    sim_require(sim_heap_blocks() == blocks, "no leak", "%ld blocks were not freed",
                sim_heap_blocks() - blocks);
}
