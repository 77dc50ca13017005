#include "flags.h"

#include <stdlib.h>

#include "../environment.h"

#define REFUSE(...) mu_command_refuse(flags->placement.command, __VA_ARGS__)

enum {
    MAX_RESTARTS = 1000000
};

static int parse_number(const mu_run_flags *flags, const char *flag, const char *text, int least,
                        int most) {
    int number;
    if (!mu_count_parse(text, least, most, &number))
        REFUSE("%s: \"%s\" is not valid; use a whole number from %d to %d", flag, text, least,
               most);
    return number;
}

static mu_on_failure parse_on_failure(const mu_run_flags *flags, const char *text) {
    if (!strcmp(text, "stop"))
        return MU_FAILURE_STOPS;
    if (!strcmp(text, "continue"))
        return MU_FAILURE_CONTINUES;
    REFUSE("--on-failure: \"%s\" is not valid; use stop or continue", text);
}

static mu_labelling parse_labelling(const mu_run_flags *flags, const char *text) {
    static const char *const words[] = {
        [MU_LABEL_AUTO] = "auto", [MU_LABEL_ALWAYS] = "always", [MU_LABEL_NEVER] = "never"};
    for (mu_labelling labelling = MU_LABEL_AUTO; labelling <= MU_LABEL_NEVER; labelling++)
        if (!strcmp(text, words[labelling]))
            return labelling;
    REFUSE("--label: \"%s\" is not valid; use always, never or auto", text);
}

void mu_run_flags_take(mu_run_flags *flags, mu_order *order, int flag, const char *value) {
    if (mu_placement_flags_take(&flags->placement, flag, value))
        return;
    if (flag == 'w')
        order->world_size = parse_number(flags, "--world-size", value, 1, MU_MAX_WORKERS);
    else if (flag == 'r')
        order->first_rank = parse_number(flags, "--first-rank", value, 0, MU_MAX_WORKERS - 1);
    else if (flag == 'f')
        order->on_failure = parse_on_failure(flags, value);
    else if (flag == 'm')
        order->max_restarts = parse_number(flags, "--max-restarts", value, 0, MAX_RESTARTS);
    else if (flag == 'e')
        flags->elastic = true;
    else if (flag == 'o')
        flags->host = value;
    else if (flag == 'i')
        flags->host_rank = parse_number(flags, "--host-rank", value, 0, MU_MAX_WORKERS);
    else if (flag == 's')
        order->store = value;
    else if (flag == 'j')
        order->job = value;
    else if (flag == 'l')
        order->labelling = parse_labelling(flags, value);
    else if (flag == 'd' && !*(order->log_folder = value))
        REFUSE("--log-dir: the folder's name is empty");
    else if (flag == 'g' && muster_parse_duration(value, &order->grace) != MUSTER_OK)
        REFUSE("--grace: %s", muster_last_error()->message);
}

static mu_host *host_by_flag(const mu_run_flags *flags, const mu_demand *demand) {
    if (flags->host && flags->host_rank != MU_ANY_RANK)
        REFUSE("give --host or --host-rank, not both");
    if (flags->host_rank >= demand->host_count)
        REFUSE("--host-rank: %d is past the last host, which is %d", flags->host_rank,
               demand->host_count - 1);
    if (!flags->host)
        return &demand->hosts[flags->host_rank];
    mu_host *host = mu_demand_host(demand, flags->host);
    if (!host)
        REFUSE("--host: \"%s\" is not among the hosts; spell it as -H or --hostfile does",
               flags->host);
    return host;
}

static void check_ranks(const mu_run_flags *flags, const mu_order *order) {
    if (flags->elastic && order->world_size)
        REFUSE("an elastic job has no fixed size; give --elastic or --world-size, not both");
    if ((flags->elastic || order->world_size || order->first_rank != MU_ANY_RANK) &&
        (order->demand.replicas > 1 || mu_order_spans_hosts(order)))
        REFUSE("a plan of several hosts or replicas gives every rank itself, so it goes without "
               "--elastic, --world-size and --first-rank");
    int last = (order->first_rank == MU_ANY_RANK ? 0 : order->first_rank) +
               mu_demand_world_size(&order->demand) - 1;
    if (order->world_size && last >= order->world_size)
        REFUSE("rank %d does not fit in a world size of %d; give the whole job's --world-size",
               last, order->world_size);
}

void mu_run_flags_settle(mu_run_flags *flags, mu_order *order) {
    muster_switch variable = MUSTER_AUTO;
    if (!flags->elastic && !order->world_size && mu_variable_switch("MUSTER_ELASTIC", &variable))
        exit(MU_EXIT_USAGE);
    flags->elastic |= variable == MUSTER_ON;
    mu_placement_flags_settle(&flags->placement, &order->demand);
    check_ranks(flags, order);
    if (flags->host || flags->host_rank != MU_ANY_RANK)
        order->host = host_by_flag(flags, &order->demand);
}
