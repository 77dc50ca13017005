/* Jobs under the real mpirun of Open MPI and of MPICH, on this host. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "tests/jobs/command.h"

/* Open MPI's runs race to make and to remove the directory that they share, so each has its own. */
#define FUNCTIONS                                                                                  \
    "unset MASTER_ADDR MASTER_PORT; "                                                              \
    "openmpi() { d=$(mktemp -d); TMPDIR=$d " OPEN_MPI " \"$@\"; s=$?; rm -rf $d; return $s; }; "   \
    "mpich() { " MPICH " \"$@\"; }; "
#define OPEN_MPI                                                                                   \
    "mpirun.openmpi --allow-run-as-root --oversubscribe --bind-to none --stdin none "              \
    "--mca oob_tcp_if_include lo"
#define MPICH MPICH_RUN " -launcher fork -localhost 127.0.0.1"

static const char *const launchers[] = {"openmpi", "mpich"};

static void assert_job(struct command *job, const char *launcher, int size) {
    for (int rank = 0; rank < size; rank++) {
        char line[128];
        snprintf(line, sizeof line, "%s: rank %d of %d, local rank %d, worker %d, store tcp://127.",
                 launcher, rank, size, rank, rank);
        command_await(job, line);
    }
}

static void a_job_needs_no_setting(void **state) {
    for (int i = 0; i < 2; i++)
        assert_job(command_run(0, FUNCTIONS "%s -n 4 " WORKER, launchers[i]), launchers[i], 4);
}

static void a_job_may_start_through_scripts(void **state) {
    for (int i = 0; i < 2; i++)
        assert_job(
            command_run(0, FUNCTIONS "%s -n 2 sh -c '(" WORKER "; true); true'", launchers[i]),
            launchers[i], 2);
}

/* The first job's rank 0 waits for its rank 1 while the second job runs. */
static void jobs_side_by_side_do_not_meet(void **state) {
    for (int i = 0; i < 2; i++) {
        char gate[] = "/tmp/muster-gate-XXXXXX";
        assert_return_code(close(mkstemp(gate)), 0);
        struct command *first = command_start(
            FUNCTIONS "%s -n 1 sh -c 'echo started; exec " WORKER "'"
                      " : -n 1 sh -c 'while [ -e %s ]; do sleep 0.02; done; exec " WORKER "'",
            launchers[i], gate);
        command_await(first, "started");
        assert_job(command_run(0, FUNCTIONS "%s -n 2 " WORKER, launchers[i]), launchers[i], 2);
        assert_return_code(unlink(gate), 0);
        assert_job(command_finish(first, 0), launchers[i], 2);
    }
}

static void the_innermost_launcher_wins(void **state) {
    assert_job(command_run(0, FUNCTIONS "openmpi -n 2 " MPICH " -n 3 " WORKER), "mpich", 3);
    assert_job(command_run(0, FUNCTIONS "export RANK=0 WORLD_SIZE=9 TORCHELASTIC_RUN_ID=outer "
                                        "PMI_RANK=0 PMI_SIZE=5; openmpi -n 3 " WORKER),
               "openmpi", 3);
}

static void a_store_that_is_given_is_used(void **state) {
    for (int i = 0; i < 2; i++) {
        const char *url = command_store();
        struct command *job =
            command_run(0, FUNCTIONS "export MUSTER_STORE=%s MUSTER_STORE_HOST=no; %s -n 2 " WORKER,
                        url, launchers[i]);
        assert_job(job, launchers[i], 2);
        command_await(job, url);
    }
}

static void several_hosts_with_no_address_fail_at_once(void **state) {
    struct command *job =
        command_run(0, FUNCTIONS "mpich -hosts 127.0.0.1,127.0.0.2 -n 2 sh -c '! " WORKER "'");
    command_await(job, "started 2 processes, on several hosts");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        command_test(a_job_needs_no_setting),
        command_test(a_job_may_start_through_scripts),
        command_test(jobs_side_by_side_do_not_meet),
        command_test(the_innermost_launcher_wins),
        command_test(a_store_that_is_given_is_used),
        command_test(several_hosts_with_no_address_fail_at_once),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
