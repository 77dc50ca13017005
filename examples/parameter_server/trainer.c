#include "trainer.h"

#include <muster/store.h>

#include "fail.h"
#include "protocol.h"

/* In an elastic job a trainer can join while the server is still loading its data. */
#define SERVER_WAIT_SECONDS 600

static bool differentiate(struct model *model, const muster_message *reply, double *loss) {
    const muster_tensor *batch = &reply->tensors[REPLY_EXAMPLES];
    const int32_t *examples = batch->data;
    size_t count = batch->size / sizeof *examples;

    bool fits = reply->tensors[REPLY_WEIGHTS].size == model->length * sizeof(float);
    for (size_t i = 0; i < count; i++)
        fits = fits && (size_t)examples[i] < model->dataset->train.count;
    if (!fits)
        return fail("the server has another data set: give every worker the same --data");

    *loss = model_differentiate(model, examples, count);
    return true;
}

static bool train(muster_agent *agent, const char *server, struct model *model) {
    muster_worker self;
    if (muster_worker_by_rank(agent, muster_rank(agent), &self) != MUSTER_OK)
        return fail("%s", muster_last_error()->message);

    struct note note = {.kind = NOTE_PUSH, .rank = self.rank, .incarnation = self.incarnation};
    muster_tensor gradient = model_tensor(model, model->gradient);
    muster_message push = {.body = &note, .body_size = sizeof note, .tensors = &gradient};

    /* The weights land straight in the model. The reply waits for the slowest trainer, so there is
     * no deadline: the server's death still ends the call. */
    muster_tensor weights = model_tensor(model, model->weights);
    muster_call_options options = {.timeout = MUSTER_FOREVER, .into = &weights, .into_count = 1};

    for (;;) {
        muster_message *reply;
        if (muster_call(agent, server, SERVER_FUNCTION, &push, &options, &reply) != MUSTER_OK)
            return fail("%s", muster_last_error()->message);
        bool over = reply->tensor_count != REPLY_TENSORS;
        bool ok = over || differentiate(model, reply, &note.loss);
        muster_result_free(reply);
        if (over || !ok)
            return ok;
        push.tensor_count = 1;
    }
}

bool trainer_run(muster_agent *agent, struct model *model) {
    muster_entry *server;
    if (muster_store_wait(muster_agent_store(agent), SERVER_KEY, SERVER_WAIT_SECONDS, &server))
        return fail("found no server: %s", muster_last_error()->message);
    bool ok = train(agent, server->value, model);
    muster_entries_free(server);
    return ok;
}
