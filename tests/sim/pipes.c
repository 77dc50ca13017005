#include "tests/sim/pipes.h"

#include "rpc/core/pipe.h"
#include "tests/sim/ledger.h"
#include "tests/sim/network.h"

static const mu_peer *peer_of(const sim_worker *worker, int slot) {
    return worker->stage == SIM_GONE ? NULL : mu_peer_find(&worker->core, sim_slot_name(slot));
}

void sim_pipes_admit(const sim_link *link) {
    const sim_worker *worker = sim_worker_of(link->host);
    int slot = link->other->slot;
    sim_require(link->listener->links <= sim_plan.max_pipes, "promise 8 (bounded pool)",
                "%s holds %d links, and its limit is %d", worker->host.name, link->listener->links,
                sim_plan.max_pipes);
    if (!link->dialled)
        return;
    sim_require(sim_plan.mesh || sim_ledger_have_talked(link->slot, slot),
                "promise 1 (sparse cost)", "%s dialled %s, and neither has called the other",
                worker->host.name, sim_slot_name(slot));
    const mu_peer *there = peer_of(worker, slot);
    const mu_peer *back = peer_of(sim_workers[slot], link->slot);
    sim_totals[SIM_DIAL_BACKS] += there->reply_bytes && !there->unsent_bytes;
    sim_totals[SIM_CROSSED_DIALS] += back && back->dial;
}

static bool is_established(const mu_pipe *pipe) {
    return pipe->state >= MU_PIPE_OPEN;
}

/* No end of another connection between the same two processes may be established at this one's
 * host; nor at the other, for then each would be talking on a pipe that the other is not. */
static void check_alone(const sim_link *link, const sim_host *at) {
    const sim_host *far = at == link->host ? link->other->host : link->host;
    mu_list_each (node, &at->links) {
        const sim_link *rival = mu_container(node, sim_link, node);
        sim_require(!rival->listener || rival->id == link->id || rival->other->host != far ||
                        !is_established(rival->link.owner),
                    "promise 2 (one pipe a pair)",
                    "%s uses link %d to %s while link %d is established at %s", link->host->name,
                    link->id, link->other->host->name, rival->id, at->name);
    }
}

void sim_pipes_inspect(sim_link *link) {
    const mu_pipe *pipe = link->link.owner;
    if (!link->listener || !is_established(pipe))
        return;
    sim_totals[SIM_PARKINGS] += !mu_list_empty(&pipe->peer->parked);
    if (link->inspected)
        return;
    link->inspected = true;
    check_alone(link, link->host);
    check_alone(link, link->other->host);
}
