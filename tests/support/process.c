#include "tests/support/process.h"

#include <dirent.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/stat.h>

#include "tests/support/check.h"

static int count_entries(const char *path) {
    DIR *folder = opendir(path);
    require(folder);
    int count = 0;
    for (struct dirent *entry; (entry = readdir(folder));)
        count += entry->d_name[0] != '.';
    closedir(folder);
    return count;
}

int process_descriptors(void) {
    return count_entries("/proc/self/fd") - 1;
}

int process_threads(void) {
    return count_entries("/proc/self/task");
}

/* Counts the lines that hold `phrase`, and gives the number that follows it in the last. */
static int scan(const char *path, const char *phrase, size_t *number) {
    FILE *file = fopen(path, "re");
    require(file);
    int count = 0;
    for (char line[512]; fgets(line, sizeof line, file);) {
        const char *found = strstr(line, phrase);
        if (found) {
            *number = strtoul(found + strlen(phrase), NULL, 10);
            count++;
        }
    }
    fclose(file);
    return count;
}

int process_shared_mappings(void) {
    size_t unused;
    return scan("/proc/self/maps", "/memfd:", &unused);
}

size_t process_resident_bytes(void) {
    size_t kibibytes = 0;
    require(scan("/proc/self/status", "VmRSS:", &kibibytes) == 1);
    return kibibytes * KIB;
}

long process_sleeps(void) {
    struct rusage usage;
    require(getrusage(RUSAGE_SELF, &usage) == 0);
    return usage.ru_nvcsw;
}

int process_sockets(void) {
    DIR *directory = opendir("/proc/self/fd");
    require(directory);
    int count = 0;
    struct stat status;
    for (struct dirent *entry; (entry = readdir(directory));)
        count +=
            fstatat(dirfd(directory), entry->d_name, &status, 0) == 0 && S_ISSOCK(status.st_mode);
    closedir(directory);
    return count;
}
