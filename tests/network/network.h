/* Hosts and the switches between them, made of network namespaces, bridges and veth pairs. Main
 * thread only.
 *
 * Each test has a network and a /run of its own, which go when its last process does. */
#ifndef TESTS_NETWORK_NETWORK_H
#define TESTS_NETWORK_NETWORK_H

#include "tests/support/suite.h"

/* Like SUITE(), but skipped with a notice where no namespace can be made. */
#define NETWORK_SUITE(...)                                                                         \
    int main(int count, char **arguments) {                                                        \
        static const suite_entry entries[] = {__VA_ARGS__};                                        \
        network_isolate_or_skip();                                                                 \
        return suite_run(entries, countof(entries), count > 1 ? arguments + 1 : NULL);             \
    }

void network_isolate_or_skip(void);

/* Gives a host an interface on a switch, making either if it is new. `addresses` is a list such as
 * "10.0.0.1/24 fd00::1/64". */
void host_plug(const char *host, const char *interface, const char *bridge, const char *addresses);

/* Runs a shell script on the host, which must succeed. */
void host_run(const char *host, const char *format, ...) __attribute__((format(printf, 2, 3)));

/* Sets the text of the host's /etc/hosts. */
void host_set_names(const char *host, const char *text);

/* Replaces the nftables rules for what arrives at the host; "" lets everything in. */
void host_filter(const char *host, const char *rules);

/* Moves this process to the host: its network, its name and its /etc/hosts. */
void host_enter(const char *host);

#endif
