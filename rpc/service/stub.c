/* Calling a service through its generated functions. It keeps no state between calls. */
#include <stdio.h>
#include <stdlib.h>

#include <muster/call.h>

#include "rpc/agent/agent.h"
#include "rpc/service/codec.h"
#include "rpc/service/service.h"

/* What a call needs once it has been answered. The stub may be gone by then. */
typedef struct invocation {
    const ProtobufCMessageDescriptor *output;
    ProtobufCClosure closure;
    void *closure_data;
    mu_name worker, function;
} invocation;

static void report(const invocation *self, muster_delivery delivery, const mu_error *why) {
    char subject[MU_ERROR_SIZE];
    snprintf(subject, sizeof subject, "call to \"%s\" function \"%s\" %s", self->worker,
             self->function,
             delivery == MUSTER_NOT_SENT ? "was not sent" : "ran, but its reply was refused");
    mu_report_detail(
        &(muster_error){.status = why->status, .delivery = delivery, .detail = why->text}, subject);
}

/* A NULL reply is a failure that has been reported. */
static void finish(const invocation *self, const muster_message *reply) {
    if (!self->closure)
        return;
    mu_error error;
    ProtobufCMessage *output = NULL;
    if (reply && !(output = mu_codec_unpack(self->output, reply->body, reply->body_size, &error)))
        report(self, MUSTER_MAY_HAVE_RUN, &error);
    self->closure(output, self->closure_data);
    mu_codec_free(output);
}

static void refuse(const invocation *self, const mu_error *why) {
    report(self, MUSTER_NOT_SENT, why);
    finish(self, NULL);
}

static void call_and_wait(const muster_stub *stub, const invocation *self, mu_packed *input) {
    muster_message *reply;
    muster_call(stub->agent, stub->worker, self->function, &input->message,
                &(muster_call_options){.timeout = stub->timeout}, &reply);
    finish(self, reply);
    muster_result_free(reply);
}

static void on_completion(muster_future *future, void *context) {
    const muster_message *reply;
    muster_future_wait(future, &reply);
    finish(context, reply);
    free(context);
}

static void start_call(const muster_stub *stub, const invocation *self, mu_packed *input) {
    invocation *kept = malloc(sizeof *kept);
    if (kept) {
        *kept = *self;
        muster_call_options options = {
            .timeout = stub->timeout, .callback = on_completion, .callback_context = kept};
        if (muster_call_async(stub->agent, stub->worker, self->function, &input->message, &options,
                              NULL) == MUSTER_OK)
            return;
        free(kept);
    } else {
        mu_error error;
        mu_error_no_memory(&error);
        report(self, MUSTER_NOT_SENT, &error);
    }
    mu_codec_discard(input);
    finish(self, NULL);
}

static void invoke(ProtobufCService *base, unsigned index, const ProtobufCMessage *input,
                   ProtobufCClosure closure, void *closure_data) {
    const muster_stub *stub = mu_container(base, muster_stub, base);
    invocation self = {.closure = closure, .closure_data = closure_data};
    mu_name_copy(self.worker, stub->worker ? stub->worker : "");
    mu_error error;
    if (!base->descriptor || index >= base->descriptor->n_methods) {
        mu_error_set(&error, MUSTER_INVALID, "the stub was made for another service, or none");
        refuse(&self, &error);
        return;
    }
    const ProtobufCMethodDescriptor *method = &base->descriptor->methods[index];
    self.output = method->output;
    mu_packed packed;
    if (mu_service_function_name(base->descriptor, index, self.function, &error) ||
        mu_reserved_check(stub->reserved, mu_countof(stub->reserved), &error)) {
        refuse(&self, &error);
    } else if (mu_codec_pack(method->input, input, &packed, &error) != MUSTER_OK) {
        mu_error_wrap(&error, "bad input");
        refuse(&self, &error);
    } else if (stub->async) {
        start_call(stub, &self, &packed);
    } else {
        call_and_wait(stub, &self, &packed);
    }
}

/* For protobuf_c_service_destroy(). */
static void destroy(ProtobufCService *base) {
}

muster_stub muster_stub_for(muster_agent *agent, const char *worker,
                            const ProtobufCServiceDescriptor *descriptor) {
    return (muster_stub){.base = {descriptor, invoke, destroy}, .agent = agent, .worker = worker};
}
