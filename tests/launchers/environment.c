#include "tests/launchers/environment.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "tests/support/check.h"

static bool is_kept(const char *name) {
    static const char *const prefixes[] = {"RANK",    "WORLD_SIZE", "LOCAL_", "ROLE_",
                                           "MASTER_", "TORCH",      "OMPI_",  "PMI",
                                           "MPI_",    "SLURM",      "MUSTER_"};
    if (!strcmp(name, "MUSTER_TOKEN") || !strcmp(name, "MUSTER_LOG"))
        return true;
    for (size_t i = 0; i < countof(prefixes); i++)
        if (strncmp(name, prefixes[i], strlen(prefixes[i])) == 0)
            return false;
    return true;
}

void environment_set(const char *format, ...) {
    char text[2048];
    for (size_t i = 0; environ[i];) {
        snprintf(text, sizeof text, "%.*s", (int)strcspn(environ[i], "="), environ[i]);
        if (is_kept(text) || !getenv(text))
            i++;
        else
            unsetenv(text);
    }
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(text, sizeof text, format, arguments);
    va_end(arguments);
    for (char *rest = text, *value; (value = strsep(&rest, " "));) {
        const char *name = strsep(&value, "=");
        if (*name)
            assert_int_equal(setenv(name, value, 1), 0);
    }
}
