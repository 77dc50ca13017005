#include "rpc/reference/object.h"

#include <stdlib.h>

#include "rpc/reference/cargo.h"

#define NOT_CREATED "the object was not created: "

typedef struct holding {
    mu_table_node node;
    mu_list at_peer;
    mu_peer *holder;
    mu_object *object;
    bool creates;
} holding;

static mu_object *object_of(mu_table_node *node) {
    return node ? mu_container(node, mu_object, node) : NULL;
}

mu_object *mu_object_find(const mu_core *core, uint64_t id) {
    return object_of(mu_table_find(&core->references->objects, id));
}

/* Its end. */

static void run_destruction(mu_task *task) {
    muster_object *value = &mu_container(task, mu_object, destruction)->value;
    value->destroy(value->pointer);
    value->destroy = NULL;
}

static void destroy(mu_object *object) {
    mu_cargo_drop(&object->cargo);
    mu_cache_give(&object->core->cache, &object->message);
    free(object->text);
    free(object);
}

static void end_destruction(mu_task *task) {
    mu_object *object = mu_container(task, mu_object, destruction);
    mu_core *core = object->core;
    destroy(object);
    mu_core_end_work(core);
}

void mu_object_unpin(mu_object *object) {
    static const mu_task_ops ops = {.run = run_destruction, .end = end_destruction};
    mu_core *core = object->core;
    if (--object->pins)
        return;
    mu_table_remove(&core->references->objects, &object->node);
    mu_action_cancel(&object->resume);
    if (!object->value.destroy) {
        destroy(object);
        return;
    }
    object->destruction = (mu_task){.ops = &ops, .lane = MU_LANE_RESERVE};
    mu_core_begin_own_work(core);
    mu_scheduler_post(core->host.scheduler, &object->destruction);
}

/* What is left is pinned by requests that were never answered, or by an expelled worker itself. */
void mu_object_release_abandoned(mu_core *core) {
    for (mu_table_node *node = NULL; (node = mu_table_next(&core->references->objects, node));)
        if (object_of(node)->value.destroy)
            run_destruction(&object_of(node)->destruction);
}

/* Its creation. */

static const char *text_of(const mu_object *object) {
    return object->text ? object->text : muster_status_text(object->status);
}

static void resume(mu_action *action) {
    mu_object *object = mu_container(action, mu_object, resume);
    object->pins++;
    for (mu_list *node; (node = mu_list_pop(&object->detained));) {
        mu_request *request = mu_container(node, mu_request, task.node);
        if (object->state == MU_OBJECT_READY)
            mu_request_dispatch(request);
        else
            mu_request_refuse(request, object->status, object->code, text_of(object));
    }
    mu_object_unpin(object);
}

static mu_object *announce(mu_core *core, uint64_t id) {
    mu_object *object = malloc(sizeof *object);
    if (!object)
        return NULL;
    *object = (mu_object){.core = core};
    mu_list_init(&object->detained);
    mu_action_init(&object->resume, resume);
    mu_table_insert(&core->references->objects, &object->node, id);
    return object;
}

static bool is_decided(const mu_object *object) {
    return object->state >= MU_OBJECT_READY;
}

/* The core may be walking a list of requests, so those that wait are dealt with later. */
static void decide(mu_object *object, mu_object_state state) {
    object->state = state;
    if (!mu_list_empty(&object->detained))
        mu_action_post(object->core->host.agenda, &object->resume);
}

/* A handler's own text reaches the users of the object unchanged. */
static void fail(mu_object *object, muster_status status, int code, const char *text) {
    if (is_decided(object))
        return;
    mu_error error;
    if (status != MUSTER_HANDLER_FAILED && strncmp(text, NOT_CREATED, strlen(NOT_CREATED)) != 0) {
        mu_error_set(&error, status, NOT_CREATED "%s", *text ? text : muster_status_text(status));
        text = error.text;
    }
    object->status = status;
    object->code = code;
    object->text = strdup(text);
    decide(object, MU_OBJECT_FAILED);
}

static size_t aligned(size_t size) {
    return (size + MU_BLOCK_ALIGNMENT - 1) & ~(size_t)(MU_BLOCK_ALIGNMENT - 1);
}

static void *append(unsigned char **at, const void *bytes, size_t size, size_t room) {
    void *start = *at;
    if (size)
        memcpy(start, bytes, size);
    *at += room;
    return start;
}

static size_t shape_size(const muster_tensor *tensor) {
    return (size_t)tensor->dimensions * sizeof *tensor->shape;
}

static size_t array_size(const muster_message *message) {
    return message->tensor_count * sizeof *message->tensors;
}

/* One block, laid out as a received message is. */
muster_status mu_object_reserve(mu_object *object, const muster_message *message, mu_error *error) {
    if (mu_descriptor_measure(&(mu_descriptor){0}, message, error) != MUSTER_OK)
        return error->status;
    size_t size =
        aligned(sizeof *message) + aligned(array_size(message)) + aligned(message->body_size + 1);
    for (size_t i = 0; i < message->tensor_count; i++)
        size += aligned(message->tensors[i].size) + aligned(shape_size(&message->tensors[i]));
    object->message = mu_cache_take(&object->core->cache, size);
    return object->message.bytes ? MUSTER_OK : mu_error_no_memory(error);
}

void mu_object_copy(mu_object *object, const muster_message *message) {
    unsigned char *at = object->message.bytes;
    muster_message *copy = append(&at, NULL, 0, aligned(sizeof *message));
    muster_tensor *tensors =
        append(&at, message->tensors, array_size(message), aligned(array_size(message)));
    char *body = append(&at, message->body, message->body_size, aligned(message->body_size + 1));
    body[message->body_size] = '\0';
    *copy = (muster_message){.body = body,
                             .body_size = message->body_size,
                             .tensors = tensors,
                             .tensor_count = message->tensor_count};
    for (muster_tensor *tensor = tensors; tensor < tensors + message->tensor_count; tensor++) {
        tensor->data = append(&at, tensor->data, tensor->size, aligned(tensor->size));
        tensor->shape = append(&at, tensor->shape, shape_size(tensor), aligned(shape_size(tensor)));
    }
    mu_mark_survey(&object->core->references->mark, copy, &object->margins);
}

static const muster_message *message_of(const mu_object *object) {
    return (const muster_message *)(const void *)object->message.bytes;
}

static muster_status store_message(mu_object *object, const muster_message *message,
                                   mu_error *error) {
    if (!object->message.bytes) {
        if (mu_object_reserve(object, message, error) != MUSTER_OK)
            return error->status;
        mu_object_copy(object, message);
    }
    return mu_cargo_pack(object->core, message_of(object), object->margins, NULL, &object->cargo,
                         error);
}

muster_status mu_object_fill(mu_object *object, const muster_object *value, mu_error *error) {
    bool wanted = !is_decided(object);
    if (wanted && value->message && store_message(object, value->message, error) != MUSTER_OK)
        return error->status;
    object->value = *value;
    object->value.message = message_of(object);
    if (wanted)
        decide(object, MU_OBJECT_READY);
    return MUSTER_OK;
}

/* Its holders. */

static uint64_t key_of(const mu_peer *holder, uint64_t id) {
    return id + holder->node.hash;
}

static holding *find_holding(const mu_peer *holder, uint64_t id) {
    mu_table_each (node, &holder->core->references->holdings, key_of(holder, id))
        if (mu_container(node, holding, node)->holder == holder)
            return mu_container(node, holding, node);
    return NULL;
}

muster_status mu_object_hold(mu_peer *holder, uint64_t id, bool creates, mu_error *error) {
    mu_core *core = holder->core;
    if (find_holding(holder, id))
        return MUSTER_OK;
    mu_object *object = mu_object_find(core, id);
    if (!object && !creates)
        return mu_error_set(error, MUSTER_NO_KEY,
                            "worker \"%s\" no longer has the object: those who held it have freed "
                            "it or died, or the worker was restarted",
                            core->name);
    holding *self = malloc(sizeof *self);
    if (!self || (!object && !(object = announce(core, id)))) {
        free(self);
        return mu_error_no_memory(error);
    }
    *self = (holding){.holder = holder, .object = object, .creates = creates};
    object->pins++;
    mu_table_insert(&core->references->holdings, &self->node, key_of(holder, id));
    mu_list_append(&holder->holdings, &self->at_peer);
    return MUSTER_OK;
}

/* A creator's call comes before its DROP or its end, or never. */
static void end_holding(holding *self, muster_status status, const char *fate) {
    mu_object *object = self->object;
    if (self->creates && object->state == MU_OBJECT_ANNOUNCED) {
        mu_error why;
        mu_error_set(&why, status, "worker \"%s\" %s before its call arrived", self->holder->name,
                     fate);
        fail(object, status, 0, why.text);
    }
    mu_table_remove(&object->core->references->holdings, &self->node);
    mu_list_remove(&self->at_peer);
    free(self);
    mu_object_unpin(object);
}

void mu_object_drop(mu_peer *holder, uint64_t id) {
    holding *self = holder ? find_holding(holder, id) : NULL;
    if (self)
        end_holding(self, MUSTER_CANCELLED, "gave up");
}

void mu_object_drop_all(const mu_peer *holder) {
    mu_list_each (node, &holder->holdings)
        end_holding(mu_container(node, holding, at_peer), MUSTER_DIED, "ended");
}

/* NULL, having answered, if the request is not a note. */
static const unsigned char *note_of(mu_request *request) {
    if (request->parcel.message.body_size >= MU_NOTE_TEXT)
        return request->parcel.message.body;
    mu_request_fail(request, MUSTER_PROTOCOL, 0, "the function is for the library's own use");
    return NULL;
}

void mu_object_serve_hold(muster_request *request, void *context) {
    const unsigned char *note = note_of(request);
    mu_error error;
    if (note && mu_object_hold(request->peer, mu_get64(note + MU_NOTE_ID), note[MU_NOTE_CREATES],
                               &error) != MUSTER_OK)
        mu_request_fail(request, error.status, 0, error.text);
}

void mu_object_serve_drop(muster_request *request, void *context) {
    const unsigned char *note = note_of(request);
    if (note)
        mu_object_drop(request->peer, mu_get64(note + MU_NOTE_ID));
}

/* If the call did arrive, its request decides. */
void mu_object_serve_fail(muster_request *request, void *context) {
    const unsigned char *note = note_of(request);
    mu_object *object = note ? mu_object_find(request->core, mu_get64(note + MU_NOTE_ID)) : NULL;
    if (object && object->state == MU_OBJECT_ANNOUNCED && note[MU_NOTE_STATUS] != MUSTER_OK)
        fail(object, mu_status_from_wire(note[MU_NOTE_STATUS]), 0,
             (const char *)note + MU_NOTE_TEXT);
}

/* Its requests. */

muster_status mu_object_bind(mu_request *request, const mu_descriptor *descriptor,
                             mu_error *error) {
    mu_core *core = request->core;
    if (descriptor->subject) {
        request->subject = mu_object_find(core, descriptor->subject);
        if (!request->subject)
            return mu_error_set(error, MUSTER_NO_KEY,
                                "worker \"%s\" has no such object: the worker was restarted, or "
                                "the call that was to create the object was lost",
                                core->name);
        request->subject->pins++;
    }
    if (!descriptor->result)
        return MUSTER_OK;
    if (mu_object_hold(request->peer, descriptor->result, true, error) != MUSTER_OK)
        return error->status;
    mu_object *result = mu_object_find(core, descriptor->result);
    if (result->state != MU_OBJECT_ANNOUNCED)
        return mu_error_set(error, MUSTER_CONFLICT, "the object has been created already");
    request->result = result;
    result->state = MU_OBJECT_MAKING;
    result->pins++;
    return MUSTER_OK;
}

bool mu_object_detain(mu_request *request) {
    mu_object *object = request->subject;
    if (object->state == MU_OBJECT_READY && mu_list_empty(&object->detained))
        return false;
    mu_list_append(&object->detained, &request->task.node);
    if (is_decided(object))
        mu_action_post(object->core->host.agenda, &object->resume);
    return true;
}

muster_status mu_object_keep_reply(mu_request *request, const muster_message *reply,
                                   mu_error *error) {
    if (is_decided(request->result))
        return MUSTER_OK;
    return mu_object_fill(request->result, &(muster_object){.message = reply}, error);
}

void mu_object_conclude(mu_request *request, muster_status status, int code, const char *text) {
    mu_error error = {.status = status};
    if (status != MUSTER_OK)
        fail(request->result, status, code, text);
    else if (mu_object_keep_reply(request, &(muster_message){0}, &error) != MUSTER_OK)
        fail(request->result, error.status, 0, error.text);
}

void mu_object_unbind(mu_request *request) {
    if (request->subject)
        mu_object_unpin(request->subject);
    if (request->result)
        mu_object_unpin(request->result);
}
