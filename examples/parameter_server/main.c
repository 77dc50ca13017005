/* A parameter server: the first ranks hold the weights, and every other worker trains them. */
#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "fail.h"
#include "protocol.h"
#include "server.h"
#include "trainer.h"

/* In an elastic job a worker can join while the server is still loading its data. */
#define SERVER_WAIT_SECONDS 600

static const char usage[] =
    "usage: muster run -n WORKERS -- parameter_server [OPTION...]\n"
    "\n"
    "Trains softmax regression. Rank 0 serves the weights and the other workers train.\n"
    "\n"
    "  --shards N    ranks 0 to N - 1 each serve a slice of the weights (1)\n"
    "  --mode sync   one averaged step when every trainer has pushed (the default)\n"
    "  --mode async  a step for each push, with no waiting\n" SCHEDULE_HELP;

static const struct option flags[] = {
    {"shards", required_argument, NULL, 'n'},
    {"mode", required_argument, NULL, 'm'},
    SCHEDULE_FLAGS,
    {0},
};

struct settings {
    struct schedule schedule;
    enum mode mode;
    size_t shards;
};

static bool take_flag(int flag, const char *text, void *context) {
    struct settings *settings = context;
    switch (flag) {
    case 'n':
        return flags_count("--shards", text, 1, MAX_SHARDS, &settings->shards);
    case 'm':
        settings->mode = strcmp(text, "sync") ? MODE_ASYNC : MODE_SYNC;
        return !strcmp(text, "sync") || !strcmp(text, "async") ||
               fail("--mode takes sync or async, not \"%s\"", text);
    default:
        return schedule_take_flag(flag, text, &settings->schedule);
    }
}

/* Holds a shard or trains, as the server's announcement and this worker's rank decide. */
static bool follow_server(muster_agent *agent, struct model *model, struct shard *shard) {
    muster_entry *entry;
    if (muster_store_wait(muster_agent_store(agent), SERVER_KEY, SERVER_WAIT_SECONDS, &entry))
        return fail("found no server: %s", muster_last_error()->message);
    struct announcement server = {0};
    if (entry->size == sizeof server)
        memcpy(&server, entry->value, sizeof server);
    muster_entries_free(entry);
    if (server.shards < 1 || server.shards > MAX_SHARDS)
        return fail("the key \"%s\" was not set by this program", SERVER_KEY);

    struct shards shards = {agent, model, server.shards};
    return (size_t)muster_rank(agent) < shards.count ? shard_serve(shard, &shards, server.name)
                                                     : trainer_run(&shards, server.name);
}

static bool run_worker(struct model *model, const struct settings *settings) {
    struct server *server = NULL;
    struct shard shard = {0};
    muster_agent *agent = muster_agent_new(NULL);
    struct shards shards = {agent, model, settings->shards};
    bool ok;
    if (!agent || muster_join(agent) != MUSTER_OK)
        ok = fail("%s", muster_last_error()->message);
    else if (muster_world_size(agent) && (size_t)muster_world_size(agent) <= shards.count)
        ok = fail("this job has no trainer, since each shard of the weights takes a worker.\n"
                  "For four trainers, run: muster run -n %zu -- %s --shards %zu",
                  shards.count + 4, program_invocation_name, shards.count);
    else if (muster_rank(agent) == 0)
        ok = (server = server_new(&shards, &settings->schedule, settings->mode)) &&
             server_run(server);
    else
        ok = follow_server(agent, model, &shard);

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
    shard_free(&shard);
    return ok;
}

int main(int argc, char **argv) {
    setvbuf(stdout, NULL, _IOLBF, 0);
    struct settings settings = {.schedule = SCHEDULE_DEFAULTS, .shards = 1};
    flags_parse(argc, argv, usage, flags, take_flag, &settings);

    struct model model = {0};
    bool ok = schedule_load(&settings.schedule) && model_init(&model, &settings.schedule.dataset) &&
              run_worker(&model, &settings);
    model_free(&model);
    schedule_free(&settings.schedule);
    return ok ? EXIT_SUCCESS : EXIT_FAILURE;
}
