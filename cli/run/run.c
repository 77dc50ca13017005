/* `muster run`: turns flags and variables into an order, and launches it. */
#include <inttypes.h>
#include <stdio.h>

#include <muster/job.h>

#include "../command.h"
#include "../environment.h"
#include "../placement/machine.h"
#include "../text.h"
#include "flags.h"
#include "launch.h"
#include "logs.h"
#include "program.h"
#include "site.h"

enum {
    DEFAULT_GRACE_S = 5
};

/* Room for what the variables and the outer launcher say. */
typedef struct surroundings {
    mu_site site;
    char store[2 * PATH_MAX];
    char job[2 * MUSTER_MAX_NAME];
} surroundings;

#define REFUSE(...) mu_command_refuse(&mu_run_command, __VA_ARGS__)

static void check_commands(const mu_order *order) {
    const mu_role *lacking = NULL;
    for (int i = order->demand.role_count; i--;)
        if (!order->demand.roles[i].command)
            lacking = &order->demand.roles[i];
    if (lacking && !*order->arguments && mu_order_has_roles(order))
        REFUSE("the program to run is missing, and role %s has no --command", lacking->name);
    if (lacking && !*order->arguments)
        REFUSE("the program to run is missing");
    if (!lacking && *order->arguments)
        REFUSE("every role has a --command, so no worker would run \"%s\"", *order->arguments);
}

static void settle_size(mu_order *order, bool elastic) {
    if (!order->on_failure)
        order->on_failure = elastic ? MU_FAILURE_CONTINUES : MU_FAILURE_STOPS;
    if (elastic)
        return;
    int count = order->placement.world_size;
    if (!order->world_size && order->first_rank > 0)
        REFUSE("rank %d does not fit in a world size of %d; give the whole job's --world-size",
               order->first_rank + count - 1, count);
    if (!order->world_size)
        order->world_size = count;
    if (count < order->world_size && (!order->store || !order->job))
        REFUSE("these are %d of %d workers; give --store and --job, so that they meet the others",
               count, order->world_size);
}

/* One refusal here is kinder than the same from every worker. */
static void check_job_name(const mu_order *order) {
    const char *name = order->job;
    bool is_extended = order->demand.replicas > 1 || mu_order_spans_hosts(order);
    size_t limit = MUSTER_MAX_NAME - (is_extended ? MU_JOB_SUFFIX : 0);
    if (!mu_text_is_name(name, limit))
        REFUSE("the job name \"%s\" is not valid; use 1 to %zu bytes of UTF-8 with no spaces or "
               "control characters",
               name, limit);
}

static const char *make_job_id(char *id, size_t capacity) {
    uint64_t bits;
    if (uv_random(NULL, NULL, &bits, sizeof bits, 0, NULL) < 0)
        bits = uv_hrtime();
    snprintf(id, capacity, "run-%012" PRIx64, bits & UINT64_MAX >> 16);
    return id;
}

/* Complains of what keeps this host from doing its part, and notes it in the order. */
static void check_this_host(mu_order *order) {
    bool needs_program = false;
    bool needs_devices = false;
    for (int i = 0; i < order->placement.seat_count; i++) {
        const mu_seat *seat = &order->placement.seats[i];
        if (seat->host != order->host)
            continue;
        order->worker_count++;
        needs_program |= !seat->role->command;
        needs_devices |= seat->device_count > 0;
    }
    int *status = &order->obstacle_status;
    mu_refusal refusal;
    if (needs_devices && !order->demand.local && !mu_machine_adopt(order->host, &refusal)) {
        *status = mu_complain(MU_EXIT_USAGE, "%s", refusal.text);
        order->obstacle = "has fewer GPUs than are listed for it";
    } else if (needs_program && (*status = mu_program_find(order->arguments[0], order->path))) {
        order->obstacle = "cannot run the program";
    } else if (order->log_folder && (*status = mu_logs_prepare(order->log_folder))) {
        order->obstacle = "cannot keep its logs";
    }
}

static int settle(mu_order *order, bool elastic, surroundings *around) {
    mu_refusal refusal;
    if (!mu_place(&order->demand, &order->placement, &refusal))
        return mu_complain(MU_EXIT_USAGE, "%s", refusal.text);
    if (!order->store) {
        order->store = mu_variable("MUSTER_STORE", around->store, sizeof around->store);
        order->store_by_variable = order->store != NULL;
    }
    if (!order->job)
        order->job = mu_variable("MUSTER_JOB", around->job, sizeof around->job);
    settle_size(order, elastic);
    mu_site_settle(&around->site, order);
    if (!order->job)
        order->job = make_job_id(around->job, sizeof around->job);
    check_job_name(order);
    check_this_host(order);
    return mu_order_spans_hosts(order) ? 0 : order->obstacle_status;
}

static int run_main(int argc, char **argv) {
    mu_order order = {.first_rank = MU_ANY_RANK, .grace = DEFAULT_GRACE_S};
    mu_run_flags flags = MU_RUN_FLAGS(&mu_run_command);
    for (int flag; (flag = mu_command_next_flag(&mu_run_command, argc, argv)) != -1;)
        mu_run_flags_take(&flags, &order, flag, optarg);
    order.arguments = argv + optind;
    mu_run_flags_settle(&flags, &order);
    check_commands(&order);
    surroundings around = {0};
    int status = settle(&order, flags.elastic, &around);
    if (!status)
        status = mu_launch(&order);
    mu_placement_release(&order.placement);
    mu_demand_release(&order.demand);
    return status;
}

const mu_command mu_run_command = {
    .name = "run",
    .arguments = "-n N | --role NAME:COUNT... [FLAGS] [--] PROGRAM [ARGUMENTS...]",
    .summary = "Start a job's workers on this host",
    .details =
        "Hosts the job's store, passes output on in whole lines and forwards signals. When a\n"
        "worker fails, stops the others of its replica and exits with its status. Given several\n"
        "hosts, run the same command on each; `muster plan` shows who goes "
        "where.\n\n" MU_PLACEMENT_HELP
        "  --host NAME       which of the hosts this is (default: the one with this machine's\n"
        "                    name, else by the rank from mpirun, srun or torchrun)\n"
        "  --host-rank I     the same, by its place in the list, from 0\n"
        "  --store URL       the job's store, hosted here if its address is this host's and free\n"
        "                    (default: MUSTER_STORE, else a free port on loopback, which is\n"
        "                    under TLS if MUSTER_TLS_CERTIFICATE is set; across hosts, what the\n"
        "                    outer launcher leads to, else port 29600 of the first)\n"
        "  --job NAME        the job's name (default: MUSTER_JOB, else a fresh one; across hosts,\n"
        "                    the outer launcher's id or \"default\")\n"
        "  --on-failure WHAT stop the other workers, or continue (default: stop, but continue\n"
        "                    with --elastic); either way the status is the first failure's\n"
        "  --max-restarts N  start a failed worker again, alone, up to N times (default: 0)\n"
        "  --elastic         the job has no fixed size; the same --store and --job add to it\n"
        "  --world-size W    these workers are part of a job of W, as a replacement is\n"
        "  --first-rank R    the first of their ranks (default: 0, or with --elastic the next\n"
        "                    that no launcher holds)\n"
        "  --label WHEN      put \"[worker3] \" before lines: always, never or auto (default:\n"
        "                    auto, which is standard error, and standard output on a terminal)\n"
        "  --log-dir FOLDER  write each worker's output to FOLDER/NAME.log instead\n"
        "  --grace DURATION  how long workers have to stop before they are killed (default: 5s)\n",
    .example = "muster run -n 4 -- build/bin/hello",
    .short_flags = "+:h" MU_PLACEMENT_SHORT_FLAGS,
    .long_flags = (const struct option[]){MU_RUN_LONG_FLAGS, {"help", no_argument, NULL, 'h'}, {0}},
    .main = run_main,
};
