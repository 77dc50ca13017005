#include "logs.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "../command.h"

/* Whoever uses the path next learns what went wrong. */
static void make_parents(char *path) {
    for (char *slash = strchr(path + 1, '/'); slash; slash = strchr(slash + 1, '/')) {
        *slash = '\0';
        mkdir(path, 0777);
        *slash = '/';
    }
}

int mu_logs_prepare(const char *folder) {
    char path[PATH_MAX];
    snprintf(path, sizeof path, "%s/", folder);
    make_parents(path);
    if ((mkdir(path, 0777) < 0 && errno != EEXIST) || access(path, W_OK | X_OK) < 0)
        return mu_complain(EXIT_FAILURE, "cannot keep logs in \"%s\": %s", folder, strerror(errno));
    return 0;
}

char *mu_logs_path(const char *folder, const char *title, char path[PATH_MAX]) {
    snprintf(path, PATH_MAX, "%s/%s.log", folder, title);
    return path;
}

int mu_logs_open(const char *folder, const char *title, bool resumes) {
    char path[PATH_MAX];
    mu_logs_path(folder, title, path);
    int flags = O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC | (resumes ? 0 : O_TRUNC);
    int fd = open(path, flags, 0666);
    if (fd < 0 && errno == ENOENT) {
        make_parents(path);
        fd = open(path, flags, 0666);
    }
    return fd < 0 ? -errno : fd;
}
