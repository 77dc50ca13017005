#include "signals.h"

#include <stdio.h>
#include <string.h>

static bool is_ignored(int number) {
    struct sigaction action;
    return sigaction(number, NULL, &action) == 0 && action.sa_handler == SIG_IGN;
}

static void block(int number) {
    sigset_t set;
    sigemptyset(&set);
    sigaddset(&set, number);
    pthread_sigmask(SIG_BLOCK, &set, NULL);
    /* A script starts its background commands with SIGINT ignored, and workers would inherit it. */
    signal(number, SIG_DFL);
}

void mu_signals_block(const int *numbers, sigset_t *set) {
    sigemptyset(set);
    block(SIGPIPE);
    for (; *numbers; numbers++) {
        if (*numbers == SIGHUP && is_ignored(SIGHUP))
            continue;
        block(*numbers);
        sigaddset(set, *numbers);
    }
}

bool mu_signal_interrupts(int number) {
    return number == SIGINT || number == SIGTERM || number == SIGHUP || number == SIGQUIT;
}

void mu_signals_admit_interruptions(sigset_t *previous) {
    sigset_t set;
    sigemptyset(&set);
    for (int number = 1; number < NSIG; number++)
        if (mu_signal_interrupts(number))
            sigaddset(&set, number);
    pthread_sigmask(SIG_UNBLOCK, &set, previous);
}

const char *mu_signal_name(int number) {
    static char name[24];
    const char *abbreviation = sigabbrev_np(number);
    if (abbreviation)
        snprintf(name, sizeof name, "SIG%s", abbreviation);
    else
        snprintf(name, sizeof name, "signal %d", number);
    return name;
}
