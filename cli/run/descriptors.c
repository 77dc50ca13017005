#include "descriptors.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "../command.h"

enum {
    LAUNCHER_OWN = 40, /* two loops, a listener, signals, messages, and a worker being started */
    SESSION_OWN = 10,  /* a loop and a store session */
    WORKER_OWN = 64,
};

int mu_descriptors_highest(int *count) {
    DIR *folder = opendir("/proc/self/fd");
    if (!folder)
        return -1;
    int highest = -1;
    for (const struct dirent *entry; (entry = readdir(folder));) {
        int fd = (int)strtol(entry->d_name, NULL, 10);
        if (entry->d_name[0] == '.' || fd == dirfd(folder))
            continue;
        if (fd > highest)
            highest = fd;
        if (count)
            ++*count;
    }
    closedir(folder);
    return highest;
}

/* Once there are threads, each doubling of the kernel's table waits for an RCU grace period. */
static void grow_table(int size) {
    int fd = fcntl(STDIN_FILENO, F_DUPFD_CLOEXEC, size - 1);
    if (fd >= 0)
        close(fd);
}

int mu_descriptors_reserve(const mu_order *order, bool hosts_store, struct rlimit *worker_limit) {
    struct rlimit limit;
    getrlimit(RLIMIT_NOFILE, &limit);
    int worker_count = order->worker_count;
    int each = 2 + hosts_store;
    int own = LAUNCHER_OWN + (order->world_size && !mu_order_spans_hosts(order) ? 0 : SESSION_OWN);
    mu_descriptors_highest(&own);
    if (hosts_store && mu_order_spans_hosts(order))
        own += order->placement.seat_count - worker_count + order->demand.host_count;
    int needed = worker_count * each + own;
    if (limit.rlim_max < (rlim_t)needed)
        return mu_complain(EXIT_FAILURE,
                           "%d workers need %d descriptors in the launcher (%d x %d for %s, and %d "
                           "of its own), but the hard limit is %llu; raise it (ulimit -Hn) or "
                           "start fewer workers",
                           worker_count, needed, worker_count, each,
                           hosts_store ? "output and the store" : "output", own,
                           (unsigned long long)limit.rlim_max);

    /* Enough for a pipe to every other worker beside the share that an agent leaves free, and no
     * more, since a program that uses select() relies on a low limit. */
    rlim_t peers = (rlim_t)(order->world_size ? order->world_size : worker_count);
    rlim_t hub = peers + peers / 8 + WORKER_OWN;
    *worker_limit = limit;
    if (limit.rlim_cur < hub)
        worker_limit->rlim_cur = hub < limit.rlim_max ? hub : limit.rlim_max;

    limit.rlim_cur = limit.rlim_max;
    if (setrlimit(RLIMIT_NOFILE, &limit) < 0)
        return mu_complain(EXIT_FAILURE, "cannot raise the descriptor limit to %llu: %s",
                           (unsigned long long)limit.rlim_cur, strerror(errno));
    grow_table(needed);
    return 0;
}
