/* What really became of every call, against which promises 4, 5 and 7 are checked. */
#ifndef SIM_LEDGER_H
#define SIM_LEDGER_H

#include "rpc/core/call.h"
#include "tests/sim/letter.h"
#include "tests/sim/thread.h"

typedef enum sim_function {
    SIM_PLAIN,
    SIM_PLACED, /* names the destination of its tensors */
    SIM_SERIAL,
    SIM_INLINE,
    SIM_UNREGISTERED,
} sim_function;

typedef enum sim_style {
    SIM_BLOCKING,
    SIM_FUTURE,
    SIM_CALLBACK,
    SIM_ONE_WAY,
} sim_style;

typedef enum sim_answer {
    SIM_UNANSWERED,
    SIM_REPLIED,
    SIM_FAILED,
} sim_answer;

/* Lasts as long as the run. */
struct sim_call {
    uint64_t id;
    sim_worker *caller;
    int slot;
    sim_function function;
    sim_style style;
    sim_letter letter;
    sim_call *earlier; /* from the same thread */
    sim_call *parent;  /* whose handler or callback made it, or NULL */
    int depth;
    sim_chain chain;
    mu_time started, deadline;
    mu_time asked_at; /* earlier than its start, if it shares a look-up that was under way */
    bool held;        /* it was made after a vote that could be the last */

    /* At the caller. */
    mu_call *pending; /* until it completes */
    mu_call *future;  /* until its thread has collected it */
    mu_list future_node;
    sim_waiter on_completed;
    sim_thread *waiting;
    mu_timer cancel_timer;
    sim_loan *lent, *landing;
    muster_tensor into;
    bool cancelled, completed, callback_due, in_callback;
    muster_status status;
    muster_delivery delivery;

    /* At the callee. */
    sim_worker *ran_at, *overtaken_at;
    mu_request *request; /* until it is answered */
    bool in_handler, noticed;
    sim_answer answer;
    sim_letter reply;
};

extern const char *const sim_function_names[];

void sim_ledger_init(void);
void sim_ledger_close(void);

sim_call *sim_ledger_open(sim_thread *thread, int slot, sim_function function, sim_style style);

/* NULL for an id that was never given out. */
sim_call *sim_ledger_find(uint64_t id);

/* Two slots may have a pipe once one has called the other, or been sent a reference to its object.
 */
void sim_ledger_introduce(int a, int b);
bool sim_ledger_have_talked(int a, int b);

/* For messages; valid until the next use. */
const char *sim_ledger_describe(const sim_call *call);

void sim_ledger_dispatched(sim_call *call, sim_worker *callee, mu_request *request);
void sim_ledger_completed(sim_call *call, const muster_error *outcome, const muster_message *reply);

/* This worker's shutdown has returned with the store's verdict. */
void sim_ledger_verdict(const sim_worker *worker);

#endif
