/* Whether a failure is owed to something that really happened. Without faults that leaves a call's
 * own deadline or cancel, and the refusals that its workload asked for. */
#ifndef SIM_BLAME_H
#define SIM_BLAME_H

#include "tests/sim/ledger.h"

/* For a call that has just completed. */
bool sim_blame_explains_call(const sim_call *call, const char *detail);

/* For MUSTER_DIED or MUSTER_LEFT: a worker in this slot did; the text names one, and no other. */
bool sim_blame_fits_slot(muster_status status, int slot);
bool sim_blame_fits_text(muster_status status, const char *text);

/* For the failures that any wait can meet: its own worker has stopped, or has lost the store. */
bool sim_blame_fits_self(muster_status status, const sim_worker *worker);

/* Whether a fault may have cut this call's request off from its caller. */
bool sim_blame_excuses_stray(const sim_call *call);

/* Whether the store may have taken the worker for dead, or be lost to it. */
bool sim_blame_is_suspect(const sim_worker *worker);

#endif
