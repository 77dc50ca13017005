/* Small seeded demands, each also decided by trying every place for every worker. An argument
 * gives the number of seeds. */
#include "audit.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "cli/placement/greedy.h"
#include "cli/placement/hash.h"
#include "cli/placement/search.h"

enum {
    ROLES = 4,
    HOSTS = 3,
    GPUS = 3,
    WORKERS = 9,
};

typedef struct sample {
    mu_demand demand;
    mu_role roles[ROLES];
    mu_host hosts[HOSTS];
    int workers[WORKERS], worker_count; /* the role of each */
} sample;

typedef struct load {
    mu_amount cpus, gpus[GPUS];
    mu_role_set roles;
} load;

static int seed_count = 20000;

static int draw(uint64_t *state, int bound) {
    *state = mu_hash_add(*state, 0);
    return (int)(*state % bound);
}

static void draw_sample(sample *made, uint64_t state) {
    static const mu_amount cpus[] = {0, 5000, 10000, 10000, 10000, 20000, 20000, 30000};
    static const mu_amount gpus[] = {0,    0,    0,    0,    2000, 3000,  3000,
                                     3334, 4000, 5000, 6000, 7000, 10000, 20000};
    static char *const names[] = {"a", "b", "c", "d"};
    *made = (sample){.demand = {.roles = made->roles, .hosts = made->hosts}};
    mu_demand *demand = &made->demand;
    demand->replicas = draw(&state, 4) ? 1 : 2;
    demand->policy = draw(&state, 2) ? MU_PACK : MU_SPREAD;
    demand->local = !draw(&state, 8);
    demand->host_count = demand->local ? 1 : 2 + draw(&state, HOSTS - 1);
    for (int i = 0; i < demand->host_count; i++) {
        made->hosts[i] = (mu_host){.name = names[i], .slots = 1 + draw(&state, 7)};
        made->hosts[i].gpu_count = draw(&state, GPUS + 1);
    }
    for (int i = 0, wanted = 2 + draw(&state, ROLES - 1); i < wanted; i++) {
        mu_role *role = &made->roles[i];
        *role = (mu_role){.name = names[i], .count = 1 + draw(&state, 3)};
        if (made->worker_count + role->count * demand->replicas > WORKERS)
            break;
        role->cpus = cpus[draw(&state, sizeof cpus / sizeof *cpus)];
        role->gpus = gpus[draw(&state, sizeof gpus / sizeof *gpus)];
        role->avoids_gpu_hosts = !role->gpus && !draw(&state, 8);
        if (!draw(&state, 6)) {
            int other = draw(&state, i + 1);
            role->avoids |= 1U << other;
            made->roles[other].avoids |= 1U << i;
        }
        for (int n = 0; n < role->count * demand->replicas; n++)
            made->workers[made->worker_count++] = i;
        demand->role_count++;
    }
}

/* `devices` is a set, so whole devices need not be neighbours as they are in the planner. */
static bool add_worker(const sample *given, int role, int host, unsigned devices, load *on_host) {
    const mu_role *needs = &given->roles[role];
    const mu_host *has = &given->hosts[host];
    mu_amount share = needs->gpus < MU_WHOLE ? needs->gpus : MU_WHOLE, got = 0;
    if (devices >> has->gpu_count || (devices && !share) || (needs->avoids & on_host->roles) ||
        (needs->avoids_gpu_hosts && has->gpu_count))
        return false;
    for (int device = 0; device < GPUS; device++) {
        mu_amount part = devices >> device & 1 ? share : 0;
        got += part;
        on_host->gpus[device] += part;
        if (on_host->gpus[device] > MU_WHOLE)
            return false;
    }
    on_host->roles |= 1U << role;
    on_host->cpus += needs->cpus;
    return got == needs->gpus && (given->demand.local || on_host->cpus <= has->slots * MU_WHOLE);
}

/* A place is a host and a set of devices. Workers of one role take them in ascending order. */
static bool fits(const sample *given, load *loads, int worker, int last_place) {
    if (worker == given->worker_count)
        return true;
    int role = given->workers[worker];
    int place = worker && given->workers[worker - 1] == role ? last_place : 0;
    for (; place < given->demand.host_count << GPUS; place++) {
        int host = place >> GPUS;
        load before = loads[host];
        if (add_worker(given, role, host, place % (1 << GPUS), &loads[host]) &&
            fits(given, loads, worker + 1, place))
            return true;
        loads[host] = before;
    }
    return false;
}

static bool any_pass_succeeds(const mu_demand *demand) {
    mu_seat seats[WORKERS];
    for (mu_pass pass = MU_PASS_PACK_REPLICAS; pass <= MU_PASS_SPREAD; pass++)
        if (mu_greedy(demand, pass, seats, &(mu_impasse){0}))
            return true;
    return false;
}

static void every_plan_is_valid_and_only_what_cannot_fit_is_refused(void **state) {
    int placed = 0, searched = 0, refuted = 0;
    for (int seed = 0; seed < seed_count; seed++) {
        sample given;
        draw_sample(&given, seed);
        mu_placement placement;
        mu_refusal refusal = {"placed"};
        bool possible = fits(&given, (load[HOSTS]){0}, 0, 0);
        if (mu_place(&given.demand, &placement, &refusal) != possible)
            fail_msg("seed %d %s, but: %s", seed, possible ? "fits" : "does not fit", refusal.text);
        if (possible) {
            audit_placement(&given.demand, &placement);
            searched += !any_pass_succeeds(&given.demand);
        }
        assert_null(strstr(refusal.text, "may exist"));
        placed += possible;
        refuted += strstr(refusal.text, "in any arrangement") != NULL;
        mu_placement_release(&placement);
    }
    print_message("%d of %d placed, %d of them by the search alone; it refuted %d\n", placed,
                  seed_count, searched, refuted);
    assert_true(searched > seed_count / 200 && refuted > seed_count / 200);
}

/* In the planner it sees only what the sums and the passes leave. */
static void the_search_alone_is_exact_too(void **state) {
    for (int seed = 0; seed < seed_count / 20; seed++) {
        sample given;
        draw_sample(&given, ~(uint64_t)seed);
        mu_seat seats[WORKERS];
        bool possible = fits(&given, (load[HOSTS]){0}, 0, 0);
        assert_int_equal(mu_search(&given.demand, seats),
                         possible ? MU_SEARCH_FOUND : MU_SEARCH_EXHAUSTED);
        if (possible)
            audit_resources(&given.demand, seats, given.worker_count);
    }
}

int main(int argc, char **argv) {
    if (argc > 1 && !mu_count_parse(argv[1], 1, INT32_MAX, &seed_count))
        return EXIT_FAILURE;
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_plan_is_valid_and_only_what_cannot_fit_is_refused),
        cmocka_unit_test(the_search_alone_is_exact_too),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
