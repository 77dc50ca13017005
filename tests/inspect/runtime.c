#include "tests/inspect/runtime.h"

#include <ftw.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static char directory[64];

int runtime_setup(void **state) {
    strcpy(directory, "/tmp/muster-inspect-XXXXXX");
    return mkdtemp(directory) ? setenv("XDG_RUNTIME_DIR", directory, 1) : -1;
}

static int remove_entry(const char *path, const struct stat *facts, int type, struct FTW *walk) {
    remove(path); /* unless a worker that is ending was first */
    return 0;
}

int runtime_teardown(void **state) {
    int result = command_teardown(state);
    nftw(directory, remove_entry, 4, FTW_DEPTH | FTW_PHYS);
    return result;
}
