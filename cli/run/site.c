#include "site.h"

#include <stdio.h>
#include <unistd.h>

#include "../command.h"
#include "../environment.h"
#include "hosting.h"

#define REFUSE(...) mu_command_refuse(&mu_run_command, __VA_ARGS__)

#define DEFAULT_PORT "29600"
#define DEFAULT_JOIN_TIMEOUT "30m"

/* The name comes first, since an outer launcher may number the hosts in an order of its own. */
static mu_host *host_by_surroundings(const muster_launcher *outer, const mu_demand *demand) {
    if (outer->size > 1 && outer->size != demand->host_count)
        REFUSE("the outer launcher (%s) started %d processes for %d hosts; have it start one "
               "`muster run` on each",
               outer->name, outer->size, demand->host_count);
    char name[HOST_NAME_MAX + 1] = "";
    gethostname(name, sizeof name - 1);
    mu_host *host = mu_demand_host(demand, name);
    name[strcspn(name, ".")] = '\0';
    if (!host)
        host = mu_demand_host(demand, name);
    if (outer->size > 1 && (!host || outer->local_size > 1))
        return &demand->hosts[outer->rank];
    if (!host)
        REFUSE("this machine, \"%s\", is not among the %d hosts; say which it is with --host NAME "
               "or --host-rank I",
               name, demand->host_count);
    return host;
}

/* An mpirun names no host, so it is of help only where all its processes share one. */
static bool leads_to_a_store(const muster_launcher *outer) {
    char start[2];
    return outer->local_size == outer->size || !strcmp(outer->name, "slurm") ||
           mu_variable("MASTER_ADDR", start, sizeof start);
}

static void settle_store(mu_site *site, mu_order *order) {
    bool is_file = order->store && mu_url_is_file(order->store);
    if (site->outer.size == order->demand.host_count &&
        (is_file || (!order->store && leads_to_a_store(&site->outer)))) {
        order->meets_under_outer = true;
    } else if (is_file) {
        REFUSE("a file:// store is not there until rank 0 runs, so launchers cannot meet at it; "
               "give --store tcp://HOST:PORT");
    } else if (!order->store) {
        const char *first = order->demand.hosts->name;
        snprintf(site->store, sizeof site->store,
                 strchr(first, ':') ? "%s://[%s]:" DEFAULT_PORT : "%s://%s:" DEFAULT_PORT,
                 mu_variables_ask_for_tls() ? "grpcs" : "tcp", first);
        order->store = site->store;
    } else if (!mu_url_is_redis(order->store) && strrchr(order->store, ':') &&
               !strcmp(strrchr(order->store, ':'), ":0")) {
        REFUSE("the other hosts cannot know which port 0 stands for; give the store a port");
    }
}

void mu_site_settle(mu_site *site, mu_order *order) {
    const mu_demand *demand = &order->demand;
    if (!mu_order_spans_hosts(order)) {
        order->host = demand->hosts;
        return;
    }

    if (muster_launcher_read(&site->outer) != MUSTER_OK)
        REFUSE("%s", muster_last_error()->message);
    if (!order->host)
        order->host = host_by_surroundings(&site->outer, demand);
    settle_store(site, order);
    if (!order->job)
        order->job = site->outer.size > 1 && *site->outer.job ? site->outer.job : "default";

    char buffer[64];
    const char *timeout = mu_variable("MUSTER_JOIN_TIMEOUT", buffer, sizeof buffer);
    if (muster_parse_duration(timeout ? timeout : DEFAULT_JOIN_TIMEOUT, &order->join_timeout))
        REFUSE("MUSTER_JOIN_TIMEOUT: %s", muster_last_error()->message);
}
