/* `muster run` with its store in Redis. */
#include "tests/cli/scratch.h"
#include "tests/redis/server.h"
#include "tests/support/check.h"

/* The first life has a short lease, and ends without giving it up. */
static void a_restarted_worker_joins_once_its_old_lease_has_run_out(void **state) {
    redis_start();
    struct command *job =
        command_run(0,
                    "MUSTER_STORE=%s muster run -n 1 --max-restarts 1 sh -c '[ -e died ] && exec "
                    "$WORKER; : >died; MUSTER_LIVENESS_TIMEOUT=2 exec $WORKER 0 -9'",
                    redis_url("", ""));
    assert_mentions(job, "; restart 1 of 1 ", 1);
    assert_mentions(job, "worker0 of 1\n", 1);
    assert_eventually(redis_is_empty());
    redis_finish();
}

static void launchers_of_several_hosts_meet_and_leave_no_keys(void **state) {
    redis_start();
    struct command *pair[2];
    for (int i = 0; i < 2; i++)
        pair[i] = command_start("MUSTER_STORE=%s muster run -H a:2,b:2 --host-rank %d -n 4 $WORKER",
                                redis_url("", ""), i);
    for (int i = 0; i < 2; i++)
        assert_mentions(command_finish(pair[i], 0), " of 4\n", 2);
    assert_eventually(redis_is_empty());
    redis_finish();
}

int main(void) {
    const struct CMUnitTest tests[] = {
        scratch_test(a_restarted_worker_joins_once_its_old_lease_has_run_out),
        scratch_test(launchers_of_several_hosts_meet_and_leave_no_keys),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
