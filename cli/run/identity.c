#include "identity.h"

#include <stdio.h>
#include <unistd.h>

/* The beginnings of the variables by which other launchers give a process its place. They speak of
 * this launcher, so every worker here would take itself for the same process. */
static const char *const outer_variables[] = {
    "OMPI_COMM_WORLD_",      "PMIX_RANK=",
    "PMIX_NAMESPACE=",       "PMI_",
    "MPI_LOCALRANKID=",      "MPI_LOCALNRANKS=",
    "SLURM_PROCID=",         "SLURM_LOCALID=",
    "SLURM_STEP_NUM_TASKS=", "SLURM_STEP_TASKS_PER_NODE=",
};

static bool survey_hosts(mu_roster *roster, int replica) {
    const mu_order *order = roster->order;
    bool *used = calloc((size_t)order->demand.host_count, sizeof *used);
    if (!used)
        return false;
    roster->host_rank = roster->host_count = 0;
    int size = order->placement.world_size;
    for (int i = replica * size; i < (replica + 1) * size; i++) {
        const mu_host *host = order->placement.seats[i].host;
        if (used[host - order->demand.hosts])
            continue;
        used[host - order->demand.hosts] = true;
        roster->host_count++;
        roster->host_rank += host < order->host;
    }
    roster->surveyed = replica + 1;
    free(used);
    return true;
}

bool mu_roster_next(mu_roster *roster, mu_identity *identity) {
    const mu_order *order = roster->order;
    const mu_seat *seat;
    do
        seat = &order->placement.seats[roster->next_seat++];
    while (seat->host != order->host);
    if (roster->surveyed <= seat->replica && !survey_hosts(roster, seat->replica))
        return false;

    *identity = (mu_identity){.seat = seat,
                              .rank = roster->first_rank + seat->rank,
                              .host_rank = roster->host_rank,
                              .host_count = roster->host_count};
    identity->index = mu_order_has_roles(order) ? seat->index : identity->rank;
    int size = 0;
    if (order->demand.replicas > 1)
        size = snprintf(identity->title, sizeof identity->title, "replica%d/", seat->replica);
    snprintf(identity->title + size, sizeof identity->title - (size_t)size, "%s%d",
             seat->role->name, identity->index);
    return true;
}

static bool hide_outer_launcher(mu_environment *environment) {
    for (char **entry = environ; *entry; entry++) {
        for (size_t i = 0; i < sizeof outer_variables / sizeof *outer_variables; i++) {
            if (strncmp(*entry, outer_variables[i], strlen(outer_variables[i])) != 0)
                continue;
            char name[128];
            snprintf(name, sizeof name, "%.*s", (int)strcspn(*entry, "="), *entry);
            if (!mu_environment_set(environment, name, NULL))
                return false;
        }
    }
    return true;
}

static bool set_size(mu_environment *environment, const char *name, int size) {
    return size ? mu_environment_set_number(environment, name, size)
                : mu_environment_set(environment, name, NULL);
}

bool mu_identity_describe_job(mu_environment *environment, const mu_order *order,
                              const mu_hosting *hosting) {
    return hide_outer_launcher(environment) &&
           mu_environment_set(environment, "MUSTER_STORE", hosting->url) &&
           (hosting->by_rank_zero || mu_environment_set(environment, "MUSTER_STORE_HOST", "no")) &&
           mu_environment_set(environment, "MUSTER_JOB", order->job) &&
           mu_environment_set(environment, "MUSTER_NAME", NULL) &&
           mu_environment_set(environment, "MUSTER_ELASTIC", order->world_size ? NULL : "on") &&
           set_size(environment, "MUSTER_WORLD_SIZE", order->world_size) &&
           set_size(environment, "WORLD_SIZE", order->world_size);
}

static bool set_for_replica(mu_environment *environment, const char *name, const char *value,
                            int replica) {
    char *text;
    if (asprintf(&text, "%s.%d", value, replica) < 0)
        return false;
    bool done = mu_environment_set(environment, name, text);
    free(text);
    return done;
}

/* Each replica is a job of its own, and so needs a file of its own if its rank 0 hosts. */
static bool describe_replica(mu_environment *environment, const mu_order *order,
                             const mu_hosting *hosting, int replica) {
    return order->demand.replicas == 1 ||
           (set_for_replica(environment, "MUSTER_JOB", order->job, replica) &&
            (!hosting->by_rank_zero ||
             set_for_replica(environment, "MUSTER_STORE", hosting->url, replica)));
}

static bool describe_resources(mu_environment *environment, const mu_order *order,
                               const mu_seat *seat) {
    if (!mu_environment_set(environment, "MUSTER_CPUS", mu_amount_text(seat->role->cpus)))
        return false;
    if (!mu_order_uses_gpus(order))
        return true;
    char *devices = mu_seat_devices(seat);
    bool done = devices && mu_environment_set(environment, "CUDA_VISIBLE_DEVICES", devices) &&
                mu_environment_set(environment, "MUSTER_GPU_SHARE", mu_amount_text(seat->share));
    free(devices);
    return done;
}

bool mu_identity_describe(mu_environment *environment, const mu_order *order,
                          const mu_hosting *hosting, const mu_identity *identity) {
    const mu_seat *seat = identity->seat;
    bool has_roles = mu_order_has_roles(order);
    const struct {
        const char *name;
        int value;
    } numbers[] = {
        {"MUSTER_RANK", identity->rank},         {"RANK", identity->rank},
        {"MUSTER_ROLE_INDEX", identity->index},  {"ROLE_RANK", identity->index},
        {"MUSTER_LOCAL_RANK", seat->local_rank}, {"LOCAL_RANK", seat->local_rank},
        {"MUSTER_REPLICA", seat->replica},       {"LOCAL_WORLD_SIZE", seat->local_size},
        {"GROUP_RANK", identity->host_rank},     {"GROUP_WORLD_SIZE", identity->host_count},
    };
    for (size_t i = 0; i < sizeof numbers / sizeof *numbers; i++)
        if (!mu_environment_set_number(environment, numbers[i].name, numbers[i].value))
            return false;
    char name[MUSTER_MAX_NAME + 1];
    return mu_environment_set(environment, "MUSTER_ROLE", seat->role->name) &&
           mu_environment_set(environment, "ROLE_NAME", seat->role->name) &&
           set_size(environment, "ROLE_WORLD_SIZE",
                    has_roles ? seat->role->count : order->world_size) &&
           (!has_roles ||
            mu_environment_set(environment, "MUSTER_NAME", mu_seat_name(seat, name))) &&
           describe_replica(environment, order, hosting, seat->replica) &&
           describe_resources(environment, order, seat);
}
