/* What an agent has done since it was made. */
#ifndef MUSTER_COUNTERS_H
#define MUSTER_COUNTERS_H

#include <muster/agent.h>

typedef struct muster_counters {
    uint64_t pipes_open;     /* now */
    uint64_t pipes_peak;     /* the most that were open at once */
    uint64_t pipes_dialled;  /* established from this end, so a job's sum counts each pipe once */
    uint64_t pipes_accepted; /* established from the other end */
    uint64_t pipes_shm;      /* of those dialled and accepted, the same-host ones */
    uint64_t pipes_evicted;  /* closed from this end, to make room or for idleness */
    uint64_t pipes_broken;   /* lost with calls or requests in progress */
    uint64_t calls_started;
    uint64_t calls_failed;
    uint64_t requests_served; /* handed to a handler */
    uint64_t bytes_sent;      /* over pipes, framing included */
    uint64_t bytes_received;
    uint64_t store_operations; /* heartbeats and progress reports aside */
    uint64_t store_bytes;      /* of those operations, both ways */
    uint64_t threads;          /* the agent's own, now */
    uint64_t reserved[17];
} muster_counters;

/* Does not block, and works until the agent is freed. */
MUSTER_API void muster_counters_read(muster_agent *agent, muster_counters *counters);

#endif
