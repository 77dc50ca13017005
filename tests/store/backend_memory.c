/* The native service and its clients in one thread, over links in memory, in virtual time. */
#include "tests/store/backend_memory.h"

#include <errno.h>
#include <sys/mman.h>

#include "tests/store/fixture.h"

enum {
    WINDOW = 4096,
    MAX_ENDS = 40000,
};

typedef struct end {
    mu_link link;
    struct end *other;
    mu_agenda *agenda;
    mu_action notice;
    bool closed, blocked;
    size_t size;
    unsigned char inbox[WINDOW];
} end;

static const mu_token token = {.enabled = true, .key = "a key for tests"};
static const mu_logger logger = {.level = MUSTER_LOG_OFF};
static mu_agenda steady, freezable;
static bool is_frozen;
static mu_service *service;
static end *ends; /* mapped, so that a test may make every allocation fail */
static size_t end_count;

static void notify(end *self) {
    if (!self->closed && self->link.on_readable)
        mu_action_post(self->agenda, &self->notice);
}

static void call_back(mu_action *action) {
    end *self = mu_container(action, end, notice);
    if (self->blocked && self->other->size < WINDOW) {
        self->blocked = false;
        self->link.on_writable(&self->link);
    }
    if (!self->closed && (self->size || self->other->closed)) {
        notify(self);
        self->link.on_readable(&self->link);
    }
}

static ssize_t write_end(mu_link *link, const struct iovec *vectors, int count) {
    end *self = (end *)link, *other = self->other;
    if (other->closed)
        return -EPIPE;
    size_t room = WINDOW - other->size;
    size_t size = vectors->iov_len < room ? vectors->iov_len : room;
    memcpy(other->inbox + other->size, vectors->iov_base, size);
    other->size += size;
    self->blocked = size < vectors->iov_len;
    notify(other);
    return (ssize_t)size;
}

static ssize_t read_end(mu_link *link, const struct iovec *vectors, int count) {
    end *self = (end *)link;
    if (!self->size)
        return self->other->closed ? -EPIPE : 0;
    size_t size = vectors->iov_len < self->size ? vectors->iov_len : self->size;
    memcpy(vectors->iov_base, self->inbox, size);
    self->size -= size;
    memmove(self->inbox, self->inbox + size, self->size);
    notify(self->other);
    return (ssize_t)size;
}

static void close_end(mu_link *link) {
    end *self = (end *)link;
    assert_false(self->closed);
    self->closed = true;
    mu_action_cancel(&self->notice);
    notify(self->other);
}

static mu_link *connect_on(mu_agenda *agenda) {
    static const mu_link_ops ops = {write_end, read_end, close_end};
    assert_true(end_count < MAX_ENDS);
    end *pair = &ends[end_count];
    end_count += 2;
    for (int i = 0; i < 2; i++) {
        pair[i].link.ops = &ops;
        pair[i].other = &pair[!i];
        pair[i].agenda = i ? &steady : agenda;
        mu_action_init(&pair[i].notice, call_back);
    }
    mu_service_accept(service, &pair[1].link);
    return &pair[0].link;
}

mu_link *memory_dial(void) {
    return connect_on(&steady);
}

mu_link *memory_latest_link(void) {
    return &ends[end_count - 2].link;
}

mu_service *memory_service(void) {
    return service;
}

void memory_stall(mu_time duration) {
    freezable.now = steady.now += duration;
}

static void draw(void *context, void *bytes, size_t size) {
    memset(bytes, (int)end_count, size);
}

void backend_start(void) {
    ends = mmap(NULL, MAX_ENDS * sizeof *ends, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS,
                -1, 0);
    assert_true(ends != MAP_FAILED);
    end_count = 0;
    is_frozen = false;
    mu_agenda_init(&steady, 0);
    mu_agenda_init(&freezable, 0);
    service = mu_service_new(&(mu_service_options){
        .agenda = &steady, .token = &token, .logger = &logger, .random = draw});
    assert_non_null(service);
}

void backend_stop(void) {
    if (service)
        mu_service_free(service);
    service = NULL;
}

void backend_finish(void) {
    for (size_t i = 0; i < end_count; i++)
        assert_true(ends[i].closed);
    assert_true(!steady.timers && mu_list_empty(&steady.actions));
    assert_true(!freezable.timers && mu_list_empty(&freezable.actions));
    munmap(ends, MAX_ENDS * sizeof *ends);
}

mu_store *backend_open(const char *job, mu_time liveness_timeout) {
    mu_agenda *agenda = liveness_timeout == MU_NEVER ? &steady : &freezable;
    mu_link *link = connect_on(agenda);
    mu_action_post(agenda, &((end *)link)->notice);
    return open_native_client(link, agenda, &token, job, liveness_timeout);
}

/* Time passes only when nothing else can happen. */
void backend_turn(void) {
    bool happened = mu_agenda_run_actions(&steady);
    happened |= mu_agenda_run_timers(&steady);
    if (!is_frozen) {
        happened |= mu_agenda_run_actions(&freezable);
        happened |= mu_agenda_run_timers(&freezable);
    }
    if (!happened)
        memory_stall(10 * MU_MILLISECOND);
}

mu_time backend_now(void) {
    return steady.now;
}

void backend_freeze(bool frozen) {
    is_frozen = frozen;
}
