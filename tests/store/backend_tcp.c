/* The native store, with its own thread and real sockets. It is over TCP, or where the build
 * gives certificates, over gRPC with mutual TLS. */
#include "store/carrier.h"
#include "store/client.h"
#include "store/server.h"
#include "tests/store/fixture.h"
#include "tests/store/loops.h"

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
    loops_start();
}

void backend_stop(void) {
    muster_store_server_free(server);
    server = NULL;
}

void backend_finish(void) {
    loops_finish();
}

mu_store *backend_open(const char *job, mu_time liveness_timeout) {
    mu_loop *loop = loop_for(liveness_timeout);
    mu_error error;
    mu_link *link = carrier.dial(loop, &address, "127.0.0.1", &settings, &error);
    assert_non_null(link);
    return open_native_client(link, &loop->agenda, &token, job, liveness_timeout);
}
