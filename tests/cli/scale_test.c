/* Large jobs from a shell with the usual descriptor limit. */
#include "scratch.h"

#include <sys/resource.h>

static void needs_descriptors(rlim_t count) {
    struct rlimit limit;
    assert_return_code(getrlimit(RLIMIT_NOFILE, &limit), 0);
    if (limit.rlim_max < count)
        skip();
}

static void four_thousand_workers_run_at_once(void **state) {
    needs_descriptors(3 * 4096 + 64);
    struct command *run =
        command_start("ulimit -Sn 1024; exec muster run -n 4096 sh -c 'echo $$ >>pids; "
                      "echo rank $MUSTER_RANK; exec sleep 1000' >out");
    command_run(0,
                "until [ $(cat out | sort -u | wc -l) = 4096 ]; do kill -0 %d || exit; sleep 0.2; "
                "done 2>/dev/null",
                run->pid);
    command_signal(run, SIGTERM);
    command_finish(run, 128 + SIGTERM);
    assert_prints(0, "", "for p in $(cat pids); do [ ! -e /proc/$p ] || echo $p; done");
}

static void a_thousand_workers_join(void **state) {
    needs_descriptors(3 * 1024 + 64);
    assert_prints(0, "1024\n",
                  "ulimit -Sn 1024; MUSTER_LOG=error muster run -n 1024 $WORKER >out && "
                  "sort -u out | wc -l");
}

static void a_failure_or_a_signal_ends_the_starting(void **state) {
    needs_descriptors(3 * 4096 + 64);
    assert_mentions(command_run(5, "muster run -n 4096 sh -c 'echo $MUSTER_RANK.; exit 5'"),
                    "4095.", 0);
    assert_mentions(command_run(128 + SIGTERM, "muster run -n 4096 sh -c 'echo $MUSTER_RANK.; "
                                               "kill $PPID'"),
                    "4095.", 0);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        scratch_test(four_thousand_workers_run_at_once),
        scratch_test(a_thousand_workers_join),
        scratch_test(a_failure_or_a_signal_ends_the_starting),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
