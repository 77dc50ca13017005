#include "supervisor.h"

#include <errno.h>
#include <sys/signalfd.h>
#include <unistd.h>

#include "../command.h"
#include "../signals.h"
#include "blame.h"
#include "invitation.h"

enum {
    STARTS_PER_TURN = 16, /* between looks at failures, signals and output */
    SETTLE_MS = 50,
    LINGER_MS = 1000,
    KILL_MS = 10000,
    FLUSH_MS = 3000,
    ECHO_MS = 20, /* timeout(1) sends its signal twice, which is no second Ctrl-C */
};

const int mu_supervised_signals[] = {SIGCHLD, SIGINT,  SIGTERM, SIGHUP, SIGQUIT,
                                     SIGUSR1, SIGUSR2, SIGTSTP, 0};

static void on_deadline(uv_timer_t *timer);

static void decide(mu_supervisor *supervisor, int status) {
    if (!supervisor->status)
        supervisor->status = status;
}

static uint64_t grace_ms(const mu_supervisor *supervisor) {
    double grace = supervisor->workers.order->grace;
    return grace < MUSTER_FOREVER ? (uint64_t)(grace * 1000) : UINT64_MAX;
}

static void enter(mu_supervisor *supervisor, mu_phase phase, uint64_t milliseconds) {
    supervisor->phase = phase;
    uv_idle_stop(&supervisor->starter);
    uv_update_time(supervisor->deadline.loop);
    uv_timer_start(&supervisor->deadline, on_deadline, milliseconds, 0);
}

/* Ending the job. */

static void name_culprit(mu_supervisor *supervisor) {
    mu_workers_sweep(&supervisor->workers);
    decide(supervisor, mu_blame_exit_status(supervisor->suspect));
    mu_blame_report(supervisor->suspect, "; stopping the job");
}

static void stop(mu_supervisor *supervisor, int number) {
    if (supervisor->phase == MU_PHASE_SETTLING)
        name_culprit(supervisor);
    if (supervisor->phase < MU_PHASE_STOPPING)
        enter(supervisor, MU_PHASE_STOPPING, grace_ms(supervisor));
    mu_hosting_mute(&supervisor->hosting);
    mu_workers_signal_groups(&supervisor->workers, number);
    mu_workers_signal_groups(&supervisor->workers, SIGCONT);
    mu_supervisor_on_reaped(supervisor);
}

static void kill_all(mu_supervisor *supervisor) {
    char names[128];
    if (supervisor->workers.running)
        mu_output_say(&supervisor->output, "killing %s, which did not stop",
                      mu_workers_list_running(&supervisor->workers, names, sizeof names));
    enter(supervisor, MU_PHASE_KILLING, KILL_MS);
    mu_workers_signal_groups(&supervisor->workers, SIGKILL);
    mu_supervisor_on_reaped(supervisor);
}

/* A slow reader is waited for as long as it takes, unless the user has asked for an end. */
static void flush(mu_supervisor *supervisor) {
    enter(supervisor, MU_PHASE_FLUSHING, supervisor->interruption ? FLUSH_MS : UINT64_MAX);
    mu_hosting_mute(&supervisor->hosting);
    mu_output_finish(&supervisor->output);
}

/* Not exit(), which would wait for the thread that is stuck in write(). */
static _Noreturn void abandon_output(mu_supervisor *supervisor) {
    decide(supervisor, MU_EXIT_SIGNAL + supervisor->interruption);
    _exit(supervisor->status);
}

static void give_up_killing(mu_supervisor *supervisor) {
    char names[128];
    mu_workers_list_running(&supervisor->workers, names, sizeof names);
    mu_output_say(&supervisor->output, "leaving %s behind: SIGKILL has had no effect",
                  *names ? names : "what the workers started");
    decide(supervisor, EXIT_FAILURE);
    flush(supervisor);
}

static void on_deadline(uv_timer_t *timer) {
    mu_supervisor *supervisor = timer->data;
    switch (supervisor->phase) {
    case MU_PHASE_LINGERING:
        mu_output_say(&supervisor->output, "stopping what the workers left running");
        /* fall through */
    case MU_PHASE_RUNNING:
    case MU_PHASE_SETTLING:
        stop(supervisor, SIGTERM);
        break;
    case MU_PHASE_STOPPING:
        kill_all(supervisor);
        break;
    case MU_PHASE_KILLING:
        give_up_killing(supervisor);
        break;
    case MU_PHASE_FLUSHING:
        abandon_output(supervisor);
    }
}

/* Workers. */

static void on_start_turn(uv_idle_t *idle) {
    mu_supervisor *supervisor = idle->data;
    mu_workers *workers = &supervisor->workers;
    for (int i = 0; i < STARTS_PER_TURN && uv_is_active((uv_handle_t *)idle); i++) {
        int status = mu_workers_start_next(workers);
        if (status) {
            decide(supervisor, status);
            stop(supervisor, SIGTERM);
        } else if (workers->started == workers->order->worker_count) {
            uv_idle_stop(idle);
        }
    }
}

/* Reports at once, but lets failures that came together settle the status as they do in a stop. */
static void go_on_without(mu_supervisor *supervisor, const mu_worker *worker) {
    if (!supervisor->suspect)
        supervisor->failed_at = worker->ended_at;
    if (worker->ended_at <= supervisor->failed_at + SETTLE_MS * UINT64_C(1000000)) {
        supervisor->suspect = mu_blame_choose(supervisor->suspect, worker);
        supervisor->status = mu_blame_exit_status(supervisor->suspect);
    }
    mu_blame_report(worker, "; the others go on");

    const mu_workers *workers = &supervisor->workers;
    bool took_store = supervisor->hosting.by_rank_zero && worker->rank == 0;
    if (workers->order->world_size && workers->running && !took_store)
        mu_invite_replacement(worker, &supervisor->hosting);
}

void mu_supervisor_on_exit(void *context, const mu_worker *worker) {
    mu_supervisor *supervisor = context;
    int status = mu_blame_exit_status(worker);
    if (status && supervisor->phase == MU_PHASE_RUNNING &&
        supervisor->workers.order->on_failure == MU_FAILURE_CONTINUES) {
        go_on_without(supervisor, worker);
        return;
    }
    if (!status || supervisor->status)
        return;
    if (supervisor->phase == MU_PHASE_RUNNING)
        enter(supervisor, MU_PHASE_SETTLING, SETTLE_MS);
    if (supervisor->phase == MU_PHASE_SETTLING) {
        supervisor->suspect = mu_blame_choose(supervisor->suspect, worker);
        return;
    }
    decide(supervisor, status);
    if (supervisor->phase == MU_PHASE_STOPPING &&
        status != MU_EXIT_SIGNAL + supervisor->interruption)
        mu_blame_report(worker, "");
}

void mu_supervisor_on_reaped(void *context) {
    mu_supervisor *supervisor = context;
    if (supervisor->workers.running || uv_is_active((uv_handle_t *)&supervisor->starter) ||
        supervisor->phase == MU_PHASE_FLUSHING)
        return;
    if (supervisor->phase == MU_PHASE_SETTLING) {
        name_culprit(supervisor);
        enter(supervisor, MU_PHASE_STOPPING, grace_ms(supervisor));
    }
    int number = 0;
    if (supervisor->phase == MU_PHASE_KILLING) {
        number = SIGKILL;
    } else if (supervisor->phase == MU_PHASE_STOPPING && !supervisor->strays_asked) {
        number = SIGTERM;
        supervisor->strays_asked = true;
    }
    if (!mu_strays_signal(&supervisor->strays, number))
        flush(supervisor);
    else if (supervisor->phase == MU_PHASE_RUNNING)
        enter(supervisor, MU_PHASE_LINGERING, LINGER_MS);
}

/* Output. */

static void on_output_error(mu_supervisor *supervisor, int error) {
    if (supervisor->phase == MU_PHASE_SETTLING)
        return;
    /* A reader that has had enough, such as head(1), needs no message. */
    decide(supervisor, error == EPIPE ? MU_EXIT_SIGNAL + SIGPIPE : EXIT_FAILURE);
    if (supervisor->phase < MU_PHASE_STOPPING)
        stop(supervisor, SIGTERM);
}

void mu_supervisor_on_output(void *context) {
    mu_supervisor *supervisor = context;
    int error = mu_output_error(&supervisor->output);
    if (error)
        on_output_error(supervisor, error);
    if (mu_output_is_done(&supervisor->output))
        uv_stop(supervisor->deadline.loop);
}

/* Signals. */

static void interrupt(mu_supervisor *supervisor, int number) {
    const mu_workers *workers = &supervisor->workers;
    uv_update_time(supervisor->deadline.loop);
    supervisor->interruption = number;
    supervisor->interrupted_at = uv_now(supervisor->deadline.loop);
    if (supervisor->phase == MU_PHASE_FLUSHING) {
        flush(supervisor);
        return;
    }
    mu_output_say(&supervisor->output, "stopping the job on %s%s", mu_signal_name(number),
                  number == SIGINT ? "; Ctrl-C again kills it" : "");
    if (supervisor->phase == MU_PHASE_RUNNING && workers->started < workers->order->worker_count)
        decide(supervisor, MU_EXIT_SIGNAL + number);
    stop(supervisor, number);
}

static void interrupt_again(mu_supervisor *supervisor, int number) {
    if (number == supervisor->interruption &&
        uv_now(supervisor->deadline.loop) - supervisor->interrupted_at < ECHO_MS)
        return;
    if (supervisor->phase == MU_PHASE_FLUSHING)
        abandon_output(supervisor);
    if (number == SIGINT)
        kill_all(supervisor);
    else
        mu_workers_signal_groups(&supervisor->workers, number);
}

/* Ctrl-Z reaches the launcher alone, and workers must not run on while their store is stopped. */
static void suspend(const mu_supervisor *supervisor) {
    mu_workers_signal_groups(&supervisor->workers, SIGSTOP);
    raise(SIGSTOP);
    mu_workers_signal_groups(&supervisor->workers, SIGCONT);
}

static void on_signal(uv_poll_t *poll, int status, int events) {
    mu_supervisor *supervisor = poll->data;
    struct signalfd_siginfo received;
    while (read(supervisor->signal_fd, &received, sizeof received) == sizeof received) {
        int number = (int)received.ssi_signo;
        if (number == SIGCHLD)
            mu_workers_on_sigchld(&supervisor->workers, (pid_t)received.ssi_pid);
        else if (number == SIGTSTP)
            suspend(supervisor);
        else if (!mu_signal_interrupts(number))
            mu_workers_signal(&supervisor->workers, number);
        else if (supervisor->interruption)
            interrupt_again(supervisor, number);
        else
            interrupt(supervisor, number);
    }
}

int mu_supervisor_run(mu_supervisor *supervisor, uv_loop_t *loop, int signal_fd) {
    uv_timer_init(loop, &supervisor->deadline);
    uv_idle_init(loop, &supervisor->starter);
    int status = uv_poll_init(loop, &supervisor->signals, signal_fd);
    if (status < 0)
        return mu_complain(EXIT_FAILURE, "cannot watch for signals: %s", uv_strerror(status));
    supervisor->signal_fd = signal_fd;
    supervisor->deadline.data = supervisor->starter.data = supervisor->signals.data = supervisor;
    uv_poll_start(&supervisor->signals, UV_READABLE, on_signal);
    uv_idle_start(&supervisor->starter, on_start_turn);
    uv_run(loop, UV_RUN_DEFAULT);

    int error = mu_output_error(&supervisor->output);
    if (error && error != EPIPE)
        mu_complain(0, "cannot write the job's output: %s", strerror(error));
    return supervisor->status;
}
