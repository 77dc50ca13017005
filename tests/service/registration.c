/* Registering a service. */
#include "test/tree.schema.h"
#include "tests/service/garden.h"

#define WITH(source) (&(muster_service_options){.schema = (source)})

static muster_status add(void *service, const muster_service_options *options) {
    return muster_register_service(worker(0), service, options);
}

static muster_status reach(const char *function) {
    return call(worker(0), "worker0", function, "");
}

static void drip(Test__Hose_Service *service, const tree *input, Test__Shapes__Tree_Closure closure,
                 void *request) {
    closure(input, request);
}

static void a_service_needs_no_schema(void) {
    job_start(OPTIONS(.world_size = 1));
    assert_ok(add(&garden, NULL));
    assert_ok(reach("/test.Garden/Echo"));
    assert_fails(add(&garden, NULL), MUSTER_CONFLICT, "\"test.Garden\"", "registered already");
    assert_ok(reach("/test.Garden/Echo"));
}

static void a_clash_over_one_method_registers_none(void) {
    job_start(OPTIONS(.world_size = 1));
    serve(worker(0), "/test.Garden/Keep", echo_handler, MUSTER_ORDINARY);
    assert_fails(add(&garden, WITH(&test_garden_schema)), MUSTER_CONFLICT, "/test.Garden/Keep");
    assert_fails(reach("/test.Garden/Echo"), MUSTER_NO_FUNCTION);
    assert_fails(reach("/test.Garden/Fail"), MUSTER_NO_FUNCTION);
    assert_ok(reach("/test.Garden/Keep"));
    garden.keep = NULL;
    assert_ok(add(&garden, WITH(&test_garden_schema)));
    assert_ok(reach("/test.Garden/Echo"));
}

static void a_streaming_method_is_refused_unless_it_is_left_out(void) {
    static Test__Hose_Service hose = {TEST__HOSE__BASE_INIT, drip, drip, drip};
    job_start(OPTIONS(.world_size = 1));
    assert_fails(add(&hose, WITH(&test_garden_schema)), MUSTER_INVALID, "Pour streams");
    hose.pour = NULL;
    assert_fails(add(&hose, WITH(&test_garden_schema)), MUSTER_INVALID, "Drain streams");
    assert_fails(reach("/test.Hose/Drip"), MUSTER_NO_FUNCTION);
    hose.drain = NULL;
    assert_ok(add(&hose, WITH(&test_garden_schema)));
    assert_ok(reach("/test.Hose/Drip"));
    assert_fails(reach("/test.Hose/Pour"), MUSTER_NO_FUNCTION);
}

static void invoke_any(ProtobufCService *service, unsigned index, const ProtobufCMessage *input,
                       ProtobufCClosure closure, void *request) {
    closure(input, request);
}

static void a_name_that_is_too_long_is_refused_at_both_ends(void) {
    const ProtobufCServiceDescriptor *wordy =
        &test__aservice_whose_name_goes_on_and_on_until_little_room_is_left_for_its_methods__descriptor;
    job_start(OPTIONS(.world_size = 1));
    assert_fails(add(&(ProtobufCService){wordy, invoke_any, NULL}, NULL), MUSTER_INVALID,
                 "PastTheLimit1", "has 128 bytes", "may have 127");
    muster_stub stub = muster_stub_for(worker(0), "worker0", wordy);
    const muster_status expected[] = {MUSTER_NO_FUNCTION, MUSTER_INVALID};
    for (unsigned i = 0; i < countof(expected); i++) {
        answer result = {0};
        stub.base.invoke(&stub.base, i, &labelled("")->base, (ProtobufCClosure)record, &result);
        assert_outcome(result.outcome, expected[i]);
    }
}

static void bad_arguments_are_named(void) {
    job_start(OPTIONS(.world_size = 1));
    assert_fails(add(NULL, NULL), MUSTER_INVALID, "no service");
    assert_fails(add(&(Test__Hose_Service){0}, NULL), MUSTER_INVALID, "no service");
    assert_fails(add(&(Test__Hose_Service){.base = TEST__HOSE__BASE_INIT}, NULL), MUSTER_INVALID,
                 "implements no method");
    assert_fails(muster_register_service(NULL, &garden.base, NULL), MUSTER_INVALID, "NULL agent");
    assert_fails(add(&garden, &(muster_service_options){.mode = 7}), MUSTER_INVALID, "mode 7");
    assert_fails(add(&garden, &(muster_service_options){.reserved = {1}}), MUSTER_INVALID,
                 "reserved");
    assert_fails(add(&garden, WITH(&test_tree_schema)), MUSTER_INVALID, "lacks its method Echo");
    muster_schema cut = test_garden_schema;
    cut.size--;
    assert_fails(add(&garden, WITH(&cut)), MUSTER_INVALID, "FileDescriptorSet");
    muster_schema unclean = test_garden_schema;
    unclean.reserved[1] = 1;
    assert_fails(add(&garden, WITH(&unclean)), MUSTER_INVALID, "reserved");
    assert_fails(reach("/test.Garden/Echo"), MUSTER_NO_FUNCTION);
}

SUITE(TEST(a_service_needs_no_schema), TEST(a_clash_over_one_method_registers_none),
      TEST(a_streaming_method_is_refused_unless_it_is_left_out),
      TEST(a_name_that_is_too_long_is_refused_at_both_ends), TEST(bad_arguments_are_named))
