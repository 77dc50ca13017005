/* What really became of every object and every reference to it. An object is freed once, never
 * while a live worker holds it, and without waiting for its owner's end. */
#ifndef SIM_CENSUS_H
#define SIM_CENSUS_H

#include "rpc/reference/holder.h"
#include "tests/sim/worker.h"

#define SIM_LONGEST_USE (300 * MU_SECOND)

typedef enum sim_grip {
    SIM_LET_GO,   /* or it only passed a message on */
    SIM_AWAITING, /* its import has not returned */
    SIM_HOLDING,
    SIM_HOARDING, /* for longer than its core lasts */
} sim_grip;

/* Both last as long as the run. */
typedef struct sim_object sim_object;
typedef struct sim_handle sim_handle;

struct sim_object {
    int id, slot;
    sim_object *earlier;
    sim_object *content; /* to which its message has a reference, or NULL */
    sim_handle *handles;
    sim_worker *owner; /* once it has been made */
    int users;         /* handlers that have been given it */
    bool freed;
    bool uncounted; /* somebody could not become a holder, and may have passed it on */
};

struct sim_handle {
    sim_handle *earlier;
    sim_object *object;
    sim_worker *worker;
    sim_grip grip;
    mu_reference *reference;
    mu_call *call; /* that it waits for */
    int steps_left;
    mu_time patience;
};

void sim_census_init(void);
void sim_census_close(void);

sim_object *sim_census_open(int slot);
sim_handle *sim_census_involve(sim_object *object, sim_worker *worker, sim_grip grip);

/* For the owner to answer with. */
muster_object sim_census_make(sim_object *object, sim_worker *owner);

/* The owner has answered the handle's HOLD, or never will. */
void sim_census_settled(sim_handle *handle);

/* A call on the handle's object has completed. */
void sim_census_used(const sim_handle *handle, const mu_call *call);

/* An object that this worker should come to free without stopping, or NULL. */
const sim_object *sim_census_due(const sim_worker *owner);

/* Once the worker's core has been destroyed. */
void sim_census_free_hoard(const sim_worker *worker);

#endif
