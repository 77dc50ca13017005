/* What a worker keeps of buffers and of ended peers is bounded. */
#include <errno.h>
#include <sys/mman.h>

#include "rpc/base/cache.h"
#include "rpc/core/memorial.h"
#include "tests/base/checks.h"

static void an_idle_cache_gives_large_blocks_back_to_the_system(void **state) {
    mu_agenda agenda;
    mu_cache cache;
    mu_agenda_init(&agenda, 0);
    mu_cache_init(&cache, &agenda);
    mu_block blocks[] = {mu_cache_take(&cache, 128 << 10), mu_cache_take(&cache, 512 << 10)};
    void *addresses[] = {blocks[0].bytes, blocks[1].bytes};
    mu_cache_give(&cache, &blocks[0]);
    mu_cache_give(&cache, &blocks[1]);
    while (cache.held) {
        agenda.now = mu_agenda_next_timer(&agenda);
        assert_true(agenda.now != MU_NEVER);
        mu_agenda_run_timers(&agenda);
    }
    for (int i = 0; i < 2; i++) {
        unsigned char resident;
        assert_int_equal(mincore(addresses[i], 1, &resident), -1);
        assert_int_equal(errno, ENOMEM); /* not mapped */
    }
    mu_cache_close(&cache);
}

static void the_memorial_keeps_the_latest_end_of_the_latest_names(void **state) {
    mu_memorial memorial = {0};
    for (uint64_t name = 1; name <= MU_MEMORIAL_SIZE + 10; name++) {
        mu_memorial_add(&memorial, (mu_epitaph){.name_hash = name, .sequence = 1});
        mu_memorial_add(&memorial, (mu_epitaph){.name_hash = name, .sequence = 2});
    }
    for (uint64_t name = 1; name <= MU_MEMORIAL_SIZE + 10; name++)
        assert_int_equal(mu_memorial_find(&memorial, name).sequence, name > 10 ? 2 : 0);
    mu_memorial_destroy(&memorial);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(an_idle_cache_gives_large_blocks_back_to_the_system),
        cmocka_unit_test(the_memorial_keeps_the_latest_end_of_the_latest_names),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
