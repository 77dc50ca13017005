/* Reinforcement learning: in each round one learner shares episodes out among its actors, and
 * improves the policy from what they bring back. An episode depends only on the policy and its
 * number, so the result is the same with any number of actors, and if some are lost. */
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>

#include <muster/muster.h>

#include "cartpole.h"
#include "fail.h"
#include "flags.h"

#define LAUNCH "muster run --role learner:1 --role actor:16 -- actors"
#define MAX_EPISODES (1 << 20)

static const char usage[] = "usage: " LAUNCH " [OPTION...]\n"
                            "\n"
                            "Learns to balance a pole on a cart.\n"
                            "\n"
                            "  --rounds N    how often the policy is improved (20)\n"
                            "  --episodes N  played in each round, by all the actors (1024)\n"
                            "  --help        shows this\n";

static const struct option flags[] = {
    {"rounds", required_argument, NULL, 'r'},
    {"episodes", required_argument, NULL, 'e'},
    {"help", no_argument, NULL, 'h'},
    {0},
};

struct settings {
    size_t rounds;
    size_t episodes;
};

/* The body of a call to "play". The reply's one tensor holds the episodes. */
struct assignment {
    struct policy policy;
    uint64_t first_seed;
    uint64_t count;
};

struct learner {
    muster_agent *agent;
    muster_worker *actors;
    size_t actor_count;

    /* For the round in hand. */
    struct episode *episodes;
    size_t episode_count;
    struct call {
        muster_future *future;
        muster_tensor into;
    } * calls;
};

static void play(muster_request *request, void *context) {
    const muster_message *message = muster_request_message(request);
    struct assignment work = {0};
    if (message->body_size == sizeof work)
        memcpy(&work, message->body, sizeof work);
    if (work.count < 1 || work.count > MAX_EPISODES) {
        muster_reply_error(request, 1, "expected a policy and 1 to %d episodes", MAX_EPISODES);
        return;
    }
    struct episode *episodes = calloc(work.count, sizeof *episodes);
    if (!episodes) {
        muster_reply_error(request, 1, "out of memory");
        return;
    }
    for (size_t i = 0; i < work.count; i++)
        episodes[i] = cartpole_play(&work.policy, work.first_seed + i);
    muster_tensor tensor = {.data = episodes, .size = work.count * sizeof *episodes};
    muster_reply(request, &(muster_message){.tensors = &tensor, .tensor_count = 1});
    free(episodes);
}

static void finish(muster_request *request, void *finished) {
    *(atomic_bool *)finished = true;
}

/* Gives each actor an even part of the round, and has its episodes land in their places. Drops the
 * actors that fail, and returns whether none did. */
static bool play_round(struct learner *learner, const struct policy *policy, size_t round) {
    size_t actors = learner->actor_count, episodes = learner->episode_count;
    size_t busy = actors < episodes ? actors : episodes;
    for (size_t i = 0; i < busy; i++) {
        size_t first = episodes * i / busy, count = episodes * (i + 1) / busy - first;
        struct assignment work = {*policy, round * episodes + first, count};
        struct call *call = &learner->calls[i];
        *call = (struct call){
            .into = {.data = learner->episodes + first, .size = count * sizeof(struct episode)}};
        if (muster_call_async(learner->agent, learner->actors[i].name, "play",
                              &(muster_message){.body = &work, .body_size = sizeof work},
                              &(muster_call_options){.into = &call->into, .into_count = 1},
                              &call->future))
            printf("lost an actor: %s\n", muster_last_error()->message);
    }

    /* Backwards, so that the last actor can take a lost one's place. */
    for (size_t i = busy; i--;) {
        muster_future *future = learner->calls[i].future;
        bool played = future && muster_future_wait(future, NULL) == MUSTER_OK;
        if (future && !played)
            printf("lost an actor: %s\n", muster_last_error()->message);
        if (!played)
            learner->actors[i] = learner->actors[--learner->actor_count];
        muster_future_free(future);
    }
    return learner->actor_count == actors;
}

static bool train(struct learner *learner, size_t rounds) {
    struct policy policy = {0};
    for (size_t round = 1; round <= rounds; round++) {
        while (!play_round(learner, &policy, round))
            if (!learner->actor_count)
                return fail("every actor has gone");
        double reward = cartpole_learn(&policy, learner->episodes, learner->episode_count);
        printf("round %zu/%zu: %zu actor%s, mean reward %.1f of %d\n", round, rounds,
               learner->actor_count, learner->actor_count == 1 ? "" : "s", reward, BEST_REWARD);
    }

    /* An actor that misses this says so itself. */
    for (size_t i = 0; i < learner->actor_count; i++)
        muster_call_one_way(learner->agent, learner->actors[i].name, "finish", NULL, NULL);
    return true;
}

static bool learn(muster_agent *agent, const struct settings *settings) {
    struct learner learner = {.agent = agent, .episode_count = settings->episodes};
    size_t workers;
    if (muster_workers(agent, &learner.actors, &workers) != MUSTER_OK)
        return fail("%s", muster_last_error()->message);
    for (size_t i = 0; i < workers; i++)
        if (learner.actors[i].rank != muster_rank(agent))
            learner.actors[learner.actor_count++] = learner.actors[i];
    learner.episodes = calloc(settings->episodes, sizeof *learner.episodes);
    learner.calls = calloc(settings->episodes, sizeof *learner.calls);

    bool ok;
    if (!learner.episodes || !learner.calls)
        ok = fail("out of memory");
    else if (muster_role_index(agent) != 0 || !learner.actor_count)
        ok = fail("a job needs one learner and at least one actor, as in: " LAUNCH);
    else
        ok = train(&learner, settings->rounds);
    free(learner.calls);
    free(learner.episodes);
    muster_workers_free(learner.actors);
    return ok;
}

static bool run(muster_agent *agent, const struct settings *settings, atomic_bool *finished) {
    if (!agent || muster_register(agent, "play", play, NULL, NULL) ||
        muster_register(agent, "finish", finish, finished, NULL) || muster_join(agent))
        return fail("%s", muster_last_error()->message);
    if (strcmp(muster_role(agent), "learner") == 0) {
        if (!learn(agent, settings))
            return false;
        *finished = true;
    }

    /* This is where an actor serves. It returns once the learner has come here too, or has gone. */
    muster_status status = muster_shutdown(agent);
    if (status == MUSTER_OK && !*finished)
        return fail("no learner finished its training; a job is started with: " LAUNCH);
    return status == MUSTER_OK || (status == MUSTER_DIED && *finished) ||
           fail("%s", muster_last_error()->message);
}

static bool take_flag(int flag, const char *text, void *context) {
    struct settings *settings = context;
    return flag == 'r' ? flags_count("--rounds", text, 1, INT32_MAX, &settings->rounds)
                       : flags_count("--episodes", text, 2, MAX_EPISODES, &settings->episodes);
}

int main(int argc, char **argv) {
    setvbuf(stdout, NULL, _IOLBF, 0);
    struct settings settings = {.rounds = 20, .episodes = 1024};
    flags_parse(argc, argv, usage, flags, take_flag, &settings);

    /* Or every actor would report its long stay in shutdown as a slow wait. */
    const char *role = getenv("MUSTER_ROLE");
    if (role && strcmp(role, "actor") == 0)
        setenv("MUSTER_LOG", "error", 0);

    atomic_bool finished = false;
    muster_agent *agent = muster_agent_new(NULL);
    bool ok = run(agent, &settings, &finished);
    muster_agent_free(agent);
    return ok ? EXIT_SUCCESS : EXIT_FAILURE;
}
