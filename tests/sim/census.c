#include "tests/sim/census.h"

#include "tests/sim/blame.h"
#include "tests/sim/faults.h"

#define ONCE "references (freed once)"
#define NEVER_EARLY "references (never freed while held)"

static sim_object *latest;

#define object_each(object)                                                                        \
    for (sim_object * (object) = latest; (object); (object) = (object)->earlier)
#define handle_each(handle, object)                                                                \
    for (sim_handle * (handle) = (object)->handles; (handle); (handle) = (handle)->earlier)

void sim_census_init(void) {
    latest = NULL;
}

sim_object *sim_census_open(int slot) {
    sim_object *object = sim_keep(sizeof *object);
    *object = (sim_object){.id = latest ? latest->id + 1 : 1, .slot = slot, .earlier = latest};
    return latest = object;
}

sim_handle *sim_census_involve(sim_object *object, sim_worker *worker, sim_grip grip) {
    sim_handle *handle = sim_keep(sizeof *handle);
    *handle =
        (sim_handle){.earlier = object->handles, .object = object, .worker = worker, .grip = grip};
    return object->handles = handle;
}

static bool is_live(const sim_worker *worker) {
    return worker->core.state < MU_CORE_PARTING && !sim_blame_is_suspect(worker);
}

/* Then those who hold its objects may have been counted by another incarnation. */
static bool was_replaced(int slot) {
    sim_slot_each(worker,
                  slot) if (worker != sim_workers[slot] && worker->core.sequence) return true;
    return false;
}

static void on_freed(void *pointer) {
    sim_object *object = pointer;
    const sim_worker *owner = object->owner;
    sim_trace(owner->host.name, "frees object %d", object->id);
    sim_require(!object->freed, ONCE, "object %d was freed twice", object->id);
    sim_require(!object->users, NEVER_EARLY, "a handler still has object %d", object->id);
    object->freed = true;
    if (owner->core.state == MU_CORE_STOPPED) {
        sim_totals[SIM_OBJECTS_AT_END]++;
        return;
    }
    bool orphaned = false;
    handle_each (handle, object) {
        orphaned |= handle->grip >= SIM_HOLDING;
        sim_require(handle->grip < SIM_HOLDING || !is_live(handle->worker) || object->uncounted ||
                        was_replaced(object->slot),
                    NEVER_EARLY, "%s holds object %d", handle->worker->host.name, object->id);
    }
    sim_totals[orphaned ? SIM_ORPHANED_OBJECTS : SIM_DROPPED_OBJECTS]++;
}

muster_object sim_census_make(sim_object *object, sim_worker *owner) {
    sim_trace(owner->host.name, "makes object %d", object->id);
    sim_require(!object->owner, ONCE, "object %d was made twice", object->id);
    object->owner = owner;
    return (muster_object){.pointer = object, .destroy = on_freed};
}

/* A worker that leaves in good order sees its messages received, unless their way is cut. */
static bool may_have_dropped_it(const sim_worker *worker) {
    bool was_cut_off = false;
    for (int a = 0; a < sim_plan.size; a++)
        for (int b = 0; b < a; b++)
            was_cut_off |= sim_harm.troubled_until[a][b] > 0;
    bool in_good_order = worker->leaves && !worker->aborted && !sim_blame_is_suspect(worker) &&
                         !was_cut_off && !sim_harm.long_silence && !sim_plan.shortage_percent;
    return !is_live(worker) && !in_good_order;
}

static bool may_be_lost(const sim_object *object) {
    handle_each (handle, object)
        if (may_have_dropped_it(handle->worker))
            return true;
    return object->uncounted || was_replaced(object->slot);
}

void sim_census_settled(sim_handle *handle) {
    sim_object *object = handle->object;
    const mu_reference *reference = handle->reference;
    if (reference->standing == MU_REFERENCE_COUNTED) {
        handle->grip = SIM_HOLDING;
        return;
    }
    sim_require(reference->failure != MUSTER_NO_KEY || may_be_lost(object), NEVER_EARLY,
                "object %d was freed on its way to %s", object->id, handle->worker->host.name);
    object->uncounted = true;
}

void sim_census_used(const sim_handle *handle, const mu_call *call) {
    const sim_object *object = handle->object;
    const muster_error *outcome = &call->outcome;
    /* Without the store, an owner cannot know that a creator died before its call arrived. */
    sim_require(sim_now() - call->started < SIM_LONGEST_USE ||
                    sim_blame_is_suspect(sim_workers[object->slot]),
                "no hang", "object %d was neither made nor given up", object->id);
    /* A creator does not wait to be counted, so its calls can follow a HOLD that was lost. */
    bool was_cut = sim_harm.troubled_until[handle->worker->host.slot][object->slot] ||
                   sim_harm.long_silence || sim_plan.shortage_percent;
    bool lost_hold = !handle->earlier && !object->freed &&
                     (was_cut || handle->reference->standing == MU_REFERENCE_BROKEN);
    sim_require(outcome->status != MUSTER_NO_KEY || !is_live(handle->worker) || object->uncounted ||
                    was_replaced(object->slot) || lost_hold ||
                    strstr(outcome->detail, "was not created"),
                NEVER_EARLY, "%s holds object %d, and was told: %s", handle->worker->host.name,
                object->id, outcome->detail);
}

static bool is_wanted(const sim_object *object) {
    handle_each (handle, object) {
        if (handle->grip == SIM_HOARDING && handle->worker->core.state != MU_CORE_STOPPED)
            return true;
    }
    object_each (box)
        if (box->content == object && box->owner && !box->freed)
            return true;
    return false;
}

const sim_object *sim_census_due(const sim_worker *owner) {
    object_each (object) {
        if (object->owner == owner && !object->freed && !is_wanted(object))
            return object;
    }
    return NULL;
}

void sim_census_free_hoard(const sim_worker *worker) {
    object_each (object) {
        handle_each (handle, object) {
            if (handle->worker == worker && handle->grip == SIM_HOARDING)
                mu_reference_release(handle->reference);
        }
    }
}

void sim_census_close(void) {
    object_each (object)
        sim_require(!object->owner || object->freed, ONCE, "object %d was never freed", object->id);
}
