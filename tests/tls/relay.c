#include "tests/tls/relay.h"

#include <poll.h>
#include <pthread.h>
#include <sys/socket.h>

#include "tests/support/support.h"

enum {
    MAX_ENDS = 32
};

/* What came in at one end of a connection. Its other end has the index with the last bit flipped.
 */
typedef struct stream {
    char *bytes;
    size_t size;
} stream;

struct relay {
    int target_port;
    pthread_t thread;
    struct pollfd polled[MAX_ENDS + 1]; /* the listener is the last */
    stream streams[MAX_ENDS];
    int count;
};

static bool take_connection(relay *self) {
    int accepted = accept4(self->polled[MAX_ENDS].fd, NULL, NULL, SOCK_CLOEXEC);
    if (accepted < 0)
        return false;
    require(self->count < MAX_ENDS);
    self->polled[self->count++].fd = accepted;
    self->polled[self->count++].fd = socket_connect(self->target_port);
    return true;
}

static void hang_up(relay *self, int end) {
    if (self->polled[end].fd >= 0)
        close(self->polled[end].fd);
    self->polled[end].fd = -1;
}

static void pass_on(relay *self, int end) {
    stream *seen = &self->streams[end];
    seen->bytes = realloc(seen->bytes, seen->size + 4 * KIB);
    require(seen->bytes);
    ssize_t size = read(self->polled[end].fd, seen->bytes + seen->size, 4 * KIB);
    if (size <= 0) {
        hang_up(self, end);
        hang_up(self, end ^ 1);
        return;
    }
    send(self->polled[end ^ 1].fd, seen->bytes + seen->size, (size_t)size, MSG_NOSIGNAL);
    seen->size += (size_t)size;
}

static void *run(void *argument) {
    relay *self = argument;
    for (;;) {
        if (poll(self->polled, countof(self->polled), -1) <= 0)
            continue;
        for (int end = 0; end < self->count; end++)
            if (self->polled[end].fd >= 0 && self->polled[end].revents)
                pass_on(self, end);
        if (self->polled[MAX_ENDS].revents && !take_connection(self))
            return NULL;
    }
}

relay *relay_start(int target_port) {
    relay *self = calloc(1, sizeof *self);
    require(self);
    self->target_port = target_port;
    for (size_t i = 0; i < countof(self->polled); i++)
        self->polled[i] = (struct pollfd){.fd = -1, .events = POLLIN};
    self->polled[MAX_ENDS].fd = socket_reserve();
    require(listen(self->polled[MAX_ENDS].fd, MAX_ENDS) == 0);
    require(pthread_create(&self->thread, NULL, run, self) == 0);
    return self;
}

int relay_port(const relay *self) {
    return socket_port(self->polled[MAX_ENDS].fd);
}

relay_record relay_finish(relay *self, const char *marker) {
    shutdown(self->polled[MAX_ENDS].fd, SHUT_RDWR);
    pthread_join(self->thread, NULL);
    hang_up(self, MAX_ENDS);
    relay_record record = {0};
    for (int end = 0; end < self->count; end++) {
        stream *seen = &self->streams[end];
        hang_up(self, end);
        record.size += seen->size;
        record.holds_marker |=
            seen->size && memmem(seen->bytes, seen->size, marker, strlen(marker));
        free(seen->bytes);
    }
    free(self);
    return record;
}
