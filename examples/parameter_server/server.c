/* Everything that changes the server is a call to one serial function, so nothing here needs a
 * lock. Even the main thread and the membership callback speak to it by calling their own worker.
 *
 * Every push is deferred, and advance() decides which can be answered. */
#include "server.h"

#include <semaphore.h>
#include <stdlib.h>
#include <string.h>

#include <muster/store.h>

#include "fail.h"
#include "protocol.h"

#define NO_BATCH SIZE_MAX

enum trainer_state {
    TRAINER_WAITING, /* for work; its request, if it has called, is held */
    TRAINER_WORKING, /* on its batch */
    TRAINER_PUSHED,  /* its held request carries the gradient of its batch */
    TRAINER_GONE,    /* for good; its batch, if it still has one, is for another to redo */
};

struct trainer {
    struct trainer *next;
    int rank;
    uint64_t incarnation;
    uint32_t slot; /* where the other shards keep its gradient */
    enum trainer_state state;
    size_t batch;
    muster_request *request;
    double loss;
};

struct server {
    struct shards shards;
    const struct schedule *schedule;
    enum mode mode;

    size_t shards_ready;
    struct trainer *trainers;
    size_t quorum;
    muster_request *run; /* the main thread's call, while training lasts */
    sem_t trained;       /* posted when that call completes */
    char failure[512];   /* why training cannot go on, if it cannot */

    /* Batches are numbered through all the epochs. */
    size_t total_batches;
    size_t handed_out;
    size_t applied;
    double epoch_loss;
};

static size_t count_trainers(const struct server *server, enum trainer_state state) {
    size_t count = 0;
    for (const struct trainer *trainer = server->trainers; trainer; trainer = trainer->next)
        count += trainer->state == state;
    return count;
}

static size_t count_live_trainers(const struct server *server) {
    return count_trainers(server, TRAINER_WAITING) + count_trainers(server, TRAINER_WORKING) +
           count_trainers(server, TRAINER_PUSHED);
}

/* Adds a trainer that is new. The gone stay on the list, because a trainer's last push can be
 * handled after the news of its death. */
static struct trainer *find_trainer(struct server *server, const struct note *note) {
    struct trainer **link = &server->trainers;
    uint32_t slot = 0;
    for (; *link && ((*link)->rank != note->rank || (*link)->incarnation != note->incarnation);
         slot++)
        link = &(*link)->next;
    if (!*link && (*link = malloc(sizeof **link)))
        **link = (struct trainer){
            .rank = note->rank, .incarnation = note->incarnation, .slot = slot, .batch = NO_BATCH};
    return *link;
}

static void answer(muster_request **held, const muster_message *reply) {
    if (*held)
        muster_reply(*held, reply);
    *held = NULL;
}

static void give_up(struct server *server, const char *cause) {
    if (!*server->failure)
        snprintf(server->failure, sizeof server->failure, "%s", cause);
}

static void count_batch(struct server *server, double loss) {
    size_t epoch_batches = server->schedule->epoch_batches;
    server->epoch_loss += loss;
    if (++server->applied % epoch_batches)
        return;
    size_t trainers = count_live_trainers(server);
    printf("epoch %zu/%zu: loss %.4f, %zu trainer%s\n", server->applied / epoch_batches,
           server->schedule->epochs, server->epoch_loss / (double)epoch_batches, trainers,
           trainers == 1 ? "" : "s");
    server->epoch_loss = 0;
}

/* Takes one step along the mean of the gradients that have been pushed, on every shard. */
static void step(struct server *server) {
    size_t pushed = count_trainers(server, TRAINER_PUSHED);
    if (!pushed)
        return;
    struct share *shares = calloc(pushed, sizeof *shares), *share = shares;
    if (!shares) {
        give_up(server, "out of memory");
        return;
    }

    /* An asynchronous gradient is about as many steps stale as there are trainers. Sharing the rate
     * among them, as averaging does, keeps that from overshooting. */
    double rate = schedule_rate(server->schedule, server->applied, server->total_batches);
    rate /= (double)(server->mode == MODE_SYNC ? pushed : count_live_trainers(server));

    for (struct trainer *trainer = server->trainers; trainer; trainer = trainer->next) {
        if (trainer->state != TRAINER_PUSHED)
            continue;
        const muster_tensor *gradient = muster_request_message(trainer->request)->tensors;
        model_descend(server->shards.model->weights, gradient->data, gradient->size / sizeof(float),
                      (float)rate);
        *share++ = (struct share){trainer->slot, (float)rate};
        trainer->state = TRAINER_WAITING;
        trainer->batch = NO_BATCH;
        count_batch(server, trainer->loss);
    }
    if (shards_apply(&server->shards, shares, pushed) != MUSTER_OK)
        give_up(server, muster_last_error()->message);
    free(shares);
}

static muster_tensor own_weights(const struct server *server) {
    return shards_slice(&server->shards, server->shards.model->weights, 0);
}

static size_t take_batch(struct server *server) {
    for (struct trainer *trainer = server->trainers; trainer; trainer = trainer->next) {
        if (trainer->state == TRAINER_GONE && trainer->batch != NO_BATCH) {
            size_t batch = trainer->batch;
            trainer->batch = NO_BATCH;
            return batch;
        }
    }
    return server->handed_out < server->total_batches ? server->handed_out++ : NO_BATCH;
}

/* With no batch left the trainer goes on waiting, in case another's has to be redone. */
static void hand_out(struct server *server, struct trainer *trainer) {
    if ((trainer->batch = take_batch(server)) == NO_BATCH)
        return;
    size_t count;
    int32_t *examples = schedule_batch(server->schedule, trainer->batch, &count);

    /* Copied rather than lent: the weights may change while the reply is on its way. */
    muster_tensor tensors[] = {
        [REPLY_WEIGHTS] = own_weights(server),
        [REPLY_EXAMPLES] = {.data = examples,
                            .size = count * sizeof *examples,
                            .dtype = MUSTER_INT32,
                            .shape = (int64_t[]){(int64_t)count},
                            .dimensions = 1},
    };
    trainer->state = TRAINER_WORKING;
    answer(&trainer->request, &(muster_message){.body = &trainer->slot,
                                                .body_size = sizeof trainer->slot,
                                                .tensors = tensors,
                                                .tensor_count = REPLY_TENSORS});
}

static bool may_step(const struct server *server) {
    size_t heard_from = count_live_trainers(server) + count_trainers(server, TRAINER_GONE);
    return !*server->failure && server->shards_ready >= server->shards.count &&
           heard_from >= server->quorum &&
           (server->mode == MODE_ASYNC || !count_trainers(server, TRAINER_WORKING));
}

static void answer_trainers(struct server *server) {
    bool over = server->applied == server->total_batches;
    for (struct trainer *trainer = server->trainers; trainer; trainer = trainer->next) {
        if (over)
            answer(&trainer->request, NULL);
        else if (trainer->state == TRAINER_WAITING)
            hand_out(server, trainer);
    }

    if (over) {
        answer(&server->run, NULL);
    } else if (!count_live_trainers(server) && server->run) {
        if (muster_world_size(server->shards.agent) == 0)
            puts("waiting for a trainer to join");
        else
            give_up(server, "every trainer has gone");
    }
}

static void advance(struct server *server) {
    if (may_step(server)) {
        step(server);
        if (!*server->failure)
            answer_trainers(server);
    }
    if (*server->failure && server->run) {
        muster_reply_error(server->run, 1, "%s", server->failure);
        server->run = NULL;
    }
}

static void drop(struct server *server, struct trainer *trainer) {
    if (trainer->state != TRAINER_GONE && server->applied < server->total_batches)
        printf("lost the trainer of rank %d\n", trainer->rank);
    trainer->state = TRAINER_GONE;
    answer(&trainer->request, NULL);
}

/* Runs in the serial function's turn, when a held request's caller has stopped waiting. */
static void on_cancel(muster_request *request, void *context) {
    struct server *server = context;
    if (request == server->run)
        answer(&server->run, NULL);
    for (struct trainer *trainer = server->trainers; trainer; trainer = trainer->next)
        if (trainer->request == request)
            drop(server, trainer);
    advance(server);
}

static void accept_push(struct server *server, struct trainer *trainer, muster_request *request,
                        double loss) {
    const muster_message *push = muster_request_message(request);
    bool working = trainer->state == TRAINER_WORKING;
    if (trainer->state == TRAINER_GONE || trainer->request || push->tensor_count != working ||
        (working && push->tensors[0].size != own_weights(server).size)) {
        muster_reply_error(request, 1, "this push answers no batch that was handed out");
        return;
    }
    muster_defer(request, on_cancel, server);
    trainer->request = request;
    trainer->loss = loss;
    trainer->state = working ? TRAINER_PUSHED : TRAINER_WAITING;
}

static void exchange(muster_request *request, void *context) {
    struct server *server = context;
    const muster_message *message = muster_request_message(request);
    struct note note;
    if (message->body_size != sizeof note) {
        muster_reply_error(request, 1, "expected a body of %zu bytes", sizeof note);
        return;
    }
    memcpy(&note, message->body, sizeof note);

    struct trainer *trainer;
    if (note.kind == NOTE_TRAIN) {
        muster_defer(request, on_cancel, server);
        server->run = request;
        server->quorum = note.quorum;
    } else if (note.kind == NOTE_SHARD) {
        server->shards_ready++;
    } else if (note.kind == NOTE_DEPARTED && (size_t)note.rank < server->shards.count) {
        char cause[80];
        snprintf(cause, sizeof cause, "the shard of rank %d has gone, with its weights", note.rank);
        give_up(server, cause);
    } else if (!(trainer = find_trainer(server, &note))) {
        muster_reply_error(request, 1, "out of memory");
    } else if (note.kind == NOTE_DEPARTED) {
        drop(server, trainer);
    } else {
        accept_push(server, trainer, request, note.loss);
    }
    advance(server);
}

/* A trainer that goes while it is working has no held request whose cancelling would say so. */
static void on_worker(muster_worker_event event, const muster_worker *worker, void *agent) {
    if (event == MUSTER_WORKER_JOINED)
        return;
    struct note note = {
        .kind = NOTE_DEPARTED, .rank = worker->rank, .incarnation = worker->incarnation};
    muster_message message = {.body = &note, .body_size = sizeof note};
    muster_status status =
        muster_call_one_way(agent, muster_name(agent), SERVER_FUNCTION, &message, NULL);
    if (status != MUSTER_OK && status != MUSTER_SHUT_DOWN) {
        complain("%s", muster_last_error()->message);
        muster_shutdown_now(agent); /* or the step would wait for that trainer for ever */
    }
}

static void on_trained(muster_future *future, void *context) {
    struct server *server = context;
    sem_post(&server->trained);
}

/* Sleeps on a semaphore, since Muster would report a wait this long as a slow call. */
static bool train(struct server *server, muster_agent *agent, size_t quorum) {
    struct note note = {.kind = NOTE_TRAIN, .quorum = quorum};
    muster_message message = {.body = &note, .body_size = sizeof note};
    muster_call_options options = {
        .timeout = MUSTER_FOREVER, .callback = on_trained, .callback_context = server};
    muster_future *future;
    if (muster_call_async(agent, muster_name(agent), SERVER_FUNCTION, &message, &options, &future))
        return fail("%s", muster_last_error()->message);
    while (sem_wait(&server->trained) != 0)
        continue;
    bool ok = muster_future_wait(future, NULL) == MUSTER_OK ||
              fail("training stopped: %s", muster_last_error()->detail);
    muster_future_free(future);
    return ok;
}

bool server_run(struct server *server) {
    muster_agent *agent = server->shards.agent;
    const struct dataset *dataset = &server->schedule->dataset;
    printf("%s training on %zu images of %s in %zu classes\n",
           server->mode == MODE_SYNC ? "synchronous" : "asynchronous", dataset->train.count,
           dataset->train.images.shape, dataset->classes);

    /* The watch comes first, so that every worker counted or invited either calls or is reported.
     */
    muster_handler_options serial = {.mode = MUSTER_SERIAL};
    muster_worker *workers;
    size_t count;
    if (muster_register(agent, SERVER_FUNCTION, exchange, server, &serial) ||
        muster_workers_watch(agent, on_worker, agent) || muster_workers(agent, &workers, &count))
        return fail("%s", muster_last_error()->message);
    size_t shards = 0;
    while (shards < count && (size_t)workers[shards].rank < server->shards.count)
        shards++;
    muster_workers_free(workers);
    if (shards < server->shards.count && muster_world_size(agent))
        return fail("only %zu of the %zu shards are alive", shards, server->shards.count);
    if (shards < server->shards.count)
        printf("waiting for the shards of ranks 1 to %zu to join\n", server->shards.count - 1);

    struct announcement announcement = {.shards = server->shards.count};
    snprintf(announcement.name, sizeof announcement.name, "%s", muster_name(agent));
    if (muster_store_set(muster_agent_store(agent), SERVER_KEY, &announcement, sizeof announcement))
        return fail("%s", muster_last_error()->message);
    return train(server, agent, count - shards) &&
           (shards_pull(&server->shards) == MUSTER_OK || fail("%s", muster_last_error()->message));
}

struct server *server_new(const struct shards *shards, const struct schedule *schedule,
                          enum mode mode) {
    struct server *server = malloc(sizeof *server);
    if (!server) {
        complain("out of memory");
        return NULL;
    }
    *server = (struct server){.shards = *shards,
                              .schedule = schedule,
                              .mode = mode,
                              .shards_ready = 1,
                              .quorum = SIZE_MAX,
                              .total_batches = schedule->epoch_batches * schedule->epochs};
    sem_init(&server->trained, 0, 0);
    return server;
}

void server_free(struct server *server) {
    if (!server)
        return;
    while (server->trainers) {
        struct trainer *trainer = server->trainers;
        server->trainers = trainer->next;
        free(trainer);
    }
    sem_destroy(&server->trained);
    free(server);
}
