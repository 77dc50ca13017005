#include "hold.h"

#include <errno.h>
#include <signal.h>
#include <stdio.h>
#include <time.h>

static sigset_t release;

void hold_prepare(void) {
    sigemptyset(&release);
    sigaddset(&release, SIGUSR1);
    sigprocmask(SIG_BLOCK, &release, NULL);
}

void hold(double seconds, bool announce) {
    if (announce) {
        puts("holding");
        fflush(stdout);
    }
    struct timespec limit = {.tv_sec = (time_t)seconds};
    limit.tv_nsec = (long)((seconds - (double)limit.tv_sec) * 1e9);
    while (sigtimedwait(&release, NULL, &limit) < 0 && errno == EINTR)
        continue;
}
