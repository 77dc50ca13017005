#include "tests/sim/store.h"

#include <string.h>

#include "store/service.h"
#include "tests/sim/network.h"

static sim_host host;
static mu_logger logger;
static mu_service *service;
static mu_transport *transport;

static void on_pending(mu_transport *listening) {
    mu_error error;
    for (mu_link *link; (link = listening->ops->accept(listening, &error));)
        mu_service_accept(service, link);
}

static void draw(void *context, void *bytes, size_t size) {
    sim_random_bytes(bytes, size);
}

void sim_store_start(void) {
    sim_host_init(&host, SIM_STORE_SLOT);
    strcpy(host.name, "store");
    sim_host_logger(&host, &logger);
    service = mu_service_new(&(mu_service_options){
        .agenda = &host.agenda, .token = &sim_token, .logger = &logger, .random = draw});
    sim_require(service, "simulator", "no memory for the store");
    transport = sim_network_listen(&host, 0);
    transport->on_pending = on_pending;
}

void sim_store_stop(void) {
    if (!service)
        return;
    host.agenda.now = sim_now();
    mu_service_free(service);
    transport->ops->close(transport);
    service = NULL;
}

sim_host *sim_store_host(void) {
    return &host;
}
