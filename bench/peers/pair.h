/* The frame of a peer's program: a child process serves, and its parent measures calls to it. */
#ifndef BENCH_PEERS_PAIR_H
#define BENCH_PEERS_PAIR_H

#include "complain.h"
#include "trial.h"

struct pair {
    /* Runs in the child: listens, calls pair_announce(), and serves until it is killed. */
    void (*serve)(void);
    struct carrier (*connect)(int port);
};

void pair_announce(int port);

/* Takes the arguments "MEASURE SECONDS" from `argv[1]` on, prints the figures and exits. */
__attribute__((noreturn)) void pair_main(int argc, char **argv, struct pair pair);

#endif
