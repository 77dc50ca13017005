/* The floor for a job from launch to exit. Each worker is a process that has an event loop and a
 * second thread, connects to its launcher, and passes two barriers: a join and a shutdown. */
#include <pthread.h>
#include <spawn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>
#include <uv.h>

#include "complain.h"
#include "loopback.h"

#define BARRIERS 2
#define WORKER_FLAG "--worker"

static void put(int connection, char barrier) {
    insist(write(connection, &barrier, 1) == 1, "write at a barrier");
}

static void expect(int connection, char barrier) {
    char got;
    insist(read(connection, &got, 1) == 1 && got == barrier, "pass a barrier");
}

static void *rest(void *unused) {
    pause();
    return NULL;
}

static bool work(int port) {
    uv_loop_t loop;
    pthread_t thread;
    if (uv_loop_init(&loop) != 0 || pthread_create(&thread, NULL, rest, NULL) != 0)
        return fail("a worker cannot make its loop or its thread");
    int launcher = loopback_connect(port);
    for (char barrier = 0; barrier < BARRIERS; barrier++) {
        put(launcher, barrier);
        expect(launcher, barrier);
    }
    return true;
}

/* All start before any is accepted, so that no child is handed the others' sockets to close. */
static bool launch(char *program, int workers, int *connections) {
    int port, listener = loopback_listen(&port);
    char port_text[16];
    snprintf(port_text, sizeof port_text, "%d", port);
    char *arguments[] = {program, WORKER_FLAG, port_text, NULL};
    for (int i = 0; i < workers; i++) {
        int error = posix_spawnp(NULL, program, NULL, NULL, arguments, environ);
        if (error)
            return fail("cannot start worker %d: %s", i, strerror(error));
    }
    for (int i = 0; i < workers; i++)
        connections[i] = loopback_accept(listener);

    for (char barrier = 0; barrier < BARRIERS; barrier++) {
        for (int i = 0; i < workers; i++)
            expect(connections[i], barrier);
        for (int i = 0; i < workers; i++)
            put(connections[i], barrier);
    }
    for (int i = 0, status; i < workers; i++)
        if (wait(&status) < 0 || status != 0)
            return fail("a worker failed");
    printf("{\"workers\": %d}\n", workers);
    return true;
}

int main(int argc, char **argv) {
    int number = argc > 1 ? (int)strtol(argv[argc - 1], NULL, 10) : 0;
    if (argc == 3 && strcmp(argv[1], WORKER_FLAG) == 0)
        return work(number) ? EXIT_SUCCESS : EXIT_FAILURE;
    if (argc != 2 || number < 1) {
        fail("the one argument is the number of workers");
        return EXIT_USAGE;
    }
    int *connections = malloc((size_t)number * sizeof *connections);
    bool ok = connections ? launch(argv[0], number, connections) : fail("out of memory");
    free(connections);
    return ok ? EXIT_SUCCESS : EXIT_FAILURE;
}
