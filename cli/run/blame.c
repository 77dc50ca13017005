#include "blame.h"

#include <stdio.h>
#include <sys/wait.h>

#include "../command.h"
#include "../signals.h"

/* A dying process closes its sockets before its parent hears of it, so a peer that saw the death
 * can be seen to exit first. The manner of an end therefore counts for more than its moment. */
typedef enum manner {
    GAVE_UP,  /* how a survivor usually ends: status 1, or SIGPIPE */
    SPECIFIC, /* another status, or abort() */
    STRUCK,   /* any other signal, which is no answer to a peer's death */
} manner;

static manner manner_of(const mu_worker *worker) {
    int status = mu_blame_exit_status(worker);
    if (status == EXIT_FAILURE || status == MU_EXIT_SIGNAL + SIGPIPE)
        return GAVE_UP;
    return WIFSIGNALED(worker->wait_status) && status != MU_EXIT_SIGNAL + SIGABRT ? STRUCK
                                                                                  : SPECIFIC;
}

const mu_worker *mu_blame_choose(const mu_worker *suspect, const mu_worker *failed) {
    if (!suspect)
        return failed;
    if (manner_of(suspect) != manner_of(failed))
        return manner_of(suspect) > manner_of(failed) ? suspect : failed;
    return suspect->ended_at <= failed->ended_at ? suspect : failed;
}

int mu_blame_exit_status(const mu_worker *worker) {
    int status = worker->wait_status;
    return WIFSIGNALED(status) ? MU_EXIT_SIGNAL + WTERMSIG(status) : WEXITSTATUS(status);
}

void mu_blame_report(const mu_worker *worker, const char *sequel) {
    int status = worker->wait_status;
    char how[96];
    if (WIFSIGNALED(status))
        snprintf(how, sizeof how, "was killed by %s (signal %d%s)",
                 mu_signal_name(WTERMSIG(status)), WTERMSIG(status),
                 WCOREDUMP(status) ? ", core dumped" : "");
    else
        snprintf(how, sizeof how, "exited with status %d", WEXITSTATUS(status));
    mu_output_say(worker->workers->output, "%s (rank %d, pid %d) %s%s", worker->name, worker->rank,
                  worker->pid, how, worker->workers->running ? sequel : "");
}
