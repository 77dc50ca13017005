/* Finds each process's socket inodes under /proc, looks them up in /proc/net/tcp, and joins the two
 * ends of each connection by their addresses. */
#include "connections.h"

#include <dirent.h>
#include <netinet/tcp.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "command.h"

#define LAUNCHER 0 /* the workers are processes 1 and up */

/* The table is no snapshot: sockets that other programs close during a read can hide a row. */
#define TABLE_READS 3

struct end {
    unsigned long inode;
    size_t process;
    char local[16]; /* empty unless it is TCP and established */
    char remote[16];
};

struct ends {
    struct end *items;
    size_t count;
    size_t capacity;
};

/* 0 unless the text starts with the prefix and a number. */
static unsigned long number_after(const char *prefix, const char *text) {
    size_t length = strlen(prefix);
    return strncmp(text, prefix, length) == 0 ? strtoul(text + length, NULL, 10) : 0;
}

static pid_t parent_of(pid_t pid) {
    char path[64], line[128];
    pid_t parent = 0;
    snprintf(path, sizeof path, "/proc/%d/status", pid);
    FILE *file = fopen(path, "re");
    if (!file)
        return 0;
    while (!parent && fgets(line, sizeof line, file))
        parent = (pid_t)number_after("PPid:", line);
    fclose(file);
    return parent;
}

static void add_sockets(struct ends *ends, pid_t pid, size_t process) {
    char path[64];
    snprintf(path, sizeof path, "/proc/%d/fd", pid);
    DIR *folder = opendir(path);
    assert_non_null(folder);
    for (const struct dirent *entry; (entry = readdir(folder));) {
        char target[64] = "";
        if (readlinkat(dirfd(folder), entry->d_name, target, sizeof target - 1) < 0)
            continue;
        struct end end = {.inode = number_after("socket:[", target), .process = process};
        if (!end.inode)
            continue;
        if (ends->count == ends->capacity) {
            ends->capacity = 2 * ends->capacity + 1024;
            assert_non_null(ends->items = realloc(ends->items, ends->capacity * sizeof end));
        }
        ends->items[ends->count++] = end;
    }
    closedir(folder);
}

static size_t add_workers(struct ends *ends, pid_t launcher) {
    size_t workers = 0;
    DIR *folder = opendir("/proc");
    assert_non_null(folder);
    for (const struct dirent *entry; (entry = readdir(folder));) {
        pid_t pid = (pid_t)strtol(entry->d_name, NULL, 10);
        if (pid > 0 && parent_of(pid) == launcher)
            add_sockets(ends, pid, ++workers);
    }
    closedir(folder);
    return workers;
}

static int by_inode(const void *left, const void *right) {
    const struct end *a = left, *b = right;
    return a->inode < b->inode ? -1 : a->inode > b->inode;
}

static int by_addresses(const void *left, const void *right) {
    const struct end *a = left, *b = right;
    int order = strcmp(a->local, b->local);
    return order ? order : strcmp(a->remote, b->remote);
}

/* Keeps the last 32 bits and the port, so that an IPv4 address reads the same in both tables. */
static void keep_address(char kept[16], const char *address) {
    snprintf(kept, 16, "%s", address + strlen(address) - strlen("0100007F:1F90"));
}

static void read_table(struct ends *ends, const char *path) {
    FILE *table = fopen(path, "re");
    if (!table)
        return; /* a kernel without IPv6 */
    char line[512], local[40], remote[40], state[8], inode[24];
    while (fgets(line, sizeof line, table)) {
        int fields =
            sscanf(line, "%*s %39s %39s %7s %*s %*s %*s %*s %*s %23s", local, remote, state, inode);
        if (fields != 4 || strtoul(state, NULL, 16) != TCP_ESTABLISHED)
            continue;
        struct end key = {.inode = strtoul(inode, NULL, 10)};
        struct end *end = bsearch(&key, ends->items, ends->count, sizeof key, by_inode);
        if (end) {
            keep_address(end->local, local);
            keep_address(end->remote, remote);
        }
    }
    fclose(table);
}

static const struct end *other_end(const struct ends *ends, const struct end *end) {
    struct end key;
    memcpy(key.local, end->remote, sizeof key.local);
    memcpy(key.remote, end->local, sizeof key.remote);
    return bsearch(&key, ends->items, ends->count, sizeof key, by_addresses);
}

static void classify(const struct ends *ends, struct connections *counts) {
    size_t processes = counts->workers + 1;
    bool *paired = calloc(processes, processes * sizeof *paired);
    size_t *pipes = calloc(processes, sizeof *pipes);
    assert_true(paired && pipes);

    for (const struct end *end = ends->items; end < ends->items + ends->count; end++) {
        if (!*end->local)
            continue;
        const struct end *other = other_end(ends, end);
        if (!other || other->process == end->process) {
            counts->strays++;
        } else if (end->process == LAUNCHER) {
            counts->to_store++;
        } else if (other->process != LAUNCHER) {
            if (++pipes[end->process] > counts->busiest_worker)
                counts->busiest_worker = pipes[end->process];
            if (end->process < other->process) {
                bool *pair = &paired[end->process * processes + other->process];
                counts->pipes++;
                counts->pairs += !*pair;
                *pair = true;
            }
        }
    }
    free(pipes);
    free(paired);
}

struct connections connections_count(pid_t launcher) {
    struct ends ends = {0};
    add_sockets(&ends, launcher, LAUNCHER);
    struct connections counts = {.workers = add_workers(&ends, launcher)};
    assert_non_null(ends.items);

    /* NOLINTNEXTLINE(clang-analyzer-core.NonNullParamChecker): a failed assertion never returns */
    qsort(ends.items, ends.count, sizeof *ends.items, by_inode);
    for (int i = 0; i < TABLE_READS; i++) {
        read_table(&ends, "/proc/net/tcp");
        read_table(&ends, "/proc/net/tcp6");
    }
    qsort(ends.items, ends.count, sizeof *ends.items, by_addresses);
    classify(&ends, &counts);
    free(ends.items);
    return counts;
}
