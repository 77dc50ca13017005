#include "rpc/launcher/ancestry.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static FILE *open_entry(int pid, const char *entry) {
    char path[64];
    snprintf(path, sizeof path, "/proc/%d/%s", pid, entry);
    return fopen(path, "re");
}

bool mu_ancestor_next(mu_process *ancestor) {
    int pid = ancestor->pid ? ancestor->parent : getppid();
    return pid > 0 && mu_process_read(ancestor, pid) == 0;
}

bool mu_ancestor_shares(const mu_process *ancestor, const char *variable) {
    const char *value = getenv(variable);
    FILE *file = value ? open_entry(ancestor->pid, "environ") : NULL;
    if (!file)
        return false;
    size_t length = strlen(variable), capacity = 0;
    char *entry = NULL;
    bool shares = false;
    while (!shares && getdelim(&entry, &capacity, '\0', file) > 0)
        shares = strncmp(entry, variable, length) == 0 && entry[length] == '=' &&
                 strcmp(entry + length + 1, value) == 0;
    free(entry);
    fclose(file);
    return shares;
}

bool mu_ancestor_title_has(const mu_process *ancestor, const char *text) {
    FILE *file = open_entry(ancestor->pid, "cmdline");
    if (!file)
        return false;
    char title[128];
    title[fread(title, 1, sizeof title - 1, file)] = '\0';
    fclose(file);
    return strstr(title, text);
}
