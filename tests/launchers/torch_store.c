#include "tests/launchers/torch_store.h"

#include <netinet/in.h>
#include <poll.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdio.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

#include "tests/support/check.h"

enum {
    VALIDATE = 0,
    SET = 1,
    GET = 3,
    CHECK = 5,
    MAX_CLIENTS = 64,
};

typedef char text[1024];

static pthread_t thread;
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static text held_key, held_value;
static atomic_int checks;
static int listener;

void torch_store_put(const char *key, const char *value) {
    pthread_mutex_lock(&lock);
    snprintf(held_key, sizeof held_key, "%s", key);
    snprintf(held_value, sizeof held_value, "%s", value);
    pthread_mutex_unlock(&lock);
}

static bool look_up(const char *key, text value) {
    pthread_mutex_lock(&lock);
    bool found = strcmp(key, held_key) == 0;
    snprintf(value, sizeof(text), "%s", found ? held_value : "");
    pthread_mutex_unlock(&lock);
    return found;
}

const char *torch_store_value(const char *key) {
    static text value;
    look_up(key, value);
    return value;
}

int torch_store_checks(void) {
    return checks;
}

static uint64_t take_count(int client) {
    uint64_t count;
    require(recv(client, &count, sizeof count, MSG_WAITALL) == sizeof count);
    return count;
}

static void take_text(int client, text to) {
    uint64_t size = take_count(client);
    require(size < sizeof(text) && recv(client, to, size, MSG_WAITALL) == (ssize_t)size);
    to[size] = '\0';
}

/* False once the client has gone. */
static bool serve_request(int client, bool *validated) {
    uint8_t operation;
    text key, value;
    if (recv(client, &operation, 1, 0) != 1)
        return false;
    require(*validated == (operation != VALIDATE));
    if (operation == VALIDATE) {
        uint32_t magic;
        require(recv(client, &magic, sizeof magic, MSG_DONTWAIT) == sizeof magic);
        require(magic == 0x3C85F7CE);
        *validated = true;
    } else if (operation == SET) {
        take_text(client, key);
        take_text(client, value);
        torch_store_put(key, value);
    } else if (operation == CHECK) {
        require(take_count(client) == 1);
        take_text(client, key);
        send(client, &(uint8_t){!look_up(key, value)}, 1, MSG_NOSIGNAL);
        checks++;
    } else {
        require(operation == GET);
        take_text(client, key);
        require(look_up(key, value));
        send(client, &(uint64_t){strlen(value)}, sizeof(uint64_t), MSG_NOSIGNAL | MSG_MORE);
        send(client, value, strlen(value), MSG_NOSIGNAL);
    }
    return true;
}

static void *serve(void *unused) {
    struct pollfd sockets[MAX_CLIENTS] = {{.fd = listener, .events = POLLIN}};
    bool validated[MAX_CLIENTS] = {false};
    nfds_t count = 1;
    while (poll(sockets, count, -1) > 0 && !(sockets[0].revents & POLLHUP)) {
        for (nfds_t i = 1; i < count; i++)
            if (sockets[i].revents && !serve_request(sockets[i].fd, &validated[i])) {
                close(sockets[i].fd);
                sockets[i].fd = -1;
            }
        if (sockets[0].revents) {
            require(count < MAX_CLIENTS);
            sockets[count++] = (struct pollfd){accept(listener, NULL, NULL), POLLIN, 0};
        }
    }
    for (nfds_t i = 1; i < count; i++)
        if (sockets[i].fd >= 0)
            close(sockets[i].fd);
    return NULL;
}

void torch_store_start(int port) {
    struct sockaddr_in address = {.sin_family = AF_INET,
                                  .sin_port = htons((uint16_t)port),
                                  .sin_addr.s_addr = htonl(INADDR_LOOPBACK)};
    listener = socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0);
    require(listener >= 0);
    require(setsockopt(listener, SOL_SOCKET, SO_REUSEADDR, &(int){1}, sizeof(int)) == 0);
    require(bind(listener, (struct sockaddr *)&address, sizeof address) == 0);
    require(listen(listener, MAX_CLIENTS) == 0);
    require(pthread_create(&thread, NULL, serve, NULL) == 0);
}

void torch_store_stop(void) {
    shutdown(listener, SHUT_RDWR);
    pthread_join(thread, NULL);
    close(listener);
    torch_store_put("", "");
}
