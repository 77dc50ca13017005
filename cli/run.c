/* `muster run`: turns flags and variables into a plan, and launches it. */
#include <ctype.h>
#include <inttypes.h>
#include <stdio.h>

#include <muster/job.h>

#include "command.h"
#include "environment.h"
#include "launch.h"
#include "program.h"

enum {
    MAX_WORKERS = 1 << 20,
    DEFAULT_GRACE_S = 5,
};

#define REFUSE(...) mu_command_refuse(&mu_run_command, __VA_ARGS__)

static int parse_worker_count(const char *text) {
    char *end;
    long count = strtol(text, &end, 10);
    if (*end || count < 1 || count > MAX_WORKERS)
        REFUSE("-n: \"%s\" is not valid; use a whole number from 1 to %d", text, MAX_WORKERS);
    return (int)count;
}

static mu_labelling parse_labelling(const char *text) {
    static const char *const words[] = {
        [MU_LABEL_AUTO] = "auto", [MU_LABEL_ALWAYS] = "always", [MU_LABEL_NEVER] = "never"};
    for (mu_labelling labelling = MU_LABEL_AUTO; labelling <= MU_LABEL_NEVER; labelling++)
        if (!strcmp(text, words[labelling]))
            return labelling;
    REFUSE("--label: \"%s\" is not valid; use always, never or auto", text);
}

static void parse_flags(mu_plan *plan, int argc, char **argv) {
    for (int flag; (flag = mu_command_next_flag(&mu_run_command, argc, argv)) != -1;) {
        if (flag == 'n')
            plan->worker_count = parse_worker_count(optarg);
        else if (flag == 's')
            plan->store = optarg;
        else if (flag == 'j')
            plan->job = optarg;
        else if (flag == 'l')
            plan->labelling = parse_labelling(optarg);
        else if (flag == 'g' && muster_parse_duration(optarg, &plan->grace) != MUSTER_OK)
            REFUSE("--grace: %s", muster_last_error()->message);
    }
    plan->arguments = argv + optind;
    if (!plan->worker_count)
        REFUSE("the number of workers is missing; give -n N before the program");
    if (optind == argc)
        REFUSE("the program to run is missing");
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
    mu_plan plan = {.grace = DEFAULT_GRACE_S};
    parse_flags(&plan, argc, argv);
    char store[2 * PATH_MAX];
    char job[2 * MUSTER_MAX_NAME];
    if (!plan.store)
        plan.store = mu_variable("MUSTER_STORE", store, sizeof store);
    if (!plan.job)
        plan.job = mu_variable("MUSTER_JOB", job, sizeof job);
    if (!plan.job)
        plan.job = make_job_id(job, sizeof job);
    check_job_name(plan.job);
    int status = mu_program_find(plan.arguments[0], plan.path);
    return status ? status : mu_launch(&plan);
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
        "                    (default: MUSTER_STORE, else a free port on loopback)\n"
        "  --job NAME        the job's name (default: MUSTER_JOB, else a fresh one)\n"
        "  --label WHEN      put \"[worker3] \" before lines: always, never or auto (default:\n"
        "                    auto, which is standard error, and standard output on a terminal)\n"
        "  --grace DURATION  how long workers have to stop before they are killed (default: 5s)\n",
    .example = "muster run -n 4 -- build/bin/hello",
    .short_flags = "+:n:h",
    .long_flags = (const struct option[]){{"workers", required_argument, NULL, 'n'},
                                          {"store", required_argument, NULL, 's'},
                                          {"job", required_argument, NULL, 'j'},
                                          {"label", required_argument, NULL, 'l'},
                                          {"grace", required_argument, NULL, 'g'},
                                          {"help", no_argument, NULL, 'h'},
                                          {0}},
    .main = run_main,
};
