#include "tests/sim/blame.h"

#include <stdlib.h>

#include "tests/sim/faults.h"
#include "tests/sim/network.h"

/* A restarted worker inherits its machine's partition from the store. */
static bool is_stalled(const sim_worker *worker) {
    return worker->stalled || sim_harm.store_stalled ||
           sim_harm.troubled_until[worker->host.slot][SIM_STORE_SLOT];
}

bool sim_blame_is_suspect(const sim_worker *worker) {
    for (const sim_worker *each = worker; each; each = each->predecessor)
        if (each->suspect && (each == worker || is_stalled(worker)))
            return true;
    return sim_harm.store_lost;
}

/* One that stops without waiting says that it leaves, but the word may be lost. */
bool sim_blame_fits_slot(muster_status status, int slot) {
    sim_slot_each(worker, slot) {
        bool spoke = worker->host.state == SIM_RUNNING;
        bool gave_up = worker->aborted || worker->core.join.error.status != MUSTER_OK;
        if (status == MUSTER_DIED
                ? gave_up || sim_blame_is_suspect(worker)
                : (gave_up && spoke) || (worker->stage >= SIM_DEPARTING && worker->leaves) ||
                      worker->core.departure.released)
            return true;
    }
    return false;
}

bool sim_blame_fits_text(muster_status status, const char *text) {
    static const char opening[] = "\"worker";
    bool named = false;
    while ((text = strstr(text, opening))) {
        text += strlen(opening);
        if (!sim_blame_fits_slot(status, (int)strtol(text, NULL, 10)))
            return false;
        named = true;
    }
    return named;
}

bool sim_blame_fits_self(muster_status status, const sim_worker *worker) {
    if (status == MUSTER_SHUT_DOWN)
        return worker->aborted || sim_blame_is_suspect(worker);
    return (status == MUSTER_STORE_LOST || status == MUSTER_EXPELLED) &&
           sim_blame_is_suspect(worker);
}

static bool names_callee(const sim_call *call, const char *detail) {
    const char *name = sim_slot_name(call->slot);
    const char *found = strstr(detail, name);
    return found && found[strlen(name)] == '"';
}

static bool pools_are_tight(void) {
    int most = 2 * sim_plan.size; /* a pipe and a dial or an offer for each peer */
    return sim_plan.max_pipes < most || sim_plan.descriptors < most || sim_plan.ports < most;
}

/* The fault was between these two; or one of them may be a ghost to the other; or silent pipes to a
 * third may have filled a small pool for as long as a dial waits. */
static bool lost_touch(const sim_call *call) {
    mu_time troubled_until = sim_harm.troubled_until[call->caller->host.slot][call->slot];
    if (call->started <= troubled_until || sim_blame_is_suspect(call->caller))
        return true;
    sim_slot_each(callee, call->slot) if (sim_blame_is_suspect(callee)) return true;
    return sim_harm.long_silence && pools_are_tight();
}

/* A worker that has gone is reported as that, and not as a broken pipe, unless the news is slower
 * than the call's deadline, or than the refusals of a machine that was plugged in again. */
static bool missed_news(const sim_call *call) {
    sim_slot_each(callee, call->slot) {
        bool rebooted = callee->host.state == SIM_UNPLUGGED && callee != sim_workers[call->slot];
        if (callee->core.state >= MU_CORE_PARTING &&
            (is_stalled(call->caller) || is_stalled(callee) || rebooted ||
             sim_now() >= call->deadline))
            return true;
    }
    return false;
}

/* A dial waits its turn at a full pool for only so long, which is short where faults are tried. */
static bool queued_too_long(const sim_call *call) {
    return sim_plan.faults && call->status == MUSTER_UNREACHABLE && pools_are_tight() &&
           sim_network_is_overrun(call->slot);
}

/* Of a row of failed dials, the last gives the error. */
static bool last_dial_ran_short(const sim_call *call, const char *detail) {
    return sim_plan.shortage_percent && names_callee(call, detail) &&
           (lost_touch(call) || missed_news(call));
}

static bool was_absent(const sim_call *call) {
    sim_slot_each(callee, call->slot) {
        if (callee->claimed_at < call->asked_at && callee->core.epoch == call->caller->core.epoch)
            return false;
    }
    return true;
}

static bool was_jammed(int slot) {
    sim_slot_each(callee, slot) if (callee->jammed) return true;
    return false;
}

static bool is_too_large(const sim_call *call) {
    const sim_letter *letter = call->ran_at ? &call->reply : &call->letter;
    bool tight = sim_plan.tight_messages && (call->slot % 2 || call->caller->host.slot % 2);
    return (tight && sim_letter_size(letter) > SIM_TIGHT_MESSAGE_SIZE) ||
           (call->ran_at && call->landing && letter->tensor_count &&
            letter->tensor_size > call->into.size);
}

/* A worker that leaves in good order answers all that it has dispatched. */
static bool was_owed_an_answer(const sim_call *call) {
    return call->ran_at && !call->ran_at->aborted && call->ran_at->leaves && !lost_touch(call);
}

bool sim_blame_explains_call(const sim_call *call, const char *detail) {
    const sim_worker *caller = call->caller;
    bool unsent = call->delivery == MUSTER_NOT_SENT;
    switch (call->status) {
    case MUSTER_TIMED_OUT:
        return sim_now() >= call->deadline;
    case MUSTER_CANCELLED:
        return call->cancelled;
    case MUSTER_NO_FUNCTION:
        return unsent && call->function == SIM_UNREGISTERED;
    case MUSTER_NO_WORKER:
        return unsent && was_absent(call);
    case MUSTER_TOO_LARGE:
        return is_too_large(call);
    case MUSTER_DEADLOCK:
        return unsent && call->function == SIM_SERIAL &&
               (call->chain.slots & sim_slot_bit(call->slot));
    case MUSTER_EXHAUSTED:
        return unsent &&
               ((call->parent && was_jammed(call->slot)) || last_dial_ran_short(call, detail));
    case MUSTER_DIED:
    case MUSTER_LEFT:
        return names_callee(call, detail) && sim_blame_fits_slot(call->status, call->slot) &&
               !was_owed_an_answer(call);
    case MUSTER_UNREACHABLE:
    case MUSTER_DISCONNECTED:
        return names_callee(call, detail) &&
               (lost_touch(call) || missed_news(call) || queued_too_long(call));
    case MUSTER_SHUT_DOWN:
        return caller->core.state >= MU_CORE_PARTING &&
               (unsent || caller->core.join.error.status != MUSTER_OK ||
                sim_blame_fits_self(call->status, caller) || sim_blame_excuses_stray(call));
    default:
        return sim_blame_fits_self(call->status, caller);
    }
}

bool sim_blame_excuses_stray(const sim_call *call) {
    const sim_worker *caller = call->caller;
    bool given_up = call->completed && lost_touch(call);
    return caller->aborted || caller->core.join.error.status != MUSTER_OK ||
           sim_blame_is_suspect(caller) || (call->ran_at && sim_blame_is_suspect(call->ran_at)) ||
           given_up;
}
