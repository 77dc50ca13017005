/* A look into a job of 1,024 processes. */
#include <signal.h>

#include "tests/inspect/runtime.h"

static void every_worker_of_a_large_ring_answers(void **state) {
    struct command *job = command_start("MUSTER_IDLE_TIMEOUT=none exec muster run -n 1024 -- "
                                        "muster-bench topology --shape ring --hold 3600");
    command_await(job, "holding");
    assert_string_equal(
        command_run(0, "muster status --timeout 2m | awk '$1 ~ /^[0-9]+$/ && $6 == 2' | wc -l")
            ->output,
        "1024\n");
    assert_string_equal(command_run(0, "muster graph --timeout 2m | grep -c -e ' -- '")->output,
                        "1024\n");
    command_signal(job, SIGTERM);
    command_finish(job, 128 + SIGTERM);
}

int main(void) {
    const struct CMUnitTest tests[] = {runtime_test(every_worker_of_a_large_ring_answers)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
