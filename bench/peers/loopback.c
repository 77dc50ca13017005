#include "loopback.h"

#include <arpa/inet.h>
#include <limits.h>
#include <stddef.h>
#include <sys/socket.h>

#include "complain.h"

static struct sockaddr_in address_of(int port) {
    return (struct sockaddr_in){.sin_family = AF_INET,
                                .sin_port = htons((uint16_t)port),
                                .sin_addr.s_addr = htonl(INADDR_LOOPBACK)};
}

static int open_socket(void) {
    int descriptor = socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0);
    insist(descriptor >= 0, "open a socket");
    return descriptor;
}

int loopback_listen(int *port) {
    struct sockaddr_in address = address_of(0);
    socklen_t size = sizeof address;
    int listener = open_socket();
    insist(bind(listener, (struct sockaddr *)&address, size) == 0 &&
               listen(listener, INT_MAX) == 0 &&
               getsockname(listener, (struct sockaddr *)&address, &size) == 0,
           "listen");
    *port = ntohs(address.sin_port);
    return listener;
}

int loopback_accept(int listener) {
    int descriptor = accept4(listener, NULL, NULL, SOCK_CLOEXEC);
    insist(descriptor >= 0, "accept");
    return descriptor;
}

int loopback_connect(int port) {
    struct sockaddr_in address = address_of(port);
    int descriptor = open_socket();
    insist(connect(descriptor, (struct sockaddr *)&address, sizeof address) == 0, "connect");
    return descriptor;
}
