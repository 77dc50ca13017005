/* Where the planner puts workers, and what it says when it cannot. Every plan is audited. */
#include "audit.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "cli/placement/hosts.h"
#include "cli/placement/roles.h"

static mu_demand demand;
static mu_placement placement;
static mu_refusal refusal;
static char text[1 << 18];

static int release(void **state) {
    mu_placement_release(&placement);
    mu_demand_release(&demand);
    return 0;
}

#define place(policy, replicas, hosts, ...)                                                        \
    place_roles(policy, replicas, hosts, (const char *[]){__VA_ARGS__, NULL})

static bool place_roles(mu_policy policy, int replicas, const char *hosts, const char **roles) {
    release(NULL);
    demand = (mu_demand){.policy = policy, .replicas = replicas};
    int count = 0;
    while (roles[count])
        count++;
    assert_true(mu_roles_parse(&demand, roles, count, &refusal));
    assert_true(mu_hosts_parse_list(&demand, hosts, &refusal));
    if (!mu_place(&demand, &placement, &refusal))
        return false;
    audit_placement(&demand, &placement);
    return true;
}

/* `first`, then `count` hosts alike. */
static const char *cluster(const char *first, int count, const char *each) {
    char *end = stpcpy(text, first);
    for (int i = 0; i < count; i++)
        end += sprintf(end, ",n%d:%s", i, each);
    return text;
}

/* Each seat as its host and devices: "a0 a1 b". */
static const char *seats(void) {
    char *end = text;
    for (int i = 0; i < placement.seat_count; i++) {
        char *devices = mu_seat_devices(&placement.seats[i]);
        end += sprintf(end, "%s%s%s", i ? " " : "", placement.seats[i].host->name, devices);
        free(devices);
    }
    return text;
}

#define assert_seats(expected, ...)                                                                \
    assert_string_equal(place(__VA_ARGS__) ? seats() : refusal.text, expected)

#define assert_refused(phrase, ...)                                                                \
    do {                                                                                           \
        assert_false(place(__VA_ARGS__));                                                          \
        if (!strstr(refusal.text, phrase))                                                         \
            fail_msg("the refusal was: %s", refusal.text);                                         \
    } while (0)

static void eight_halves_are_two_on_each_of_four_devices(void **state) {
    for (mu_policy policy = MU_PACK; policy <= MU_SPREAD; policy++)
        assert_seats("a0 a0 a1 a1 a2 a2 a3 a3", policy, 1, "a:8:4", "w:8,gpus=0.5");
}

static void every_device_of_every_host_is_used(void **state) {
    for (mu_policy policy = MU_PACK; policy <= MU_SPREAD; policy++)
        assert_seats("a0 a1 b0 b1", policy, 1, "a:8:2,b:8:2", "w:4,gpus=1");
}

static void actors_leave_the_learners_their_cores_and_are_packed(void **state) {
    assert_true(place(MU_PACK, 4, cluster("gpu:32:4", 40, "32"), "actor:320", "learner:1,gpus=1"));
    for (int replica = 0; replica < 4; replica++) {
        const mu_seat *trial = &placement.seats[replica * placement.world_size];
        int hosts = 1;
        for (int rank = 1; rank < 320; rank++)
            hosts += trial[rank].host != trial[rank - 1].host;
        assert_int_equal(hosts, 10);
        assert_int_equal(trial[320].first_device, replica);
    }
    /* Here the GPU host is the roomiest, and every core is needed. */
    assert_true(place(MU_PACK, 4, cluster("gpu:68:4", 38, "32"), "actor:320", "learner:1,gpus=1"));
}

static void a_device_holds_five_shares_of_0_18_and_the_81st_is_refused(void **state) {
    assert_true(place(MU_PACK, 1, "a:64:8,b:64:8", "w:80,gpus=0.18"));
    for (int rank = 0; rank < 80; rank++)
        assert_int_equal(placement.seats[rank].first_device, rank % 40 / 5);
    assert_refused("81 workers of 0.18 GPU and 1 CPU, but there is room for 80 (at most 40 on a "
                   "host): a share comes from one device, which holds 5 (5 x 0.18 = 0.9), and 16 "
                   "devices x 5 = 80",
                   MU_PACK, 1, "a:64:8,b:64:8", "w:81,gpus=0.18");
}

static void shares_add_up_exactly(void **state) {
    assert_true(place(MU_PACK, 1, "a:1:1", "w:10,gpus=0.1,cpus=.1"));
    assert_true(place(MU_PACK, 1, "a:1:1", "w:10000,gpus=0.0001,cpus=0.00010"));
    assert_true(place(MU_PACK, 1, "a:3:1", "x:2,gpus=0.3333", "y:1,gpus=0.3334"));
    assert_refused("= 1.0002 GPUs", MU_PACK, 1, "a:3:1", "w:3,gpus=0.3334");
}

static void whole_devices_are_not_shared(void **state) {
    assert_seats("a2 a2 a0,1", MU_PACK, 1, "a:4:3", "x:2,gpus=0.5", "y:1,gpus=2");
    assert_refused("room for 2 (at most 1 on a host): each takes all that it needs from one host",
                   MU_PACK, 1, "a:4:3,b:4:3", "w:3,gpus=2");
}

static void pack_keeps_a_replica_on_few_hosts_and_devices(void **state) {
    assert_seats("a a b b", MU_PACK, 1, "a:2,b:2", "w:4");
    assert_seats("a a", MU_PACK, 1, "a:4,b:2", "w:2");
    assert_seats("b b b b", MU_PACK, 1, "a:2,b:4", "x:1", "y:3");
    assert_seats("a a a a b b b b", MU_PACK, 2, "a:4,b:4", "x:1", "y:3");
    assert_seats("a0 b0 a a a b b b", MU_PACK, 1, "c:5,a:4:1,b:4:1", "x:2,gpus=1", "y:6");
    assert_seats("a0 a0 a1 a1", MU_PACK, 1, "a:4:4", "w:4,gpus=0.5");
}

static void spread_evens_out_hosts_and_devices(void **state) {
    assert_seats("a a b b c", MU_SPREAD, 1, "a:8,b:8,c:8", "w:5");
    assert_seats("a b b b c c c", MU_SPREAD, 1, "a:1,b:8,c:8", "w:7");
    assert_seats("a b c d", MU_SPREAD, 2, "a:8,b:8,c:8,d:8", "w:2");
    assert_seats("a0 a1 a2 a3", MU_SPREAD, 1, "a:4:4", "w:4,gpus=0.5");
}

static void a_role_keeps_off_what_it_avoids(void **state) {
    assert_seats("a b b", MU_PACK, 1, "a:8,b:8", "x:1", "y:2,avoid=x");
    assert_seats("a b b a b b", MU_PACK, 2, "a:8,b:8", "x:1,avoid=y", "y:2");
    assert_seats("b b", MU_PACK, 1, "a:8:1,b:8", "w:2,avoid=gpu-hosts");
    assert_seats("a b", MU_PACK, 1, "a:8,b:8", "w:2,avoid=w");
    assert_refused("at most one", MU_PACK, 1, "a:8,b:8", "w:3,avoid=w");
    assert_refused("the hosts without GPUs have 2", MU_PACK, 1, "a:8:1,b:2", "w:3,avoid=gpu-hosts");
    assert_refused("in any arrangement: with scarcer roles placed first, \"y\" has room for 0 of "
                   "its 2 workers of 1 CPU, away from \"x\"; the job needs 3 of 8 CPUs",
                   MU_PACK, 1, "a:8", "x:1", "y:2,avoid=x");
}

static void what_no_greedy_pass_fits_is_searched_for(void **state) {
    assert_seats("b b a a a a", MU_PACK, 1, "a:4,b:2", "x:2,avoid=y", "y:4");
    assert_true(place(MU_PACK, 1, cluster("a:64:8", 99, "64:8"), "x:400,gpus=0.5", "y:600,gpus=0.4",
                      "z:1200,gpus=0.3"));
}

static void a_shortage_shows_its_sum(void **state) {
    assert_refused(
        "not enough CPUs: 2 replicas x (1 ps x 2.5 + 3 actor x 1) = 11 CPUs, but the hosts "
        "have 10",
        MU_PACK, 2, "a:5,b:5", "ps:1,cpus=2.5", "actor:3");
    assert_refused("= 4 CPUs, but the hosts with GPUs have 2", MU_PACK, 1, "a:2:4,b:8",
                   "w:4,gpus=1");
    assert_refused("the hosts have 0; declare them with gpus=G", MU_PACK, 1, "a:2", "w:1,gpus=1");
}

static void shares_too_large_to_go_together_are_counted(void **state) {
    const char *hosts = cluster("a:64:8", 99, "64:8");
    assert_true(place(MU_PACK, 1, hosts, "x:400,gpus=0.6", "y:400,gpus=0.7"));
    assert_refused(
        "801 workers need 0.6 GPU or more each, but a share comes from one device, which "
        "holds 1 of them (2 x 0.6 = 1.2 is too much), and 800 devices x 1 = 800; add",
        MU_PACK, 1, hosts, "x:401,gpus=0.6", "y:400,gpus=0.7");
    assert_true(place(MU_PACK, 2, hosts, "x:300,gpus=0.35", "y:300,gpus=0.4", "z:50,gpus=2"));
    assert_refused("1202 workers need 0.35 GPU or more each, but a share comes from one device, "
                   "which holds 2 of them (3 x 0.35 = 1.05 is too much), and 600 devices x 2 = "
                   "1200, with 200 more taken whole;",
                   MU_PACK, 2, hosts, "x:301,gpus=0.35", "y:300,gpus=0.4", "z:50,gpus=2");
}

/* The small shares go with neither of the large, but no sum says so. */
static void a_search_that_gives_up_says_so(void **state) {
    assert_refused("though one may exist", MU_PACK, 1, cluster("a:64:8", 99, "64:8"),
                   "x:200,gpus=0.7", "y:200,gpus=0.71", "z:801,gpus=0.35");
}

static void ten_thousand_workers_are_placed_in_any_shape(void **state) {
    for (mu_policy policy = MU_PACK; policy <= MU_SPREAD; policy++) {
        assert_true(place(policy, 1, cluster("a", 9999, "1"), "w:10000"));
        assert_true(place(policy, 10000, cluster("a:8:8", 1249, "8:8"), "w:1,gpus=1"));
        assert_true(place(policy, 100, cluster("a:32:2", 312, "32:2"), "x:20,gpus=0.25", "y:80"));
    }
}

static uint64_t digest_of(const char *hosts, const char *role, int replicas) {
    assert_true(place(MU_PACK, replicas, hosts, role));
    return mu_placement_digest(&placement);
}

static void the_digest_tells_plans_apart(void **state) {
    uint64_t digest = digest_of("a:2:2,b:2:2", "w:4,gpus=0.5", 1);
    assert_int_equal(digest, digest_of("a:2:2,b:2:2", "w:4,gpus=.50", 1));
    assert_int_not_equal(digest, digest_of("b:2:2,a:2:2", "w:4,gpus=0.5", 1));
    assert_int_not_equal(digest, digest_of("a:3:2,b:2:2", "w:4,gpus=0.5", 1));
    assert_int_not_equal(digest, digest_of("a:2:2,b:2:2", "w:4,gpus=0.4", 1));
    assert_int_not_equal(digest, digest_of("a:2:2,b:2:2", "v:4,gpus=0.5", 1));
    assert_int_not_equal(digest, digest_of("a:2:2,b:2:2", "w:2,gpus=0.5", 2));
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(eight_halves_are_two_on_each_of_four_devices),
        cmocka_unit_test(every_device_of_every_host_is_used),
        cmocka_unit_test(actors_leave_the_learners_their_cores_and_are_packed),
        cmocka_unit_test(a_device_holds_five_shares_of_0_18_and_the_81st_is_refused),
        cmocka_unit_test(shares_add_up_exactly),
        cmocka_unit_test(whole_devices_are_not_shared),
        cmocka_unit_test(pack_keeps_a_replica_on_few_hosts_and_devices),
        cmocka_unit_test(spread_evens_out_hosts_and_devices),
        cmocka_unit_test(a_role_keeps_off_what_it_avoids),
        cmocka_unit_test(what_no_greedy_pass_fits_is_searched_for),
        cmocka_unit_test(a_shortage_shows_its_sum),
        cmocka_unit_test(shares_too_large_to_go_together_are_counted),
        cmocka_unit_test(a_search_that_gives_up_says_so),
        cmocka_unit_test(ten_thousand_workers_are_placed_in_any_shape),
        cmocka_unit_test(the_digest_tells_plans_apart),
    };
    return cmocka_run_group_tests(tests, NULL, release);
}
