#include "rpc/launcher/launcher.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "rpc/base/parse.h"
#include "rpc/base/settings.h"
#include "rpc/base/table.h"
#include "rpc/launcher/ancestry.h"
#include "rpc/launcher/slurm.h"

/* A launcher's variables. It is present if `rank` and `witness` are both set. */
typedef struct dialect {
    const char *name;
    const char *rank, *witness, *size, *local_rank, *local_size, *job;
    const char *starter; /* the process that starts the workers, where its name is its own */
} dialect;

static const dialect dialects[MU_LAUNCHER_NONE] = {
    [MU_LAUNCHER_TORCHRUN] = {"torchrun", "RANK", "TORCHELASTIC_RUN_ID", "WORLD_SIZE", "LOCAL_RANK",
                              "LOCAL_WORLD_SIZE", .job = "TORCHELASTIC_RUN_ID"},
    [MU_LAUNCHER_OPEN_MPI] = {"openmpi", "OMPI_COMM_WORLD_RANK", "OMPI_COMM_WORLD_SIZE",
                              "OMPI_COMM_WORLD_SIZE", "OMPI_COMM_WORLD_LOCAL_RANK",
                              "OMPI_COMM_WORLD_LOCAL_SIZE", .job = "PMIX_NAMESPACE"},
    [MU_LAUNCHER_MPICH] = {"mpich", "PMI_RANK", "PMI_SIZE", "PMI_SIZE", "MPI_LOCALRANKID",
                           "MPI_LOCALNRANKS", .starter = "hydra_pmi_proxy"},
    [MU_LAUNCHER_MPICH_BY_PORT] = {"mpich", "PMI_ID", "PMI_PORT", NULL, "MPI_LOCALRANKID",
                                   "MPI_LOCALNRANKS", .starter = "hydra_pmi_proxy"},
    [MU_LAUNCHER_ENVIRONMENT] = {"environment", "RANK", "WORLD_SIZE", "WORLD_SIZE", "LOCAL_RANK",
                                 "LOCAL_WORLD_SIZE", .job = NULL},
    /* A batch script has SLURM_PROCID and SLURM_NTASKS too, but belongs to no step. */
    [MU_LAUNCHER_SLURM] = {"slurm", "SLURM_PROCID", "SLURM_STEP_NUM_TASKS", "SLURM_STEP_NUM_TASKS",
                           "SLURM_LOCALID", .starter = "slurmstepd"},
};

const char *mu_launcher_variable(const char *name) {
    mu_text text = mu_text_trim(name ? getenv(name) : NULL);
    return text.size ? text.start : NULL;
}

muster_status mu_launcher_number(const char *name, int lowest, int highest, int *value,
                                 mu_error *error) {
    const char *text = mu_launcher_variable(name);
    if (!text || (mu_parse_integer(mu_text_trim(text), highest, value) && *value >= lowest))
        return MUSTER_OK;
    return mu_error_set(error, MUSTER_INVALID,
                        "%s: \"%.64s\" is not valid; use a whole number from %d to %d, or unset it",
                        name, text, lowest, highest);
}

/* Choosing the innermost. */

/* A script that was submitted from a step inherits that step's variables. */
static bool is_in_batch_script(void) {
    const char *environment = mu_launcher_variable("ENVIRONMENT");
    if (!environment || strcmp(environment, "BATCH") != 0)
        return false;
    for (mu_process above = {0}; mu_ancestor_next(&above);)
        if (strcmp(above.name, dialects[MU_LAUNCHER_SLURM].starter) == 0)
            return mu_ancestor_title_has(&above, ".batch]");
    return false;
}

/* The shell of salloc is a step of its own kind, with an id that no int holds. */
static bool is_in_step_of_srun(void) {
    const char *step = mu_launcher_variable("SLURM_STEP_ID");
    return (!step || mu_parse_integer(mu_text_trim(step), INT_MAX, &(int){0})) &&
           !is_in_batch_script();
}

static bool is_present(mu_launcher_kind kind) {
    return mu_launcher_variable(dialects[kind].rank) &&
           mu_launcher_variable(dialects[kind].witness) &&
           (kind != MU_LAUNCHER_SLURM || is_in_step_of_srun());
}

static bool same_value(const char *a, const char *b) {
    const char *first = mu_launcher_variable(a), *second = mu_launcher_variable(b);
    return first && second && strcmp(first, second) == 0;
}

/* A script that copies a launcher's rank into RANK is no launcher, and nor is srun's own PMI. */
static bool is_echo(mu_launcher_kind kind) {
    const dialect *own = &dialects[kind];
    if (kind != MU_LAUNCHER_ENVIRONMENT &&
        (kind != MU_LAUNCHER_MPICH || mu_launcher_variable(own->local_size)))
        return false;
    for (mu_launcher_kind other = 0; other < MU_LAUNCHER_NONE; other++)
        if (other != kind && other != MU_LAUNCHER_ENVIRONMENT && is_present(other) &&
            same_value(own->rank, dialects[other].rank) &&
            same_value(own->size, dialects[other].size))
            return true;
    return false;
}

/* Walks up to the nearest process that is one of these launchers: known by its name, or because it
 * did not inherit what it gave us. Without one, `starter` is zeroed and the first is chosen. */
static mu_launcher_kind find_starter(const mu_launcher_kind *kinds, size_t count,
                                     mu_process *starter) {
    for (*starter = (mu_process){0}; mu_ancestor_next(starter);) {
        for (size_t i = 0; i < count; i++)
            if (dialects[kinds[i]].starter && !strcmp(dialects[kinds[i]].starter, starter->name))
                return kinds[i];
        for (size_t i = 0; i < count; i++)
            if (!mu_ancestor_shares(starter, dialects[kinds[i]].rank) ||
                !mu_ancestor_shares(starter, dialects[kinds[i]].witness))
                return kinds[i];
    }
    *starter = (mu_process){0};
    return kinds[0];
}

static mu_launcher_kind innermost(void) {
    mu_launcher_kind kinds[MU_LAUNCHER_NONE];
    size_t count = 0;
    for (mu_launcher_kind kind = 0; kind < MU_LAUNCHER_NONE; kind++)
        if (is_present(kind) && !is_echo(kind))
            kinds[count++] = kind;
    if (count > 1)
        return find_starter(kinds, count, &(mu_process){0});
    return count ? kinds[0] : MU_LAUNCHER_NONE;
}

/* Reading it. */

static uint64_t hash_of(const char *text) {
    return text ? mu_hash(text, strlen(text)) : 0;
}

/* "none" is what torchrun says when it has no id. */
static void read_job(muster_launcher *says, const char *id) {
    mu_error error;
    if (!id || strcmp(id, "none") == 0)
        return;
    if (mu_name_check("job", id, &error) == MUSTER_OK)
        mu_name_copy(says->job, id);
    else
        snprintf(says->job, sizeof says->job, "%s-%016" PRIx64, says->name, hash_of(id));
}

static muster_status read_step(muster_launcher *says, mu_error *error) {
    int job = -1, step = 0, node = 0, nodes = 0;
    if (mu_launcher_number("SLURM_JOB_ID", 0, INT_MAX, &job, error) ||
        mu_launcher_number("SLURM_STEP_ID", 0, INT_MAX, &step, error) ||
        mu_launcher_number("SLURM_NODEID", 0, INT_MAX, &node, error) ||
        mu_launcher_number("SLURM_STEP_NUM_NODES", 1, INT_MAX, &nodes, error))
        return error->status;
    if (job >= 0)
        snprintf(says->job, sizeof says->job, "%d.%d", job, step);
    const char *tasks = mu_launcher_variable("SLURM_STEP_TASKS_PER_NODE");
    says->local_size = nodes == 1 ? says->size : mu_slurm_tasks_on_node(tasks ? tasks : "", node);
    return MUSTER_OK;
}

muster_status mu_launcher_read(mu_launcher *launcher, int known_size, mu_error *error) {
    *launcher = MU_NO_LAUNCHER;
    mu_launcher_kind kind = innermost();
    if (kind == MU_LAUNCHER_NONE)
        return MUSTER_OK;
    const dialect *own = &dialects[kind];
    *launcher = (mu_launcher){kind, {.name = own->name, .size = known_size, .local_rank = -1}};
    muster_launcher *says = &launcher->says;
    if (!mu_launcher_variable(own->size) && !known_size)
        return mu_error_set(error, MUSTER_INVALID,
                            "%s and %s are set, but the launcher gives no size; set "
                            "MUSTER_WORLD_SIZE to the number of workers",
                            own->rank, own->witness);
    if (mu_launcher_number(own->size, 1, MU_MAX_WORLD_SIZE, &says->size, error) ||
        mu_launcher_number(own->rank, 0, says->size - 1, &says->rank, error) ||
        mu_launcher_number(own->local_rank, 0, MU_MAX_WORLD_SIZE - 1, &says->local_rank, error) ||
        mu_launcher_number(own->local_size, 1, MU_MAX_WORLD_SIZE, &says->local_size, error))
        return error->status;
    read_job(says, mu_launcher_variable(own->job));
    return kind == MU_LAUNCHER_SLURM ? read_step(says, error) : MUSTER_OK;
}

uint64_t mu_launcher_instance(const mu_launcher *launcher) {
    /* Open MPI 4 has 16 bits of id for all the mpiruns of a host, but a directory for each. */
    bool open_mpi = launcher->kind == MU_LAUNCHER_OPEN_MPI;
    if (*launcher->says.job)
        return hash_of(launcher->says.job) ^
               hash_of(open_mpi ? getenv("PMIX_SERVER_TMPDIR") : NULL);
    mu_process starter;
    find_starter(&launcher->kind, 1, &starter);
    return starter.started << 24 | (uint64_t)starter.pid;
}

muster_status muster_launcher_read(muster_launcher *launcher) {
    if (!launcher)
        return mu_fail(MUSTER_INVALID, "muster_launcher_read() has nowhere to put its result");
    mu_launcher found;
    mu_error error;
    if (mu_launcher_read(&found, 0, &error))
        return mu_report(&error);
    *launcher = found.says;
    return MUSTER_OK;
}
