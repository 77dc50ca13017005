#include "workers.h"

#include <errno.h>
#include <stdio.h>
#include <sys/wait.h>
#include <unistd.h>

#include "program.h"

enum {
    SWEEP_MS = 10,
    EXIT_LAG_NS = 100 * 1000 * 1000, /* from closing descriptors to being reaped, at most */
    NAMES_LISTED = 3,
};

static mu_worker **bucket_of(const mu_workers *workers, pid_t pid) {
    return &workers->buckets[pid % workers->order->worker_count];
}

/* `wanted` is as for waitpid(). Says whether a child was reaped. */
static bool reap(mu_workers *workers, pid_t wanted) {
    int wait_status;
    pid_t pid = waitpid(wanted, &wait_status, WNOHANG);
    if (pid <= 0)
        return false;
    mu_worker *worker = *bucket_of(workers, pid);
    while (worker && (worker->pid != pid || !worker->running))
        worker = worker->next_in_bucket;
    if (!worker)
        return true;
    uint64_t now = uv_hrtime();
    if (now - worker->ended_at > EXIT_LAG_NS)
        worker->ended_at = now;
    worker->wait_status = wait_status;
    worker->running = false;
    workers->running--;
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
    if (!worker->running)
        return;
    worker->ended_at = uv_hrtime();
    reap_and_sweep_soon(worker->workers, worker->pid);
}

/* Only one worker can have a given port, and its front door serves them all: the first here. */
static bool share_front_door(const mu_workers *workers, const mu_worker *worker) {
    static const char name[] = "MUSTER_GRPC_LISTEN";
    char buffer[512];
    const char *address = mu_variable(name, buffer, sizeof buffer);
    const char *colon = address ? strrchr(address, ':') : NULL;
    if (!address || strtol(colon ? colon + 1 : address, NULL, 10) == 0)
        return true;
    return mu_environment_set(workers->environment, name, worker == workers->all ? address : NULL);
}

/* Returns the process id, or -errno. */
static pid_t spawn_worker(mu_workers *workers, mu_worker *worker, mu_spawn *spawn) {
    if (!mu_environment_set_number(workers->environment, "MUSTER_RANK", worker->rank) ||
        !share_front_door(workers, worker))
        return -ENOMEM;
    spawn->environment = mu_environment_entries(workers->environment);
    if (!spawn->environment)
        return -ENOMEM;
    spawn->output =
        mu_output_open_worker(workers->output, &worker->out, STDOUT_FILENO, worker->name);
    if (spawn->output < 0)
        return spawn->output;
    spawn->errors =
        mu_output_open_worker(workers->output, &worker->errors, STDERR_FILENO, worker->name);
    pid_t pid = spawn->errors;
    if (spawn->errors >= 0) {
        pid = mu_spawner_start(workers->spawner, spawn);
        close(spawn->errors);
    }
    close(spawn->output);
    return pid;
}

int mu_workers_start_next(mu_workers *workers) {
    const mu_order *order = workers->order;
    mu_worker *worker = &workers->all[workers->started];
    *worker = (mu_worker){.workers = workers,
                          .rank = workers->first_rank + workers->started,
                          .errors = {.on_end = on_errors_end, .context = worker}};
    snprintf(worker->name, sizeof worker->name, "worker%d", worker->rank);
    mu_spawn spawn = {
        .path = order->path, .arguments = order->arguments, .reads_input = !workers->started};
    pid_t pid = spawn_worker(workers, worker, &spawn);
    if (pid < 0 && spawn.exec_failed) {
        mu_output_say(workers->output, "cannot run \"%s\": %s", order->arguments[0],
                      mu_program_explain(-pid));
        return mu_program_exit_status(-pid);
    }
    if (pid < 0) {
        mu_output_say(workers->output, "cannot start %s of %d: %s%s", worker->name,
                      order->worker_count, strerror(-pid),
                      pid == -EAGAIN ? "; raise the limit on processes (ulimit -u)" : "");
        return EXIT_FAILURE;
    }
    worker->pid = pid;
    worker->running = true;
    worker->next_in_bucket = *bucket_of(workers, pid);
    *bucket_of(workers, pid) = worker;
    workers->started++;
    workers->running++;
    return 0;
}

void mu_workers_signal(const mu_workers *workers, int number) {
    for (const mu_worker *worker = workers->all; worker < workers->all + workers->started; worker++)
        if (worker->running)
            kill(worker->pid, number);
}

void mu_workers_signal_groups(const mu_workers *workers, int number) {
    for (const mu_worker *worker = workers->all; worker < workers->all + workers->started; worker++)
        if (worker->running)
            kill(getpgid(worker->pid) == worker->pid ? -worker->pid : worker->pid, number);
}

const char *mu_workers_list_running(const mu_workers *workers, char *text, size_t capacity) {
    int listed = 0;
    *text = '\0';
    for (int i = 0; i < workers->started && listed < NAMES_LISTED; i++)
        if (workers->all[i].running)
            snprintf(text + strlen(text), capacity - strlen(text), "%s%s", listed++ ? ", " : "",
                     workers->all[i].name);
    if (workers->running > listed)
        snprintf(text + strlen(text), capacity - strlen(text), " and %d more",
                 workers->running - listed);
    return text;
}

bool mu_workers_init(mu_workers *workers, uv_loop_t *loop) {
    uv_timer_init(loop, &workers->sweep);
    workers->sweep.data = workers;
    workers->all = calloc((size_t)workers->order->worker_count, sizeof(mu_worker));
    workers->buckets = calloc((size_t)workers->order->worker_count, sizeof(mu_worker *));
    return workers->all && workers->buckets;
}

void mu_workers_destroy(mu_workers *workers) {
    free(workers->all);
    free(workers->buckets);
}
