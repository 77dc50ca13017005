/* A request is an operation's byte and then its fields, with no framing. Integers are in the host's
 * order, and a string is a 64-bit length and its bytes. */
#include "rpc/launcher/torch_store.h"

#include <errno.h>
#include <poll.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "rpc/transport/loop.h"

#define FIRST_PATIENCE MU_SECOND /* whatever holds the port may never answer */
#define MOST_PATIENCE (8 * MU_SECOND)

enum {
    VALIDATE = 0,
    SET = 1,
    GET = 3,
    CHECK = 5,
    MAGIC = 0x3C85F7CE,
    PRESENT = 0,
    ABSENT = 1,
};

typedef struct request {
    size_t size;
    char bytes[3 * MU_TORCH_TEXT_SIZE + 64];
} request;

static void put(request *self, const void *bytes, size_t size) {
    memcpy(self->bytes + self->size, bytes, size);
    self->size += size;
}

static void put_operation(request *self, uint8_t operation) {
    put(self, &operation, sizeof operation);
}

static void put_count(request *self, uint64_t count) {
    put(self, &count, sizeof count);
}

static void put_string(request *self, const char *text) {
    put_count(self, strlen(text));
    put(self, text, strlen(text));
}

/* These return 0 or an errno. */

static int await(const mu_torch_store *store, short events) {
    mu_time until = mu_time_min(mu_clock() + store->patience, store->deadline);
    for (mu_time left; (left = until - mu_clock()) > 0;) {
        struct pollfd entry = {.fd = store->descriptor, .events = events};
        int ready = poll(&entry, 1, (int)(left / MU_MILLISECOND) + 1);
        if (ready > 0 || (ready < 0 && errno != EINTR))
            return ready > 0 ? 0 : errno;
    }
    return ETIMEDOUT;
}

static int transmit(const mu_torch_store *store, const request *self) {
    int fault = 0;
    for (size_t sent = 0; !fault && sent < self->size;) {
        ssize_t size = send(store->descriptor, self->bytes + sent, self->size - sent, MSG_NOSIGNAL);
        if (size >= 0)
            sent += (size_t)size;
        else
            fault = errno == EAGAIN ? await(store, POLLOUT) : errno;
    }
    return fault;
}

static int receive(const mu_torch_store *store, void *bytes, size_t wanted) {
    int fault = 0;
    for (size_t got = 0; !fault && got < wanted;) {
        ssize_t size = recv(store->descriptor, (char *)bytes + got, wanted - got, 0);
        if (size > 0)
            got += (size_t)size;
        else
            fault = size == 0 ? ECONNRESET : errno == EAGAIN ? await(store, POLLIN) : errno;
    }
    return fault;
}

static int dial(mu_torch_store *store, const mu_address *address) {
    mu_torch_store_close(store);
    int descriptor = socket(address->any.sa_family, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
    if (descriptor < 0)
        return errno;
    store->descriptor = descriptor;

    /* A dial to a free local port can be given that very port for its own end. It must not keep
     * PyTorch from listening there, now or by lingering. */
    setsockopt(descriptor, SOL_SOCKET, SO_REUSEADDR, &(int){1}, sizeof(int));
    if (connect(descriptor, &address->any, mu_address_size(address)) < 0 && errno != EINPROGRESS)
        return errno;
    int fault = await(store, POLLOUT);
    if (!fault)
        getsockopt(descriptor, SOL_SOCKET, SO_ERROR, &fault, &(socklen_t){sizeof fault});
    if (fault)
        return fault;
    store->remote = *address;
    if (getsockname(descriptor, &store->local.any, &(socklen_t){sizeof store->local}) < 0)
        return errno;
    if (mu_address_same_host(&store->local, address) &&
        mu_address_port(&store->local) == mu_address_port(address)) {
        struct linger reset = {.l_onoff = 1};
        setsockopt(descriptor, SOL_SOCKET, SO_LINGER, &reset, sizeof reset);
        return ECONNREFUSED;
    }
    return 0;
}

static muster_status fail(mu_torch_store *store, int fault, mu_error *error) {
    mu_torch_store_close(store);
    if (fault == ETIMEDOUT)
        store->patience = mu_time_min(2 * store->patience, MOST_PATIENCE);
    char text[MU_ENDPOINT_TEXT_SIZE];
    return mu_error_set(error, MUSTER_UNREACHABLE,
                        "no TCPStore of PyTorch 2.2 or later answers at %s (%s)",
                        mu_endpoint_format(&store->endpoint, text), mu_strerror(fault));
}

/* Starts a request. On a new connection the greeting goes with it, and so in one piece. */
static muster_status begin(mu_torch_store *store, request *self, mu_error *error) {
    self->size = 0;
    if (store->descriptor >= 0)
        return MUSTER_OK;
    mu_addresses addresses;
    if (mu_address_resolve(&store->endpoint, &addresses, error))
        return error->status;
    int fault = EHOSTUNREACH;
    for (size_t i = 0; i < addresses.count && fault; i++)
        fault = dial(store, &addresses.each[i]);
    put_operation(self, VALIDATE);
    put(self, &(uint32_t){MAGIC}, sizeof(uint32_t));
    return fault ? fail(store, fault, error) : MUSTER_OK;
}

/* Ends the request by asking whether the key exists. */
static int check(const mu_torch_store *store, request *self, const char *key, uint8_t *answer) {
    put_operation(self, CHECK);
    put_count(self, 1);
    put_string(self, key);
    int fault = transmit(store, self);
    if (!fault)
        fault = receive(store, answer, sizeof *answer);
    return fault || *answer == PRESENT || *answer == ABSENT ? fault : EPROTO;
}

static int fetch(const mu_torch_store *store, const char *key, char value[MU_TORCH_TEXT_SIZE]) {
    request self = {0};
    put_operation(&self, GET);
    put_string(&self, key);
    uint64_t size = 0;
    int fault = transmit(store, &self);
    if (fault || (fault = receive(store, &size, sizeof size)))
        return fault;
    if (size >= MU_TORCH_TEXT_SIZE)
        return EMSGSIZE;
    value[size] = '\0';
    return receive(store, value, size);
}

void mu_torch_store_init(mu_torch_store *store, const char *host, int port, mu_time deadline) {
    *store = (mu_torch_store){
        .endpoint.port = port, .deadline = deadline, .patience = FIRST_PATIENCE, .descriptor = -1};
    snprintf(store->endpoint.host, sizeof store->endpoint.host, "%s", host);
}

void mu_torch_store_close(mu_torch_store *store) {
    if (store->descriptor >= 0)
        close(store->descriptor);
    store->descriptor = -1;
}

/* The older server hangs up on whoever gets a missing key, hence the check. */
muster_status mu_torch_store_get(mu_torch_store *store, const char *key,
                                 char value[MU_TORCH_TEXT_SIZE], mu_error *error) {
    request self;
    uint8_t answer = ABSENT;
    *value = '\0';
    if (begin(store, &self, error))
        return error->status;
    int fault = check(store, &self, key, &answer);
    if (!fault && answer == PRESENT)
        fault = fetch(store, key, value);
    return fault ? fail(store, fault, error) : MUSTER_OK;
}

/* SET has no answer of its own, hence the check. */
muster_status mu_torch_store_set(mu_torch_store *store, const char *key, const char *value,
                                 mu_error *error) {
    request self;
    uint8_t answer = ABSENT;
    if (begin(store, &self, error))
        return error->status;
    put_operation(&self, SET);
    put_string(&self, key);
    put_string(&self, value);
    int fault = check(store, &self, key, &answer);
    return fault || answer != PRESENT ? fail(store, fault ? fault : EPROTO, error) : MUSTER_OK;
}
