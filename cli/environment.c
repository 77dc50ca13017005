#include "environment.h"

#include <ctype.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>
#include <unistd.h>

#include "command.h"

static const struct {
    const char *word;
    muster_switch mode;
} modes[] = {{"auto", MUSTER_AUTO}, {"yes", MUSTER_ON},    {"on", MUSTER_ON},
             {"true", MUSTER_ON},   {"1", MUSTER_ON},      {"no", MUSTER_OFF},
             {"off", MUSTER_OFF},   {"false", MUSTER_OFF}, {"0", MUSTER_OFF}};

const char *mu_variable(const char *name, char *buffer, size_t capacity) {
    const char *value = getenv(name);
    if (!value)
        return NULL;
    while (isspace((unsigned char)*value))
        value++;
    size_t size = strlen(value);
    while (size && isspace((unsigned char)value[size - 1]))
        size--;
    snprintf(buffer, capacity, "%.*s", (int)size, value);
    return size ? buffer : NULL;
}

bool mu_variables_ask_for_tls(void) {
    char start[2];
    return mu_variable("MUSTER_TLS_CERTIFICATE", start, sizeof start) != NULL;
}

int mu_variable_switch(const char *name, muster_switch *mode) {
    char buffer[64];
    const char *word = mu_variable(name, buffer, sizeof buffer);
    for (size_t i = 0; i < sizeof modes / sizeof *modes; i++) {
        if (strcasecmp(word ? word : "auto", modes[i].word) == 0) {
            *mode = modes[i].mode;
            return 0;
        }
    }
    return mu_complain(MU_EXIT_USAGE, "%s: \"%s\" is not valid; use auto, yes or no", name, buffer);
}

/* The index of the own entry with the same name as `entry`, or the count if there is none. */
static size_t find(const mu_environment *environment, const char *entry) {
    size_t length = strcspn(entry, "=");
    size_t i = 0;
    while (i < environment->own_count && (strncmp(environment->own[i], entry, length) != 0 ||
                                          strcspn(environment->own[i], "=") != length))
        i++;
    return i;
}

bool mu_environment_set(mu_environment *environment, const char *name, const char *value) {
    size_t index = find(environment, name);
    char **own = realloc(environment->own, (environment->own_count + 1) * sizeof *own);
    if (!own)
        return false;
    environment->own = own;
    char *entry;
    if (asprintf(&entry, "%s%s%s", name, value ? "=" : "", value ? value : "") < 0)
        return false;
    if (index == environment->own_count)
        environment->own_count++;
    else
        free(own[index]);
    own[index] = entry;
    return true;
}

bool mu_environment_set_number(mu_environment *environment, const char *name, int value) {
    char text[16];
    snprintf(text, sizeof text, "%d", value);
    return mu_environment_set(environment, name, text);
}

static bool inherit(mu_environment *environment) {
    size_t count = 0;
    while (environ[count])
        count++;
    char **entries =
        realloc(environment->entries, (count + environment->own_count + 1) * sizeof *entries);
    if (!entries)
        return false;
    environment->entries = entries;
    environment->inherited_count = 0;
    for (size_t i = 0; i < count; i++)
        if (find(environment, environ[i]) == environment->own_count)
            entries[environment->inherited_count++] = environ[i];
    environment->filtered_by = environment->own_count;
    return true;
}

char **mu_environment_entries(mu_environment *environment) {
    if ((!environment->entries || environment->filtered_by != environment->own_count) &&
        !inherit(environment))
        return NULL;
    char **next = environment->entries + environment->inherited_count;
    for (size_t i = 0; i < environment->own_count; i++)
        if (strchr(environment->own[i], '='))
            *next++ = environment->own[i];
    *next = NULL;
    return environment->entries;
}

void mu_environment_destroy(mu_environment *environment) {
    for (size_t i = 0; i < environment->own_count; i++)
        free(environment->own[i]);
    free(environment->own);
    free(environment->entries);
}
