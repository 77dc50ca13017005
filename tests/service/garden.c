#include "tests/service/garden.h"

kept_call kept;

static void serve_echo(Test__Garden_Service *service, const tree *input,
                       Test__Shapes__Tree_Closure closure, void *request) {
    closure(input, request);
}

static void serve_describe(Test__Garden_Service *service, const tree *input,
                           Test__Shapes__Tree_Closure closure, void *request) {
    require(service == &garden);
    tree *output = labelled(muster_request_caller(request));
    output->height = muster_request_time_left(request);
    closure(output, request);
}

static void serve_fail(Test__Garden_Service *service, const tree *input,
                       Test__Shapes__Tree_Closure closure, void *request) {
    if (strcmp(input->label, "nothing") == 0)
        closure(NULL, request);
    else if (strcmp(input->label, "zeroed") == 0)
        closure(&(tree){0}, request);
    else
        muster_reply_error(request, 9, "too dry for %s", input->label);
}

static void note_cancellation(muster_request *request, void *context) {
    latch_raise(&cancelled);
}

static void serve_keep(Test__Garden_Service *service, const tree *input,
                       Test__Shapes__Tree_Closure closure, void *request) {
    if (strcmp(input->label, "watch") == 0)
        muster_defer(request, note_cancellation, NULL);
    kept = (kept_call){input, closure, request};
    latch_raise(&parked);
}

Test__Garden_Service garden = TEST__GARDEN__INIT(serve_);

muster_stub garden_start(muster_handler_mode mode) {
    job_start(OPTIONS(.world_size = 2));
    muster_service_options options = {.schema = &test_garden_schema, .mode = mode};
    assert_ok(muster_register_service(worker(1), &garden.base, &options));
    return muster_stub_for(worker(0), "worker1", &test__garden__descriptor);
}

tree *labelled(const char *label) {
    static _Thread_local tree made;
    test__shapes__tree__init(&made);
    made.label = (char *)label;
    return &made;
}

void record(const tree *output, void *closure_data) {
    answer *self = closure_data;
    if (output) {
        snprintf(self->label, sizeof self->label, "%s", output->label);
        self->height = output->height;
        self->packed_size = test__shapes__tree__get_packed_size(output);
    } else {
        require(muster_last_error()->status != MUSTER_OK);
        self->outcome = outcome_of(muster_last_error()->status);
        self->code = muster_last_error()->code;
    }
    require(latch_raise(&self->given) == 0);
}

answer invoke(void (*function)(ProtobufCService *, const tree *, Test__Shapes__Tree_Closure,
                               void *),
              muster_stub *stub, const tree *input) {
    answer result = {0};
    function(&stub->base, input, record, &result);
    require(latch_count(&result.given) == 1);
    return result;
}
