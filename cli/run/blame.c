#include "blame.h"

#include <stdio.h>
#include <sys/wait.h>

#include "../command.h"
#include "../signals.h"
#include "logs.h"

/* A dying process closes its sockets before its parent hears of it, so a peer that saw the death
 * can be seen to exit first. The manner of an end therefore counts for more than its moment. */
typedef enum manner {
    UNHARMED,
    GAVE_UP,  /* how a survivor usually ends: status 1, or SIGPIPE */
    SPECIFIC, /* another status, or abort() */
    STRUCK,   /* any other signal, which is no answer to a peer's death */
} manner;

static manner manner_of(int wait_status) {
    int status = mu_blame_exit_status(wait_status);
    if (!status)
        return UNHARMED;
    if (status == EXIT_FAILURE || status == MU_EXIT_SIGNAL + SIGPIPE)
        return GAVE_UP;
    return WIFSIGNALED(wait_status) && status != MU_EXIT_SIGNAL + SIGABRT ? STRUCK : SPECIFIC;
}

int mu_blame_compare(const mu_failure *first, const mu_failure *second) {
    return (int)manner_of(first->wait_status) - (int)manner_of(second->wait_status);
}

bool mu_blame_consider(mu_failure *suspect, const mu_failure *failure) {
    int lead = mu_blame_compare(failure, suspect);
    if (lead < 0 || (lead == 0 && suspect->at <= failure->at))
        return false;
    *suspect = *failure;
    return true;
}

int mu_blame_exit_status(int wait_status) {
    return WIFSIGNALED(wait_status) ? MU_EXIT_SIGNAL + WTERMSIG(wait_status)
                                    : WEXITSTATUS(wait_status);
}

mu_failure mu_blame_describe(const mu_worker *worker) {
    const mu_order *order = worker->workers->order;
    int status = worker->wait_status;
    mu_failure failure = {.wait_status = status, .at = worker->ended_at};
    FILE *text = fmemopen(failure.text, sizeof failure.text - 1, "w");
    if (!text)
        return failure;
    fprintf(text, "%s (rank %d, pid %d", worker->identity.title, worker->identity.rank,
            worker->pid);
    if (mu_order_spans_hosts(order))
        fprintf(text, " on host %s", order->host->name);
    if (order->log_folder)
        fprintf(text, ", log %s",
                mu_logs_path(order->log_folder, worker->identity.title, (char[PATH_MAX]){0}));
    if (WIFSIGNALED(status))
        fprintf(text, ") was killed by %s (signal %d%s)", mu_signal_name(WTERMSIG(status)),
                WTERMSIG(status), WCOREDUMP(status) ? ", core dumped" : "");
    else
        fprintf(text, ") exited with status %d", WEXITSTATUS(status));
    fclose(text);
    return failure;
}
