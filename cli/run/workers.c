#include "workers.h"

#include <errno.h>
#include <stdio.h>
#include <sys/wait.h>
#include <unistd.h>

#include "logs.h"
#include "process.h"
#include "program.h"

enum {
    STARTS_PER_TURN = 16, /* between looks at failures, signals and output */
    SWEEP_MS = 10,
    EXIT_LAG_NS = 100 * 1000 * 1000, /* from closing descriptors to being reaped, at most */
};

/* One start of a worker. Its output may still be coming when the next begins. */
typedef struct mu_attempt {
    mu_stream out, errors;
    uv_timer_t pause; /* before the next */
    struct mu_attempt *previous;
} mu_attempt;

static void move(mu_worker *worker, mu_worker_state state) {
    mu_workers *workers = worker->workers;
    workers->pending += (state == MU_WORKER_PENDING) - (worker->state == MU_WORKER_PENDING);
    workers->running += (state == MU_WORKER_RUNNING) - (worker->state == MU_WORKER_RUNNING);
    worker->state = state;
}

static bool is(const mu_worker *worker, mu_worker_state state, int replica) {
    return worker->state == state &&
           (replica == MU_ALL_REPLICAS || worker->identity.seat->replica == replica);
}

/* Ends. */

static mu_worker **bucket_of(const mu_workers *workers, pid_t pid) {
    return &workers->buckets[pid % (workers->count + 1)];
}

/* `wanted` is as for waitpid(). Says whether a child was reaped. */
static bool reap(mu_workers *workers, pid_t wanted) {
    int wait_status;
    pid_t pid = waitpid(wanted, &wait_status, WNOHANG);
    if (pid <= 0)
        return false;
    mu_worker **link = bucket_of(workers, pid);
    while (*link && (*link)->pid != pid)
        link = &(*link)->next_in_bucket;
    mu_worker *worker = *link;
    if (!worker)
        return true;
    *link = worker->next_in_bucket;
    uint64_t now = uv_hrtime();
    if (now - worker->ended_at > EXIT_LAG_NS)
        worker->ended_at = now;
    worker->wait_status = wait_status;
    worker->attempt->errors.on_end = NULL;
    move(worker, MU_WORKER_ENDED);
    workers->on_exit(workers->context, worker);
    return true;
}

void mu_workers_sweep(mu_workers *workers) {
    while (reap(workers, -1))
        continue;
}

static void on_sweep(uv_timer_t *timer) {
    mu_workers *workers = timer->data;
    mu_workers_sweep(workers);
    workers->on_reaped(workers->context);
}

void mu_workers_sweep_soon(mu_workers *workers) {
    uv_timer_start(&workers->sweep, on_sweep, 0, 0);
}

static void reap_and_sweep_soon(mu_workers *workers, pid_t pid) {
    bool was_last = reap(workers, pid) && !workers->running;
    if (was_last || !uv_is_active((uv_handle_t *)&workers->sweep))
        uv_timer_start(&workers->sweep, on_sweep, was_last ? 0 : SWEEP_MS, 0);
}

void mu_workers_on_sigchld(mu_workers *workers, pid_t pid) {
    reap_and_sweep_soon(workers, pid > 0 ? pid : -1);
}

static void on_errors_end(mu_stream *stream) {
    mu_worker *worker = stream->context;
    worker->ended_at = uv_hrtime();
    reap_and_sweep_soon(worker->workers, worker->pid);
}

/* Starts. */

/* Only one worker can have a given port, and its front door serves them all: the first here. */
static bool share_front_door(mu_workers *workers, const mu_worker *worker) {
    static const char name[] = "MUSTER_GRPC_LISTEN";
    char buffer[512];
    const char *address = mu_variable(name, buffer, sizeof buffer);
    const char *colon = address ? strrchr(address, ':') : NULL;
    if (!address || strtol(colon ? colon + 1 : address, NULL, 10) == 0)
        return true;
    return mu_environment_set(&workers->environment, name, worker == workers->all ? address : NULL);
}

static bool prepare(mu_workers *workers, mu_worker *worker, mu_spawn *spawn) {
    mu_attempt *attempt = calloc(1, sizeof *attempt);
    if (!attempt)
        return false;
    attempt->previous = worker->attempt;
    worker->attempt = attempt;
    mu_environment *environment = &workers->environment;
    return mu_identity_describe(environment, workers->order, workers->hosting, &worker->identity) &&
           mu_environment_set_number(environment, "MUSTER_RESTART_COUNT", worker->restarts) &&
           share_front_door(workers, worker) &&
           (spawn->environment = mu_environment_entries(environment));
}

/* Returns the process id, or -errno. */
static pid_t spawn_worker(mu_workers *workers, mu_worker *worker, mu_spawn *spawn) {
    if (!prepare(workers, worker, spawn))
        return -ENOMEM;
    const char *title = worker->identity.title;
    const char *folder = workers->order->log_folder;
    mu_attempt *attempt = worker->attempt;
    spawn->output =
        folder ? mu_logs_open(folder, title, worker->restarts > 0)
               : mu_output_open_worker(workers->output, &attempt->out, STDOUT_FILENO, title);
    if (spawn->output < 0)
        return spawn->output;
    spawn->errors =
        folder ? spawn->output
               : mu_output_open_worker(workers->output, &attempt->errors, STDERR_FILENO, title);
    pid_t pid = spawn->errors < 0 ? spawn->errors : mu_spawner_start(workers->spawner, spawn);
    if (!folder && spawn->errors >= 0)
        close(spawn->errors);
    close(spawn->output);
    return pid;
}

static void fail_to_start(const mu_worker *worker, const mu_spawn *spawn, int error) {
    const mu_workers *workers = worker->workers;
    const char *title = worker->identity.title;
    char cause[1024];
    if (spawn->exec_failed)
        snprintf(cause, sizeof cause, "cannot run \"%s\": %s", spawn->arguments[0],
                 mu_program_explain(error));
    else if (spawn->output < 0 && workers->order->log_folder)
        snprintf(cause, sizeof cause, "cannot open the log of %s in \"%s\": %s", title,
                 workers->order->log_folder, strerror(error));
    else
        snprintf(cause, sizeof cause, "cannot start %s of %d: %s%s", title, workers->count,
                 strerror(error),
                 error == EAGAIN ? "; raise the limit on processes (ulimit -u)" : "");
    workers->on_cannot_start(
        workers->context, spawn->exec_failed ? mu_program_exit_status(error) : EXIT_FAILURE, cause);
}

static void start(mu_worker *worker) {
    if (worker->state != MU_WORKER_PENDING)
        return;
    mu_workers *workers = worker->workers;
    const char *line = worker->identity.seat->role->command;
    /* A shell that stayed would die of signals that the program handles, and hide how it ended. */
    char *direct;
    if (!line || !mu_program_is_whole_line(line) || asprintf(&direct, "exec %s", line) < 0)
        direct = NULL;
    char *shell[] = {"sh", "-c", direct ? direct : (char *)line, NULL};
    mu_spawn spawn = {.path = line ? MU_SHELL : workers->order->path,
                      .arguments = line ? shell : workers->order->arguments,
                      .reads_input = worker == workers->all};
    pid_t pid = spawn_worker(workers, worker, &spawn);
    free(direct);
    if (pid < 0) {
        fail_to_start(worker, &spawn, -pid);
        return;
    }
    worker->pid = pid;
    worker->was_dying = false;
    worker->attempt->errors.on_end = on_errors_end;
    worker->attempt->errors.context = worker;
    worker->next_in_bucket = *bucket_of(workers, pid);
    *bucket_of(workers, pid) = worker;
    move(worker, MU_WORKER_RUNNING);
}

static void on_start_turn(uv_idle_t *idle) {
    mu_workers *workers = idle->data;
    for (int i = 0; i < STARTS_PER_TURN && workers->next < workers->count; i++)
        start(&workers->all[workers->next++]);
    if (workers->next < workers->count)
        return;
    uv_idle_stop(idle);
    workers->on_reaped(workers->context); /* there may have been none to start */
}

static void on_pause_end(uv_timer_t *timer) {
    start(timer->data);
}

void mu_workers_restart(mu_worker *worker, uint64_t milliseconds) {
    /* A wrapper's child might still hold the name. */
    kill(-worker->pid, SIGKILL);
    worker->restarts++;
    move(worker, MU_WORKER_PENDING);
    uv_timer_t *pause = &worker->attempt->pause;
    uv_timer_init(worker->workers->sweep.loop, pause);
    pause->data = worker;
    uv_timer_start(pause, on_pause_end, milliseconds, 0);
}

/* Many at once. */

void mu_workers_withdraw(mu_workers *workers, int replica) {
    for (int i = 0; i < workers->count && workers->pending; i++)
        if (is(&workers->all[i], MU_WORKER_PENDING, replica))
            move(&workers->all[i], MU_WORKER_ENDED);
}

void mu_workers_signal(const mu_workers *workers, int number) {
    for (const mu_worker *worker = workers->all; worker < workers->all + workers->count; worker++)
        if (worker->state == MU_WORKER_RUNNING)
            kill(worker->pid, number);
}

void mu_workers_signal_groups(const mu_workers *workers, int replica, int number) {
    for (const mu_worker *worker = workers->all; worker < workers->all + workers->count; worker++)
        if (is(worker, MU_WORKER_RUNNING, replica))
            kill(getpgid(worker->pid) == worker->pid ? -worker->pid : worker->pid, number);
}

void mu_workers_note_dying(mu_workers *workers, int replica) {
    for (mu_worker *worker = workers->all; worker < workers->all + workers->count; worker++)
        if (is(worker, MU_WORKER_RUNNING, replica))
            worker->was_dying = mu_process_is_dying(worker->pid);
}

bool mu_workers_have_dying(const mu_workers *workers, int replica) {
    for (const mu_worker *worker = workers->all; worker < workers->all + workers->count; worker++)
        if (is(worker, MU_WORKER_RUNNING, replica) && worker->was_dying)
            return true;
    return false;
}

mu_names mu_workers_running(const mu_workers *workers, int replica) {
    mu_names names = {0};
    for (const mu_worker *worker = workers->all; worker < workers->all + workers->count; worker++)
        if (is(worker, MU_WORKER_RUNNING, replica))
            mu_names_add(&names, worker->identity.title);
    return names;
}

mu_names mu_workers_suspended(const mu_workers *workers) {
    mu_names names = {0};
    for (const mu_worker *worker = workers->all; worker < workers->all + workers->count; worker++) {
        siginfo_t child = {0};
        if (worker->state != MU_WORKER_RUNNING ||
            waitid(P_PID, (id_t)worker->pid, &child, WSTOPPED | WNOHANG | WNOWAIT) < 0 ||
            !child.si_pid)
            continue;
        char name[MU_MAX_TITLE + 32];
        snprintf(name, sizeof name, "%s (pid %d)", worker->identity.title, worker->pid);
        mu_names_add(&names, name);
    }
    return names;
}

bool mu_workers_init(mu_workers *workers, uv_loop_t *loop, int first_rank) {
    const mu_order *order = workers->order;
    uv_timer_init(loop, &workers->sweep);
    uv_idle_init(loop, &workers->starter);
    workers->sweep.data = workers->starter.data = workers;
    /* One more, since a host may have no worker. */
    workers->all = calloc((size_t)order->worker_count + 1, sizeof(mu_worker));
    workers->buckets = calloc((size_t)order->worker_count + 1, sizeof(mu_worker *));
    if (!workers->all || !workers->buckets ||
        !mu_identity_describe_job(&workers->environment, order, workers->hosting))
        return false;
    workers->count = workers->pending = order->worker_count;
    mu_roster roster = {.order = order, .first_rank = first_rank};
    for (int i = 0; i < workers->count; i++) {
        workers->all[i].workers = workers;
        if (!mu_roster_next(&roster, &workers->all[i].identity))
            return false;
    }
    uv_idle_start(&workers->starter, on_start_turn);
    return true;
}

void mu_workers_destroy(mu_workers *workers) {
    for (int i = 0; i < workers->count; i++) {
        for (mu_attempt *attempt; (attempt = workers->all[i].attempt);) {
            workers->all[i].attempt = attempt->previous;
            free(attempt);
        }
    }
    free(workers->all);
    free(workers->buckets);
    mu_environment_destroy(&workers->environment);
}
