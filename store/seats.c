/* An epoch's members, past and present, by name and by rank. The service's thread only. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "store/state.h"

enum {
    WORD_BITS = 64,
    MAX_SUGGESTED_RANK = 1024, /* keeps a mistyped name cheap in the largest jobs */
    PAST_SEATS_KEPT = 256,     /* and one for each worker of the job at its largest */
};

mu_seat *mu_seat_by_name(const mu_epoch *epoch, const char *name) {
    mu_table_each (node, &epoch->names, mu_hash(name, strlen(name))) {
        mu_seat *seat = mu_container(node, mu_seat, by_name);
        if (strcmp(seat->member.name, name) == 0)
            return seat;
    }
    return NULL;
}

mu_seat *mu_seat_by_rank(const mu_epoch *epoch, int64_t rank) {
    return rank >= 0 && (uint64_t)rank < epoch->rank_limit ? epoch->ranks[rank] : NULL;
}

static uint64_t rank_bit(size_t rank) {
    return (uint64_t)1 << rank % WORD_BITS;
}

int mu_seats_free_rank(mu_epoch *epoch, int start) {
    size_t words = epoch->rank_limit / WORD_BITS;
    while (epoch->filled_words < words && epoch->taken[epoch->filled_words] == UINT64_MAX)
        epoch->filled_words++;
    size_t rank = epoch->filled_words * WORD_BITS;
    if (rank < (size_t)start)
        rank = (size_t)start;
    while (rank < epoch->rank_limit && (epoch->taken[rank / WORD_BITS] & rank_bit(rank)))
        rank++;
    return (int)rank;
}

static bool make_room_for_rank(mu_epoch *epoch, size_t rank) {
    size_t old = epoch->rank_limit;
    if (rank < old)
        return true;
    size_t limit = old ? old : WORD_BITS;
    while (limit <= rank)
        limit *= 2;
    mu_seat **ranks = realloc(epoch->ranks, limit * sizeof(mu_seat *));
    if (!ranks)
        return false;
    epoch->ranks = ranks;
    uint64_t *taken = realloc(epoch->taken, limit / WORD_BITS * sizeof *taken);
    if (!taken)
        return false;
    epoch->taken = taken;
    memset(ranks + old, 0, (limit - old) * sizeof(mu_seat *));
    memset(taken + old / WORD_BITS, 0, (limit - old) / WORD_BITS * sizeof *taken);
    epoch->rank_limit = limit;
    return true;
}

static void add_to_past(mu_seat *seat) {
    mu_list_append(&seat->epoch->past, &seat->past);
    seat->epoch->past_count++;
}

static void free_seat(mu_seat *seat) {
    seat->epoch->past_count -= mu_list_linked(&seat->past);
    mu_list_remove(&seat->past);
    free(seat);
}

/* A worker is replaced by whoever takes its rank in a job of fixed size, and its name otherwise. */
static void release_name(mu_seat *seat) {
    mu_table_remove(&seat->epoch->names, &seat->by_name);
    seat->holds_name = false;
    if (!seat->epoch->world_size)
        mu_list_remove(&seat->vacancy);
    if (!seat->holds_rank)
        free_seat(seat);
}

static void release_rank(mu_seat *seat) {
    seat->holds_rank = false;
    if (seat->epoch->world_size)
        mu_list_remove(&seat->vacancy);
    if (!seat->holds_name)
        free_seat(seat);
    else if (seat->epoch->world_size)
        add_to_past(seat); /* not before, since barriers of all must know of an empty rank */
}

static void forget_oldest(mu_epoch *epoch) {
    mu_seat *seat = mu_container(mu_list_pop(&epoch->past), mu_seat, past);
    epoch->past_count--;
    epoch->has_forgotten = true;
    epoch->forgotten_deaths +=
        mu_list_linked(&seat->vacancy) && seat->member.state == MU__STORE__MEMBER__STATE__DEAD;
    if (seat->holds_rank)
        epoch->ranks[seat->member.rank] = NULL;
    if (seat->holds_name)
        mu_table_remove(&epoch->names, &seat->by_name);
    mu_list_remove(&seat->vacancy);
    free(seat);
}

mu_seat *mu_seat_take(mu_epoch *epoch, const Mu__Store__Member *member) {
    size_t rank = (size_t)member->rank;
    size_t name_size = strlen(member->name) + 1;
    size_t address_size = strlen(member->address) + 1;
    size_t host_size = strlen(member->host) + 1;
    size_t size = sizeof(mu_seat) + name_size + address_size + host_size;
    mu_seat *seat = make_room_for_rank(epoch, rank) ? malloc(size) : NULL;
    if (!seat)
        return NULL;
    *seat = (mu_seat){
        .member = MU__STORE__MEMBER__INIT, .epoch = epoch, .holds_name = true, .holds_rank = true};
    seat->member.name = memcpy(seat->strings, member->name, name_size);
    seat->member.address = memcpy(seat->strings + name_size, member->address, address_size);
    seat->host = memcpy(seat->strings + name_size + address_size, member->host, host_size);
    seat->pid = member->pid;
    seat->member.cause = seat->cause;
    seat->member.rank = member->rank;
    seat->member.incarnation = member->incarnation;
    seat->member.sequence = ++epoch->last_sequence;
    mu_list_init(&seat->vacancy);
    mu_list_init(&seat->past);
    mu_list_init(&seat->followers);

    mu_seat *namesake = mu_seat_by_name(epoch, member->name);
    if (namesake)
        release_name(namesake);
    if (epoch->ranks[rank])
        release_rank(epoch->ranks[rank]);
    mu_table_insert(&epoch->names, &seat->by_name, mu_hash(member->name, name_size - 1));
    epoch->ranks[rank] = seat;
    epoch->taken[rank / WORD_BITS] |= rank_bit(rank);
    if (++epoch->live_count > epoch->most_live)
        epoch->most_live = epoch->live_count;
    while (epoch->past_count > PAST_SEATS_KEPT + epoch->most_live)
        forget_oldest(epoch);
    epoch->version++;
    return seat;
}

void mu_seat_vacate(mu_seat *seat, const char *cause) {
    mu_epoch *epoch = seat->epoch;
    size_t rank = (size_t)seat->member.rank;
    seat->member.state = cause ? MU__STORE__MEMBER__STATE__DEAD : MU__STORE__MEMBER__STATE__LEFT;
    if (cause)
        snprintf(seat->cause, sizeof seat->cause, "%s", cause);
    mu_list_append(&epoch->vacancies, &seat->vacancy);
    if (!epoch->world_size)
        add_to_past(seat);
    epoch->taken[rank / WORD_BITS] &= ~rank_bit(rank);
    if (epoch->filled_words > rank / WORD_BITS)
        epoch->filled_words = rank / WORD_BITS;
    epoch->live_count--;
    epoch->version++;
}

void mu_seats_destroy(mu_epoch *epoch) {
    for (size_t rank = 0; rank < epoch->rank_limit; rank++)
        if (epoch->ranks[rank])
            release_rank(epoch->ranks[rank]);
    for (mu_table_node *node = mu_table_next(&epoch->names, NULL), *next; node; node = next) {
        next = mu_table_next(&epoch->names, node);
        release_name(mu_container(node, mu_seat, by_name));
    }
    mu_table_destroy(&epoch->names);
    free(epoch->ranks);
    free(epoch->taken);
}

muster_status mu_seat_tell_fate(const mu_seat *seat, mu_error *error) {
    if (seat->member.state == MU__STORE__MEMBER__STATE__LEFT)
        return mu_error_set(error, MUSTER_LEFT, "worker \"%s\" (rank %d) left the job",
                            seat->member.name, seat->member.rank);
    return mu_error_set(error, MUSTER_DIED, "worker \"%s\" (rank %d) died: %s", seat->member.name,
                        seat->member.rank, seat->cause);
}

muster_status mu_seats_tell_unknown(const mu_epoch *epoch, const char *name, mu_error *error) {
    mu_suggestion suggestion = {.wanted = name};
    for (size_t rank = 0; *name && rank < epoch->rank_limit && rank < MAX_SUGGESTED_RANK; rank++)
        if (mu_seat_is_live(epoch->ranks[rank]))
            mu_suggestion_offer(&suggestion, epoch->ranks[rank]->member.name);
    const char *doubt = epoch->has_forgotten ? ", unless it ended long ago" : "";
    if (!suggestion.best)
        return mu_error_set(error, MUSTER_NO_WORKER, "no such worker in job \"%s\"%s",
                            epoch->job->name, doubt);
    return mu_error_set(error, MUSTER_NO_WORKER,
                        "no such worker in job \"%s\"%s (did you mean \"%s\"?)", epoch->job->name,
                        doubt, suggestion.best);
}
