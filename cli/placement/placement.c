/* Sums first, since they refuse most of what does not fit; then the policy's greedy pass; then the
 * other passes and the search, since a plan that bends the policy is better than none. */
#include "placement.h"

#include <stdio.h>
#include <string.h>

#include "../allocate.h"
#include "greedy.h"
#include "hash.h"
#include "ledger.h"
#include "search.h"
#include "shortage.h"

static bool find_seats(const mu_demand *demand, mu_seat *seats, mu_refusal *refusal) {
    bool packing = demand->policy == MU_PACK;
    mu_impasse impasse, ignored;
    if (mu_greedy(demand, packing ? MU_PASS_PACK_REPLICAS : MU_PASS_SPREAD, seats, &ignored) ||
        mu_greedy(demand, MU_PASS_PACK_ROLES, seats, &impasse) ||
        (packing && mu_greedy(demand, MU_PASS_SPREAD, seats, &ignored)))
        return true;
    mu_search_result result = mu_search(demand, seats);
    if (result != MU_SEARCH_FOUND)
        mu_shortage_explain(demand, &impasse, result, refusal);
    return result == MU_SEARCH_FOUND;
}

/* Seats that compare equal are the same in every field, so any sort gives one result. */
static int compare_seats(const void *left, const void *right) {
    const mu_seat *a = left, *b = right;
    if (a->replica != b->replica)
        return a->replica - b->replica;
    if (a->role != b->role)
        return a->role < b->role ? -1 : 1;
    if (a->host != b->host)
        return a->host < b->host ? -1 : 1;
    return a->first_device - b->first_device;
}

/* `on_host` is zero for each host, before and after. */
static void number_replica(const mu_demand *demand, mu_seat *seats, int count, int *on_host) {
    for (int rank = 0; rank < count; rank++) {
        mu_seat *seat = &seats[rank];
        seat->rank = rank;
        seat->index = rank && seat[-1].role == seat->role ? seat[-1].index + 1 : 0;
        seat->local_rank = on_host[seat->host - demand->hosts]++;
        seat->device_count = mu_role_device_count(seat->role);
        seat->share = seat->role->gpus < MU_WHOLE ? seat->role->gpus : MU_WHOLE;
    }
    for (int rank = 0; rank < count; rank++)
        seats[rank].local_size = on_host[seats[rank].host - demand->hosts];
    for (int rank = 0; rank < count; rank++)
        on_host[seats[rank].host - demand->hosts] = 0;
}

bool mu_place(const mu_demand *demand, mu_placement *placement, mu_refusal *refusal) {
    *placement = (mu_placement){0};
    if (!mu_shortage_check(demand, refusal))
        return false;
    int world_size = mu_demand_world_size(demand), count = world_size * demand->replicas;
    mu_seat *seats = mu_allocate(count, sizeof *seats);
    if (!find_seats(demand, seats, refusal)) {
        free(seats);
        return false;
    }
    qsort(seats, count, sizeof *seats, compare_seats);
    int *on_host = mu_allocate(demand->host_count, sizeof *on_host);
    for (int first = 0; first < count; first += world_size)
        number_replica(demand, seats + first, world_size, on_host);
    free(on_host);
    *placement = (mu_placement){.seats = seats, .seat_count = count, .world_size = world_size};
    return true;
}

void mu_placement_release(mu_placement *placement) {
    free(placement->seats);
    *placement = (mu_placement){0};
}

static uint64_t hash_text(uint64_t hash, const char *text) {
    do
        hash = mu_hash_add(hash, (unsigned char)*text);
    while (*text++);
    return hash;
}

uint64_t mu_placement_digest(const mu_placement *placement) {
    uint64_t hash = mu_hash_add(0, placement->world_size);
    for (int i = 0; i < placement->seat_count; i++) {
        const mu_seat *seat = &placement->seats[i];
        hash = hash_text(hash_text(hash, seat->role->name), seat->host->name);
        hash = mu_hash_add(mu_hash_add(hash, seat->role->cpus), seat->role->gpus);
        hash = mu_hash_add(hash, seat->first_device);
    }
    return hash;
}

const char *mu_seat_name(const mu_seat *seat, char name[MUSTER_MAX_NAME + 1]) {
    snprintf(name, MUSTER_MAX_NAME + 1, "%s%d", seat->role->name, seat->index);
    return name;
}

char *mu_seat_devices(const mu_seat *seat) {
    size_t size = 1;
    for (int i = 0; i < seat->device_count; i++)
        size += strlen(seat->host->gpus[seat->first_device + i]) + 1;
    char *text = mu_allocate(size, 1), *end = text;
    for (int i = 0; i < seat->device_count; i++)
        end = stpcpy(stpcpy(end, i ? "," : ""), seat->host->gpus[seat->first_device + i]);
    return text;
}
