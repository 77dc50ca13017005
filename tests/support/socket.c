#include "tests/support/socket.h"

#include <netinet/in.h>
#include <poll.h>
#include <stdio.h>
#include <sys/socket.h>
#include <unistd.h>

#include "tests/support/check.h"

static int open_socket(int port, struct sockaddr_in *address) {
    *address = (struct sockaddr_in){.sin_family = AF_INET,
                                    .sin_port = htons((uint16_t)port),
                                    .sin_addr.s_addr = htonl(INADDR_LOOPBACK)};
    int descriptor = socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0);
    require(descriptor >= 0);
    return descriptor;
}

int socket_reserve(void) {
    struct sockaddr_in address;
    int descriptor = open_socket(0, &address);
    require(setsockopt(descriptor, SOL_SOCKET, SO_REUSEADDR, &(int){1}, sizeof(int)) == 0);
    require(bind(descriptor, (struct sockaddr *)&address, sizeof address) == 0);
    return descriptor;
}

int socket_connect(int port) {
    struct sockaddr_in address;
    int descriptor = open_socket(port, &address);
    require(connect(descriptor, (struct sockaddr *)&address, sizeof address) == 0);
    return descriptor;
}

int socket_port(int descriptor) {
    /* The port lies at the same offset in both families. */
    struct sockaddr_in6 address = {0};
    require(getsockname(descriptor, (struct sockaddr *)&address, &(socklen_t){sizeof address}) ==
            0);
    bool is_ip = address.sin6_family == AF_INET || address.sin6_family == AF_INET6;
    return is_ip ? ntohs(address.sin6_port) : 0;
}

int socket_find_listener(int except) {
    int found = 0;
    for (int descriptor = 3; descriptor < 256; descriptor++) {
        int listens = 0;
        getsockopt(descriptor, SOL_SOCKET, SO_ACCEPTCONN, &listens, &(socklen_t){sizeof listens});
        int port = listens ? socket_port(descriptor) : 0;
        if (port && port != except) {
            require(!found);
            found = port;
        }
    }
    require(found);
    return found;
}

bool socket_wait(int descriptor) {
    return poll(&(struct pollfd){.fd = descriptor, .events = POLLIN}, 1, PATIENCE * 1000) == 1;
}

bool socket_hung_up(int descriptor) {
    for (char bytes[256]; socket_wait(descriptor);)
        if (read(descriptor, bytes, sizeof bytes) <= 0)
            return true;
    return false;
}

const char *socket_url(int port) {
    static char url[32];
    snprintf(url, sizeof url, "tcp://127.0.0.1:%d", port);
    return url;
}
