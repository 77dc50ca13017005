#include "launch.h"

#include <errno.h>
#include <sys/signalfd.h>
#include <unistd.h>

#include "../command.h"
#include "../signals.h"
#include "descriptors.h"
#include "invitation.h"
#include "lease.h"
#include "supervisor.h"

typedef struct launch {
    const mu_order *order;
    mu_supervisor supervisor;
    mu_spawner spawner;
    mu_lease lease;
    uv_loop_t loop;
    sigset_t signals;
    int signal_fd, store_log_fd;
} launch;

static int cannot_launch(int error) {
    return mu_complain(EXIT_FAILURE, "cannot set the job up: %s", strerror(error));
}

static int meet_others(launch *self, int *first_rank) {
    const mu_order *order = self->order;
    mu_hosting *hosting = &self->supervisor.hosting;
    *first_rank = order->first_rank == MU_ANY_RANK ? 0 : order->first_rank;
    if (mu_order_spans_hosts(order))
        return mu_fellows_meet(&self->supervisor.fellows, order, hosting);
    /* A store that rank 0 hosts is not there to be asked. */
    if (order->world_size || hosting->by_rank_zero)
        return 0;
    int status = mu_lease_take(&self->lease, order, mu_order_store_option(order, hosting->url));
    *first_rank = self->lease.first;
    return status;
}

static int supervise(launch *self) {
    mu_supervisor *supervisor = &self->supervisor;
    if (!mu_strays_init(&supervisor->strays) || !mu_replicas_init(&supervisor->replicas))
        return cannot_launch(ENOMEM);
    self->signal_fd = signalfd(-1, &self->signals, SFD_CLOEXEC | SFD_NONBLOCK);
    if (self->signal_fd < 0)
        return cannot_launch(errno);
    int message_fd = mu_output_open_messages(&supervisor->output);
    if (message_fd < 0)
        return cannot_launch(-message_fd);
    self->store_log_fd = mu_output_open_store_log(&supervisor->output);
    if (self->store_log_fd < 0)
        return cannot_launch(-self->store_log_fd);

    int status = mu_hosting_start(&supervisor->hosting, self->store_log_fd);
    if (status)
        return status;

    /* The others may be long in coming, and with no worker yet a signal can simply end this. */
    sigset_t blocked;
    int first_rank;
    mu_signals_admit_interruptions(&blocked);
    status = meet_others(self, &first_rank);
    pthread_sigmask(SIG_SETMASK, &blocked, NULL);
    if (status)
        return status;

    if (!mu_workers_init(&supervisor->workers, &self->loop, first_rank))
        return cannot_launch(ENOMEM);
    if (!self->order->world_size)
        mu_invite_workers(&supervisor->workers);
    status = mu_supervisor_run(supervisor, &self->loop, self->signal_fd);
    mu_lease_release(&self->lease);
    if (!supervisor->interruption)
        mu_hosting_outstay_guests(&supervisor->hosting, &self->signals);
    return status;
}

static void close_handle(uv_handle_t *handle, void *unused) {
    if (!uv_is_closing(handle))
        uv_close(handle, NULL);
}

/* A store that has gone silent can hold this up for the liveness timeout. */
static void leave_store(mu_supervisor *supervisor) {
    sigset_t blocked;
    bool may_block = supervisor->fellows.liaison.is_open && !supervisor->interruption;
    if (may_block)
        mu_signals_admit_interruptions(&blocked);
    mu_fellows_destroy(&supervisor->fellows);
    if (may_block)
        pthread_sigmask(SIG_SETMASK, &blocked, NULL);
    mu_hosting_stop(&supervisor->hosting);
}

static int run_loop(launch *self) {
    mu_supervisor *supervisor = &self->supervisor;
    int status = uv_loop_init(&self->loop);
    if (status < 0)
        return cannot_launch(-status);
    mu_output_init(&supervisor->output, &self->loop, self->order->labelling,
                   self->order->worker_count, mu_supervisor_on_output, supervisor);
    supervisor->workers = (mu_workers){.order = self->order,
                                       .spawner = &self->spawner,
                                       .output = &supervisor->output,
                                       .hosting = &supervisor->hosting,
                                       .on_exit = mu_supervisor_on_exit,
                                       .on_cannot_start = mu_supervisor_on_cannot_start,
                                       .on_reaped = mu_supervisor_on_reaped,
                                       .context = supervisor};
    supervisor->replicas = (mu_replicas){.workers = &supervisor->workers,
                                         .on_verdict = mu_supervisor_on_verdict,
                                         .context = supervisor};
    status = supervise(self);

    mu_lease_release(&self->lease);
    uv_walk(&self->loop, close_handle, NULL);
    uv_run(&self->loop, UV_RUN_DEFAULT);
    uv_loop_close(&self->loop);
    leave_store(supervisor);
    mu_replicas_destroy(&supervisor->replicas);
    mu_workers_destroy(&supervisor->workers);
    mu_strays_destroy(&supervisor->strays);
    mu_output_destroy(&supervisor->output);
    if (self->signal_fd >= 0)
        close(self->signal_fd);
    if (self->store_log_fd >= 0)
        close(self->store_log_fd);
    return status;
}

int mu_launch(const mu_order *order) {
    launch self = {.order = order, .signal_fd = -1, .store_log_fd = -1};
    mu_hosting *hosting = &self.supervisor.hosting;
    struct rlimit limit;
    int status = mu_hosting_decide(hosting, order);
    if (!status)
        status = mu_descriptors_reserve(
            order, hosting->mode != MUSTER_OFF || order->meets_under_outer, &limit);
    if (status)
        return status;
    mu_signals_block(mu_supervised_signals, &self.signals);
    int error = mu_spawner_init(&self.spawner, limit);
    status = error ? cannot_launch(error) : run_loop(&self);
    mu_spawner_destroy(&self.spawner);
    return status;
}
