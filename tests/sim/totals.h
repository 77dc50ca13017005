/* How often each interesting thing happened, over all runs: an invariant that held because nothing
 * put it to the test proves nothing. */
#ifndef SIM_TOTALS_H
#define SIM_TOTALS_H

#include <stdbool.h>
#include <stdint.h>

#include <muster/error.h>

#define SIM_TOTAL_MAP(X)                                                                           \
    X(TURNS, "turns")                                                                              \
    X(WORKERS, "workers")                                                                          \
    X(QUIET_JOBS, "quiet jobs")                                                                    \
    X(MESHES, "meshes")                                                                            \
    X(ELASTIC_JOBS, "elastic jobs")                                                                \
    X(BARRIERS, "barriers passed")                                                                 \
    X(FAILED_BARRIERS, "barriers failed")                                                          \
    X(FAILED_JOINS, "joins failed")                                                                \
    X(CALLS, "calls")                                                                              \
    X(SELF_CALLS, "calls to oneself")                                                              \
    X(NESTED_CALLS, "nested calls")                                                                \
    X(CALLBACKS, "callbacks")                                                                      \
    X(DEFERRALS, "deferred replies")                                                               \
    X(NOTICES, "cancel notices")                                                                   \
    X(RELEASES, "releases")                                                                        \
    X(STREAMS, "streamed messages")                                                                \
    X(ABORTED_STREAMS, "aborted streams")                                                          \
    X(CREDIT_WAITS, "credit waits")                                                                \
    X(SLOWED_SENDERS, "slowed senders")                                                            \
    X(PARKINGS, "transfers with requests parked")                                                  \
    X(SHUTDOWN_CALLS, "calls made in shutdown")                                                    \
    X(HELD_CALLS, "calls held by a vote")                                                          \
    X(PIPES, "pipes")                                                                              \
    X(CROSSED_DIALS, "crossed dials")                                                              \
    X(DIAL_BACKS, "dial-backs")                                                                    \
    X(EVICTIONS, "evictions")                                                                      \
    X(FULL_BACKLOGS, "full backlogs")                                                              \
    X(SHORTAGES, "port or descriptor shortages")                                                   \
    X(BROKEN_PIPES, "broken pipes")                                                                \
    X(KILLS, "kills")                                                                              \
    X(FREEZES, "freezes")                                                                          \
    X(EXPULSIONS, "expulsions")                                                                    \
    X(CUTS, "cut connections")                                                                     \
    X(PARTITIONS, "partitions")                                                                    \
    X(REJOINS, "rejoins")                                                                          \
    X(LEAVES, "leaves")                                                                            \
    X(ABORTS, "immediate shutdowns")                                                               \
    X(STORE_LOSSES, "stores lost")                                                                 \
    X(ROSTER_EVENTS, "membership events")                                                          \
    X(FORWARDS, "references forwarded")                                                            \
    X(EARLY_EXPORTS, "references sent before they were ready")                                     \
    X(DROPPED_OBJECTS, "objects freed with their last reference")                                  \
    X(ORPHANED_OBJECTS, "objects freed by a holder's end")                                         \
    X(OBJECTS_AT_END, "objects freed by their owner's end")

typedef enum sim_total {
#define SIM_TOTAL_ENUMERATOR(name, text) SIM_##name,
    SIM_TOTAL_MAP(SIM_TOTAL_ENUMERATOR)
#undef SIM_TOTAL_ENUMERATOR
    SIM_TOTAL_COUNT
} sim_total;

extern uint64_t sim_totals[SIM_TOTAL_COUNT];
extern uint64_t sim_outcomes[MUSTER_SHUT_DOWN + 1]; /* of calls */

/* False if any of them is zero. */
bool sim_totals_print(void);

#endif
