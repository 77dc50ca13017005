/* Plain TCP on 127.0.0.1, for tests that play something other than Muster. */
#ifndef TESTS_SUPPORT_SOCKET_H
#define TESTS_SUPPORT_SOCKET_H

#include <stdbool.h>

/* The layout of the greeting with which each end of a Muster connection begins. */
enum {
    GREETING_VERSION = 6,
    GREETING_ROLE = 9,
    GREETING_SIZE = 40,
};

/* Binds a free port. Unless the socket listens, a server can still take that port, but the kernel
 * gives it to nobody who asks for a free one. */
int socket_reserve(void);
int socket_port(int descriptor);
int socket_connect(int port);

/* The port of a TCP listener in this process, other than `except`. There must be exactly one. */
int socket_find_listener(int except);

/* Whether there is input, or its end, within PATIENCE. */
bool socket_wait(int descriptor);

/* Discards input until the other end hangs up, and says whether it did so within PATIENCE. */
bool socket_hung_up(int descriptor);

/* Valid until the next use. */
const char *socket_url(int port);

#endif
