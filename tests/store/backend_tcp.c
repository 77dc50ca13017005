/* The native store, with its own thread and real sockets. It is over TCP, or where the build
 * gives certificates, over gRPC with mutual TLS. */
#include "store/carrier.h"
#include "store/client.h"
#include "store/server.h"
#include "tests/store/fixture.h"

#ifdef CERTIFICATES
#include "tests/tls/certificates.h"
#define SCHEME MU_URL_GRPCS
#define SECURITY TLS_AS("worker"), .tls_mutual = MUSTER_ON
#else
#define SCHEME MU_URL_TCP
#define SECURITY
#endif

static const mu_token token = {.enabled = true, .key = "a key for tests"};
static mu_settings settings;
static mu_carrier carrier;
static muster_store_server *server;
static mu_address address;
static mu_loop steady, freezable;
static bool is_frozen;

void backend_start(void) {
    mu_error error;
    mu_token unused;
    assert_int_equal(mu_token_load(&unused, &(mu_settings){0}, &error), MUSTER_OK);
    muster_options options = {.log = MUSTER_LOG_OFF, SECURITY};
    assert_int_equal(mu_settings_read(&settings, &options, MU_SETTINGS_SERVER, &error), MUSTER_OK);
    assert_int_equal(mu_carrier_find(&carrier, SCHEME, &error), MUSTER_OK);
    mu_endpoint endpoint = {.host = "127.0.0.1"};
    server = mu_server_start(SCHEME, &endpoint, &token, &settings, &error);
    assert_non_null(server);
    endpoint.port = mu_server_port(server);
    assert_true(mu_address_from_endpoint(&address, &endpoint));
    assert_int_equal(mu_loop_init(&steady, &error), MUSTER_OK);
    assert_int_equal(mu_loop_init(&freezable, &error), MUSTER_OK);
    is_frozen = false;
}

void backend_stop(void) {
    muster_store_server_free(server);
    server = NULL;
}

void backend_finish(void) {
    mu_loop_destroy(&steady);
    mu_loop_destroy(&freezable);
}

mu_store *backend_open(const char *job, mu_time liveness_timeout) {
    mu_loop *loop = liveness_timeout == MU_NEVER ? &steady : &freezable;
    mu_error error;
    mu_link *link = carrier.dial(loop, &address, "127.0.0.1", &settings, &error);
    assert_non_null(link);
    return open_native_client(link, &loop->agenda, &token, job, liveness_timeout);
}

void backend_turn(void) {
    bool happened = mu_loop_turn(&steady);
    if (!is_frozen)
        happened |= mu_loop_turn(&freezable);
    if (!happened && mu_loop_rest(&steady))
        mu_loop_sleep(&steady, mu_clock() + MU_MILLISECOND);
}

mu_time backend_now(void) {
    return mu_clock();
}

void backend_freeze(bool frozen) {
    is_frozen = frozen;
}
