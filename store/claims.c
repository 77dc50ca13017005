/* How a guest becomes a member, and how it stops being one. The service's thread only. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "store/state.h"

typedef char description[MUSTER_MAX_NAME + 32];

static const char *describe_claim(const Mu__Store__Member *claim, description text) {
    if (*claim->name && claim->rank >= 0)
        snprintf(text, sizeof(description), "worker \"%s\" (rank %d)", claim->name, claim->rank);
    else if (*claim->name)
        snprintf(text, sizeof(description), "worker \"%s\"", claim->name);
    else if (claim->rank >= 0)
        snprintf(text, sizeof(description), "rank %d", claim->rank);
    else
        return "this worker";
    return text;
}

static const char *describe_size(int world_size, description text) {
    if (!world_size)
        return "an elastic job";
    snprintf(text, sizeof(description), "a world size of %d", world_size);
    return text;
}

static muster_status check_claim(const mu_guest *guest, const mu_wire_request *request,
                                 mu_error *error) {
    const Mu__Store__Member *claim = request->member;
    if (guest->seat)
        return mu_error_set(error, MUSTER_INVALID, "this session has joined already");
    if (!claim || strlen(claim->address) >= MU_ADDRESS_SIZE ||
        strlen(claim->host) > MUSTER_MAX_NAME || request->number < 0 ||
        request->number > MU_MAX_WORLD_SIZE)
        return mu_error_set(error, MUSTER_INVALID, "the claim is malformed");
    int limit = request->number ? (int)request->number : MU_MAX_WORLD_SIZE;
    if (claim->rank < -1 || claim->rank >= limit)
        return mu_error_set(error, MUSTER_INVALID, "rank %d is not between 0 and %d", claim->rank,
                            limit - 1);
    return *claim->name ? mu_name_check("worker", claim->name, error) : MUSTER_OK;
}

/* Workers finish at their own pace, so the first of the next run may be here before the last of
 * this one has gone. It is known by claiming what a finished worker held. In a sealed job all have
 * finished, though the news of their going may be on its way yet. */
static bool starts_next_run(mu_epoch *epoch, const Mu__Store__Member *claim) {
    if (epoch->job->hosting != MU_HOSTED_APART || (!epoch->sealed && epoch->join != MU_JOIN_FAILED))
        return false;
    if (!*claim->name && claim->rank < 0)
        return !mu_list_empty(&epoch->vacancies) || (epoch->sealed && epoch->world_size);
    const mu_seat *holders[] = {mu_seat_by_name(epoch, claim->name),
                                mu_seat_by_rank(epoch, claim->rank)};
    for (size_t i = 0; i < mu_countof(holders); i++)
        if (holders[i] && (epoch->sealed || !mu_seat_is_live(holders[i])))
            return true;
    return false;
}

static muster_status check_size(const mu_epoch *epoch, const mu_wire_request *request,
                                mu_error *error) {
    description who, ours, theirs;
    if (!epoch->live_count || request->number == epoch->world_size)
        return MUSTER_OK;
    return mu_error_set(error, MUSTER_CONFLICT,
                        "%s expects %s, but worker \"%s\" began job \"%s\" with %s; give all "
                        "workers the same size, or give another job another name",
                        describe_claim(request->member, who),
                        describe_size((int)request->number, ours), epoch->founder, epoch->job->name,
                        describe_size(epoch->world_size, theirs));
}

static char *default_name(int rank, mu_name name) {
    snprintf(name, sizeof(mu_name), "worker%d", rank);
    return name;
}

static int choose_rank(mu_epoch *epoch, const char *name) {
    const mu_seat *former = mu_seat_by_name(epoch, name);
    if (former && !mu_seat_is_live(mu_seat_by_rank(epoch, former->member.rank)))
        return former->member.rank;
    int rank = mu_seats_free_rank(epoch, 0);
    mu_name implied;
    while (!*name && mu_seat_is_live(mu_seat_by_name(epoch, default_name(rank, implied))))
        rank = mu_seats_free_rank(epoch, rank + 1);
    return rank;
}

static muster_status check_unclaimed(const mu_epoch *epoch, const mu_wire_request *request,
                                     const Mu__Store__Member *wanted, mu_error *error) {
    description who;
    const mu_seat *holder = mu_seat_by_name(epoch, wanted->name);
    const char *contested = "name";
    if (!mu_seat_is_live(holder)) {
        holder = mu_seat_by_rank(epoch, wanted->rank);
        contested = "rank";
    }
    if (mu_seat_is_live(holder))
        return mu_error_set(
            error, MUSTER_CONFLICT,
            "%s claims a %s that worker \"%s\" (rank %d) holds in job \"%s\"; give "
            "each worker its own, or give another job another name",
            describe_claim(request->member->rank < 0 ? request->member : wanted, who), contested,
            holder->member.name, holder->member.rank, epoch->job->name);
    int limit = request->number ? (int)request->number : MU_MAX_WORLD_SIZE;
    if (wanted->rank >= limit)
        return mu_error_set(error, MUSTER_CONFLICT,
                            "%s needs a rank, but all %d in job \"%s\" are taken; start fewer "
                            "workers or raise the world size",
                            describe_claim(request->member, who), limit, epoch->job->name);
    return MUSTER_OK;
}

/* The name is the guest's to keep: a host waits for a worker until its session ends. */
static void enrol(mu_guest *guest, mu_seat *seat, char *name) {
    mu_service *service = guest->service;
    if (!guest->name) {
        mu_list_remove(&guest->node);
        mu_list_append(&service->workers, &guest->node);
        service->census.workers++;
    }
    free(guest->name);
    guest->name = name;
    guest->rank = seat->member.rank;
    guest->seat = seat;
    const mu_service_options *options = &service->options;
    if (guest->job->member_count++ == 0 && options->on_run)
        guest->job->run = options->on_run(options->run_context, guest->job->name);
}

/* It is likely the worker that the others are waiting for. They are told the cause, not the remedy.
 */
static muster_status note_refusal(mu_epoch *epoch, const mu_error *error) {
    snprintf(epoch->refusal, sizeof epoch->refusal, " (one was refused: %.*s)",
             (int)strcspn(error->text, ";"), error->text);
    epoch->version++;
    return error->status;
}

muster_status mu_serve_claim(mu_guest *guest, const mu_wire_request *request, mu_error *error) {
    mu_job *job = guest->job;
    if (check_claim(guest, request, error))
        return error->status;
    if (starts_next_run(job->current, request->member) && !mu_job_advance(job))
        return mu_error_no_memory(error);
    mu_epoch *epoch = job->current;
    if (epoch->sealed || mu_job_is_closing(job))
        return mu_error_set(error, MUSTER_SHUT_DOWN, "job \"%s\" has shut down", job->name);
    if (check_size(epoch, request, error))
        return note_refusal(epoch, error);

    Mu__Store__Member wanted = *request->member;
    mu_name implied;
    if (wanted.rank < 0)
        wanted.rank = choose_rank(epoch, wanted.name);
    if (!*wanted.name)
        wanted.name = default_name(wanted.rank, implied);
    if (check_unclaimed(epoch, request, &wanted, error))
        return note_refusal(epoch, error);
    char *name = strdup(wanted.name);
    mu_seat *seat = name ? mu_seat_take(epoch, &wanted) : NULL;
    if (!seat) {
        free(name);
        return mu_error_no_memory(error);
    }
    enrol(guest, seat, name);
    if (seat->member.sequence == 1) {
        mu_name_copy(epoch->founder, name);
        epoch->world_size = (int)request->number;
        epoch->join = epoch->world_size ? MU_JOIN_PENDING : MU_JOIN_PASSED;
    }
    epoch->unsettled = true;

    Mu__Store__Member *granted = &seat->member;
    mu_wire_answer answer = MU__STORE__ANSWER__INIT;
    answer.members = &granted;
    answer.n_members = 1;
    answer.number = (int64_t)epoch->number;
    mu_guest_answer(guest, request->id, &answer);
    mu_members_announce(seat);
    return MUSTER_OK;
}

void mu_guest_depart(mu_guest *guest, const char *cause) {
    if (guest->is_host)
        guest->job->hosting = MU_HOSTED_ENDING;
    mu_members_forget_guest(guest);
    mu_guest_fail_waits(guest, MUSTER_SHUT_DOWN, "this worker has left the job");
    mu_seat *seat = guest->seat;
    if (!seat)
        return;
    mu_epoch *epoch = seat->epoch;
    guest->seat = NULL;
    if (--guest->job->member_count == 0 && guest->job->run)
        guest->service->options.on_run_end(guest->job->run);
    mu_seat_vacate(seat, epoch->sealed ? NULL : cause);
    mu_members_announce(seat);
    mu_barriers_note_departure(seat);
    mu_votes_note_departure(seat);
    if (!epoch->live_count)
        mu_epoch_end(epoch);
}

muster_status mu_serve_leave(mu_guest *guest, const mu_wire_request *request, mu_error *error) {
    if (guest->seat)
        mu_guest_depart(guest, NULL);
    mu_guest_answer(guest, request->id, NULL);
    return MUSTER_OK;
}
