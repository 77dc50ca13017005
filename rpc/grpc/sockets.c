#include "rpc/grpc/sockets.h"

#include <dirent.h>
#include <fcntl.h>
#include <pthread.h>
#include <stdlib.h>
#include <sys/eventfd.h>
#include <unistd.h>

static mu_list claims = {&claims, &claims};
static pthread_mutex_t claims_mutex = PTHREAD_MUTEX_INITIALIZER;
static pthread_once_t fork_once = PTHREAD_ONCE_INIT;

bool mu_grpc_socket_end(int descriptor, bool remote, mu_address *address) {
    *address = (mu_address){.v6 = {0}};
    socklen_t size = sizeof *address;
    int result = remote ? getpeername(descriptor, &address->any, &size)
                        : getsockname(descriptor, &address->any, &size);
    return result == 0 && mu_address_from_system(address, &address->any);
}

static int option_of(int descriptor, int name) {
    int value = 0;
    getsockopt(descriptor, SOL_SOCKET, name, &value, &(socklen_t){sizeof value});
    return value;
}

static bool covers(const mu_grpc_sockets *sockets, const mu_address *end) {
    return mu_address_port(end) == mu_address_port(&sockets->address) &&
           (mu_address_is_wildcard(&sockets->address) ||
            mu_address_same_host(end, &sockets->address));
}

/* The first descriptor for which `visit` is true. It allocates nothing, as befits a forked child.
 */
static int search(bool (*visit)(int descriptor, const void *context), const void *context) {
    int directory = open("/proc/self/fd", O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (directory < 0)
        return -1;
    int found = -1;
    _Alignas(struct dirent64) char entries[4096];
    for (ssize_t size; found < 0 && (size = getdents64(directory, entries, sizeof entries)) > 0;) {
        for (ssize_t at = 0; found < 0 && at < size;) {
            const struct dirent64 *entry = (const void *)(entries + at);
            at += entry->d_reclen;
            int descriptor = (int)strtol(entry->d_name, NULL, 10);
            if (*entry->d_name != '.' && option_of(descriptor, SO_TYPE) == SOCK_STREAM &&
                visit(descriptor, context))
                found = descriptor;
        }
    }
    close(directory);
    return found;
}

static bool is_sought(int descriptor, const void *context) {
    const mu_grpc_sockets *sockets = context;
    mu_address end;
    return mu_grpc_socket_end(descriptor, !sockets->listens, &end) && covers(sockets, &end) &&
           (!sockets->listens || option_of(descriptor, SO_ACCEPTCONN));
}

int mu_grpc_sockets_find(const mu_grpc_sockets *sockets) {
    return search(is_sought, sockets);
}

static bool close_if_claimed(int descriptor, const void *context) {
    mu_address local;
    mu_address remote;
    if (!mu_grpc_socket_end(descriptor, false, &local))
        return false;
    bool connected = mu_grpc_socket_end(descriptor, true, &remote);
    mu_list_each (node, &claims) {
        const mu_grpc_sockets *sockets = mu_container(node, mu_grpc_sockets, node);
        if (sockets->listens ? covers(sockets, &local) : connected && covers(sockets, &remote)) {
            close(descriptor);
            break;
        }
    }
    return false;
}

static void lock_claims(void) {
    pthread_mutex_lock(&claims_mutex);
}

static void unlock_claims(void) {
    pthread_mutex_unlock(&claims_mutex);
}

static void close_inherited(void) {
    if (!mu_list_empty(&claims))
        search(close_if_claimed, NULL);
    while (mu_list_pop(&claims)) {
    }
    unlock_claims();
}

static void watch_forks(void) {
    pthread_atfork(lock_claims, unlock_claims, close_inherited);
}

void mu_grpc_sockets_claim(mu_grpc_sockets *sockets) {
    pthread_once(&fork_once, watch_forks);
    lock_claims();
    mu_list_append(&claims, &sockets->node);
    unlock_claims();
}

void mu_grpc_sockets_disclaim(mu_grpc_sockets *sockets) {
    lock_claims();
    mu_list_remove(&sockets->node);
    unlock_claims();
}

bool mu_grpc_descriptors_free(int count) {
    int held[8];
    int opened = 0;
    while (opened < count && (held[opened] = eventfd(0, EFD_CLOEXEC)) >= 0)
        opened++;
    for (int i = 0; i < opened; i++)
        close(held[i]);
    return opened == count;
}
