#include "rpc/core/visitor.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

#include "proto/pipe.pb-c.h"
#include "rpc/core/call.h"
#include "rpc/core/pipe.h"
#include "rpc/core/request.h"

#define REDIAL_GRACE (10 * MU_SECOND)

enum {
    MAX_LISTED_CALLS = 64
};

typedef struct call_list {
    Mu__Pipe__Report__Call each[MAX_LISTED_CALLS], *pointers[MAX_LISTED_CALLS];
    size_t count;
    uint64_t total;
} call_list;

void mu_visitor_name(mu_name name, uint64_t incarnation) {
    snprintf(name, sizeof(mu_name), "muster.visitor.%016" PRIx64, incarnation);
}

/* A worker that owes nothing forgets its visitor, and with it the credit that was due. */
void mu_visitor_pipe_closed(mu_peer *worker) {
    mu_error why;
    mu_error_set(&why, MUSTER_DISCONNECTED, "the pipe to worker \"%s\" closed", worker->name);
    if (mu_list_empty(&worker->sent))
        mu_peer_restart(worker, worker->conversation + 1, &why);
    else
        worker->wants_pipe = true;
}

mu_peer *mu_visitor_admit(mu_core *core, uint64_t incarnation, mu_error *error) {
    mu_name name;
    mu_visitor_name(name, incarnation);
    mu_peer *peer = mu_peer_get(core, name);
    if (!peer) {
        mu_error_no_memory(error);
        return NULL;
    }
    if (!peer->is_visitor && (peer->state != MU_PEER_UNKNOWN || peer->lookup.id)) {
        mu_error_set(error, MUSTER_CONFLICT, "a worker has this visitor's name");
        return NULL;
    }
    peer->is_visitor = true;
    peer->state = MU_PEER_LIVE;
    peer->rank = -1;
    peer->incarnation = incarnation;
    return peer;
}

/* If it comes back, the new conversation tells it that its calls are lost. */
static void dismiss(mu_peer *visitor) {
    mu_error why;
    mu_error_set(&why, MUSTER_DISCONNECTED, "\"%s\" has gone", visitor->name);
    visitor->was_cut_off = mu_peer_engaged(visitor);
    visitor->conversation += visitor->was_cut_off;
    mu_peer_end_incarnation(visitor, &why, MUSTER_MAY_HAVE_RUN);
}

void mu_visitor_miss(mu_peer *visitor) {
    if (!mu_peer_engaged(visitor) || (visitor->dial_failures && !visitor->retry.armed)) {
        dismiss(visitor);
    } else if (!visitor->dial_failures) {
        visitor->dial_failures = 1;
        mu_timer_start(visitor->core->host.agenda, &visitor->retry, REDIAL_GRACE);
    }
}

void mu_visitor_dismiss_all(mu_core *core) {
    mu_peer_each (peer, core)
        if (peer->is_visitor && peer->state == MU_PEER_LIVE)
            dismiss(peer);
}

/* The report. */

static void list_call(call_list *list, const mu_peer *peer, const char *function, const char *stage,
                      double seconds) {
    list->total++;
    if (list->count == MAX_LISTED_CALLS)
        return;
    Mu__Pipe__Report__Call *call = list->pointers[list->count] = &list->each[list->count];
    list->count++;
    mu__pipe__report__call__init(call);
    call->peer = (char *)peer->name;
    call->function = (char *)function;
    call->stage = (char *)stage;
    call->seconds = seconds;
}

static void list_calls(call_list *list, const mu_peer *peer) {
    const mu_list *stages[] = {&peer->sent, &peer->cut, &peer->queued,
                               &peer->credit[MU_RESERVE].waiting, &peer->credit[MU_WINDOW].waiting};
    for (size_t i = 0; i < mu_countof(stages); i++) {
        mu_list_each (node, stages[i]) {
            const mu_call *call = mu_call_of(node);
            mu_time age = mu_core_now(peer->core) - call->started;
            list_call(list, peer, call->function, call->outgoing ? "waiting" : "sent",
                      age > 0 ? mu_time_seconds(age) : 0);
        }
    }
}

static void list_requests(call_list *list, const mu_peer *peer) {
    mu_list_each (node, &peer->requests) {
        const mu_request *request = mu_container(node, mu_request, node);
        if (request->counted && request->function)
            list_call(list, peer, request->function->name,
                      request->stage < MU_REQUEST_RUNNING    ? "queued"
                      : request->stage == MU_REQUEST_RUNNING ? "running"
                                                             : "deferred",
                      -1);
    }
}

static const char *name_state(const mu_core *core) {
    if (!core->join.done.happened)
        return "joining";
    if (core->state == MU_CORE_MEMBER)
        return "running";
    return core->state == MU_CORE_SHUTTING_DOWN ? "in_shutdown" : "leaving";
}

static void describe_pipe(Mu__Pipe__Report__Pipe *entry, const mu_pipe *pipe) {
    bool grpc = pipe->core->host.settings->transport == MUSTER_TRANSPORT_GRPC;
    mu__pipe__report__pipe__init(entry);
    entry->peer = pipe->peer->name;
    entry->transport = (char *)(pipe->link->same_host ? "shm" : grpc ? "grpc" : "tcp");
}

static void *pack(const mu_core *core, Mu__Pipe__Report__Pipe *pipes,
                  Mu__Pipe__Report__Pipe **pointers, size_t *size) {
    Mu__Pipe__Report report = MU__PIPE__REPORT__INIT;
    call_list calls = {0};
    call_list requests = {0};
    report.pipes = pointers;
    mu_peer_each (peer, core) {
        list_calls(&calls, peer);
        list_requests(&requests, peer);
        if (peer->pipe && peer->pipe->counted && peer->pipe->state >= MU_PIPE_OPEN) {
            pointers[report.n_pipes] = &pipes[report.n_pipes];
            describe_pipe(pointers[report.n_pipes++], peer->pipe);
        }
    }
    report.state = (char *)name_state(core);
    report.calls = calls.pointers;
    report.n_calls = calls.count;
    report.calls_in_progress = calls.total;
    report.requests = requests.pointers;
    report.n_requests = requests.count;
    report.requests_in_progress = requests.total;
    report.calls_started = core->counters.calls_started;
    report.calls_failed = core->counters.calls_failed;
    report.requests_served = core->counters.requests_served;
    report.bytes_sent = core->counters.bytes_sent;
    report.bytes_received = core->counters.bytes_received;
    uint8_t *bytes = malloc(mu__pipe__report__get_packed_size(&report));
    if (bytes)
        *size = mu__pipe__report__pack(&report, bytes);
    return bytes;
}

void *mu_visitor_report(const mu_core *core, size_t *size) {
    Mu__Pipe__Report__Pipe *pipes = malloc(core->peers.count * sizeof *pipes);
    Mu__Pipe__Report__Pipe **pointers = malloc(core->peers.count * sizeof(void *));
    void *bytes = pipes && pointers ? pack(core, pipes, pointers, size) : NULL;
    free(pipes);
    free(pointers);
    return bytes;
}
