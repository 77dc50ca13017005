/* The rounds of votes by which a job agrees that it has gone quiet. The service's thread only. */
#include <stdio.h>

#include "store/state.h"

static void list_dead(const mu_epoch *epoch, mu_error *dead) {
    mu_roll roll = {0};
    size_t count = 0;
    dead->text[0] = '\0';
    mu_list_each (node, &epoch->vacancies) {
        const mu_seat *seat = mu_container(node, mu_seat, vacancy);
        if (seat->member.state != MU__STORE__MEMBER__STATE__DEAD)
            continue;
        mu_roll_add(&roll, seat->member.name, seat->member.rank, NULL);
        if (count++ == 0)
            mu_seat_tell_fate(seat, dead);
    }
    size_t total = count + epoch->forgotten_deaths;
    if (!count && total)
        mu_error_set(dead, MUSTER_DIED, "%zu of the job's workers died, too long ago to be named",
                     total);
    else if (total > 1)
        mu_error_set(dead, MUSTER_DIED, "workers %s died", mu_roll_finish(&roll, total));
}

static void give_verdict(mu_epoch *epoch) {
    mu_error dead;
    list_dead(epoch, &dead);
    epoch->sealed = true;
    mu_waits_finish(&epoch->voters, MUSTER_OK, dead.text, 0);
}

static void count_votes(mu_epoch *epoch) {
    if (epoch->vote_count < epoch->live_count)
        return;
    if (!epoch->unsettled) {
        give_verdict(epoch);
        return;
    }
    epoch->round++;
    epoch->vote_count = 0;
    epoch->unsettled = false;
    mu_waits_finish(&epoch->voters, MUSTER_OK, "", (int64_t)epoch->round);
}

muster_status mu_serve_vote(mu_guest *guest, const mu_wire_request *request, mu_error *error) {
    mu_seat *seat = guest->seat;
    if (!seat)
        return mu_error_set(error, MUSTER_INVALID, "only a member of the job may vote");
    mu_epoch *epoch = seat->epoch;
    mu_wait *wait = mu_wait_new(guest, request, error);
    if (!wait)
        return error->status;
    mu_list_append(&epoch->voters, &wait->node);
    if (epoch->sealed) {
        give_verdict(epoch);
        return MUSTER_OK;
    }
    /* "Has not moved" means nothing from a voter that did not see this round begin. */
    if (request->moved || !seat->voted || (uint64_t)request->number != epoch->round)
        epoch->unsettled = true;
    epoch->vote_count += seat->voted != epoch->round;
    seat->voted = epoch->round;
    epoch->version++;
    count_votes(epoch);
    return MUSTER_OK;
}

void mu_votes_note_departure(const mu_seat *seat) {
    mu_epoch *epoch = seat->epoch;
    if (epoch->sealed)
        return;
    epoch->vote_count -= seat->voted == epoch->round;
    epoch->unsettled = true;
    count_votes(epoch);
}

const char *mu_votes_progress(mu_epoch *epoch) {
    mu_progress *progress = &epoch->vote_progress;
    if (mu_progress_reuse(progress, epoch, epoch))
        return progress->text;
    mu_roll roll = {0};
    for (size_t rank = 0; rank < epoch->rank_limit && !mu_roll_full(&roll); rank++) {
        const mu_seat *seat = epoch->ranks[rank];
        if (mu_seat_is_live(seat) && seat->voted != epoch->round)
            mu_roll_add(&roll, seat->member.name, (int)rank, seat->voted ? "in shutdown" : NULL);
    }
    snprintf(progress->text, sizeof progress->text, "%zu of %zu workers arrived; missing %s",
             epoch->vote_count, epoch->live_count,
             mu_roll_finish(&roll, epoch->live_count - epoch->vote_count));
    return progress->text;
}

void mu_votes_survey(const mu_epoch *epoch, mu_survey *survey) {
    bool begun = false;
    for (size_t rank = 0; rank < epoch->rank_limit && !begun; rank++)
        begun = mu_seat_is_live(epoch->ranks[rank]) && epoch->ranks[rank]->voted;
    if (!begun || epoch->sealed)
        return;
    mu_survey_begin_entry(survey, "");
    for (size_t rank = 0; rank < epoch->rank_limit; rank++) {
        const mu_seat *seat = epoch->ranks[rank];
        if (mu_seat_is_live(seat))
            mu_survey_add_worker(survey, seat->member.name, seat->voted == epoch->round);
    }
    mu_survey_end_entry(survey);
}
