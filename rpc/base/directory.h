/* Directories that only this user can enter. For any thread; blocks on the file system. */
#ifndef MU_BASE_DIRECTORY_H
#define MU_BASE_DIRECTORY_H

#include <stdbool.h>
#include <sys/stat.h>
#include <unistd.h>

/* Anybody can make a name in /tmp, so a directory there must prove to be ours. */
static inline bool mu_directory_is_private(const char *path) {
    struct stat facts;
    return lstat(path, &facts) == 0 && S_ISDIR(facts.st_mode) && facts.st_uid == geteuid() &&
           !(facts.st_mode & (S_IRWXG | S_IRWXO));
}

/* The same, after making it if it is missing. */
static inline bool mu_directory_make_private(const char *path) {
    mkdir(path, S_IRWXU);
    return mu_directory_is_private(path);
}

#endif
