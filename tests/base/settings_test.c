#include "rpc/base/settings.h"

#include "checks.h"

#include <sys/resource.h>

#define STORE "tcp://host:1"
#define TLS "TLS_CERTIFICATE=c;TLS_KEY=k;TLS_AUTHORITY=a;"
#define DOOR "GRPC_LISTEN=[::1]:0;"

static mu_settings settings;
static mu_error error;

/* `variables` is like "RANK=1;JOB=a", and becomes the whole environment. */
static muster_status read_as(mu_settings_scope scope, const char *variables,
                             muster_options options) {
    clearenv();
    char *copy = strdup(variables);
    for (char *rest = copy, *value; (value = strsep(&rest, ";")) && *value;) {
        char name[64];
        snprintf(name, sizeof name, "MUSTER_%s", strsep(&value, "="));
        setenv(name, value, true);
    }
    free(copy);
    return mu_settings_read(&settings, &options, scope, &error);
}

static void accept_with(const char *variables, muster_options options) {
    if (read_as(MU_SETTINGS_AGENT, variables, options) != MUSTER_OK)
        fail_msg("%s", error.text);
}

#define ACCEPT(variables, ...) accept_with(variables, (muster_options){__VA_ARGS__})

static void nothing_set_is_a_job_of_one_with_the_documented_defaults(void **state) {
    clearenv();
    assert_int_equal(mu_settings_read(&settings, NULL, MU_SETTINGS_AGENT, &error), MUSTER_OK);
    assert_int_equal(settings.store.scheme, MU_URL_NONE);
    assert_string_equal(settings.job, "default");
    assert_true(settings.rank == 0 && settings.world_size == 1);
    assert_true(settings.auth && !settings.mesh && settings.poll_adapts);
    assert_int_equal(settings.store_host, MUSTER_AUTO);
    assert_int_equal(settings.transport, MUSTER_TRANSPORT_AUTO);
    assert_int_equal(settings.join_timeout, 1800 * MU_SECOND);
    assert_int_equal(settings.call_timeout, 60 * MU_SECOND);
    assert_int_equal(settings.shutdown_timeout, MU_NEVER);
    assert_int_equal(settings.liveness_timeout, 30 * MU_SECOND);
    assert_int_equal(settings.idle_timeout, 60 * MU_SECOND);
    assert_int_equal(settings.poll, 50 * MU_MICROSECOND);
    assert_true(settings.handler_threads == 32 && settings.max_threads == 512);
    assert_int_equal(settings.max_message_size, (size_t)16 << 30);
    assert_int_equal(settings.max_queued_bytes, 64 << 20);
    assert_int_equal(settings.logger.level, MUSTER_LOG_WARNING);
}

static void every_option_has_its_variable(void **state) {
    ACCEPT(
        "STORE= " STORE "\n;JOB=j;NAME=n;RANK=2;WORLD_SIZE=3;ELASTIC=no;STORE_HOST=Yes;TOKEN= t ;"
        "TOKEN_FILE=f;AUTH=0;TRANSPORT=SHM;MAX_PIPES=4;MESH=true;INTERFACE=eth1;ADVERTISE=h:5;"
        "PORT_RANGE=6-7;JOIN_TIMEOUT=none;CALL_TIMEOUT=2m;SHUTDOWN_TIMEOUT=8;LIVENESS_TIMEOUT=9ms;"
        "IDLE_TIMEOUT=1.5s;POLL=0;HANDLER_THREADS=10;MAX_THREADS=21;MAX_MESSAGE_SIZE=1GiB;"
        "MAX_QUEUED_BYTES=2KiB;LOG=Debug",
        0);
    assert_string_equal(settings.store.endpoint.host, "host");
    assert_string_equal(settings.job, "j");
    assert_string_equal(settings.name, "n");
    assert_true(settings.rank == 2 && settings.world_size == 3);
    assert_int_equal(settings.store_host, MUSTER_ON);
    assert_string_equal(settings.token, "t");
    assert_string_equal(settings.token_file, "f");
    assert_true(!settings.auth && settings.mesh && settings.max_pipes == 4);
    assert_int_equal(settings.transport, MUSTER_TRANSPORT_SHM);
    assert_string_equal(settings.interface, "eth1");
    assert_true(settings.advertise.port == 5 && settings.first_port == 6 &&
                settings.last_port == 7);
    assert_int_equal(settings.join_timeout, MU_NEVER);
    assert_int_equal(settings.call_timeout, 120 * MU_SECOND);
    assert_int_equal(settings.shutdown_timeout, 8 * MU_SECOND);
    assert_int_equal(settings.liveness_timeout, 9 * MU_MILLISECOND);
    assert_int_equal(settings.idle_timeout, 1500 * MU_MILLISECOND);
    assert_true(settings.poll == 0 && !settings.poll_adapts);
    assert_true(settings.handler_threads == 10 && settings.max_threads == 21);
    assert_true(settings.max_message_size == 1 << 30 && settings.max_queued_bytes == 2048);
    assert_int_equal(settings.logger.level, MUSTER_LOG_DEBUG);
}

static void an_option_wins_even_at_zero_and_over_a_bad_variable(void **state) {
    ACCEPT("RANK=1;WORLD_SIZE=2;STORE=bad;POLL=1s;CALL_TIMEOUT=bad", .rank = MUSTER_SET(0),
           .store = STORE, .poll = MUSTER_SET(0), .call_timeout = MUSTER_FOREVER);
    assert_true(settings.rank == 0 && settings.poll == 0 && settings.call_timeout == MU_NEVER);
}

static void an_empty_variable_is_unset(void **state) {
    ACCEPT("STORE=" STORE ";WORLD_SIZE=2;RANK=;JOB= \t;LOG=", 0);
    assert_int_equal(settings.rank, -1);
    assert_string_equal(settings.job, "default");
}

static void either_token_option_wins_over_both_variables(void **state) {
    ACCEPT("TOKEN=a;TOKEN_FILE=b", .token_file = "mine");
    assert_string_equal(settings.token, "");
    assert_string_equal(settings.token_file, "mine");
}

static void elastic_and_world_size_override_each_others_variable(void **state) {
    ACCEPT("WORLD_SIZE=4;RANK=7", .store = STORE, .elastic = MUSTER_ON);
    assert_true(settings.world_size == 0 && settings.rank == 7);
    ACCEPT("ELASTIC=on", .store = STORE, .world_size = 3);
    assert_int_equal(settings.world_size, 3);
    ACCEPT("ELASTIC=on;WORLD_SIZE=4", .store = STORE);
    assert_int_equal(settings.world_size, 0);
}

static void the_unset_thread_limit_gives_way(void **state) {
    ACCEPT("", .handler_threads = 400);
    assert_int_equal(settings.max_threads, 800);
    ACCEPT("MAX_THREADS=9", 0);
    assert_int_equal(settings.handler_threads, 4);
}

static void the_pool_follows_the_descriptor_limit(void **state) {
    static const int cases[][2] = {{16, 2}, {64, 32}, {1024, 896}};
    struct rlimit before;
    getrlimit(RLIMIT_NOFILE, &before);
    for (size_t i = 0; i < mu_countof(cases); i++) {
        assert_return_code(setrlimit(RLIMIT_NOFILE, &(struct rlimit){cases[i][0], before.rlim_max}),
                           0);
        ACCEPT("", 0);
        assert_int_equal(settings.max_pipes, cases[i][1]);
    }
    setrlimit(RLIMIT_NOFILE, &before);
}

static void tls_turns_auto_into_grpc_and_covers_the_door(void **state) {
    ACCEPT(TLS DOOR "TLS_NAME=n;TLS_MUTUAL=on;GRPC_AUTHORITY=callers", 0);
    assert_true(settings.tls && settings.tls_mutual && settings.grpc_auth);
    assert_int_equal(settings.transport, MUSTER_TRANSPORT_GRPC);
    assert_string_equal(mu_settings_text(&settings, MU_TLS_NAME), "n");
    assert_string_equal(mu_settings_text(&settings, MU_GRPC_CERTIFICATE), "c");
    assert_string_equal(mu_settings_text(&settings, MU_GRPC_KEY), "k");
    assert_string_equal(mu_settings_text(&settings, MU_GRPC_AUTHORITY), "callers");
    assert_null(mu_settings_text(&settings, MU_GRPC_TOKEN));
}

static void a_certificate_for_the_door_leaves_the_job_as_it_was(void **state) {
    ACCEPT(DOOR "GRPC_CERTIFICATE=c;GRPC_KEY=k;GRPC_TOKEN=t;AUTH=off", 0);
    assert_true(!settings.tls && settings.grpc_auth);
    assert_int_equal(settings.transport, MUSTER_TRANSPORT_AUTO);
    ACCEPT(DOOR "AUTH=off", 0);
    assert_false(settings.grpc_auth);
}

static void a_refusal_names_the_source_the_value_and_the_remedy(void **state) {
    static const struct {
        const char *variables, *subject, *remedy;
        muster_options options;
    } cases[] = {
        {"RANK=-1", "MUSTER_RANK: \"-1\"", "from 0 to", {0}},
        {"", "option rank: -1", "from 0 to", {.rank = MUSTER_SET(-1)}},
        {"WORLD_SIZE=1048577", "MUSTER_WORLD_SIZE: \"1048577\"", "from 1 to 1048576", {0}},
        {"WORLD_SIZE=0", "MUSTER_WORLD_SIZE: \"0\"", "from 1 to 1048576", {0}},
        {"MAX_PIPES=4294967298", "MUSTER_MAX_PIPES: \"4294967298\"", "from 2", {0}},
        {"", "option max_pipes: 1", "from 2", {.max_pipes = 1}},
        {"CALL_TIMEOUT=0", "MUSTER_CALL_TIMEOUT: \"0\"", "above zero", {0}},
        {"", "option join_timeout: -1", "none", {.join_timeout = -1}},
        {"", "option idle_timeout: nan", "none", {.idle_timeout = NAN}},
        {"POLL=none", "MUSTER_POLL: \"none\"", "0 for no polling", {0}},
        {"", "option poll: -1", "0 for no polling", {.poll = MUSTER_SET(-1)}},
        {"MAX_QUEUED_BYTES=0", "MUSTER_MAX_QUEUED_BYTES: \"0\"", "MiB", {0}},
        {"TRANSPORT=udp", "MUSTER_TRANSPORT: \"udp\"", "auto, tcp, shm or grpc", {0}},
        {"", "option log: 9", "warning", {.log = 9}},
        {"", "option auth: 3", "on or off", {.auth = MUSTER_AUTO}},
        {"PORT_RANGE=9-8", "MUSTER_PORT_RANGE: \"9-8\"", "FIRST-LAST", {0}},
        {"ADVERTISE=h:x", "MUSTER_ADVERTISE: \"h:x\"", "HOST:PORT", {0}},
        {"NAME=a b", "MUSTER_NAME: the worker name \"a b\" has a space", "no spaces", {0}},
        {"", "option token: the text is empty", "NULL", {.token = " "}},
        {"STORE=http://h:1", "MUSTER_STORE: \"http://h:1\"", "file://PATH", {0}},
        {"STORE=tcp://h:0;WORLD_SIZE=2", "MUSTER_STORE has port 0", "1 to 65535", {0}},
        {"", "option store is set", "MUSTER_WORLD_SIZE", {.store = STORE}},
        {"WORLD_SIZE=2", "MUSTER_WORLD_SIZE is 2", "MUSTER_STORE", {0}},
        {"ELASTIC=1", "MUSTER_ELASTIC is on", "MUSTER_STORE", {0}},
        {"RANK=2", "MUSTER_RANK is 2", "from 0 to 1", {.store = STORE, .world_size = 2}},
        {"", "option world_size is 2", "only one", {.elastic = MUSTER_ON, .world_size = 2}},
        {"MESH=on;ELASTIC=on", "MUSTER_MESH and MUSTER_ELASTIC", "off", {.store = STORE}},
        {"MESH=on;WORLD_SIZE=9;MAX_PIPES=7", "takes 8 pipes", "MUSTER_MAX_PIPES", {.store = STORE}},
        {"MAX_THREADS=7", "MUSTER_MAX_THREADS is 7", "at least 8", {.handler_threads = 4}},
        {"", "option reserved[1]", "from zero", {.reserved[1] = 1}},
        {TLS "STORE=" STORE, "MUSTER_TLS_CERTIFICATE asks for TLS", "grpcs://", {.world_size = 1}},
        {TLS "STORE=grpc://h:1", "a grpc:// store is in the clear", "grpcs://", {.world_size = 1}},
        {TLS "TRANSPORT=tcp", "MUSTER_TRANSPORT is tcp", "grpc", {0}},
        {"STORE=grpcs://h:1;WORLD_SIZE=1", "asks for TLS", "MUSTER_TLS_AUTHORITY", {0}},
        {"TLS_AUTHORITY=a", "MUSTER_TLS_AUTHORITY asks for TLS", "MUSTER_TLS_CERTIFICATE", {0}},
        {"", "option tls_mutual asks for TLS", "MUSTER_TLS_AUTHORITY", {.tls_mutual = MUSTER_ON}},
        {"TLS_NAME=n", "MUSTER_TLS_NAME asks for TLS", "MUSTER_TLS_AUTHORITY", {0}},
        {"TLS_KEY=k", "MUSTER_TLS_KEY is set", "MUSTER_TLS_CERTIFICATE", {0}},
        {"GRPC_LISTEN=h", "MUSTER_GRPC_LISTEN: \"h\" has no port", "HOST:PORT", {0}},
        {"GRPC_LISTEN=::1", "MUSTER_GRPC_LISTEN: \"::1\" has no port", "HOST:PORT", {0}},
        {DOOR, "MUSTER_GRPC_LISTEN is set", "MUSTER_GRPC_TOKEN", {0}},
        {DOOR "GRPC_TOKEN=t;TOKEN=t", "MUSTER_GRPC_TOKEN is the job's", "its own", {0}},
        {DOOR "GRPC_TOKEN=t;GRPC_AUTH=off", "MUSTER_GRPC_AUTH is off", "one of them", {0}},
        {DOOR "GRPC_AUTHORITY=a", "MUSTER_GRPC_AUTHORITY is set", "MUSTER_GRPC_CERTIFICATE", {0}},
        {DOOR "GRPC_CERTIFICATE=c", "MUSTER_GRPC_CERTIFICATE is set", "MUSTER_GRPC_KEY", {0}},
    };
    for (size_t i = 0; i < mu_countof(cases); i++) {
        assert_int_equal(read_as(MU_SETTINGS_AGENT, cases[i].variables, cases[i].options),
                         MUSTER_INVALID);
        assert_contains(error.text, cases[i].subject);
        assert_contains(error.text, cases[i].remedy);
    }
}

static void a_refused_token_is_not_repeated(void **state) {
    char variables[2 * sizeof settings.token];
    snprintf(variables, sizeof variables, "TOKEN=secret%0*d", (int)sizeof settings.token, 0);
    assert_int_equal(read_as(MU_SETTINGS_SERVER, variables, (muster_options){0}), MUSTER_INVALID);
    assert_contains(error.text, "MUSTER_TOKEN");
    assert_null(strstr(error.text, "secret"));
}

static void a_stray_variable_stops_only_those_who_use_it(void **state) {
    muster_options none = {0};
    assert_int_equal(read_as(MU_SETTINGS_SERVER, "STORE=bad;RANK=bad", none), MUSTER_OK);
    assert_int_equal(read_as(MU_SETTINGS_SESSION, "STORE=" STORE ";RANK=bad", none), MUSTER_OK);
    assert_int_equal(settings.liveness_timeout, 30 * MU_SECOND);
    assert_int_equal(read_as(MU_SETTINGS_SESSION, "STORE=bad", none), MUSTER_INVALID);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(nothing_set_is_a_job_of_one_with_the_documented_defaults),
        cmocka_unit_test(every_option_has_its_variable),
        cmocka_unit_test(an_option_wins_even_at_zero_and_over_a_bad_variable),
        cmocka_unit_test(an_empty_variable_is_unset),
        cmocka_unit_test(either_token_option_wins_over_both_variables),
        cmocka_unit_test(elastic_and_world_size_override_each_others_variable),
        cmocka_unit_test(the_unset_thread_limit_gives_way),
        cmocka_unit_test(the_pool_follows_the_descriptor_limit),
        cmocka_unit_test(tls_turns_auto_into_grpc_and_covers_the_door),
        cmocka_unit_test(a_certificate_for_the_door_leaves_the_job_as_it_was),
        cmocka_unit_test(a_refusal_names_the_source_the_value_and_the_remedy),
        cmocka_unit_test(a_refused_token_is_not_repeated),
        cmocka_unit_test(a_stray_variable_stops_only_those_who_use_it),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
