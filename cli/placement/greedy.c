#include "greedy.h"

#include "../allocate.h"
#include "ledger.h"
#include "rooms.h"

/* The hosts that a replica is on, in the order in which it came to them. */
typedef struct footprint {
    int *hosts;
    int count;
} footprint;

typedef struct greedy {
    const mu_demand *demand;
    mu_pass pass;
    mu_ledger ledger;
    mu_rooms rooms[MU_MAX_ROLES]; /* mu_ledger_room() of each role */
    footprint *footprints;        /* one for each replica */
    mu_amount cpus, gpus;         /* what one replica needs in all */
    int roomy;                    /* no host before this one has that much left */
    int turn;                     /* the next host when spreading */
    int seated[MU_MAX_ROLES];
    mu_seat *next_seat;
} greedy;

/* Brings every role's view of the host up to date. */
static void review(greedy *self, int host) {
    for (int role = 0; role < self->demand->role_count; role++)
        mu_rooms_set(&self->rooms[role], host, mu_ledger_room(&self->ledger, role, host));
}

/* The fullest device that has the share left; or, when spreading, the emptiest. */
static int choose_device(const greedy *self, const mu_role *role, int host) {
    const mu_account *account = &self->ledger.accounts[host];
    if (!mu_role_shares(role))
        return role->gpus ? account->untouched : 0;
    int best = 0, best_left = 0;
    for (int device = 0; device < self->demand->hosts[host].gpu_count; device++) {
        int left = account->devices[device];
        bool better = self->pass == MU_PASS_SPREAD ? left > best_left : left < best_left;
        if (left >= role->gpus && (better || !best_left)) {
            best = device;
            best_left = left;
        }
    }
    return best;
}

/* Seats as many as there is room for, up to `most`, and returns how many. */
static int fill(greedy *self, int replica, int role, int host, int most) {
    const mu_role *needs = &self->demand->roles[role];
    int room = mu_ledger_room(&self->ledger, role, host);
    int count = room < most ? room : most;
    for (int i = 0; i < count; i++) {
        int device = choose_device(self, needs, host);
        mu_ledger_charge(&self->ledger, role, host, device, 1);
        *self->next_seat++ = (mu_seat){.replica = replica,
                                       .role = needs,
                                       .host = &self->demand->hosts[host],
                                       .first_device = device};
    }
    self->seated[role] += count;
    if (count)
        review(self, host);
    return count;
}

static bool spread(greedy *self, int replica, int role) {
    for (int i = 0; i < self->demand->roles[role].count; i++) {
        int host = mu_rooms_find(&self->rooms[role], self->turn, 1);
        if (host == MU_NO_HOST)
            host = mu_rooms_find(&self->rooms[role], 0, 1);
        if (host == MU_NO_HOST)
            return false;
        fill(self, replica, role, host, 1);
        self->turn = host + 1;
    }
    return true;
}

/* The first host with the CPUs and GPUs for a whole replica, if the role can start there. */
static int find_home(greedy *self, int role) {
    for (; self->roomy < self->demand->host_count; self->roomy++) {
        const mu_account *account = &self->ledger.accounts[self->roomy];
        if (account->cpus < self->cpus || account->gpus < self->gpus)
            continue;
        int room = mu_ledger_room(&self->ledger, role, self->roomy);
        return room >= self->demand->roles[role].count ? self->roomy : MU_NO_HOST;
    }
    return MU_NO_HOST;
}

/* The first host that can seat them all, else the one that can seat most. */
static int find_largest(const mu_rooms *rooms, int wanted) {
    int largest = mu_rooms_largest(rooms);
    return largest ? mu_rooms_find(rooms, 0, largest < wanted ? largest : wanted) : MU_NO_HOST;
}

/* Fills new hosts until the rest fits on those that the replica has already. */
static bool pack(greedy *self, int replica, int role) {
    footprint *own = &self->footprints[replica];
    mu_rooms *rooms = &self->rooms[role];
    int old_count = own->count, left = self->demand->roles[role].count;
    int64_t own_room = 0;
    for (int i = 0; i < old_count; i++) {
        own_room += mu_ledger_room(&self->ledger, role, own->hosts[i]);
        mu_rooms_set(rooms, own->hosts[i], 0); /* it is not new */
    }
    while (left > own_room) {
        int host = own->count ? MU_NO_HOST : find_home(self, role);
        if (host == MU_NO_HOST)
            host = find_largest(rooms, left);
        if (host == MU_NO_HOST)
            break;
        own->hosts[own->count++] = host;
        left -= fill(self, replica, role, host, left);
    }
    for (int i = 0; i < old_count; i++) {
        left -= fill(self, replica, role, own->hosts[i], left);
        mu_rooms_set(rooms, own->hosts[i], mu_ledger_room(&self->ledger, role, own->hosts[i]));
    }
    return !left;
}

static bool seat_all(greedy *self, mu_impasse *impasse) {
    int roles = self->demand->role_count, replicas = self->demand->replicas;
    bool by_replica = self->pass == MU_PASS_PACK_REPLICAS;
    for (int i = 0; i < roles * replicas; i++) {
        int replica = by_replica ? i / roles : i % replicas;
        int role = self->ledger.order[by_replica ? i % roles : i / replicas];
        if (!(self->pass == MU_PASS_SPREAD ? spread : pack)(self, replica, role)) {
            *impasse = (mu_impasse){&self->demand->roles[role], self->seated[role]};
            return false;
        }
    }
    return true;
}

bool mu_greedy(const mu_demand *demand, mu_pass pass, mu_seat *seats, mu_impasse *impasse) {
    greedy self = {.demand = demand, .pass = pass, .next_seat = seats};
    mu_ledger_init(&self.ledger, demand);
    for (int role = 0; role < demand->role_count; role++) {
        mu_rooms_init(&self.rooms[role], demand->host_count);
        self.cpus += demand->roles[role].count * mu_ledger_cpus(&self.ledger, role);
        self.gpus += demand->roles[role].count * demand->roles[role].gpus;
    }
    for (int host = 0; host < demand->host_count; host++)
        review(&self, host);
    size_t world_size = mu_demand_world_size(demand);
    int *hosts = mu_allocate(demand->replicas * world_size, sizeof *hosts);
    self.footprints = mu_allocate(demand->replicas, sizeof *self.footprints);
    for (int replica = 0; replica < demand->replicas; replica++)
        self.footprints[replica].hosts = hosts + replica * world_size;

    bool seated = seat_all(&self, impasse);

    free(self.footprints);
    free(hosts);
    for (int role = 0; role < demand->role_count; role++)
        mu_rooms_release(&self.rooms[role]);
    mu_ledger_release(&self.ledger);
    return seated;
}
