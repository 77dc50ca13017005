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

/* As much as fits. */
static bool read_entry(int pid, const char *entry, char *text, size_t capacity) {
    FILE *file = open_entry(pid, entry);
    if (!file)
        return false;
    text[fread(text, 1, capacity - 1, file)] = '\0';
    fclose(file);
    return true;
}

static uint64_t number_after_name(const char *text, int field) {
    for (int passed = NAME_FIELD; text && passed < field; passed++)
        text = strchr(text + 1, ' ');
    return text ? strtoull(text, NULL, 10) : 0;
}

bool mu_ancestor_next(mu_ancestor *ancestor) {
    int pid = ancestor->pid ? ancestor->parent : getppid();
    char line[1024];
    if (pid <= 0 || !read_entry(pid, "stat", line, sizeof line))
        return false;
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

bool mu_ancestor_title_has(const mu_ancestor *ancestor, const char *text) {
    char title[128];
    return read_entry(ancestor->pid, "cmdline", title, sizeof title) && strstr(title, text);
}
