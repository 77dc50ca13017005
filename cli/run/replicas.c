#include "replicas.h"

uint64_t mu_grace_ms(const mu_order *order) {
    return order->grace < MUSTER_FOREVER ? (uint64_t)(order->grace * 1000) : UINT64_MAX;
}

static void on_deadline(uv_timer_t *timer);

static void enter(mu_replica *replica, mu_replica_state state, uint64_t milliseconds) {
    replica->replicas->settling +=
        (state == MU_REPLICA_SETTLING) - (replica->state == MU_REPLICA_SETTLING);
    replica->state = state;
    uv_update_time(replica->deadline.loop);
    uv_timer_start(&replica->deadline, on_deadline, milliseconds, 0);
}

static void name_culprit(mu_replica *replica) {
    mu_replicas *replicas = replica->replicas;
    mu_workers *workers = replicas->workers;
    const mu_order *order = workers->order;
    mu_workers_sweep(workers);
    enter(replica, MU_REPLICA_BLAMED, UINT64_MAX);
    char sequel[64] = "";
    if (order->demand.replicas > 1)
        snprintf(sequel, sizeof sequel, "; stopping replica %d", replica->number);
    else if (workers->running || mu_order_spans_hosts(order))
        snprintf(sequel, sizeof sequel, "; stopping the job");
    mu_output_say(workers->output, "%s%s", replica->suspect.text, sequel);
    replicas->on_verdict(replicas->context, replica->number, &replica->suspect);
}

static void on_deadline(uv_timer_t *timer) {
    mu_replica *replica = timer->data;
    if (replica->state != MU_REPLICA_SETTLING) {
        replica->state = MU_REPLICA_KILLED;
        mu_replicas_kill(replica->replicas, replica->number);
    } else if (++replica->rounds < MU_SETTLE_ROUNDS &&
               mu_workers_have_dying(replica->replicas->workers, replica->number)) {
        enter(replica, MU_REPLICA_SETTLING, MU_SETTLE_MS);
    } else {
        name_culprit(replica);
    }
}

/* News from another host can be slower than its consequences here. */
static void reopen(mu_replica *replica, const mu_failure *failure) {
    mu_replicas *replicas = replica->replicas;
    int lead = mu_blame_compare(failure, &replica->suspect);
    if (!failure->is_remote || lead < 0 || (lead == 0 && replica->suspect.is_remote))
        return;
    replica->suspect = *failure;
    mu_output_say(replicas->workers->output, "%s", failure->text);
    if (lead > 0)
        replicas->on_verdict(replicas->context, replica->number, failure);
}

bool mu_replicas_fail(mu_replicas *replicas, int number, const mu_failure *failure) {
    mu_replica *replica = &replicas->all[number];
    if (replica->state == MU_REPLICA_RUNNING) {
        replica->replicas = replicas;
        replica->number = number;
        uv_timer_init(replicas->workers->sweep.loop, &replica->deadline);
        replica->deadline.data = replica;
        mu_workers_note_dying(replicas->workers, number);
        enter(replica, MU_REPLICA_SETTLING, MU_SETTLE_MS);
        mu_workers_withdraw(replicas->workers, number);
    }
    if (replica->state == MU_REPLICA_SETTLING)
        return mu_blame_consider(&replica->suspect, failure);
    reopen(replica, failure);
    return false;
}

void mu_replicas_settle(mu_replicas *replicas) {
    int count = replicas->workers->order->demand.replicas;
    for (int i = 0; replicas->settling; i = (i + 1) % count)
        if (replicas->all[i].state == MU_REPLICA_SETTLING)
            name_culprit(&replicas->all[i]);
}

void mu_replicas_stop(mu_replicas *replicas, int number) {
    mu_replica *replica = &replicas->all[number];
    if (replica->state != MU_REPLICA_BLAMED)
        return;
    enter(replica, MU_REPLICA_STOPPING, mu_grace_ms(replicas->workers->order));
    mu_workers_signal_groups(replicas->workers, number, SIGTERM);
    mu_workers_signal_groups(replicas->workers, number, SIGCONT);
}

void mu_replicas_kill(const mu_replicas *replicas, int number) {
    mu_names names = mu_workers_running(replicas->workers, number);
    if (names.count)
        mu_output_say(replicas->workers->output, "killing %s, which did not stop",
                      mu_names_finish(&names));
    mu_workers_signal_groups(replicas->workers, number, SIGKILL);
}

bool mu_replicas_init(mu_replicas *replicas) {
    replicas->all = calloc((size_t)replicas->workers->order->demand.replicas, sizeof(mu_replica));
    return replicas->all != NULL;
}

void mu_replicas_destroy(mu_replicas *replicas) {
    free(replicas->all);
}
