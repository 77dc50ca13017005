#include "scratch.h"

#include <ftw.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

static char folder[32];

int scratch_enter(void **state) {
    snprintf(folder, sizeof folder, "/tmp/muster-cli-XXXXXX");
    return !mkdtemp(folder) || chdir(folder) || setenv("WORKER", WORKER_PATH, true);
}

static int remove_entry(const char *path, const struct stat *file, int type, struct FTW *walk) {
    return remove(path);
}

int scratch_leave(void **state) {
    return command_teardown(state) || nftw(folder, remove_entry, 8, FTW_DEPTH | FTW_PHYS);
}

void assert_mentions(const struct command *command, const char *text, int times) {
    int count = 0;
    for (const char *found = command->output; (found = strstr(found, text)); found++)
        count++;
    if (count == times)
        return;
    fprintf(stderr, "$ %s\n%s\n", command->line, command->output);
    fail_msg("the command above printed \"%s\" %d times, not %d", text, count, times);
}

void assert_all_gone(int count) {
    assert_prints(0, "",
                  "[ $(wc -l <pids) = %d ] || cat pids; for p in $(cat pids); do "
                  "grep -s '^State:.[^Z]' /proc/$p/status; done; true",
                  count);
}
