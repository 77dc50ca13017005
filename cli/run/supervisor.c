#include "supervisor.h"

#include <errno.h>
#include <sys/signalfd.h>
#include <unistd.h>

#include "../command.h"
#include "../signals.h"
#include "invitation.h"
#include "restart.h"

enum {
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

static void enter(mu_supervisor *supervisor, mu_phase phase, uint64_t milliseconds) {
    supervisor->phase = phase;
    uv_update_time(supervisor->deadline.loop);
    uv_timer_start(&supervisor->deadline, on_deadline, milliseconds, 0);
}

static bool continues(const mu_supervisor *supervisor) {
    return supervisor->workers.order->on_failure == MU_FAILURE_CONTINUES;
}

/* Ending the job. */

static void stop(mu_supervisor *supervisor, int number) {
    mu_workers *workers = &supervisor->workers;
    mu_workers_withdraw(workers, MU_ALL_REPLICAS);
    if (supervisor->phase < MU_PHASE_STOPPING)
        enter(supervisor, MU_PHASE_STOPPING, mu_grace_ms(workers->order));
    mu_replicas_settle(&supervisor->replicas);
    mu_hosting_mute(&supervisor->hosting);
    mu_workers_signal_groups(workers, MU_ALL_REPLICAS, number);
    mu_workers_signal_groups(workers, MU_ALL_REPLICAS, SIGCONT);
    mu_supervisor_on_reaped(supervisor);
}

static void stop_once(mu_supervisor *supervisor) {
    if (supervisor->phase < MU_PHASE_STOPPING)
        stop(supervisor, SIGTERM);
}

/* For a trouble of the launcher's own. */
static void stop_everywhere(mu_supervisor *supervisor, int status, const char *cause) {
    decide(supervisor, status);
    if (supervisor->phase < MU_PHASE_STOPPING)
        mu_liaison_post(&supervisor->fellows.liaison, MU_NEWS_STOP, 0, status, cause);
    stop_once(supervisor);
}

static void stop_on_signal(mu_supervisor *supervisor, int number) {
    if (supervisor->stop_signal == number)
        return;
    supervisor->stop_signal = number;
    if (supervisor->workers.pending)
        decide(supervisor, MU_EXIT_SIGNAL + number);
    stop(supervisor, number);
}

static void kill_all(mu_supervisor *supervisor) {
    enter(supervisor, MU_PHASE_KILLING, KILL_MS);
    mu_replicas_kill(&supervisor->replicas, MU_ALL_REPLICAS);
    mu_supervisor_on_reaped(supervisor);
}

/* A slow reader is waited for as long as it takes, unless the user has asked for an end. */
static void flush(mu_supervisor *supervisor) {
    const mu_bulletin *ending = &supervisor->bad_ending;
    if (!supervisor->status && ending->number) {
        supervisor->status = ending->number;
        mu_output_say(&supervisor->output, "the workers on host %s ended with status %d",
                      ending->host, ending->number);
    }
    enter(supervisor, MU_PHASE_FLUSHING, supervisor->interruption ? FLUSH_MS : UINT64_MAX);
    mu_reminder_stop(&supervisor->reminder);
    mu_hosting_mute(&supervisor->hosting);
    mu_liaison_hang_up(&supervisor->fellows.liaison);
    mu_output_finish(&supervisor->output);
}

static void part(mu_supervisor *supervisor) {
    if (supervisor->phase < MU_PHASE_PARTING) {
        enter(supervisor, MU_PHASE_PARTING, UINT64_MAX);
        mu_liaison_post(&supervisor->fellows.liaison, MU_NEWS_DONE, 0, supervisor->status, "");
        mu_reminder_start(&supervisor->reminder);
    }
    if (!mu_fellows_awaited(&supervisor->fellows).count)
        flush(supervisor);
}

/* Not exit(), which would wait for the thread that is stuck in write(). */
static _Noreturn void abandon_output(mu_supervisor *supervisor) {
    decide(supervisor, MU_EXIT_SIGNAL + supervisor->interruption);
    _exit(supervisor->status);
}

static void give_up_killing(mu_supervisor *supervisor) {
    mu_names names = mu_workers_running(&supervisor->workers, MU_ALL_REPLICAS);
    mu_output_say(&supervisor->output, "leaving %s behind: SIGKILL has had no effect",
                  names.count ? mu_names_finish(&names) : "what the workers started");
    decide(supervisor, EXIT_FAILURE);
    part(supervisor);
}

static void on_deadline(uv_timer_t *timer) {
    mu_supervisor *supervisor = timer->data;
    if (supervisor->phase == MU_PHASE_LINGERING) {
        mu_output_say(&supervisor->output, "stopping what the workers left running");
        stop(supervisor, SIGTERM);
    } else if (supervisor->phase == MU_PHASE_STOPPING) {
        kill_all(supervisor);
    } else if (supervisor->phase == MU_PHASE_KILLING) {
        give_up_killing(supervisor);
    } else {
        abandon_output(supervisor);
    }
}

/* Workers. */

void mu_supervisor_on_cannot_start(void *context, int status, const char *cause) {
    mu_supervisor *supervisor = context;
    mu_output_say(&supervisor->output, "%s", cause);
    stop_everywhere(supervisor, status, cause);
}

/* Reports at once, but lets failures that came together settle the status as they do in a stop. */
static void go_on_without(mu_supervisor *supervisor, const mu_worker *worker,
                          const mu_failure *failure) {
    if (!supervisor->failed_at) {
        supervisor->failed_at = failure->at;
        mu_workers_note_dying(&supervisor->workers, MU_ALL_REPLICAS);
    }
    bool is_soon = failure->at <= supervisor->failed_at + MU_SETTLE_MS * UINT64_C(1000000);
    if ((is_soon || worker->was_dying) && mu_blame_consider(&supervisor->suspect, failure))
        supervisor->status = mu_blame_exit_status(failure->wait_status);

    const mu_workers *workers = &supervisor->workers;
    bool has_others = workers->running || mu_order_spans_hosts(workers->order);
    mu_output_say(&supervisor->output, "%s%s", failure->text,
                  has_others ? "; the others go on" : "");
    bool took_store = supervisor->hosting.by_rank_zero && worker->identity.rank == 0;
    if (workers->order->world_size && has_others && !took_store)
        mu_invite_replacement(worker);
}

void mu_supervisor_on_exit(void *context, mu_worker *worker) {
    mu_supervisor *supervisor = context;
    int status = mu_blame_exit_status(worker->wait_status);
    int replica = worker->identity.seat->replica;
    mu_replica_state state = supervisor->replicas.all[replica].state;
    if (!status || state > MU_REPLICA_SETTLING)
        return;
    mu_failure failure = mu_blame_describe(worker);
    if (state == MU_REPLICA_RUNNING && supervisor->phase != MU_PHASE_RUNNING) {
        if (!supervisor->status && supervisor->phase == MU_PHASE_STOPPING &&
            status != MU_EXIT_SIGNAL + supervisor->stop_signal)
            mu_output_say(&supervisor->output, "%s", failure.text);
        decide(supervisor, status);
    } else if (state == MU_REPLICA_RUNNING && mu_restart(worker, &failure)) {
        return;
    } else if (continues(supervisor)) {
        go_on_without(supervisor, worker, &failure);
    } else if (mu_replicas_fail(&supervisor->replicas, replica, &failure)) {
        /* At once, so that it is in time to be weighed against what it causes elsewhere. */
        mu_liaison_post(&supervisor->fellows.liaison, MU_NEWS_FAILURE, replica, failure.wait_status,
                        failure.text);
    }
}

void mu_supervisor_on_verdict(void *context, int replica, const mu_failure *culprit) {
    mu_supervisor *supervisor = context;
    if (!supervisor->status || supervisor->blamed_replica == replica) {
        supervisor->status = mu_blame_exit_status(culprit->wait_status);
        supervisor->blamed_replica = replica;
    }
    if (supervisor->workers.order->demand.replicas == 1)
        stop_once(supervisor);
    else if (supervisor->phase == MU_PHASE_RUNNING)
        mu_replicas_stop(&supervisor->replicas, replica);
    /* Not at once, since this may be within a stop. */
    mu_workers_sweep_soon(&supervisor->workers);
}

void mu_supervisor_on_reaped(void *context) {
    mu_supervisor *supervisor = context;
    const mu_workers *workers = &supervisor->workers;
    if (supervisor->phase == MU_PHASE_FLUSHING || supervisor->replicas.settling)
        return;
    if (supervisor->phase == MU_PHASE_PARTING) {
        part(supervisor);
        return;
    }
    if (workers->running || workers->pending)
        return;
    int number = 0;
    if (supervisor->phase == MU_PHASE_KILLING) {
        number = SIGKILL;
    } else if (supervisor->phase == MU_PHASE_STOPPING && !supervisor->strays_asked) {
        number = SIGTERM;
        supervisor->strays_asked = true;
    }
    if (!mu_strays_signal(&supervisor->strays, number))
        part(supervisor);
    else if (supervisor->phase == MU_PHASE_RUNNING)
        enter(supervisor, MU_PHASE_LINGERING, LINGER_MS);
}

/* The other hosts. */

static void hear_of_failure(mu_supervisor *supervisor, const mu_bulletin *bulletin) {
    mu_failure failure = {.wait_status = bulletin->number, .at = uv_hrtime(), .is_remote = true};
    snprintf(failure.text, sizeof failure.text, "%.511s", bulletin->text);
    if (bulletin->replica >= 0 && bulletin->replica < supervisor->workers.order->demand.replicas)
        mu_replicas_fail(&supervisor->replicas, bulletin->replica, &failure);
}

static void hear_of_trouble(mu_supervisor *supervisor, const mu_bulletin *bulletin) {
    bool is_loss = bulletin->news == MU_NEWS_GONE || bulletin->news == MU_NEWS_STORE_LOST;
    bool goes_on = is_loss && continues(supervisor);
    char place[sizeof bulletin->host + 16] = "";
    if (bulletin->news == MU_NEWS_STOP)
        snprintf(place, sizeof place, "on host %s: ", bulletin->host);
    mu_output_say(&supervisor->output, "%s%s%s", place, bulletin->text,
                  supervisor->phase != MU_PHASE_RUNNING ? ""
                  : goes_on                             ? "; the others go on"
                                                        : "; stopping the job");
    decide(supervisor, bulletin->number ? bulletin->number : EXIT_FAILURE);
    if (!goes_on)
        stop_once(supervisor);
}

static void hear(mu_supervisor *supervisor, const mu_bulletin *bulletin) {
    if (bulletin->news == MU_NEWS_FAILURE) {
        hear_of_failure(supervisor, bulletin);
    } else if (bulletin->news == MU_NEWS_DONE) {
        if (!supervisor->bad_ending.number)
            supervisor->bad_ending = *bulletin;
    } else if (bulletin->news != MU_NEWS_SIGNAL) {
        hear_of_trouble(supervisor, bulletin);
    } else if (!supervisor->stop_signal && mu_signal_interrupts(bulletin->number)) {
        mu_output_say(&supervisor->output, "the launcher on host %s got %s; stopping the job",
                      bulletin->host, mu_signal_name(bulletin->number));
        stop_on_signal(supervisor, bulletin->number);
    }
}

static void on_news(uv_poll_t *poll, int status, int events) {
    mu_supervisor *supervisor = poll->data;
    for (mu_bulletin bulletin; mu_fellows_next(&supervisor->fellows, &bulletin);)
        if (supervisor->phase != MU_PHASE_FLUSHING)
            hear(supervisor, &bulletin);
    mu_supervisor_on_reaped(supervisor);
}

/* Output. */

static void on_output_error(mu_supervisor *supervisor, int error) {
    if (supervisor->replicas.settling && supervisor->workers.order->demand.replicas == 1)
        return;
    /* A reader that has had enough, such as head(1), needs no message. */
    stop_everywhere(supervisor, error == EPIPE ? MU_EXIT_SIGNAL + SIGPIPE : EXIT_FAILURE,
                    "the job's output cannot be written");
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
    uv_update_time(supervisor->deadline.loop);
    supervisor->interruption = number;
    supervisor->interrupted_at = uv_now(supervisor->deadline.loop);
    if (supervisor->phase == MU_PHASE_FLUSHING) {
        flush(supervisor);
        return;
    }
    mu_output_say(&supervisor->output, "stopping the job on %s%s", mu_signal_name(number),
                  number == SIGINT ? "; Ctrl-C again kills it" : "");
    mu_liaison_post(&supervisor->fellows.liaison, MU_NEWS_SIGNAL, 0, number, "");
    stop_on_signal(supervisor, number);
}

static void interrupt_again(mu_supervisor *supervisor, int number) {
    if (number == supervisor->interruption &&
        uv_now(supervisor->deadline.loop) - supervisor->interrupted_at < ECHO_MS)
        return;
    if (supervisor->phase == MU_PHASE_FLUSHING)
        abandon_output(supervisor);
    if (supervisor->phase == MU_PHASE_PARTING) {
        decide(supervisor, MU_EXIT_SIGNAL + number);
        flush(supervisor);
    } else if (number == SIGINT) {
        kill_all(supervisor);
    } else {
        mu_workers_signal_groups(&supervisor->workers, MU_ALL_REPLICAS, number);
    }
}

/* Ctrl-Z reaches the launcher alone, and workers must not run on while their store is stopped. */
static void suspend(const mu_supervisor *supervisor) {
    mu_workers_signal_groups(&supervisor->workers, MU_ALL_REPLICAS, SIGSTOP);
    raise(SIGSTOP);
    mu_workers_signal_groups(&supervisor->workers, MU_ALL_REPLICAS, SIGCONT);
}

static void on_child(mu_supervisor *supervisor, pid_t pid) {
    if (supervisor->phase == MU_PHASE_RUNNING)
        mu_reminder_start(&supervisor->reminder);
    mu_workers_on_sigchld(&supervisor->workers, pid);
}

static void on_signal(uv_poll_t *poll, int status, int events) {
    mu_supervisor *supervisor = poll->data;
    struct signalfd_siginfo received;
    while (read(supervisor->signal_fd, &received, sizeof received) == sizeof received) {
        int number = (int)received.ssi_signo;
        if (number == SIGCHLD)
            on_child(supervisor, (pid_t)received.ssi_pid);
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

static int watch(mu_supervisor *supervisor, uv_poll_t *poll, int fd, uv_poll_cb callback) {
    int status = uv_poll_init(supervisor->deadline.loop, poll, fd);
    poll->data = supervisor;
    return status < 0 ? status : uv_poll_start(poll, UV_READABLE, callback);
}

int mu_supervisor_run(mu_supervisor *supervisor, uv_loop_t *loop, int signal_fd) {
    uv_timer_init(loop, &supervisor->deadline);
    supervisor->deadline.data = supervisor;
    supervisor->signal_fd = signal_fd;
    supervisor->blamed_replica = MU_ALL_REPLICAS;
    mu_reminder_init(&supervisor->reminder, &supervisor->workers, &supervisor->fellows);
    const mu_liaison *liaison = &supervisor->fellows.liaison;
    int status = watch(supervisor, &supervisor->signals, signal_fd, on_signal);
    if (!status && liaison->is_open)
        status = watch(supervisor, &supervisor->news, liaison->bell, on_news);
    if (status < 0)
        return mu_complain(EXIT_FAILURE, "cannot watch for signals: %s", uv_strerror(status));
    uv_run(loop, UV_RUN_DEFAULT);

    int error = mu_output_error(&supervisor->output);
    if (error && error != EPIPE)
        mu_complain(0, "cannot write the job's output: %s", strerror(error));
    return supervisor->status;
}
