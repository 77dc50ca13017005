/* Plain TCP sockets on 127.0.0.1, for the floors. Each function exits if it fails. */
#ifndef BENCH_PEERS_LOOPBACK_H
#define BENCH_PEERS_LOOPBACK_H

/* Listens on a free port, and gives its number. */
int loopback_listen(int *port);
int loopback_accept(int listener);
int loopback_connect(int port);

#endif
