/* A parameter server: rank 0 holds the weights, and every other worker trains them. */
#include <errno.h>
#include <getopt.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "fail.h"
#include "server.h"
#include "trainer.h"

#define DEFAULT_DATA "/usr/share/datasets/fashion-mnist"
#define EXIT_USAGE 2

static const char usage[] =
    "usage: muster run -n WORKERS -- parameter_server [OPTION...]\n"
    "\n"
    "Trains softmax regression. Rank 0 serves the weights and the other workers train.\n"
    "\n"
    "  --data DIR    training and test images and labels as IDX files, gzipped or not\n"
    "                (" DEFAULT_DATA "); DIR/PREFIX picks one of several sets\n"
    "  --mode sync   one averaged step when every trainer has pushed (the default)\n"
    "  --mode async  a step for each push, with no waiting\n"
    "  --epochs N    passes over the training set (10)\n"
    "  --batch N     examples for each trainer in a step (32)\n"
    "  --rate R      the first step's size, which falls to zero by the last (1)\n"
    "  --seed N      shuffles the training set (1)\n"
    "  --help        shows this\n";

static bool parse_count(const char *flag, const char *text, long least, size_t *count) {
    char *end;
    long value = strtol(text, &end, 10);
    if (end == text || *end || value < least || value > INT32_MAX)
        return fail("%s takes a whole number from %ld to %d, not \"%s\"", flag, least, INT32_MAX,
                    text);
    *count = (size_t)value;
    return true;
}

static bool parse_flag(int flag, const char *text, const char **data, struct schedule *schedule) {
    char *end;
    switch (flag) {
    case 'd':
        *data = text;
        return *text || fail("--data takes a folder, not \"\"");
    case 'm':
        schedule->mode = strcmp(text, "sync") ? MODE_ASYNC : MODE_SYNC;
        return !strcmp(text, "sync") || !strcmp(text, "async") ||
               fail("--mode takes sync or async, not \"%s\"", text);
    case 'e':
        return parse_count("--epochs", text, 1, &schedule->epochs);
    case 'b':
        return parse_count("--batch", text, 1, &schedule->batch);
    case 's':
        return parse_count("--seed", text, 0, &schedule->seed);
    case 'r':
        schedule->rate = strtod(text, &end);
        return (!*end && schedule->rate > 0 && schedule->rate <= 1e6) ||
               fail("--rate takes a number above 0 and up to 1e6, not \"%s\"", text);
    case 'h':
        fputs(usage, stdout);
        exit(EXIT_SUCCESS);
    default:
        fputs(usage, stderr); /* getopt has named the flag */
        return false;
    }
}

static bool parse_flags(int argc, char **argv, const char **data, struct schedule *schedule) {
    static const struct option flags[] = {
        {"data", required_argument, NULL, 'd'},   {"mode", required_argument, NULL, 'm'},
        {"epochs", required_argument, NULL, 'e'}, {"batch", required_argument, NULL, 'b'},
        {"rate", required_argument, NULL, 'r'},   {"seed", required_argument, NULL, 's'},
        {"help", no_argument, NULL, 'h'},         {0},
    };
    for (int flag; (flag = getopt_long(argc, argv, "h", flags, NULL)) != -1;)
        if (!parse_flag(flag, optarg, data, schedule))
            return false;
    return optind == argc || fail("unexpected \"%s\"; --help lists the options", argv[optind]);
}

static bool run_worker(struct model *model, const struct schedule *schedule) {
    struct server *server = NULL;
    muster_agent *agent = muster_agent_new(NULL);
    bool ok;
    if (!agent || muster_join(agent) != MUSTER_OK)
        ok = fail("%s", muster_last_error()->message);
    else if (muster_world_size(agent) == 1)
        ok = fail("this job has one worker, and training needs a server and at least one trainer.\n"
                  "For four trainers, run: muster run -n 5 -- %s",
                  program_invocation_name);
    else if (muster_rank(agent) == 0)
        ok = (server = server_new(model, schedule)) && server_run(server, agent);
    else
        ok = trainer_run(agent, model);

    if (ok) {
        /* A death is no failure here: the others redid that trainer's work. */
        muster_status status = muster_shutdown(agent);
        ok = status == MUSTER_OK || status == MUSTER_DIED ||
             fail("%s", muster_last_error()->message);
    }
    muster_agent_free(agent);

    if (ok && server)
        printf("test accuracy %.4f\n", model_test(model));
    server_free(server);
    return ok;
}

int main(int argc, char **argv) {
    setvbuf(stdout, NULL, _IOLBF, 0);

    const char *data = NULL;
    struct schedule schedule = {.epochs = 10, .batch = 32, .rate = 1, .seed = 1};
    if (!parse_flags(argc, argv, &data, &schedule))
        return EXIT_USAGE;
    if (!data && access(DEFAULT_DATA, F_OK) != 0) {
        complain("%s is missing: install Debian's dataset-fashion-mnist package, or name a folder "
                 "of IDX files with --data",
                 DEFAULT_DATA);
        return EXIT_FAILURE;
    }

    struct dataset dataset;
    struct model model = {0};
    bool ok = dataset_load(&dataset, data ? data : DEFAULT_DATA) && model_init(&model, &dataset) &&
              run_worker(&model, &schedule);
    model_free(&model);
    dataset_free(&dataset);
    return ok ? EXIT_SUCCESS : EXIT_FAILURE;
}
