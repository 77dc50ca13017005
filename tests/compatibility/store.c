/* Specimens of the store's protocol: every byte between the real client and the real service, which
 * run in one thread in virtual time, for each kind of request. */
#include "store/channel.h"
#include "tests/compatibility/specimen.h"
#include "tests/store/fixture.h"

typedef struct tape {
    unsigned char bytes[1024];
    size_t size;
} tape;

static tape sent, received;
static const mu_link_ops *real_ops;

static ssize_t copy(tape *to, const struct iovec *vector, ssize_t size) {
    if (size > 0) {
        assert_true((size_t)size <= vector->iov_len && to->size + (size_t)size <= sizeof to->bytes);
        memcpy(to->bytes + to->size, vector->iov_base, (size_t)size);
        to->size += (size_t)size;
    }
    return size;
}

static ssize_t tap_write(mu_link *link, const struct iovec *vectors, int count) {
    return copy(&sent, vectors, real_ops->write(link, vectors, count));
}

static ssize_t tap_read(mu_link *link, const struct iovec *vectors, int count) {
    return copy(&received, vectors, real_ops->read(link, vectors, count));
}

/* NOLINTBEGIN(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp): the linker's names */
__typeof__(mu_store_client_new) __real_mu_store_client_new, __wrap_mu_store_client_new;

mu_store *__wrap_mu_store_client_new(mu_link *link, const mu_store_client_options *options) {
    static mu_link_ops tapped;
    real_ops = link->ops;
    tapped = (mu_link_ops){.write = tap_write, .read = tap_read, .close = real_ops->close};
    link->ops = &tapped;
    return __real_mu_store_client_new(link, options);
}
/* NOLINTEND(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp) */

static void print_tape(const char *name, const char *speaker, tape *self) {
    if (self->size) {
        printf("%s, ", name);
        specimen(speaker, self->bytes, self->size);
    }
    self->size = 0;
}

/* Prints all that has passed since the last time. */
static void exchange(const char *name) {
    for (mu_time start = backend_now(); backend_now() == start;)
        backend_turn();
    print_tape(name, "client", &sent);
    print_tape(name, "server", &received);
}

/* With what the client made of the answer. */
static void show(const char *name, question *asked) {
    answered(asked);
    exchange(name);
    printf("%s, understood = %s %lld [%s]\n", name, muster_status_name(asked->status),
           (long long)asked->number, asked->result);
}

static void keys(session *self) {
    show("set", SUBMIT(self, MU_STORE_SET, .key = "k", VALUE("v"), .ephemeral = true));
    show("get", SUBMIT(self, MU_STORE_GET, NAMES("k", "missing")));
    show("add", SUBMIT(self, MU_STORE_ADD, .key = "n", .number = -3));
    show("compare and set", SUBMIT(self, MU_STORE_COMPARE_SET, .key = "k", VALUE("w"),
                                   .expected = "v", .expected_size = 1));
    show("list", SUBMIT(self, MU_STORE_LIST, .key = "k"));
    show("wait", SUBMIT(self, MU_STORE_WAIT, .key = "k"));
    question *watch = SUBMIT(self, MU_STORE_WATCH, .key = "k");
    show("watch", watch);
    show("delete, watched", SUBMIT(self, MU_STORE_DELETE, .key = "k"));
    self->store->ops->cancel(self->store, &watch->operation);
    exchange("cancel");
}

/* The wording of an answer is no part of the protocol, so only the request is shown. */
static void show_request(const char *name, question *asked) {
    answered(asked);
    received.size = 0;
    exchange(name);
}

static void members(session *a) {
    show("claim", claim(a, "a", 0, 2));
    show("watch members", SUBMIT(a, MU_STORE_WATCH_MEMBERS, .key = NULL));
    session *b = visitor();
    sent.size = received.size = 0;
    show("claim, watched", claim(b, "b", -1, 2));
    show("look up a name", SUBMIT(a, MU_STORE_LOOKUP, .key = "b", .wait = true));
    show("look up a rank", SUBMIT(a, MU_STORE_LOOKUP, .number = 1));
    show("members", SUBMIT(a, MU_STORE_MEMBERS, .key = NULL));
    arrive(a, "");
    show("join", arrive(b, ""));

    question *waiting = SUBMIT(a, MU_STORE_ARRIVE, .key = "step", NAMES("a", "b"));
    exchange("arrive");
    show_request("progress", SUBMIT(a, MU_STORE_PROGRESS, .target = &waiting->operation));
    question *survey = answered(SUBMIT(a, MU_STORE_SURVEY, .key = NULL));
    exchange("survey");
    assert_int_equal(survey->number, 2);
    show_request("give up",
                 SUBMIT(a, MU_STORE_GIVE_UP, .target = &waiting->operation, .key = "late"));
    show("leave, watched", SUBMIT(b, MU_STORE_LEAVE, .key = NULL));
    show("vote", SUBMIT(a, MU_STORE_VOTE, .number = 1, .moved = true));
    show("last vote", SUBMIT(a, MU_STORE_VOTE, .number = 2));
}

int main(void) {
    printf("layout = %d\nlargest message = %d\n", MU_STORE_LAYOUT, MU_STORE_MAX_MESSAGE);
    fixture_start(NULL);
    session *self = visitor();
    exchange("handshake");
    keys(self);
    members(self);
    return fixture_finish(NULL);
}
