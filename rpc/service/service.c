/* Registering a service, and running its methods. */
#include "rpc/service/service.h"

#include <stdio.h>
#include <stdlib.h>

#include "rpc/agent/agent.h"
#include "rpc/core/request.h"
#include "rpc/service/codec.h"

/* The context of a method's function. */
typedef struct method {
    ProtobufCService *implementation;
    unsigned index;
} method;

typedef struct registration {
    mu_service service;
    method methods[];
} registration;

static const ProtobufCMethodDescriptor *descriptor_of(const method *self) {
    return &self->implementation->descriptor->methods[self->index];
}

/* Serving. */

/* A closure cannot return this, so it is logged as well as sent. */
static void fail_output(muster_request *request, const mu_error *error) {
    mu_log(&muster_request_agent(request)->settings.logger, MUSTER_LOG_ERROR,
           "the output of \"%s\" could not be sent: %s", muster_request_function(request),
           error->text);
    muster_reply_error(request, 0, "its output could not be sent: %s", error->text);
}

static void answer(const ProtobufCMessage *output, void *closure_data) {
    muster_request *request = closure_data;
    const method *called = request->function->context;
    mu_packed packed;
    mu_error error;
    if (!output) /* how a protobuf-c service fails */
        muster_reply_error(request, 0, "the method gave no output");
    else if (mu_codec_pack(descriptor_of(called)->output, output, &packed, &error) != MUSTER_OK)
        fail_output(request, &error);
    else if (muster_reply(request, &packed.message) != MUSTER_OK)
        mu_codec_discard(&packed);
}

static void refuse_input(muster_request *request, mu_error *error) {
    mu_runtime *runtime = muster_request_agent(request)->runtime;
    mu_error_wrap(error, "the request was refused");
    mu_runtime_lock(runtime);
    mu_request_reject(request, error->status, error->text);
    mu_runtime_exit(runtime);
}

static void serve(muster_request *request, void *context) {
    const method *called = context;
    const muster_message *message = muster_request_message(request);
    mu_error error;
    /* A packed array of small 64-bit numbers grows eightfold. */
    size_t allowance =
        muster_request_from_outside(request) ? 8 * message->body_size + MU_CODEC_ROOM : SIZE_MAX;
    ProtobufCMessage *input = mu_codec_unpack_within(descriptor_of(called)->input, message->body,
                                                     message->body_size, &allowance, &error);
    if (!input) {
        refuse_input(request, &error);
        return;
    }
    /* A protobuf-c method may keep its closure without telling anyone. */
    muster_defer(request, NULL, NULL);
    request->release = mu_codec_free;
    request->release_context = input;
    called->implementation->invoke(called->implementation, called->index, input, answer, request);
}

/* Registering. */

muster_status mu_service_function_name(const ProtobufCServiceDescriptor *descriptor, unsigned index,
                                       mu_name name, mu_error *error) {
    const char *method_name = descriptor->methods[index].name;
    if (!descriptor->name || !method_name)
        return mu_error_set(error, MUSTER_INVALID,
                            "protoc-c left its names out; remove `optimize_for = CODE_SIZE`");
    int size = snprintf(name, sizeof(mu_name), "/%s/%s", descriptor->name, method_name);
    if (size > MUSTER_MAX_NAME)
        return mu_error_set(error, MUSTER_INVALID,
                            "\"/%s/%s\" has %d bytes, and a function's name may have %d; shorten "
                            "the package, service or method",
                            descriptor->name, method_name, size, MUSTER_MAX_NAME);
    return MUSTER_OK;
}

/* A generated service is its base followed by a pointer for each method. Any other `invoke` answers
 * for all of them. */
static bool implements(const ProtobufCService *service, unsigned index) {
    void (*const *functions)(void) = (const void *)(service + 1);
    return service->invoke != protobuf_c_service_invoke_internal || functions[index];
}

static muster_status add_method(mu_core *core, registration *self, unsigned index,
                                muster_handler_mode mode, mu_error *error) {
    const mu_service *service = &self->service;
    method *added = &self->methods[index];
    *added = (method){service->implementation, index};
    mu_name name;
    if (mu_service_function_name(service->implementation->descriptor, index, name, error) ||
        (service->schema &&
         mu_schema_check_method(service->schema, service->name, descriptor_of(added)->name, error)))
        return error->status;
    return mu_function_add(core, name, serve, added, &(muster_handler_options){.mode = mode},
                           error);
}

/* Locked throughout, so that no request can find a method that is then taken back. */
static muster_status add_methods(muster_agent *agent, registration *self, muster_handler_mode mode,
                                 mu_error *error) {
    const ProtobufCService *implementation = self->service.implementation;
    const ProtobufCServiceDescriptor *descriptor = implementation->descriptor;
    for (const mu_service *other = agent->services; other; other = other->next)
        if (descriptor->name && strcmp(other->name, descriptor->name) == 0)
            return mu_error_set(error, MUSTER_CONFLICT, "it is registered already");
    unsigned count = 0;
    for (unsigned i = 0; i < descriptor->n_methods; i++) {
        if (!implements(implementation, i))
            continue;
        if (add_method(&agent->core, self, i, mode, error) != MUSTER_OK) {
            while (i--)
                mu_function_withdraw(&agent->core, &self->methods[i]);
            return error->status;
        }
        count++;
    }
    if (!count)
        return mu_error_set(error, MUSTER_INVALID,
                            "it implements no method; start it from its generated __INIT macro");
    self->service.next = agent->services;
    atomic_store(&agent->services, &self->service);
    return MUSTER_OK;
}

static void destroy(mu_service *service) {
    mu_schema_free(service->schema);
    free(mu_container(service, registration, service));
}

static muster_status add_service(muster_agent *agent, ProtobufCService *implementation,
                                 const muster_service_options *options, mu_error *error) {
    const ProtobufCServiceDescriptor *descriptor = implementation->descriptor;
    registration *self = malloc(sizeof *self + descriptor->n_methods * sizeof(method));
    if (!self)
        return mu_error_no_memory(error);
    self->service = (mu_service){.name = descriptor->name, .implementation = implementation};
    muster_status status = MUSTER_OK;
    if (options->schema && !(self->service.schema = mu_schema_new(options->schema, error)))
        status = error->status;
    if (status == MUSTER_OK) {
        mu_runtime_enter(agent->runtime);
        status = add_methods(agent, self, options->mode, error);
        mu_runtime_exit(agent->runtime);
    }
    if (status != MUSTER_OK)
        destroy(&self->service);
    return status; /* NOLINT(clang-analyzer-unix.Malloc): it does not follow atomic stores */
}

muster_status muster_register_service(muster_agent *agent, ProtobufCService *service,
                                      const muster_service_options *options) {
    static const muster_service_options defaults;
    options = options ? options : &defaults;
    if (!service || !service->descriptor || !service->invoke)
        return mu_fail(MUSTER_INVALID, "muster_register_service() was given no service; start one "
                                       "from its generated __INIT macro");
    mu_error error;
    if (mu_agent_check(agent, "muster_register_service()", false, &error) ||
        mu_reserved_check(options->reserved, mu_countof(options->reserved), &error))
        return mu_report(&error);
    if (add_service(agent, service, options, &error) == MUSTER_OK)
        return MUSTER_OK;
    const char *name = service->descriptor->name;
    mu_error_wrap(&error, "cannot register the service \"%s\"", name ? name : "");
    return mu_report(&error);
}

const mu_service *mu_service_first(const muster_agent *agent) {
    return agent->services;
}

void mu_service_destroy_all(muster_agent *agent) {
    for (mu_service *service = agent->services, *next; service; service = next) {
        next = service->next;
        destroy(service);
    }
    agent->services = NULL;
}
