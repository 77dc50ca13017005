#include "audit.h"

#include <stdlib.h>

enum {
    MOST_GPUS = 16
};

typedef struct usage {
    mu_amount cpus, gpus[MOST_GPUS];
    mu_role_set roles;
    int replica, workers, size; /* of the last replica seen here */
} usage;

void audit_resources(const mu_demand *demand, const mu_seat *seats, int count) {
    usage *used = test_calloc(demand->host_count, sizeof *used);
    for (const mu_seat *seat = seats; seat < seats + count; seat++) {
        usage *here = &used[seat->host - demand->hosts];
        here->cpus += seat->role->cpus;
        assert_true(demand->local || here->cpus <= (mu_amount)seat->host->slots * MU_WHOLE);
        int device = seat->first_device;
        for (mu_amount need = seat->role->gpus; need > 0; need -= MU_WHOLE, device++) {
            assert_true(device >= 0 && device < seat->host->gpu_count && device < MOST_GPUS);
            here->gpus[device] += need < MU_WHOLE ? need : MU_WHOLE;
            assert_true(here->gpus[device] <= MU_WHOLE);
        }
        assert_false(seat->role->avoids & here->roles);
        assert_false(seat->role->avoids_gpu_hosts && seat->host->gpu_count);
        here->roles |= (mu_role_set)1 << (seat->role - demand->roles);
    }
    test_free(used);
}

void audit_placement(const mu_demand *demand, const mu_placement *placement) {
    audit_resources(demand, placement->seats, placement->seat_count);
    usage *used = test_calloc(demand->host_count, sizeof *used);
    const mu_seat *seat = placement->seats;
    for (int replica = 0; replica < demand->replicas; replica++) {
        int rank = 0;
        for (mu_role *role = demand->roles; role < demand->roles + demand->role_count; role++) {
            for (int index = 0; index < role->count; index++, seat++) {
                assert_int_equal(seat->replica, replica);
                assert_ptr_equal(seat->role, role);
                assert_int_equal(seat->index, index);
                assert_int_equal(seat->rank, rank++);
                assert_int_equal(seat->device_count * seat->share, role->gpus);
                assert_true(!index || seat[-1].host <= seat->host); /* so, contiguous on each */
                usage *here = &used[seat->host - demand->hosts];
                if (!here->workers || here->replica != replica) {
                    assert_int_equal(here->workers, here->size);
                    *here = (usage){.replica = replica, .size = seat->local_size};
                }
                assert_int_equal(seat->local_rank, here->workers++);
                assert_int_equal(seat->local_size, here->size);
            }
        }
        assert_int_equal(placement->world_size, rank);
    }
    assert_int_equal(seat - placement->seats, placement->seat_count);
    for (int host = 0; host < demand->host_count; host++)
        assert_int_equal(used[host].workers, used[host].size);
    test_free(used);
}
