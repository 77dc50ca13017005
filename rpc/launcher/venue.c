#include "rpc/launcher/venue.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "rpc/base/directory.h"
#include "rpc/base/parse.h"
#include "rpc/base/table.h"
#include "rpc/launcher/launcher.h"
#include "rpc/launcher/slurm.h"

#define REMEDY "set MASTER_ADDR and MASTER_PORT, or MUSTER_STORE=tcp://HOST:PORT, to rank 0's host"

/* Every worker of a job must work out the same port, so these can never change. */
enum {
    PORT_DISTANCE = 1013, /* from MASTER_PORT; jobs side by side tend to differ by round numbers */
    FIRST_JOB_PORT = 20000,
    JOB_PORTS = 9001, /* which ends below torchrun's defaults and the ephemeral range */
    PORTS_PER_SLURM_JOB = 97,
};

static bool is_on_one_host(const mu_launcher *launcher) {
    return launcher->kind != MU_LAUNCHER_NONE && launcher->says.local_size == launcher->says.size;
}

/* On one host: through a file that only this user can write. */

static muster_status meet_by_file(mu_settings *settings, const mu_launcher *launcher,
                                  mu_error *error) {
    uint64_t instance = mu_launcher_instance(launcher);
    if (!instance)
        return mu_error_set(error, MUSTER_INVALID,
                            "the launcher (%s) gives its job no id, and cannot be seen in /proc; "
                            "set MUSTER_STORE to tcp://127.0.0.1:PORT",
                            launcher->says.name);
    /* Not TMPDIR, which scripts like to make different for each rank. */
    static const char *const parents[] = {"/tmp", "/dev/shm"};
    for (size_t i = 0; i < mu_countof(parents); i++) {
        char directory[64];
        snprintf(directory, sizeof directory, "%s/muster-meetings-%u", parents[i], geteuid());
        if (!mu_directory_make_private(directory))
            continue;
        settings->store.scheme = MU_URL_FILE;
        snprintf(settings->store.path, sizeof settings->store.path, "%s/%s-%" PRIx64 "-%" PRIx64,
                 directory, launcher->says.name, instance,
                 mu_hash(settings->job, strlen(settings->job)));
        settings->venue = (mu_venue){.is_implied = true, .on_loopback = true};
        return MUSTER_OK;
    }
    return mu_error_set(error, MUSTER_SYSTEM,
                        "cannot have muster-meetings-%u as a private directory in /tmp or "
                        "/dev/shm; set MUSTER_STORE to tcp://127.0.0.1:PORT",
                        geteuid());
}

/* At an address. */

static muster_status read_master_address(mu_endpoint *endpoint, const char *text, mu_error *error) {
    char trimmed[MU_ENDPOINT_TEXT_SIZE];
    if (!mu_text_copy(trimmed, sizeof trimmed, mu_text_trim(text)))
        return mu_error_set(error, MUSTER_INVALID, "MASTER_ADDR is too long for a host's name");
    if (mu_endpoint_parse(endpoint, trimmed, error))
        return mu_error_wrap(error, "MASTER_ADDR");
    if (endpoint->port)
        return mu_error_set(error, MUSTER_INVALID,
                            "MASTER_ADDR: \"%s\" has a port; put that in MASTER_PORT", trimmed);
    return MUSTER_OK;
}

/* Open MPI's own step leaves out the host of its mpirun, where rank 0 is. */
static const char *node_list_variable(const mu_launcher *launcher) {
    if (launcher->kind == MU_LAUNCHER_NONE)
        return NULL;
    if (launcher->kind != MU_LAUNCHER_OPEN_MPI && mu_launcher_variable("SLURM_STEP_NODELIST"))
        return "SLURM_STEP_NODELIST";
    return mu_launcher_variable("SLURM_JOB_NODELIST") ? "SLURM_JOB_NODELIST" : NULL;
}

static muster_status read_first_node(mu_endpoint *endpoint, const char *variable, int rank,
                                     mu_error *error) {
    const char *list = mu_launcher_variable(variable);
    char host[sizeof endpoint->host];
    if (!mu_slurm_first_host(list, host, sizeof host) || mu_endpoint_parse(endpoint, host, error))
        return mu_error_set(error, MUSTER_INVALID, "%s: \"%.200s\" is no list of hosts; " REMEDY,
                            variable, list);
    const char *here = mu_launcher_variable("SLURMD_NODENAME");
    if (rank == 0 && here && strcmp(here, host) != 0)
        return mu_error_set(error, MUSTER_INVALID,
                            "rank 0 runs on %.200s, but the others look for it on %s, the first "
                            "host in %s; " REMEDY,
                            here, host, variable);
    return MUSTER_OK;
}

/* Steps and jobs that are close in number never share a port. 0 if the job has no id. */
static muster_status choose_job_port(int *port, const mu_launcher *launcher, mu_error *error) {
    const char *id = launcher->says.job;
    bool by_own_id = *id && launcher->kind != MU_LAUNCHER_SLURM;
    int job = -1, step = 0;
    if (!by_own_id && mu_launcher_number("SLURM_JOB_ID", 0, INT_MAX, &job, error))
        return error->status;
    mu_parse_integer(mu_text_trim(mu_launcher_variable("SLURM_STEP_ID")), INT_MAX, &step);
    uint64_t number =
        by_own_id ? mu_hash(id, strlen(id)) : (uint64_t)job * PORTS_PER_SLURM_JOB + (uint64_t)step;
    *port = by_own_id || job >= 0 ? FIRST_JOB_PORT + (int)(number % JOB_PORTS) : 0;
    return MUSTER_OK;
}

static bool torchrun_serves_master_port(void) {
    const char *value = mu_launcher_variable("TORCHELASTIC_USE_AGENT_STORE");
    return value && strcmp(value, "True") == 0;
}

static muster_status choose_port(mu_settings *settings, const mu_launcher *launcher,
                                 mu_error *error) {
    int *port = &settings->store.endpoint.port, master = 0;
    if (mu_launcher_number("MASTER_PORT", 1, 65535, &master, error))
        return error->status;
    bool is_served = master && torchrun_serves_master_port();
    if (settings->master.port && settings->master.port != master) {
        master = settings->master.port;
        is_served = false;
    }
    settings->venue = (mu_venue){.is_implied = true, .master_port = master};
    if (is_served)
        settings->venue.on_loopback = is_on_one_host(launcher);
    else if (master)
        *port = master + (master + PORT_DISTANCE <= 65535 ? PORT_DISTANCE : -PORT_DISTANCE);
    else if (choose_job_port(port, launcher, error))
        return error->status;
    else if (!*port)
        return mu_error_set(error, MUSTER_INVALID,
                            "the job is to meet on %s, but there is no port; set MASTER_PORT",
                            settings->store.endpoint.host);
    return MUSTER_OK;
}

/* Leaves the settings alone if there is no launcher, no master and no MASTER_ADDR. */
static muster_status choose_place(mu_settings *settings, const mu_launcher *launcher, int rank,
                                  mu_error *error) {
    if (settings->master.port) {
        memcpy(settings->store.endpoint.host, settings->master.host, sizeof settings->master.host);
        return choose_port(settings, launcher, error);
    }
    const char *master = mu_launcher_variable("MASTER_ADDR");
    bool of_outer_job = torchrun_serves_master_port() && launcher->kind != MU_LAUNCHER_TORCHRUN &&
                        launcher->kind != MU_LAUNCHER_ENVIRONMENT;
    if (is_on_one_host(launcher) &&
        (!master || !mu_launcher_variable("MASTER_PORT") || of_outer_job))
        return meet_by_file(settings, launcher, error);
    const char *nodes = node_list_variable(launcher);
    if (master || nodes) {
        mu_endpoint *endpoint = &settings->store.endpoint;
        muster_status status = master ? read_master_address(endpoint, master, error)
                                      : read_first_node(endpoint, nodes, rank, error);
        return status ? status : choose_port(settings, launcher, error);
    }
    if (launcher->kind == MU_LAUNCHER_NONE)
        return MUSTER_OK;
    return mu_error_set(error, MUSTER_INVALID,
                        "the launcher (%s) started %d processes, %s, and gives no address to meet "
                        "at; " REMEDY,
                        launcher->says.name, launcher->says.size,
                        launcher->says.local_size ? "on several hosts"
                                                  : "perhaps on several hosts");
}

static void adopt_job(mu_settings *settings, const mu_launcher *launcher) {
    if (!*settings->job)
        mu_name_copy(settings->job, launcher->says.job);
}

static void adopt_identity(mu_settings *settings, muster_options *merged,
                           const mu_launcher *launcher) {
    const muster_launcher *says = &launcher->says;
    merged->world_size = says->size;
    if (!merged->rank.set)
        merged->rank = (muster_optional_int)MUSTER_SET(says->rank);
    if (!merged->local_rank.set && says->local_rank >= 0)
        merged->local_rank = (muster_optional_int)MUSTER_SET(says->local_rank);
    adopt_job(settings, launcher);

    /* torchrun --role, where "default" is none. */
    const char *role = mu_launcher_variable("ROLE_NAME");
    mu_error ignored;
    if (launcher->kind != MU_LAUNCHER_TORCHRUN || *settings->role || !role ||
        strcmp(role, "default") == 0 || mu_name_check("role", role, &ignored))
        return;
    mu_name_copy(settings->role, role);
    if (!merged->role_index.set)
        merged->role_index.set = mu_parse_integer(mu_text_trim(mu_launcher_variable("ROLE_RANK")),
                                                  MU_MAX_WORLD_SIZE - 1, &merged->role_index.value);
}

muster_status mu_venue_of_workers(mu_settings *settings, muster_options *merged, mu_error *error) {
    bool has_store = settings->store.scheme != MU_URL_NONE;
    bool elastic = merged->elastic == MUSTER_ON;
    int size = elastic ? 0 : merged->world_size;
    if (size == 1 || (has_store && (elastic || (size && merged->rank.set))))
        return MUSTER_OK;

    mu_launcher launcher;
    if (mu_launcher_read(&launcher, size, error))
        return error->status;
    if (size && size != launcher.says.size)
        launcher = MU_NO_LAUNCHER; /* what it started is some other job, or a part of this one */
    if (launcher.kind != MU_LAUNCHER_NONE)
        adopt_identity(settings, merged, &launcher);
    if (merged->elastic == MUSTER_AUTO && !merged->world_size &&
        (has_store || settings->master.port || mu_launcher_variable("MASTER_ADDR"))) {
        merged->elastic = MUSTER_ON;
        elastic = true;
    }
    if (has_store || (merged->world_size <= 1 && !elastic))
        return MUSTER_OK;
    return choose_place(settings, &launcher, merged->rank.set ? merged->rank.value : -1, error);
}

muster_status mu_venue_of_launched(mu_settings *settings, muster_options *merged, mu_error *error) {
    mu_launcher launcher;
    if (mu_launcher_read(&launcher, 0, error))
        return error->status;
    settings->rank = launcher.says.rank;
    settings->world_size = launcher.says.size;
    settings->store_host = merged->store_host;
    adopt_job(settings, &launcher);
    if (settings->store.scheme != MU_URL_NONE || settings->world_size == 1)
        return MUSTER_OK;
    return choose_place(settings, &launcher, settings->rank, error);
}
