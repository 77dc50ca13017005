#include "rpc/grpc/library.h"

#include <dlfcn.h>
#include <errno.h>
#include <signal.h>
#include <stdbool.h>
#include <stdlib.h>
#include <time.h>

#include "rpc/grpc/grpc.h"
#include "rpc/grpc/module.h"
#include "rpc/grpc/sockets.h"

static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
static pthread_once_t once = PTHREAD_ONCE_INIT;
static unsigned users;
static bool running_at_fork;
static bool inherited; /* gRPC's state is here, but its threads were left in the parent */

static void lock(void) {
    pthread_mutex_lock(&mutex);
}

static void unlock(void) {
    pthread_mutex_unlock(&mutex);
}

static void before_fork(void) {
    lock();
    running_at_fork = inherited || grpc_is_initialized();
}

static void enter_child(void) {
    inherited = running_at_fork;
    unlock();
}

static void drop_line(void *line) {
}

/* gRPC prints failures that Muster reports itself. Newer releases have no such hook. */
static void quieten(void) {
    void (*set_log_function)(void (*)(void *));
    *(void **)&set_log_function = dlsym(RTLD_DEFAULT, "gpr_set_log_function");
    if (set_log_function && !getenv("GRPC_VERBOSITY") && !getenv("GRPC_TRACE"))
        set_log_function(drop_line);
}

static void prepare(void) {
    pthread_atfork(before_fork, unlock, enter_child);
    quieten();
}

/* New threads inherit the mask. */
static sigset_t block_signals(void) {
    sigset_t all;
    sigset_t previous;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &previous);
    return previous;
}

muster_status mu_grpc_acquire(mu_error *error) {
    pthread_once(&once, prepare);
    if (inherited)
        return mu_error_set(error, MUSTER_INVALID,
                            "gRPC cannot be used in a child that was forked while its parent used "
                            "it; fork before the first agent is made, or exec afterwards");
    /* gRPC ends the process if it cannot make its own descriptors. */
    lock();
    if (!users && !mu_grpc_descriptors_free(8)) {
        unlock();
        return mu_host->socket_error(error, errno, MUSTER_SYSTEM);
    }
    if (users++ == 0) {
        sigset_t previous = block_signals();
        grpc_init();
        pthread_sigmask(SIG_SETMASK, &previous, NULL);
    }
    unlock();
    return MUSTER_OK;
}

/* A channel that is still being taken apart on gRPC's own threads keeps it running a little longer.
 * So does a program that uses gRPC itself, and so the wait is short. */
static void shut_down(void) {
    grpc_shutdown_blocking();
    for (int milliseconds = 0; milliseconds < 50 && grpc_is_initialized(); milliseconds++)
        nanosleep(&(struct timespec){.tv_nsec = 1000000}, NULL);
}

void mu_grpc_release(void) {
    lock();
    if (--users == 0)
        shut_down();
    unlock();
}

muster_status mu_grpc_start_thread(pthread_t *thread, void *(*run)(void *), void *argument,
                                   mu_error *error) {
    sigset_t previous = block_signals();
    int number = pthread_create(thread, NULL, run, argument);
    pthread_sigmask(SIG_SETMASK, &previous, NULL);
    if (number)
        return mu_error_set(error, MUSTER_EXHAUSTED, "cannot start a thread for gRPC: %s",
                            mu_strerror(number));
    pthread_setname_np(*thread, "muster-grpc");
    return MUSTER_OK;
}
