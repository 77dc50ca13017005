#include "tests/sim/ledger.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

#include "rpc/core/peer.h"
#include "rpc/core/request.h"
#include "tests/sim/blame.h"

#define AT_MOST_ONCE "promise 4 (at most once)"
#define QUIESCENCE "promise 7 (shutdown is quiescence)"

#define require(condition, invariant, call, complaint)                                             \
    sim_require(condition, invariant, "%s %s", sim_ledger_describe(call), complaint)

enum {
    MAX_CALLS = 1 << 16
};

const char *const sim_function_names[] = {"plain", "placed", "serial", "inline", "unregistered"};

static sim_call *calls[MAX_CALLS];
static uint64_t call_count;
static uint64_t called[SIM_SLOT_COUNT];
static bool sealed[4 * SIM_MAX_WORKERS]; /* by epoch */

void sim_ledger_init(void) {
    call_count = 0;
    memset(sealed, 0, sizeof sealed);
    memset(called, 0, sizeof called);
}

sim_call *sim_ledger_open(sim_thread *thread, int slot, sim_function function, sim_style style) {
    sim_require(call_count < MAX_CALLS, "simulator", "the workload makes too many calls");
    sim_call *call = calls[call_count++] = sim_keep(sizeof *call);
    *call = (sim_call){.id = call_count,
                       .caller = thread->worker,
                       .slot = slot,
                       .function = function,
                       .style = style,
                       .earlier = thread->latest,
                       .parent = thread->subject,
                       .depth = thread->depth,
                       .started = sim_now()};
    if (style == SIM_BLOCKING || style == SIM_FUTURE)
        call->chain = thread->chain;
    thread->latest = call;
    const mu_core *core = &thread->worker->core;
    const mu_peer *peer = mu_peer_find(core, sim_slot_name(slot));
    if (!peer || !peer->lookup.id)
        thread->worker->asked_at[slot] = sim_now();
    call->asked_at = thread->worker->asked_at[slot];
    call->held = core->departure.holding;
    sim_ledger_introduce(thread->worker->host.slot, slot);
    return call;
}

sim_call *sim_ledger_find(uint64_t id) {
    return id && id <= call_count ? calls[id - 1] : NULL;
}

void sim_ledger_introduce(int a, int b) {
    called[a] |= sim_slot_bit(b);
}

bool sim_ledger_have_talked(int a, int b) {
    return (called[a] & sim_slot_bit(b)) || (called[b] & sim_slot_bit(a));
}

const char *sim_ledger_describe(const sim_call *call) {
    static const char *const styles[] = {"blocking", "future", "callback", "one-way"};
    static char text[160];
    snprintf(text, sizeof text, "call %" PRIu64 " (%s%s, %s to %s \"%s\")", call->id,
             call->parent ? "nested " : "", styles[call->style], call->caller->host.name,
             sim_slot_name(call->slot), sim_function_names[call->function]);
    return text;
}

/* A request that a fault has parted from its caller can turn up at any time, and so can what it
 * leads to. */
static bool is_stray(const sim_call *call) {
    for (; call; call = call->parent)
        if (sim_blame_excuses_stray(call))
            return true;
    return false;
}

static void check_order(sim_call *call, sim_worker *callee) {
    require(call->overtaken_at != callee, "promise 5 (order)", call,
            "was dispatched after a later call from the same thread");
    for (sim_call *earlier = call->earlier; earlier; earlier = earlier->earlier) {
        if (earlier->slot != call->slot || earlier->function != call->function)
            continue;
        if (earlier->ran_at == callee)
            break;
        earlier->overtaken_at = callee;
    }
}

void sim_ledger_dispatched(sim_call *call, sim_worker *callee, mu_request *request) {
    sim_trace(callee->host.name, "dispatches %s", sim_ledger_describe(call));
    require(!call->ran_at, AT_MOST_ONCE, call, "ran twice");
    require(!call->completed || call->delivery != MUSTER_NOT_SENT, AT_MOST_ONCE, call,
            "ran after its caller was told that it was not sent");
    require(callee->host.slot == call->slot &&
                strcmp(request->peer->name, sim_slot_name(call->caller->host.slot)) == 0 &&
                strcmp(request->function->name, sim_function_names[call->function]) == 0 &&
                sim_letter_matches(&call->letter, &request->parcel.message),
            "intact messages", call, "did not arrive as it was made");
    call->ran_at = callee;
    call->request = request;
    require(!sealed[callee->core.epoch] || is_stray(call), QUIESCENCE, call,
            "ran after a shutdown had returned");
    check_order(call, callee);
}

static bool is_answer(const sim_call *call, const muster_error *outcome,
                      const muster_message *reply) {
    char text[32];
    if (outcome->status == MUSTER_HANDLER_FAILED) {
        snprintf(text, sizeof text, "%" PRIu64, call->id);
        return call->answer == SIM_FAILED && outcome->code == (int)call->id &&
               strcmp(outcome->detail, text) == 0;
    }
    return call->answer == SIM_REPLIED &&
           sim_letter_matches(call->style == SIM_ONE_WAY ? &(sim_letter){0} : &call->reply, reply);
}

void sim_ledger_completed(sim_call *call, const muster_error *outcome,
                          const muster_message *reply) {
    muster_status status = outcome->status;
    sim_trace(call->caller->host.name, "completes %s: %s%s %s", sim_ledger_describe(call),
              muster_status_name(status), outcome->delivery == MUSTER_NOT_SENT ? ", not sent" : "",
              status == MUSTER_OK ? "" : outcome->detail);
    require(!call->completed, AT_MOST_ONCE, call, "completed twice");
    call->completed = true;
    call->status = status;
    call->delivery = outcome->delivery;
    sim_outcomes[status]++;
    require(outcome->delivery != MUSTER_NOT_SENT || !call->ran_at, AT_MOST_ONCE, call,
            "ran, and its caller was told that it was not sent");
    if (status == MUSTER_OK || status == MUSTER_HANDLER_FAILED)
        require(is_answer(call, outcome, reply), "intact messages", call,
                "got another answer than its handler gave");
    else
        sim_require(sim_blame_explains_call(call, outcome->detail), "explained failures",
                    "%s failed with %s: %s", sim_ledger_describe(call), muster_status_name(status),
                    outcome->detail);
}

static bool is_bound_by(const sim_worker *worker, const sim_worker *verdict) {
    return worker && worker->core.epoch == verdict->core.epoch && !worker->suspect &&
           !worker->aborted;
}

/* A call made after its worker's last vote is held back, and so is not in progress. */
void sim_ledger_verdict(const sim_worker *worker) {
    if (sealed[worker->core.epoch])
        return;
    sealed[worker->core.epoch] = true;
    for (uint64_t i = 0; i < call_count; i++) {
        const sim_call *call = calls[i];
        bool sending = call->pending && !(call->held && call->pending->stage == MU_CALL_WAITING);
        bool calling_back = call->ran_at && (call->callback_due || call->in_callback);
        bool serving = call->in_handler || (call->request && !call->request->cancelled);
        bool in_progress = (is_bound_by(call->caller, worker) && (sending || calling_back)) ||
                           (is_bound_by(call->ran_at, worker) && serving);
        require(!in_progress || is_stray(call), QUIESCENCE, call,
                "was in progress when a shutdown returned");
    }
}

void sim_ledger_close(void) {
    for (uint64_t i = 0; i < call_count; i++) {
        require(calls[i]->completed, AT_MOST_ONCE, calls[i], "never completed");
        require(!calls[i]->callback_due, AT_MOST_ONCE, calls[i], "never called back");
    }
}
