/* Programs that know nothing of gRPC, run over it; and installations that lack the module. */
#include <string.h>

#include "tests/jobs/command.h"

#define OVER_GRPC "MUSTER_TRANSPORT=grpc "

/* Runs a job of two on a copy of the library, after `step` has been run in the copy's folder. */
#define WITH_A_COPY(step)                                                                          \
    "d=$(mktemp -d) && trap 'rm -r \"$d\"' EXIT && cp -P \"$MUSTER_BIN\"/../lib/libmuster.so* "    \
    "\"$d\" && (cd \"$d\" && " step ") && LD_LIBRARY_PATH=$d " OVER_GRPC                           \
    "muster run -n 2 -- hello"

static void the_topology_benchmark_runs_unchanged(void **state) {
    struct command *job =
        command_run(0, OVER_GRPC "muster run -n 5 -- muster-bench topology --shape ring");
    assert_int_equal(command_json(job, "pipes"), 5);
    job = command_run(0, OVER_GRPC "MUSTER_MAX_PIPES=2 muster run -n 5 -- muster-bench topology "
                                   "--shape dense --rounds 2");
    assert_int_equal(command_json(job, "calls"), 5 * 4 * 2);
    assert_true(command_json(job, "evictions") > 0);
}

static void the_benchmark_of_calls_names_the_transport(void **state) {
    command_await(command_run(0, OVER_GRPC "muster run -n 2 -- muster-bench calls --seconds 0.1 "
                                           "--measure latency"),
                  "\"transport\": \"grpc\"");
}

static void the_module_is_found_beside_a_library_that_has_moved(void **state) {
    command_run(0, WITH_A_COPY("cp \"$MUSTER_BIN\"/../lib/muster-grpc.so ."));
}

static void a_missing_or_broken_module_is_reported_with_the_remedy(void **state) {
    command_await(command_run(1, WITH_A_COPY("true")), "-DMUSTER_WITH_GRPC=ON");
    command_await(command_run(1, WITH_A_COPY("echo > muster-grpc.so")),
                  "the grpc module cannot be loaded");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        command_test(the_topology_benchmark_runs_unchanged),
        command_test(the_benchmark_of_calls_names_the_transport),
        command_test(the_module_is_found_beside_a_library_that_has_moved),
        command_test(a_missing_or_broken_module_is_reported_with_the_remedy),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
