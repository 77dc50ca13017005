/* The faults of a run. Each is set off by some worker reaching some stage, so that it falls into a
 * join, the work or a shutdown however long those take. */
#ifndef SIM_FAULTS_H
#define SIM_FAULTS_H

#include "tests/sim/worker.h"

/* What the faults so far could explain, beside what each worker records of itself. */
typedef struct sim_damage {
    /* Calls between two slots that began by then may find their pipe broken. */
    mu_time troubled_until[SIM_SLOT_COUNT][SIM_SLOT_COUNT];
    bool any;
    bool long_silence; /* some pipe may have held its place in a pool until it was given up */
    bool store_stalled, store_lost, restarted;
} sim_damage;

extern sim_damage sim_harm;

void sim_faults_plan(void);
void sim_faults_reach(const sim_worker *worker);

/* A reference is on its way, which sets off some faults instead. */
void sim_faults_ambush(const sim_worker *sender, int receiver_slot);

#endif
