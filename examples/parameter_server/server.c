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
    enum trainer_state state;
    size_t batch;
    muster_request *request;
    double loss;
};

struct server {
    struct model *model;
    struct schedule schedule;
    int32_t *order; /* the training examples, shuffled */

    struct trainer *trainers;
    size_t quorum;
    muster_request *run; /* the main thread's call, while training lasts */
    sem_t trained;       /* posted when that call completes */

    /* Batches are numbered through all the epochs. */
    size_t epoch_batches;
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
    while (*link && ((*link)->rank != note->rank || (*link)->incarnation != note->incarnation))
        link = &(*link)->next;
    if (!*link && (*link = malloc(sizeof **link)))
        **link = (struct trainer){
            .rank = note->rank, .incarnation = note->incarnation, .batch = NO_BATCH};
    return *link;
}

static void answer(muster_request **held, const muster_message *reply) {
    if (*held)
        muster_reply(*held, reply);
    *held = NULL;
}

static void count_batch(struct server *server, double loss) {
    server->epoch_loss += loss;
    if (++server->applied % server->epoch_batches)
        return;
    size_t trainers = count_live_trainers(server);
    printf("epoch %zu/%zu: loss %.4f, %zu trainer%s\n", server->applied / server->epoch_batches,
           server->schedule.epochs, server->epoch_loss / (double)server->epoch_batches, trainers,
           trainers == 1 ? "" : "s");
    server->epoch_loss = 0;
}

/* Takes one step along the mean of the gradients that have been pushed. */
static void step(struct server *server) {
    double rate = server->schedule.rate;
    rate *= 1 - (double)server->applied / (double)server->total_batches;

    /* An asynchronous gradient is about as many steps stale as there are trainers. Sharing the rate
     * among them, as averaging does, keeps that from overshooting. */
    size_t shares = server->schedule.mode == MODE_SYNC ? count_trainers(server, TRAINER_PUSHED)
                                                       : count_live_trainers(server);

    for (struct trainer *trainer = server->trainers; trainer; trainer = trainer->next) {
        if (trainer->state != TRAINER_PUSHED)
            continue;
        const muster_message *push = muster_request_message(trainer->request);
        model_descend(server->model, push->tensors[0].data, (float)(rate / (double)shares));
        trainer->state = TRAINER_WAITING;
        trainer->batch = NO_BATCH;
        count_batch(server, trainer->loss);
    }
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
    size_t first = trainer->batch % server->epoch_batches * server->schedule.batch;
    size_t left = server->model->dataset->train.count - first;
    size_t count = left < server->schedule.batch ? left : server->schedule.batch;

    /* Copied rather than lent: the weights may change while the reply is on its way. */
    muster_tensor tensors[] = {
        [REPLY_WEIGHTS] = model_tensor(server->model, server->model->weights),
        [REPLY_EXAMPLES] = {.data = server->order + first,
                            .size = count * sizeof *server->order,
                            .dtype = MUSTER_INT32,
                            .shape = (int64_t[]){(int64_t)count},
                            .dimensions = 1},
    };
    trainer->state = TRAINER_WORKING;
    answer(&trainer->request, &(muster_message){.tensors = tensors, .tensor_count = REPLY_TENSORS});
}

static void advance(struct server *server) {
    size_t live = count_live_trainers(server);
    if (live + count_trainers(server, TRAINER_GONE) < server->quorum)
        return;
    if (server->schedule.mode == MODE_SYNC && count_trainers(server, TRAINER_WORKING))
        return;

    step(server);
    bool over = server->applied == server->total_batches;
    for (struct trainer *trainer = server->trainers; trainer; trainer = trainer->next) {
        if (over)
            answer(&trainer->request, NULL);
        else if (trainer->state == TRAINER_WAITING)
            hand_out(server, trainer);
    }

    if (over) {
        answer(&server->run, NULL);
    } else if (!live && server->run) {
        if (muster_world_size(muster_request_agent(server->run)) == 0) {
            puts("waiting for a trainer to join");
        } else {
            muster_reply_error(server->run, 1, "every trainer has gone");
            server->run = NULL;
        }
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
        (working && push->tensors[0].size != server->model->length * sizeof(float))) {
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

bool server_run(struct server *server, muster_agent *agent) {
    const struct dataset *dataset = server->model->dataset;
    printf("%s training on %zu images of %s in %zu classes\n",
           server->schedule.mode == MODE_SYNC ? "synchronous" : "asynchronous",
           dataset->train.count, dataset->train.images.shape, dataset->classes);

    /* The watch comes first, so that every worker counted or invited either calls or is reported.
     */
    const char *name = muster_name(agent);
    muster_handler_options serial = {.mode = MUSTER_SERIAL};
    muster_worker *workers;
    size_t count;
    if (muster_register(agent, SERVER_FUNCTION, exchange, server, &serial) ||
        muster_workers_watch(agent, on_worker, agent) || muster_workers(agent, &workers, &count))
        return fail("%s", muster_last_error()->message);
    muster_workers_free(workers);

    if (muster_store_set(muster_agent_store(agent), SERVER_KEY, name, strlen(name)))
        return fail("%s", muster_last_error()->message);
    return train(server, agent, count - 1);
}

struct server *server_new(struct model *model, const struct schedule *schedule) {
    size_t examples = model->dataset->train.count;
    struct server *server = malloc(sizeof *server);
    int32_t *order = calloc(examples, sizeof *order);
    if (!server || !order) {
        free(server);
        free(order);
        complain("out of memory");
        return NULL;
    }

    unsigned short random_state[3] = {0x330e, schedule->seed & 0xffff, schedule->seed >> 16};
    for (size_t i = 0; i < examples; i++) {
        size_t other = (size_t)nrand48(random_state) % (i + 1);
        order[i] = order[other];
        order[other] = (int32_t)i;
    }

    size_t epoch_batches = (examples + schedule->batch - 1) / schedule->batch;
    *server = (struct server){.model = model,
                              .schedule = *schedule,
                              .order = order,
                              .quorum = SIZE_MAX,
                              .epoch_batches = epoch_batches,
                              .total_batches = epoch_batches * schedule->epochs};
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
    free(server->order);
    free(server);
}
