#include "rpc/reference/bulk.h"

#include "rpc/agent/agent.h"
#include "rpc/reference/object.h"

/* A body that is searched in a few microseconds. */
#define SMALL_BODY ((size_t)64 << 10)

void mu_bulk_survey(mu_core *core, const muster_message *message, mu_margins *margins) {
    if (!core->references->passable || !message->body ||
        message->body_size - margins->head - margins->tail <= SMALL_BODY ||
        message->body_size > core->host.settings->max_message_size)
        return;
    mu_runtime *runtime = mu_agent_of(core)->runtime;
    mu_mark mark = core->references->mark;
    mu_runtime_exit(runtime);
    mu_mark_survey(&mark, message, margins);
    mu_runtime_enter(runtime);
}

void mu_bulk_copy(mu_object *object, const muster_message *message) {
    mu_error ignored;
    if (!message || object->state >= MU_OBJECT_READY ||
        mu_object_reserve(object, message, &ignored) != MUSTER_OK)
        return;
    mu_runtime *runtime = mu_agent_of(object->core)->runtime;
    bool large = object->message.capacity > MU_MAX_INLINE;
    if (large)
        mu_runtime_exit(runtime);
    mu_object_copy(object, message);
    if (large)
        mu_runtime_enter(runtime);
}

void mu_bulk_prepare_reply(mu_request *request, const muster_message *message) {
    request->answering = true;
    if (request->result)
        mu_bulk_copy(request->result, message);
    else if (message && !(request->flags & (MU_FLAG_ONE_WAY | MU_FLAG_OUTSIDE)))
        mu_bulk_survey(request->core, message, &request->margins);
}
