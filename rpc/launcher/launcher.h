/* Which launcher started this process, and what its variables say. Reads the environment, and /proc
 * only where that is ambiguous. Keeps no state: any thread may call it. */
#ifndef MU_LAUNCHER_LAUNCHER_H
#define MU_LAUNCHER_LAUNCHER_H

#include <muster/launcher.h>

#include "rpc/base/error.h"

/* Where nothing else decides, the earlier is taken to run inside the later. */
typedef enum mu_launcher_kind {
    MU_LAUNCHER_TORCHRUN,
    MU_LAUNCHER_OPEN_MPI,
    MU_LAUNCHER_MPICH,
    MU_LAUNCHER_MPICH_BY_PORT, /* mpirun -pmi-port, which gives no size */
    MU_LAUNCHER_ENVIRONMENT,
    MU_LAUNCHER_SLURM,
    MU_LAUNCHER_NONE,
} mu_launcher_kind;

typedef struct mu_launcher {
    mu_launcher_kind kind;
    muster_launcher says;
} mu_launcher;

#define MU_NO_LAUNCHER ((mu_launcher){MU_LAUNCHER_NONE, {.size = 1, .local_size = 1}})

/* `known_size`, which may be 0, serves where a launcher gives none. */
muster_status mu_launcher_read(mu_launcher *launcher, int known_size, mu_error *error);

/* The same in a launcher's processes on this host, and different in any other launcher's. 0 if
 * there is no telling. */
uint64_t mu_launcher_instance(const mu_launcher *launcher);

/* NULL if the variable is unset or blank. */
const char *mu_launcher_variable(const char *name);

/* Leaves `value` alone if `name` is NULL or the variable unset. */
muster_status mu_launcher_number(const char *name, int lowest, int highest, int *value,
                                 mu_error *error);

#endif
