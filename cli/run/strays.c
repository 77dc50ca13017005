#include "strays.h"

#include <dirent.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include "process.h"

/* NULL if there is no child, which spares most jobs the walk over every process. */
static DIR *open_processes(void) {
    siginfo_t child;
    return waitid(P_ALL, 0, &child, WEXITED | WNOHANG | WNOWAIT) < 0 ? NULL : opendir("/proc");
}

/* Returns 0 at the end, and closes the folder then. */
static pid_t next_child(DIR *processes) {
    if (!processes)
        return 0;
    for (const struct dirent *entry; (entry = readdir(processes));) {
        pid_t pid = (pid_t)strtol(entry->d_name, NULL, 10);
        if (pid > 0 && mu_process_parent(pid) == getpid())
            return pid;
    }
    closedir(processes);
    return 0;
}

bool mu_strays_init(mu_strays *strays) {
    *strays = (mu_strays){0};
    prctl(PR_SET_CHILD_SUBREAPER, 1);
    DIR *processes = open_processes();
    for (pid_t pid; (pid = next_child(processes));) {
        pid_t *spared = realloc(strays->spared, (strays->spared_count + 1) * sizeof *spared);
        if (!spared) {
            closedir(processes);
            return false;
        }
        spared[strays->spared_count++] = pid;
        strays->spared = spared;
    }
    return true;
}

void mu_strays_destroy(mu_strays *strays) {
    free(strays->spared);
}

static bool is_spared(const mu_strays *strays, pid_t pid) {
    for (size_t i = 0; i < strays->spared_count; i++)
        if (strays->spared[i] == pid)
            return true;
    return false;
}

int mu_strays_signal(const mu_strays *strays, int number) {
    int count = 0;
    DIR *processes = open_processes();
    for (pid_t pid; (pid = next_child(processes));) {
        pid_t group = getpgid(pid);
        /* No worker is in the launcher's own group: that is an orphan of a spared child. */
        if (is_spared(strays, pid) || group == getpgrp())
            continue;
        kill(group > 1 ? -group : pid, number);
        count++;
    }
    return count;
}
