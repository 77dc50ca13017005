#include "rpc/launcher/ancestry.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "rpc/base/parse.h"

/* Fields of /proc/PID/stat, as proc(5) numbers them. */
enum {
    NAME_FIELD = 2,
    PARENT_FIELD = 4,
    STARTED_FIELD = 22,
};

static FILE *open_entry(int pid, const char *entry) {
    char path[64];
    snprintf(path, sizeof path, "/proc/%d/%s", pid, entry);
    return fopen(path, "re");
}

static uint64_t number_after_name(const char *text, int field) {
    for (int passed = NAME_FIELD; text && passed < field; passed++)
        text = strchr(text + 1, ' ');
    return text ? strtoull(text, NULL, 10) : 0;
}

bool mu_ancestor_next(mu_ancestor *ancestor) {
    int pid = ancestor->pid ? ancestor->parent : getppid();
    FILE *file = pid > 0 ? open_entry(pid, "stat") : NULL;
    if (!file)
        return false;
    char line[1024];
    line[fread(line, 1, sizeof line - 1, file)] = '\0';
    fclose(file);
    const char *open = strchr(line, '('), *close = strrchr(line, ')');
    if (!open || !close)
        return false;
    *ancestor = (mu_ancestor){.pid = pid,
                              .parent = (int)number_after_name(close, PARENT_FIELD),
                              .started = number_after_name(close, STARTED_FIELD)};
    mu_text_copy(ancestor->name, sizeof ancestor->name,
                 (mu_text){open + 1, (size_t)(close - open - 1)});
    return true;
}

bool mu_ancestor_shares(const mu_ancestor *ancestor, const char *variable) {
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
