#include "program.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "../command.h"

static int check(const char *path) {
    struct stat file;
    if (stat(path, &file) < 0)
        return errno;
    if (S_ISDIR(file.st_mode))
        return EISDIR;
    return access(path, X_OK) < 0 ? errno : 0;
}

static int search(const char *name, char path[PATH_MAX]) {
    const char *folder = getenv("PATH");
    if (!folder)
        folder = "/usr/local/bin:/usr/bin:/bin";
    for (int error = ENOENT;; folder++) {
        int length = (int)strcspn(folder, ":");
        snprintf(path, PATH_MAX, "%.*s%s%s", length, folder, length ? "/" : "", name);
        int found = check(path);
        if (!found)
            return 0;
        if (found == EACCES && access(path, F_OK) == 0)
            error = EACCES;
        folder += length;
        if (!*folder)
            return error;
    }
}

int mu_program_find(const char *name, char path[PATH_MAX]) {
    const char *slash = strchr(name, '/');
    snprintf(path, PATH_MAX, "%s", name);
    int error = slash ? check(name) : search(name, path);
    if (!error)
        return 0;
    if (error == ENOENT && !slash)
        return mu_complain(MU_EXIT_NOT_FOUND, "cannot run \"%s\": not found in PATH%s", name,
                           check(name) ? "" : "; put ./ before it to run the one in this folder");
    return mu_complain(mu_program_exit_status(error), "cannot run \"%s\": %s", name,
                       error == ENOENT   ? "no such file"
                       : error == EACCES ? "permission denied; is it executable (chmod +x)?"
                                         : strerror(error));
}

bool mu_program_is_whole_line(const char *line) {
    char word[PATH_MAX];
    char path[PATH_MAX];
    line += strspn(line, " \t");
    snprintf(word, sizeof word, "%.*s", (int)strcspn(line, " \t"), line);
    if (strpbrk(line, ";&|()\n") || strpbrk(word, "=<>#"))
        return false;
    return strchr(word, '/') || search(word, path) == 0;
}

const char *mu_program_explain(int error) {
    switch (error) {
    case ENOENT:
        return "its interpreter or loader was not found";
    case ENOEXEC:
        return "it is neither a program for this machine nor a script that starts with #!";
    default:
        return strerror(error);
    }
}

int mu_program_exit_status(int error) {
    return error == ENOENT || error == ENOTDIR ? MU_EXIT_NOT_FOUND : MU_EXIT_CANNOT_RUN;
}
