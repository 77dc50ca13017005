#include "echo.h"

#include <stdlib.h>
#include <string.h>

#include "commands.h"

#define TUNED_POLL_SECONDS 1e-3

/* The callee. */

static void place(muster_placement *placement, void *context) {
    struct echo *echo = context;
    if (placement->tensor_count == 1 && placement->tensors[0].size <= MAX_BULK)
        placement->tensors[0].data = echo->bulk;
}

static void answer(muster_request *request, void *context) {
    struct echo *echo = context;
    const muster_message *message = muster_request_message(request);
    size_t received = message->tensor_count ? message->tensors[0].size : 0;
    struct question question;
    if (message->body_size != sizeof question) {
        muster_reply_error(request, 1, "a question has %zu bytes", sizeof question);
        return;
    }
    memcpy(&question, message->body, sizeof question);
    if (received == question.bulk_size && received <= MAX_BULK &&
        bulk_matches(&question, 0, echo->bulk, received))
        muster_reply(request, &(muster_message){.body = &question, .body_size = sizeof question});
    else
        muster_reply_error(request, 1, "the data differs from what was pushed");
}

/* The caller. */

static bool carry_one_by_one(struct trial *trial, struct echo *echo) {
    bool ok = true;
    for (struct question question; ok && trial_ask(trial, &question);) {
        muster_tensor tensor = {.data = trial->bulk, .size = question.bulk_size};
        muster_message *reply, message = {.body = &question,
                                          .body_size = sizeof question,
                                          .tensors = &tensor,
                                          .tensor_count = tensor.size ? 1 : 0};
        ok = succeeded(
                 muster_call(echo->agent, echo->callee.name, "echo", &message, NULL, &reply)) &&
             trial_answer(trial, &question, reply->body, reply->body_size);
        muster_result_free(reply);
    }
    return ok;
}

struct slot {
    muster_future *future;
    struct question question;
};

static bool start_call(struct echo *echo, struct slot *slot) {
    muster_message message = {.body = &slot->question, .body_size = sizeof slot->question};
    return succeeded(
        muster_call_async(echo->agent, echo->callee.name, "echo", &message, NULL, &slot->future));
}

static bool finish_call(struct trial *trial, struct slot *slot) {
    const muster_message *reply;
    bool ok =
        !slot->future || (succeeded(muster_future_wait(slot->future, &reply)) &&
                          trial_answer(trial, &slot->question, reply->body, reply->body_size));
    muster_future_free(slot->future);
    slot->future = NULL;
    return ok;
}

/* Each answer, oldest first, makes room for one more call. */
static bool carry_window(struct trial *trial, struct echo *echo) {
    struct slot window[MAX_WIDTH] = {0};
    bool ok = true;
    for (size_t i = 0; ok; i = i + 1 < trial->width ? i + 1 : 0) {
        ok = finish_call(trial, &window[i]);
        if (!ok || !trial_ask(trial, &window[i].question))
            break;
        ok = start_call(echo, &window[i]);
    }
    for (size_t i = 0; i < trial->width; i++) {
        if (ok)
            ok = finish_call(trial, &window[i]);
        else
            muster_future_free(window[i].future);
    }
    return ok;
}

static bool carry(struct trial *trial, void *echo) {
    return trial->width == 1 ? carry_one_by_one(trial, echo) : carry_window(trial, echo);
}

bool echo_measure(struct echo *echo, int rank, double seconds, struct figures *figures) {
    return succeeded(muster_worker_by_rank(echo->agent, rank, &echo->callee)) &&
           figures_take(figures, (struct carrier){carry, echo}, seconds);
}

bool echo_open(struct echo *echo, bool tuned) {
    muster_options options = {.poll = MUSTER_SET(TUNED_POLL_SECONDS)};
    muster_handler_options handling = {.mode = tuned ? MUSTER_INLINE : MUSTER_ORDINARY,
                                       .place = place};
    *echo = (struct echo){.agent = muster_agent_new(tuned ? &options : NULL)};
    if (!echo->agent)
        return fail("%s", muster_last_error()->message);
    if (!(echo->bulk = malloc(MAX_BULK)))
        return fail("out of memory");
    return succeeded(muster_register(echo->agent, "echo", answer, echo, &handling)) &&
           succeeded(muster_join(echo->agent));
}

void echo_close(struct echo *echo) {
    muster_agent_free(echo->agent);
    free(echo->bulk);
}
