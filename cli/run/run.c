/* `muster run`: turns flags and variables into an order, and launches it. */
#include <ctype.h>
#include <inttypes.h>
#include <stdio.h>

#include <muster/job.h>

#include "../command.h"
#include "../environment.h"
#include "launch.h"
#include "program.h"

enum {
    DEFAULT_GRACE_S = 5
};

#define REFUSE(...) mu_command_refuse(&mu_run_command, __VA_ARGS__)

static int parse_number(const char *flag, const char *text, int least, int most) {
    char *end;
    long number = strtol(text, &end, 10);
    if (end == text || *end || number < least || number > most)
        REFUSE("%s: \"%s\" is not valid; use a whole number from %d to %d", flag, text, least,
               most);
    return (int)number;
}

static mu_on_failure parse_on_failure(const char *text) {
    if (!strcmp(text, "stop"))
        return MU_FAILURE_STOPS;
    if (!strcmp(text, "continue"))
        return MU_FAILURE_CONTINUES;
    REFUSE("--on-failure: \"%s\" is not valid; use stop or continue", text);
}

static mu_labelling parse_labelling(const char *text) {
    static const char *const words[] = {
        [MU_LABEL_AUTO] = "auto", [MU_LABEL_ALWAYS] = "always", [MU_LABEL_NEVER] = "never"};
    for (mu_labelling labelling = MU_LABEL_AUTO; labelling <= MU_LABEL_NEVER; labelling++)
        if (!strcmp(text, words[labelling]))
            return labelling;
    REFUSE("--label: \"%s\" is not valid; use always, never or auto", text);
}

static void parse_flags(mu_order *order, bool *elastic, int argc, char **argv) {
    for (int flag; (flag = mu_command_next_flag(&mu_run_command, argc, argv)) != -1;) {
        if (flag == 'n')
            order->worker_count = parse_number("-n", optarg, 1, MU_MAX_WORKERS);
        else if (flag == 'w')
            order->world_size = parse_number("--world-size", optarg, 1, MU_MAX_WORKERS);
        else if (flag == 'r')
            order->first_rank = parse_number("--first-rank", optarg, 0, MU_MAX_WORKERS - 1);
        else if (flag == 'f')
            order->on_failure = parse_on_failure(optarg);
        else if (flag == 'e')
            *elastic = true;
        else if (flag == 's')
            order->store = optarg;
        else if (flag == 'j')
            order->job = optarg;
        else if (flag == 'l')
            order->labelling = parse_labelling(optarg);
        else if (flag == 'g' && muster_parse_duration(optarg, &order->grace) != MUSTER_OK)
            REFUSE("--grace: %s", muster_last_error()->message);
    }
    order->arguments = argv + optind;
    if (!order->worker_count)
        REFUSE("the number of workers is missing; give -n N before the program");
    if (optind == argc)
        REFUSE("the program to run is missing");
}

static void settle_size(mu_order *order, bool elastic) {
    if (elastic && order->world_size)
        REFUSE("an elastic job has no fixed size; give --elastic or --world-size, not both");
    if (!order->on_failure)
        order->on_failure = elastic ? MU_FAILURE_CONTINUES : MU_FAILURE_STOPS;
    if (elastic)
        return;
    if (!order->world_size)
        order->world_size = order->worker_count;
    int last = (order->first_rank == MU_ANY_RANK ? 0 : order->first_rank) + order->worker_count - 1;
    if (last >= order->world_size)
        REFUSE("rank %d does not fit in a world size of %d; give the whole job's --world-size",
               last, order->world_size);
    if (order->worker_count < order->world_size && (!order->store || !order->job))
        REFUSE("these are %d of %d workers; give --store and --job, so that they meet the others",
               order->worker_count, order->world_size);
}

/* One refusal here is kinder than the same from every worker. */
static void check_job_name(const char *name) {
    size_t size = 0;
    while (name[size] && name[size] != ' ' && !iscntrl((unsigned char)name[size]))
        size++;
    if (!size || name[size] || size > MUSTER_MAX_NAME)
        REFUSE("the job name \"%s\" is not valid; use 1 to %d bytes with no spaces or control "
               "characters",
               name, MUSTER_MAX_NAME);
}

static const char *make_job_id(char *id, size_t capacity) {
    uint64_t bits;
    if (uv_random(NULL, NULL, &bits, sizeof bits, 0, NULL) < 0)
        bits = uv_hrtime();
    snprintf(id, capacity, "run-%012" PRIx64, bits & UINT64_MAX >> 16);
    return id;
}

static int run_main(int argc, char **argv) {
    mu_order order = {.first_rank = MU_ANY_RANK, .grace = DEFAULT_GRACE_S};
    bool elastic = false;
    parse_flags(&order, &elastic, argc, argv);
    muster_switch variable = MUSTER_AUTO;
    if (!elastic && !order.world_size && mu_variable_switch("MUSTER_ELASTIC", &variable))
        return MU_EXIT_USAGE;
    char store[2 * PATH_MAX];
    char job[2 * MUSTER_MAX_NAME];
    if (!order.store)
        order.store = mu_variable("MUSTER_STORE", store, sizeof store);
    if (!order.job)
        order.job = mu_variable("MUSTER_JOB", job, sizeof job);
    settle_size(&order, elastic || variable == MUSTER_ON);
    if (!order.job)
        order.job = make_job_id(job, sizeof job);
    check_job_name(order.job);
    int status = mu_program_find(order.arguments[0], order.path);
    return status ? status : mu_launch(&order);
}

const mu_command mu_run_command = {
    .name = "run",
    .arguments = "-n N [FLAGS] [--] PROGRAM [ARGUMENTS...]",
    .summary = "Start a job of N workers on this host",
    .details =
        "Hosts the job's store, passes output on in whole lines and forwards signals. When a\n"
        "worker fails, stops the others and exits with its status.\n\n"
        "  -n, --workers N   how many workers to start\n"
        "  --store URL       the job's store, hosted here if its address is this host's and free\n"
        "                    (default: MUSTER_STORE, else a free port on loopback, which is\n"
        "                    under TLS if MUSTER_TLS_CERTIFICATE is set)\n"
        "  --job NAME        the job's name (default: MUSTER_JOB, else a fresh one)\n"
        "  --on-failure WHAT stop the other workers, or continue (default: stop, but continue\n"
        "                    with --elastic); either way the status is the first failure's\n"
        "  --elastic         the job has no fixed size; the same --store and --job add to it\n"
        "  --world-size W    these workers are part of a job of W, as a replacement is\n"
        "  --first-rank R    the first of their ranks (default: 0, or with --elastic the next\n"
        "                    that no launcher holds)\n"
        "  --label WHEN      put \"[worker3] \" before lines: always, never or auto (default:\n"
        "                    auto, which is standard error, and standard output on a terminal)\n"
        "  --grace DURATION  how long workers have to stop before they are killed (default: 5s)\n",
    .example = "muster run -n 4 -- build/bin/hello",
    .short_flags = "+:n:h",
    .long_flags = (const struct option[]){{"workers", required_argument, NULL, 'n'},
                                          {"store", required_argument, NULL, 's'},
                                          {"job", required_argument, NULL, 'j'},
                                          {"on-failure", required_argument, NULL, 'f'},
                                          {"elastic", no_argument, NULL, 'e'},
                                          {"world-size", required_argument, NULL, 'w'},
                                          {"first-rank", required_argument, NULL, 'r'},
                                          {"label", required_argument, NULL, 'l'},
                                          {"grace", required_argument, NULL, 'g'},
                                          {"help", no_argument, NULL, 'h'},
                                          {0}},
    .main = run_main,
};
