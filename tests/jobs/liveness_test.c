/* A large job that idles for longer than its liveness timeout. LIVENESS_WORKERS sets another size.
 */
#include <stdlib.h>
#include <string.h>

#include "command.h"

#define WORKERS 4096
#define LIVENESS_S 10
#define IDLE_S 15 /* a silent worker is found out within 1.25 timeouts */

static void idle_workers_are_not_declared_dead(void **state) {
    const char *size = getenv("LIVENESS_WORKERS");
    int workers = size ? (int)strtol(size, NULL, 10) : WORKERS;

    /* A death fails the worker that is expelled, and everybody's shutdown. */
    struct command *job = command_run(0,
                                      "MUSTER_LIVENESS_TIMEOUT=%d exec muster run -n %d -- "
                                      "muster-bench topology --shape ring --hold %d",
                                      LIVENESS_S, workers, IDLE_S);
    command_await(job, "holding\n");
    assert_null(strstr(job->output, "expelled"));
    assert_int_equal(command_json(job, "workers"), workers);
    assert_int_equal(command_json(job, "calls"), workers);
}

int main(void) {
    const struct CMUnitTest tests[] = {command_test(idle_workers_are_not_declared_dead)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
