/* Looking members up, and telling the guests that did what becomes of them. The service's thread
 * only. */
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "store/state.h"

/* A guest's interest in the end of a seat. */
typedef struct follow {
    mu_table_node by_guest; /* with the seat's address for a hash */
    mu_list by_seat;
    mu_guest *guest;
} follow;

typedef char rank_topic[24];

static const char *topic_of_rank(int64_t rank, rank_topic topic) {
    snprintf(topic, sizeof(rank_topic), "%" PRId64, rank);
    return topic;
}

static void send_members(mu_guest *guest, uint64_t id, Mu__Store__Member **members, size_t count) {
    mu_wire_answer answer = MU__STORE__ANSWER__INIT;
    answer.members = members;
    answer.n_members = count;
    mu_guest_answer(guest, id, &answer);
}

static void send_seat(mu_guest *guest, uint64_t id, mu_seat *seat) {
    send_members(guest, id, &(Mu__Store__Member *){&seat->member}, 1);
}

static void unfollow(follow *interest) {
    mu_table_remove(&interest->guest->follows, &interest->by_guest);
    mu_list_remove(&interest->by_seat);
    free(interest);
}

static void answer_lookup(mu_guest *guest, uint64_t id, mu_seat *seat) {
    uint64_t hash = (uintptr_t)seat / sizeof *seat; /* unique, and varied in its low bits */
    if (!mu_table_find(&guest->follows, hash)) {
        follow *interest = malloc(sizeof *interest);
        if (!interest) {
            mu_guest_tell(guest, id, MUSTER_NO_MEMORY, "out of memory");
            return;
        }
        interest->guest = guest;
        mu_table_insert(&guest->follows, &interest->by_guest, hash);
        mu_list_append(&seat->followers, &interest->by_seat);
    }
    send_seat(guest, id, seat);
}

muster_status mu_serve_lookup(mu_guest *guest, const mu_wire_request *request, mu_error *error) {
    mu_epoch *epoch = mu_guest_epoch(guest);
    const char *name = request->key;
    if (*name && mu_name_check("worker", name, error))
        return error->status;
    mu_seat *seat = *name ? mu_seat_by_name(epoch, name) : mu_seat_by_rank(epoch, request->number);
    if (mu_seat_is_live(seat)) {
        answer_lookup(guest, request->id, seat);
        return MUSTER_OK;
    }
    if (!request->wait)
        return seat ? mu_seat_tell_fate(seat, error) : mu_seats_tell_unknown(epoch, name, error);
    rank_topic topic;
    if (*name)
        return mu_wait_on_topic(guest, request, &guest->job->name_waits, name, error);
    return mu_wait_on_topic(guest, request, &guest->job->rank_waits,
                            topic_of_rank(request->number, topic), error);
}

muster_status mu_serve_members(mu_guest *guest, const mu_wire_request *request, mu_error *error) {
    const mu_epoch *epoch = mu_guest_epoch(guest);
    Mu__Store__Member **members = malloc((epoch->live_count + 1) * sizeof(void *));
    if (!members)
        return mu_error_no_memory(error);
    size_t count = 0;
    for (size_t rank = 0; count < epoch->live_count; rank++)
        if (mu_seat_is_live(epoch->ranks[rank]))
            members[count++] = &epoch->ranks[rank]->member;
    send_members(guest, request->id, members, count);
    free(members);
    return MUSTER_OK;
}

muster_status mu_serve_watch_members(mu_guest *guest, const mu_wire_request *request,
                                     mu_error *error) {
    if (mu_serve_members(guest, request, error))
        return error->status;
    if (!mu_list_linked(&guest->member_watcher))
        mu_list_append(&guest->job->member_watchers, &guest->member_watcher);
    return MUSTER_OK;
}

static void finish_lookups(mu_seat *seat, const mu_table *waits, const char *topic) {
    mu_topic_each(subscription, waits, topic, strlen(topic)) {
        mu_wait *wait = mu_container(subscription, mu_wait, subscription);
        if (mu_guest_epoch(wait->guest) == seat->epoch) {
            answer_lookup(wait->guest, wait->by_id.hash, seat);
            mu_wait_free(wait);
        }
    }
}

static bool watches(const mu_guest *guest, const mu_epoch *epoch) {
    return mu_list_linked(&guest->member_watcher) && mu_guest_epoch(guest) == epoch;
}

void mu_members_announce(mu_seat *seat) {
    mu_epoch *epoch = seat->epoch;
    mu_job *job = epoch->job;
    if (!epoch->sealed) {
        mu_list_each (node, &job->member_watchers) {
            mu_guest *guest = mu_container(node, mu_guest, member_watcher);
            if (watches(guest, epoch))
                send_seat(guest, 0, seat);
        }
    }
    if (mu_seat_is_live(seat)) {
        rank_topic topic;
        finish_lookups(seat, &job->name_waits, seat->member.name);
        finish_lookups(seat, &job->rank_waits, topic_of_rank(seat->member.rank, topic));
        return;
    }
    for (mu_list *node; (node = mu_list_pop(&seat->followers));) {
        follow *interest = mu_container(node, follow, by_seat);
        if (!epoch->sealed && !watches(interest->guest, epoch))
            send_seat(interest->guest, 0, seat);
        unfollow(interest);
    }
}

void mu_members_forget_guest(mu_guest *guest) {
    mu_list_remove(&guest->member_watcher);
    for (mu_table_node *node = mu_table_next(&guest->follows, NULL), *next; node; node = next) {
        next = mu_table_next(&guest->follows, node);
        unfollow(mu_container(node, follow, by_guest));
    }
}
