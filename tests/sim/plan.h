/* What a seed decides before its job starts. Most ingredients are left out of most jobs, so that
 * the rest meet each other more often. */
#ifndef SIM_PLAN_H
#define SIM_PLAN_H

#include "rpc/base/settings.h"

/* A slot is a name and the machine on which workers of that name run. */
enum {
    SIM_MAX_WORKERS = 64,
    SIM_STORE_SLOT = SIM_MAX_WORKERS,
    SIM_SLOT_COUNT,
    SIM_MAX_BARRIERS = 3,
    SIM_TIGHT_MESSAGE_SIZE = 40000,
};

typedef enum sim_fault_mode {
    SIM_FAULTS_SOMETIMES,
    SIM_FAULTS_ON,
    SIM_FAULTS_OFF,
} sim_fault_mode;

typedef enum sim_shape {
    SIM_RANDOM,
    SIM_RING,
    SIM_STAR,
    SIM_PAIRS,
} sim_shape;

typedef enum sim_naming {
    SIM_NAME_AND_RANK,
    SIM_NAME_ONLY,
    SIM_RANK_ONLY,
} sim_naming;

typedef struct sim_scenario {
    int size;
    bool faults, elastic, mesh, quiet;
    sim_naming naming;
    int barrier_count;
    uint64_t barriers[SIM_MAX_BARRIERS]; /* a bit for each slot that takes part, or 0 for all */

    /* Settings. */
    int max_pipes, handler_threads, max_threads;
    size_t max_queued_bytes;
    mu_time liveness_timeout, idle_timeout;
    bool tight_messages; /* odd slots have a low max_message_size */

    /* The machines and the network. */
    mu_time latency, lag, stagger;
    size_t window;
    int backlog, ports, descriptors;
    int short_percent, shortage_percent;

    /* The workload. */
    sim_shape shape;
    mu_time pace, handler_time;
    int calls, threads, depth; /* for each thread, beside the main one, and of nesting */
    int nest_percent, serial_percent, defer_percent, large_percent, deadline_percent,
        cancel_percent, mistake_percent, late_percent, watch_percent;
    bool flood;
    int objects; /* that each worker starts with a reference to */
} sim_scenario;

extern sim_scenario sim_plan;

void sim_plan_draw(sim_fault_mode mode);
void sim_plan_settings(mu_settings *settings, int slot);

/* The slot after the job's last is a name that nobody has. */
const char *sim_slot_name(int slot);

/* How long a join or a barrier waits. Only a fault may make one give up. */
mu_time sim_plan_patience(void);

static inline uint64_t sim_slot_bit(int slot) {
    return slot < SIM_MAX_WORKERS ? (uint64_t)1 << slot : 0;
}

#endif
