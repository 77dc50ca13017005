/* A record is named NAMESPACE-PID-BIRTH-SERIAL, which tells its process from any other that has had
 * or will have that id. It holds the store's URL and the job's name, each ended by a zero byte. */
#include "rpc/base/record.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/uio.h>
#include <unistd.h>

#include "rpc/base/directory.h"
#include "rpc/base/process.h"

enum {
    NAME_SIZE = 96,
    MAX_RECORD = 2 * PATH_MAX,
};

struct mu_record {
    pid_t process;
    char path[];
};

static bool find_directory(char path[PATH_MAX], bool create) {
    const char *base = getenv("XDG_RUNTIME_DIR");
    struct stat facts;
    if (base && *base == '/' && stat(base, &facts) == 0 && facts.st_uid == geteuid())
        snprintf(path, PATH_MAX, "%s/muster", base);
    else
        snprintf(path, PATH_MAX, "/tmp/muster-%u", (unsigned)geteuid());
    return create ? mu_directory_make_private(path) : mu_directory_is_private(path);
}

/* Terminates what it read. The size, or -1. */
static ssize_t read_file(int directory, const char *path, char *text, size_t capacity) {
    int descriptor = openat(directory, path, O_RDONLY | O_CLOEXEC | O_NONBLOCK | O_NOFOLLOW);
    if (descriptor < 0)
        return -1;
    ssize_t size = read(descriptor, text, capacity - 1);
    close(descriptor);
    text[size > 0 ? size : 0] = '\0';
    return size;
}

/* When the process started, in ticks since boot; 0 if it has ended; -1 if that cannot be told. */
static long long birth_of(int pid) {
    mu_process process;
    int fault = mu_process_read(&process, pid);
    if (fault)
        return fault == ESRCH ? 0 : -1;
    return process.is_zombie ? 0 : (long long)process.started;
}

static unsigned long long own_namespace(void) {
    struct stat facts;
    return stat("/proc/self/ns/pid", &facts) == 0 ? facts.st_ino : 0;
}

mu_record *mu_record_leave(const char *store, const char *job) {
    static atomic_uint serial;
    char directory[PATH_MAX];
    long long birth = birth_of(getpid());
    if (birth <= 0 || !find_directory(directory, true))
        return NULL;
    size_t size = strlen(directory) + NAME_SIZE;
    mu_record *record = malloc(sizeof *record + size);
    if (!record)
        return NULL;
    record->process = getpid();
    snprintf(record->path, size, "%s/%llu-%d-%lld-%u", directory, own_namespace(),
             (int)record->process, birth, serial++);
    int descriptor =
        open(record->path, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, S_IRUSR | S_IWUSR);
    struct iovec fields[] = {{(void *)store, strlen(store) + 1}, {(void *)job, strlen(job) + 1}};
    bool written = descriptor >= 0 && writev(descriptor, fields, 2) > 0;
    if (descriptor >= 0)
        close(descriptor);
    if (written)
        return record;
    mu_record_remove(record);
    return NULL;
}

void mu_record_remove(mu_record *record) {
    if (record && record->process == getpid())
        unlink(record->path);
    free(record);
}

/* The record's process, or 0 if it is stale, of another container, or no record at all. */
static int find_process(int directory, const char *name) {
    char *rest;
    if (strtoull(name, &rest, 10) != own_namespace() || *rest != '-')
        return 0;
    int pid = (int)strtol(rest + 1, &rest, 10);
    if (*rest != '-')
        return 0;
    long long birth = birth_of(pid);
    if (birth < 0 || birth == strtoll(rest + 1, NULL, 10))
        return pid;
    unlinkat(directory, name, 0);
    return 0;
}

bool mu_records_visit(mu_record_visitor visit, void *context) {
    char text[MAX_RECORD];
    DIR *directory = find_directory(text, false) ? opendir(text) : NULL;
    if (!directory)
        return true;
    bool going = true;
    for (const struct dirent *entry; going && (entry = readdir(directory));) {
        int pid = find_process(dirfd(directory), entry->d_name);
        ssize_t size = pid ? read_file(dirfd(directory), entry->d_name, text, sizeof text) : 0;
        bool whole = size > 0 && !text[size - 1] && strlen(text) + 1 < (size_t)size;
        if (whole)
            going = visit(text, text + strlen(text) + 1, pid, context);
    }
    closedir(directory);
    return going;
}
