#include "tests/transport/fixture.h"

#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/random.h>
#include <sys/resource.h>

#include "tests/support/process.h"

muster_transport kind;
mu_loop loop;
mu_error error;
mu_transport *client, *server;
stream near, far;
unsigned pendings;

static int descriptors_before, sockets_before;
static struct rlimit descriptor_limit;

void step(mu_loop *self, bool *busy) {
    if (!*busy && mu_loop_rest(self)) {
        mu_time deadline = mu_clock() + PATIENCE * MU_SECOND;
        mu_loop_sleep(self, deadline);
        require(mu_clock() < deadline);
    }
    *busy = mu_loop_turn(self);
}

void settle(void) {
    for (int quiet = 0; quiet < 2;)
        quiet = !mu_loop_turn(&loop) && mu_loop_rest(&loop) ? quiet + 1 : 0;
}

mu_address address_of(const char *host, int port) {
    mu_endpoint endpoint = {.port = port};
    snprintf(endpoint.host, sizeof endpoint.host, "%s", host);
    mu_address address;
    require(mu_address_from_endpoint(&address, &endpoint));
    return address;
}

static void on_pending(mu_transport *transport) {
    pendings++;
}

mu_transport *open_transport(mu_loop *on, muster_transport of_kind) {
    mu_route route = {address_of("127.0.0.1", 2), address_of("127.0.0.1", 1), false};
    uint64_t incarnation;
    require(getrandom(&incarnation, sizeof incarnation, 0) == sizeof incarnation);
    mu_transport *transport =
        mu_selector_open(on, &(mu_settings){.transport = of_kind}, &route, incarnation, &error);
    if (transport)
        transport->on_pending = on_pending;
    return transport;
}

void close_transport(mu_transport **transport) {
    if (*transport)
        (*transport)->ops->close(*transport);
    *transport = NULL;
}

void close_loop(mu_loop *self) {
    require(mu_list_empty(&self->pollers));
    require(mu_list_empty(&self->agenda.actions));
    require(mu_agenda_next_timer(&self->agenda) == MU_NEVER);
    mu_loop_turn(self);
    require(!uv_loop_alive(&self->uv));
    mu_loop_destroy(self);
}

int fixture_setup(void **state) {
    signal(SIGPIPE, SIG_DFL);
    getrlimit(RLIMIT_NOFILE, &descriptor_limit);

    /* libuv keeps a pipe from its first loop on. */
    assert_int_equal(mu_loop_init(&loop, &error), MUSTER_OK);
    mu_loop_destroy(&loop);
    descriptors_before = process_descriptors();
    sockets_before = process_sockets();

    assert_int_equal(mu_loop_init(&loop, &error), MUSTER_OK);
    assert_non_null(client = open_transport(&loop, kind));
    assert_non_null(server = open_transport(&loop, kind));
    pendings = 0;
    return 0;
}

int fixture_teardown(void **state) {
    restore_descriptors();
    stream_close(&near);
    stream_close(&far);
    close_transport(&client);
    close_transport(&server);
    close_loop(&loop);
    if (kind == MUSTER_TRANSPORT_GRPC) /* which keeps a poller, and closes on its own threads */
        assert_eventually(process_sockets() == sockets_before);
    else
        assert_int_equal(process_descriptors(), descriptors_before);
    assert_int_equal(ring_mappings(), 0);
    return 0;
}

mu_link *dial(mu_transport *from, const char *address) {
    return from->ops->dial(from, address, &error);
}

mu_link *accept_now(mu_transport *transport) {
    return transport->ops->accept(transport, &error);
}

mu_link *await_link(void) {
    mu_link *link;
    while (!(link = accept_now(server))) {
        assert_int_equal(error.status, MUSTER_OK);
        unsigned before = pendings;
        run_until(pendings > before);
    }
    return link;
}

void connect_streams(stream *dialler, stream *acceptor) {
    stream_open(dialler, dial(client, server->address));
    stream_open(acceptor, await_link());
}

void transfer(stream *from, stream *to, size_t size) {
    stream_send(from, size);
    run_until(to->received == from->goal || to->read_failure);
    assert_int_equal(to->received, from->goal);
}

void warm_up(stream *a, stream *b) {
    for (int i = 0; i < 3; i++) {
        transfer(a, b, MIB);
        transfer(b, a, MIB);
    }
    settle();
}

int ring_mappings(void) {
    FILE *maps = fopen("/proc/self/maps", "re");
    assert_non_null(maps);
    int count = 0;
    for (char line[512]; fgets(line, sizeof line, maps);)
        count += strstr(line, "memfd:muster-ring") != NULL;
    fclose(maps);
    return count;
}

/* Not zero, since poll() refuses to watch more descriptors than the limit. */
void exhaust_descriptors(void) {
    struct rlimit none = {3, descriptor_limit.rlim_max};
    assert_int_equal(setrlimit(RLIMIT_NOFILE, &none), 0);
}

void restore_descriptors(void) {
    assert_int_equal(setrlimit(RLIMIT_NOFILE, &descriptor_limit), 0);
}
