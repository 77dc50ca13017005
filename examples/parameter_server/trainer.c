#include "trainer.h"

#include <string.h>

#include "fail.h"
#include "protocol.h"

/* Completes the weights that came with the reply, works out the gradient of its batch, and leaves
 * each shard's slice of that with the shard. */
static bool differentiate(const struct shards *shards, const muster_message *reply, double *loss) {
    struct model *model = shards->model;
    const muster_tensor *batch = &reply->tensors[REPLY_EXAMPLES];
    const int32_t *examples = batch->data;
    size_t count = batch->size / sizeof *examples;
    uint32_t slot;

    bool fits = reply->body_size == sizeof slot &&
                reply->tensors[REPLY_WEIGHTS].size == shards_slice(shards, model->weights, 0).size;
    for (size_t i = 0; i < count; i++)
        fits = fits && (size_t)examples[i] < model->dataset->train.count;
    if (!fits)
        return fail("the server has another data set: give every worker the same --data");
    memcpy(&slot, reply->body, sizeof slot);

    if (shards_pull(shards) != MUSTER_OK)
        return fail("%s", muster_last_error()->message);
    *loss = model_differentiate(model, examples, count);
    return shards_stage(shards, slot) == MUSTER_OK || fail("%s", muster_last_error()->message);
}

bool trainer_run(const struct shards *shards, const char *server) {
    muster_agent *agent = shards->agent;
    muster_worker self;
    if (muster_worker_by_rank(agent, muster_rank(agent), &self) != MUSTER_OK)
        return fail("%s", muster_last_error()->message);

    struct note note = {.kind = NOTE_PUSH, .rank = self.rank, .incarnation = self.incarnation};
    muster_tensor gradient = shards_slice(shards, shards->model->gradient, 0);
    muster_message push = {.body = &note, .body_size = sizeof note, .tensors = &gradient};

    /* The weights land straight in the model. The reply waits for the slowest trainer, so there is
     * no deadline: the server's death still ends the call. */
    muster_tensor weights = shards_slice(shards, shards->model->weights, 0);
    muster_call_options options = {.timeout = MUSTER_FOREVER, .into = &weights, .into_count = 1};

    for (;;) {
        muster_message *reply;
        if (muster_call(agent, server, SERVER_FUNCTION, &push, &options, &reply) != MUSTER_OK)
            return fail("%s", muster_last_error()->message);
        bool over = reply->tensor_count != REPLY_TENSORS;
        bool ok = over || differentiate(shards, reply, &note.loss);
        muster_result_free(reply);
        if (over || !ok)
            return ok;
        push.tensor_count = 1;
    }
}
