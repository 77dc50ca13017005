#include "flags.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>

#include "../allocate.h"
#include "hosts.h"
#include "machine.h"
#include "roles.h"

#define REFUSE(...) mu_command_refuse(flags->command, __VA_ARGS__)

static void append(mu_placement_flags *flags, const char **list, int *count, const char *value) {
    if (*count == MU_MAX_ROLES)
        REFUSE("a job has at most %d roles", MU_MAX_ROLES);
    list[(*count)++] = value;
}

bool mu_placement_flags_take(mu_placement_flags *flags, int flag, const char *value) {
    switch (flag) {
    case 'n':
        if (!flags->workers)
            append(flags, flags->roles, &flags->role_count, NULL);
        flags->workers = value;
        return true;
    case MU_FLAG_ROLE:
        append(flags, flags->roles, &flags->role_count, value);
        return true;
    case MU_FLAG_COMMAND:
        append(flags, flags->commands, &flags->command_count, value);
        return true;
    case 'H':
    case MU_FLAG_HOSTFILE:
        if (flags->hosts || flags->hostfile)
            REFUSE("the hosts are given twice; give one -H or one --hostfile");
        *(flag == 'H' ? &flags->hosts : &flags->hostfile) = value;
        return true;
    case MU_FLAG_REPLICAS:
        flags->replicas = value;
        return true;
    case MU_FLAG_POLICY:
        flags->policy = value;
        return true;
    default:
        return false;
    }
}

static bool read_count(const char *flag, const char *text, int *count, mu_refusal *refusal) {
    return !text || mu_count_parse(text, 1, MU_MAX_SEATS, count) ||
           mu_refuse(refusal, "%s: \"%s\" is not valid; use a whole number from 1 to %d", flag,
                     text, MU_MAX_SEATS);
}

static bool read_roles(const mu_placement_flags *flags, mu_demand *demand, mu_refusal *refusal) {
    if (!flags->role_count)
        return mu_refuse(refusal, "the number of workers is missing; give -n N or --role "
                                  "NAME:COUNT before the program");
    int workers = 0;
    if (!read_count("-n", flags->workers, &workers, refusal))
        return false;
    char plain[32];
    snprintf(plain, sizeof plain, "worker:%d", workers);
    const char *texts[MU_MAX_ROLES];
    for (int i = 0; i < flags->role_count; i++)
        texts[i] = flags->roles[i] ? flags->roles[i] : plain;
    bool valid = mu_roles_parse(demand, texts, flags->role_count, refusal);
    for (int i = 0; valid && i < flags->command_count; i++)
        valid = mu_roles_set_command(demand, flags->commands[i], refusal);
    return valid;
}

static bool read_replicas(const char *text, mu_demand *demand, mu_refusal *refusal) {
    if (!read_count("--replicas", text, &demand->replicas, refusal))
        return false;
    int64_t total = (int64_t)mu_demand_world_size(demand) * demand->replicas;
    return total <= MU_MAX_SEATS ||
           mu_refuse(refusal, "these are %" PRId64 " workers in all; the most is %d", total,
                     MU_MAX_SEATS);
}

static bool read_policy(const char *text, mu_demand *demand, mu_refusal *refusal) {
    if (text && !strcmp(text, "spread"))
        demand->policy = MU_SPREAD;
    else if (text && strcmp(text, "pack") != 0)
        return mu_refuse(refusal, "--policy: \"%s\" is not valid; use pack or spread", text);
    return true;
}

static bool read_hosts(const mu_placement_flags *flags, mu_demand *demand, mu_refusal *refusal) {
    if (flags->hosts)
        return mu_hosts_parse_list(demand, flags->hosts, refusal);
    if (flags->hostfile)
        return mu_hosts_read_file(demand, flags->hostfile, refusal);
    return mu_machine_describe(demand, refusal);
}

void mu_placement_flags_settle(const mu_placement_flags *flags, mu_demand *demand) {
    *demand = (mu_demand){.replicas = 1, .policy = MU_PACK};
    mu_refusal refusal;
    if (!read_roles(flags, demand, &refusal) || !read_replicas(flags->replicas, demand, &refusal) ||
        !read_policy(flags->policy, demand, &refusal)) {
        mu_demand_release(demand);
        REFUSE("%s", refusal.text);
    }
    if (!read_hosts(flags, demand, &refusal)) {
        mu_demand_release(demand);
        exit(mu_complain(MU_EXIT_USAGE, "%s", refusal.text));
    }
}
