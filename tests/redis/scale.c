/* A large job that meets in Redis. */
#include "tests/jobs/command.h"
#include "tests/redis/server.h"
#include "tests/support/check.h"

static struct command *run_ring(int workers) {
    return command_run(0,
                       "MUSTER_STORE=%s MUSTER_TRANSPORT=tcp exec muster run -n %d -- "
                       "muster-bench topology --shape ring",
                       redis_url("", ""), workers);
}

static void a_ring_of_1024_takes_no_more_operations_for_each_worker_than_one_of_16(void **state) {
    redis_start();
    struct command *small = run_ring(16), *large = run_ring(1024);
    print_message("%s", large->output);
    assert_int_equal(command_json(large, "calls"), 1024);
    assert_int_equal(command_json(large, "store_operations_peak"),
                     command_json(small, "store_operations_peak"));
    assert_eventually(redis_is_empty());
    redis_finish();
}

int main(void) {
    const struct CMUnitTest tests[] = {
        command_test(a_ring_of_1024_takes_no_more_operations_for_each_worker_than_one_of_16),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
