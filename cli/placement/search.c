/* Whether a demand fits depends only on how many workers of each role go where, not on their
 * replicas. So the search walks the hosts in order and asks, at each spot, "how many of this role
 * here?". It tries the most first, and never goes on twice from the same state. */
#include "search.h"

#include "../allocate.h"
#include "hash.h"
#include "ledger.h"

/* A set of hashes, at most half full; 0 is a free entry. Starts as zero. */
typedef struct hash_set {
    uint64_t *entries;
    size_t count, capacity; /* the capacity is a power of two */
} hash_set;

/* A host's spots are its roles in the ledger's order; those that share come once for each device.
 */
typedef struct spot {
    int host, turn, device;
} spot;

typedef struct choice {
    spot at;
    int count; /* never 0 */
    mu_account before;
} choice;

/* What the hosts from one on could take, were each role or resource the only concern. */
typedef struct supply {
    mu_amount cpus, gpus;
    int64_t *room; /* for each role */
} supply;

typedef struct search {
    const mu_demand *demand;
    mu_ledger ledger;
    int sharing_start, sharing_end; /* the turns of the roles that share devices */
    int left[MU_MAX_ROLES], left_in_all;
    supply *supplies;
    choice *choices;
    int depth;
    hash_set seen; /* of states */
} search;

/* Returns false if it was there already. */
static bool insert(hash_set *set, uint64_t hash) {
    if (2 * set->count >= set->capacity) {
        hash_set old = *set;
        *set = (hash_set){.capacity = old.capacity ? 4 * old.capacity : 64};
        set->entries = mu_allocate(set->capacity, sizeof *set->entries);
        for (size_t i = 0; i < old.capacity; i++)
            if (old.entries[i])
                insert(set, old.entries[i]);
        free(old.entries);
    }
    size_t mask = set->capacity - 1, entry = hash & mask;
    for (; set->entries[entry]; entry = (entry + 1) & mask)
        if (set->entries[entry] == hash)
            return false;
    set->entries[entry] = hash;
    set->count++;
    return true;
}

static int role_at(const search *self, spot at) {
    return self->ledger.order[at.turn];
}

static bool shares_at(const search *self, spot at) {
    return at.turn >= self->sharing_start && at.turn < self->sharing_end;
}

static spot spot_after(const search *self, spot at) {
    if (shares_at(self, at) && at.turn + 1 == self->sharing_end &&
        at.device + 1 < self->demand->hosts[at.host].gpu_count)
        return (spot){at.host, self->sharing_start, at.device + 1};
    if (at.turn + 1 < self->demand->role_count)
        return (spot){at.host, at.turn + 1, at.device};
    return (spot){.host = at.host + 1};
}

static int most_at(const search *self, spot at) {
    int role = role_at(self, at);
    int room = shares_at(self, at) && self->demand->hosts[at.host].gpu_count
                   ? mu_ledger_room_on(&self->ledger, role, at.host, at.device)
                   : mu_ledger_room(&self->ledger, role, at.host);
    return room < self->left[role] ? room : self->left[role];
}

/* Whether it is worth going on to this host with those that are left. */
static bool is_promising(const search *self, int host) {
    const supply *ahead = &self->supplies[host];
    mu_amount cpus = 0, gpus = 0;
    for (int role = 0; role < self->demand->role_count; role++) {
        int left = self->left[role];
        mu_amount role_gpus = self->demand->roles[role].gpus;
        if (left > ahead->room[role])
            return false;
        /* Seating one more on the last host would be no worse, and is tried too. */
        if (left && host && !role_gpus && mu_ledger_room(&self->ledger, role, host - 1))
            return false;
        cpus += left * mu_ledger_cpus(&self->ledger, role);
        gpus += left * role_gpus;
    }
    return cpus <= ahead->cpus && gpus <= ahead->gpus;
}

/* Notes the state, which is all that later spots depend on. Returns false if it was known. */
static bool is_new(search *self, spot at) {
    const mu_account *account = &self->ledger.accounts[at.host];
    int device_left = shares_at(self, at) ? account->devices[at.device] : 0;
    const uint64_t facts[] = {at.host,        at.turn,     at.device,         account->cpus,
                              account->roles, device_left, account->untouched};
    uint64_t hash = 0;
    for (size_t i = 0; i < sizeof facts / sizeof *facts; i++)
        hash = mu_hash_add(hash, facts[i]);
    for (int role = 0; role < self->demand->role_count; role++)
        hash = mu_hash_add(hash, self->left[role]);
    return insert(&self->seen, hash);
}

/* Seats `count` at the spot, and returns the next. */
static spot choose(search *self, spot at, int count) {
    if (count) {
        self->choices[self->depth++] = (choice){at, count, self->ledger.accounts[at.host]};
        mu_ledger_charge(&self->ledger, role_at(self, at), at.host, at.device, count);
        self->left[role_at(self, at)] -= count;
        self->left_in_all -= count;
    }
    return spot_after(self, at);
}

/* Makes the last choice again with one worker fewer. */
static spot reconsider(search *self) {
    choice last = self->choices[--self->depth];
    int role = role_at(self, last.at);
    mu_account *account = &self->ledger.accounts[last.at.host];
    if (shares_at(self, last.at))
        account->devices[last.at.device] += last.count * (int)self->demand->roles[role].gpus;
    else
        for (int device = last.before.untouched; device < account->untouched; device++)
            account->devices[device] = MU_WHOLE;
    *account = last.before;
    self->left[role] += last.count;
    self->left_in_all += last.count;
    return choose(self, last.at, last.count - 1);
}

static mu_search_result explore(search *self) {
    spot at = {0};
    for (int step = 0; self->left_in_all; step++) {
        if (step == MU_SEARCH_STEPS)
            return MU_SEARCH_GAVE_UP;
        /* Nothing is promising beyond the last host. */
        bool open = at.turn || at.device || is_promising(self, at.host);
        int most = open ? most_at(self, at) : 0;
        if (open && (!most || is_new(self, at)))
            at = choose(self, at, most);
        else if (self->depth)
            at = reconsider(self);
        else
            return MU_SEARCH_EXHAUSTED;
    }
    return MU_SEARCH_FOUND;
}

/* Neighbours go to one replica when packing, and to each in turn when spreading. */
static void deal(const search *self, mu_seat *seats) {
    const mu_demand *demand = self->demand;
    int dealt[MU_MAX_ROLES] = {0};
    for (const choice *made = self->choices; made < self->choices + self->depth; made++) {
        const mu_role *role = &demand->roles[role_at(self, made->at)];
        for (int i = 0; i < made->count; i++) {
            int number = dealt[role - demand->roles]++;
            mu_seat *seat = seats++;
            *seat = (mu_seat){.role = role, .host = &demand->hosts[made->at.host]};
            seat->replica =
                demand->policy == MU_PACK ? number / role->count : number % demand->replicas;
            if (mu_role_shares(role))
                seat->first_device = made->at.device;
            else if (role->gpus)
                seat->first_device = made->before.untouched + i * mu_role_device_count(role);
        }
    }
}

static void sum_supplies(search *self, int64_t *rooms) {
    int roles = self->demand->role_count;
    self->supplies[self->demand->host_count].room = rooms;
    for (int host = self->demand->host_count - 1; host >= 0; host--) {
        const supply *later = &self->supplies[host + 1];
        const mu_account *account = &self->ledger.accounts[host];
        supply *ahead = &self->supplies[host];
        *ahead =
            (supply){later->cpus + account->cpus, later->gpus + account->gpus, later->room + roles};
        for (int role = 0; role < roles; role++)
            ahead->room[role] = later->room[role] + mu_ledger_room(&self->ledger, role, host);
    }
}

mu_search_result mu_search(const mu_demand *demand, mu_seat *seats) {
    search self = {.demand = demand};
    mu_ledger_init(&self.ledger, demand);
    for (int role = 0; role < demand->role_count; role++) {
        self.left[role] = demand->roles[role].count * demand->replicas;
        self.left_in_all += self.left[role];
        self.sharing_start += demand->roles[role].gpus >= MU_WHOLE;
        self.sharing_end += demand->roles[role].gpus > 0;
    }
    size_t rows = (size_t)demand->host_count + 1;
    int64_t *rooms = mu_allocate(rows * demand->role_count, sizeof *rooms);
    self.supplies = mu_allocate(rows, sizeof *self.supplies);
    self.choices = mu_allocate(self.left_in_all, sizeof *self.choices);
    sum_supplies(&self, rooms);

    mu_search_result result = explore(&self);
    if (result == MU_SEARCH_FOUND)
        deal(&self, seats);

    free(self.seen.entries);
    free(self.choices);
    free(self.supplies);
    free(rooms);
    mu_ledger_release(&self.ledger);
    return result;
}
