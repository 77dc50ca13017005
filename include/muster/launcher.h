/* The launcher that started this process: torchrun, an mpirun or srun. An agent consults it
 * unasked. This header is for programs that start workers themselves, one on each host. */
#ifndef MUSTER_LAUNCHER_H
#define MUSTER_LAUNCHER_H

#include <muster/job.h>
#include <muster/store.h>
#include <muster/store_server.h>

typedef struct muster_launcher {
    /* Static: "torchrun", "openmpi", "mpich", "slurm", or "environment" for RANK and WORLD_SIZE
     * alone. NULL if there is no launcher; this is then process 0 of 1. */
    const char *name;
    int rank, size;
    int local_rank, local_size;    /* on this host; -1 and 0 if the launcher does not say */
    char job[MUSTER_MAX_NAME + 1]; /* the same in all its processes; "" if it has no id */
    uint64_t reserved[16];
} muster_launcher;

/* Reports what the innermost launcher says, whatever the MUSTER_ variables do. Does not block.
 * Fails with MUSTER_INVALID if the launcher's variables make no sense. */
MUSTER_API muster_status muster_launcher_read(muster_launcher *launcher);

/* As muster_store_connect(), for all the launcher's processes together: they find a store the way
 * that agents do, and the launcher's rank 0 hosts it. The options' job, else MUSTER_JOB, else the
 * launcher's, must be the same in all. muster_store_free() stops a hosted store at once, so drain
 * that first. NULL on failure. */
MUSTER_API muster_store *muster_launcher_meet(const muster_options *options);

/* The server that this session hosts and owns, or NULL. */
MUSTER_API muster_store_server *muster_store_hosted(const muster_store *store);

#endif
