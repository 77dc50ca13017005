#include "tests/sim/worker.h"

#include <stdio.h>

#include "store/client.h"
#include "tests/sim/caller.h"
#include "tests/sim/census.h"
#include "tests/sim/faults.h"
#include "tests/sim/handler.h"
#include "tests/sim/holder.h"
#include "tests/sim/membership.h"
#include "tests/sim/network.h"

sim_worker *sim_workers[SIM_SLOT_COUNT];

static void work(sim_thread *main);

static void enter(sim_worker *worker, sim_stage stage) {
    worker->stage = stage;
    sim_faults_reach(worker);
}

static void close_store(sim_worker *worker) {
    if (worker->store)
        worker->store->ops->close(worker->store);
}

static void close_down(sim_thread *main) {
    close_store(main->worker);
    enter(main->worker, SIM_STOPPED);
    sim_thread_end(main);
}

void sim_worker_abort(sim_worker *worker) {
    mu_error why;
    mu_error_set(&why, MUSTER_SHUT_DOWN, "this worker was shut down without waiting");
    sim_host_disturb(&worker->host);
    worker->aborted = true;
    mu_core_stop(&worker->core, &why);
    close_store(worker);
    if (!worker->connected.happened)
        mu_event_set(&worker->host.agenda, &worker->connected);
}

/* Departing. */

static void on_departed(sim_thread *main) {
    sim_membership_departed(main->worker);
    close_down(main);
}

static void depart(sim_thread *main) {
    sim_worker *worker = main->worker;
    if (worker->core.state == MU_CORE_STOPPED) {
        close_down(main);
        return;
    }
    sim_trace(worker->host.name, "%s", worker->leaves ? "leaves" : "enters shutdown");
    enter(worker, SIM_DEPARTING);
    worker->voting = !worker->leaves;
    sim_totals[SIM_LEAVES] += worker->leaves;
    (worker->leaves ? mu_departure_leave : mu_departure_shut_down)(&worker->core);
    if (sim_chance(sim_plan.late_percent))
        sim_caller_spawn_late(worker);
    sim_thread_await(main, &worker->core.departure.done, "its departure", on_departed);
}

/* Working. */

static void on_barrier(sim_thread *main) {
    sim_membership_met(main->worker);
    work(main);
}

/* All barriers have one name, so that the store must pair each use with the right ones. */
static void meet(sim_thread *main) {
    sim_worker *worker = main->worker;
    if (worker->barriers_reached == sim_plan.barrier_count || worker->predecessor ||
        worker->leaves || worker->core.state == MU_CORE_STOPPED) {
        sim_holder_linger(main, depart);
        return;
    }
    uint64_t party = sim_plan.barriers[worker->barriers_reached++];
    if (party && !(party & sim_slot_bit(worker->host.slot))) {
        work(main);
        return;
    }
    const char *names[SIM_MAX_WORKERS];
    size_t count = 0;
    for (int slot = 0; slot < sim_plan.size; slot++)
        if (party & sim_slot_bit(slot))
            names[count++] = sim_slot_name(slot);
    sim_trace(worker->host.name, "arrives at barrier %d", worker->barriers_reached);
    mu_barrier_start(&worker->barrier, &worker->core, "step", NULL, party ? names : NULL, count,
                     sim_plan_patience());
    sim_thread_await(main, &worker->barrier.done, "a barrier", on_barrier);
}

/* Nobody waits for the other threads, so they run on into barriers and shutdown. */
static void work(sim_thread *main) {
    for (int i = 0; i < sim_plan.threads; i++)
        sim_caller_spawn(main->worker);
    sim_caller_run(main, sim_plan.calls, meet);
}

/* Joining. */

static void on_joined(sim_thread *main) {
    sim_worker *worker = main->worker;
    sim_membership_joined(worker);
    if (worker->core.join.error.status != MUSTER_OK) {
        close_down(main);
        return;
    }
    enter(worker, SIM_WORKING);
    if (sim_chance(sim_plan.watch_percent))
        sim_membership_watch(worker);
    if (sim_plan.flood && worker->host.slot < 2 && (!worker->host.slot || sim_chance(30)))
        sim_caller_spawn_flood(worker);
    sim_holder_spawn(worker);
    work(main);
}

static void join(sim_thread *main) {
    sim_worker *worker = main->worker;
    mu_core *core = &worker->core;
    if (core->state != MU_CORE_STOPPED && worker->connection_error.status != MUSTER_OK)
        mu_join_fail(core, &worker->connection_error);
    if (core->state != MU_CORE_STOPPED)
        mu_join_start(core, worker->store, sim_network_listen(&worker->host, sim_chance(50)));
    sim_thread_await(main, &core->join.done, "its join", on_joined);
}

static void on_store_ready(mu_store *store, const mu_store_welcome *welcome) {
    sim_worker *worker = store->owner;
    mu_event_set(&worker->host.agenda, &worker->connected);
}

static void on_store_failed(mu_store *store, const mu_error *error) {
    sim_worker *worker = store->owner;
    mu_error_set(&worker->connection_error, MUSTER_STORE_LOST, "%s", error->text);
    mu_event_set(&worker->host.agenda, &worker->connected);
}

static void connect_to_store(sim_thread *main) {
    sim_worker *worker = main->worker;
    mu_store_client_options options = {.agenda = &worker->host.agenda,
                                       .token = &sim_token,
                                       .job = worker->settings.job,
                                       .liveness_timeout = sim_plan.liveness_timeout,
                                       .on_ready = on_store_ready,
                                       .on_failed = on_store_failed,
                                       .owner = worker};
    enter(worker, SIM_JOINING);
    mu_errand_start(&worker->core.join.errand, &worker->core, "join", NULL,
                    worker->settings.join_timeout);
    if (worker->core.state != MU_CORE_STOPPED) {
        sim_random_bytes(options.nonce, sizeof options.nonce);
        worker->store_link = sim_network_dial(&worker->host, SIM_STORE_PORT);
        worker->store = mu_store_client_new(&worker->store_link->link, &options);
    }
    sim_thread_await(main, &worker->connected, "the store", join);
}

/* The process. */

static void destroy(sim_worker *worker) {
    mu_core *core = &worker->core;
    sim_totals[SIM_PIPES] += core->counters.pipes_dialled;
    sim_totals[SIM_EVICTIONS] += core->counters.pipes_evicted;
    sim_totals[SIM_BROKEN_PIPES] += core->counters.pipes_broken;
    sim_totals[SIM_EXPULSIONS] += core->stopped.status == MUSTER_EXPELLED;
    if (worker->store)
        worker->store->ops->free(worker->store);
    mu_core_destroy(core);
    sim_census_free_hoard(worker);
    worker->stage = SIM_GONE;
    sim_require(!core->busy && !core->calls_alive && !core->pool.count &&
                    !core->counters.pipes_open && mu_list_empty(&worker->host.links) &&
                    !worker->host.agenda.timers && mu_list_empty(&worker->host.agenda.actions),
                "no leak", "%s ended with %zu jobs of work, %zu calls, %zu pipes, or an agenda",
                worker->host.name, core->busy, core->calls_alive, core->pool.count);
}

static void after_turn(sim_host *host) {
    sim_worker *worker = sim_worker_of(host);
    if (worker->stage == SIM_GONE)
        return;
    if (worker->core.sequence && worker->claimed_at == MU_NEVER)
        worker->claimed_at = sim_now();
    sim_thread_run_tasks(worker);
    if (worker->stage == SIM_STOPPED && mu_list_empty(&worker->threads) &&
        mu_scheduler_idle(&worker->scheduler) && mu_list_empty(&host->agenda.actions))
        destroy(worker);
}

void sim_worker_start(int slot, mu_time delay) {
    sim_worker *worker = sim_keep(sizeof *worker);
    worker->predecessor = sim_workers[slot];
    sim_workers[slot] = worker;
    sim_totals[SIM_WORKERS]++;
    int generation = -1;
    sim_slot_each(each, slot) generation++;

    sim_host *host = &worker->host;
    sim_host_init(host, slot);
    snprintf(host->name, sizeof host->name, "%s%.*s", sim_slot_name(slot), generation, "''''");
    host->after_turn = after_turn;
    worker->claimed_at = MU_NEVER;
    mu_list_init(&worker->threads);
    sim_plan_settings(&worker->settings, slot);
    sim_host_logger(host, &worker->settings.logger);
    mu_scheduler_init(&worker->scheduler, sim_plan.handler_threads, sim_plan.max_threads);
    mu_core_init(&worker->core, &(mu_core_host){.agenda = &host->agenda,
                                                .scheduler = &worker->scheduler,
                                                .settings = &worker->settings,
                                                .token = &sim_token,
                                                .random = sim_random_bytes,
                                                .open_references = sim_holder_open});
    sim_holder_register(worker);
    sim_handler_register(worker);
    sim_thread_sleep(sim_thread_new(worker), delay, connect_to_store);
}
