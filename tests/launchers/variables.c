/* What an agent makes of each launcher's variables. Nothing here dials. */
#include <string.h>

#include "rpc/launcher/launcher.h"
#include "rpc/launcher/slurm.h"
#include "rpc/launcher/venue.h"
#include "tests/launchers/environment.h"
#include "tests/support/check.h"

#define TORCHRUN                                                                                   \
    "RANK=5 WORLD_SIZE=8 LOCAL_RANK=1 LOCAL_WORLD_SIZE=4 TORCHELASTIC_RUN_ID=exp "                 \
    "ROLE_NAME=default ROLE_RANK=5 TORCHELASTIC_USE_AGENT_STORE=True " MASTER
#define OPEN_MPI                                                                                   \
    "OMPI_COMM_WORLD_RANK=2 OMPI_COMM_WORLD_SIZE=4 OMPI_COMM_WORLD_LOCAL_RANK=0 "                  \
    "OMPI_COMM_WORLD_LOCAL_SIZE=2 PMIX_NAMESPACE=prterun-a-7@1 "
#define MPICH "PMI_RANK=4 PMI_SIZE=6 MPI_LOCALRANKID=1 MPI_LOCALNRANKS=3 "
#define SBATCH "SLURM_JOB_ID=12 SLURM_PROCID=0 SLURM_NTASKS=7 SLURM_JOB_NODELIST=m,n[01-03,8] "
#define SRUN                                                                                       \
    SBATCH "SLURM_PROCID=6 SLURM_STEP_ID=3 SLURM_STEP_NUM_TASKS=7 SLURM_LOCALID=0 SLURM_NODEID=3 " \
           "SLURM_STEP_TASKS_PER_NODE=2(x3),1 SLURM_STEP_NODELIST=n[01-03,8] "
#define MASTER "MASTER_ADDR=head MASTER_PORT=29500 "

static mu_settings settings;

static muster_status read_with(const char *variables, const muster_options *options) {
    mu_error error;
    environment_set("%s", variables);
    if (mu_settings_read_with(&settings, options, MU_SETTINGS_AGENT, mu_venue_of_workers, &error))
        return mu_report(&error);
    return MUSTER_OK;
}

#define assert_identity(variables, its_rank, size, its_local_rank, its_job)                        \
    do {                                                                                           \
        assert_ok(read_with(variables, NULL));                                                     \
        assert_int_equal(settings.rank, its_rank);                                                 \
        assert_int_equal(settings.world_size, size);                                               \
        assert_int_equal(settings.local_rank, its_local_rank);                                     \
        assert_string_equal(settings.job, its_job);                                                \
    } while (0)

#define assert_meeting(variables, its_host, its_port, its_master_port)                             \
    do {                                                                                           \
        assert_ok(read_with(variables, NULL));                                                     \
        assert_int_equal(settings.store.scheme, MU_URL_TCP);                                       \
        assert_string_equal(settings.store.endpoint.host, its_host);                               \
        assert_int_equal(settings.store.endpoint.port, its_port);                                  \
        assert_int_equal(settings.venue.master_port, its_master_port);                             \
    } while (0)

#define assert_refused(variables, ...)                                                             \
    assert_fails(read_with(variables, NULL), MUSTER_INVALID, __VA_ARGS__)

static void each_launcher_gives_rank_size_and_job(void **state) {
    assert_identity(TORCHRUN, 5, 8, 1, "exp");
    assert_identity(TORCHRUN "TORCHELASTIC_RUN_ID=none", 5, 8, 1, "default");
    assert_identity(OPEN_MPI MASTER, 2, 4, 0, "prterun-a-7@1");
    assert_identity(MPICH MASTER, 4, 6, 1, "default");
    assert_identity(SRUN, 6, 7, 0, "12.3");
    assert_identity("RANK=1 WORLD_SIZE=3 " MASTER, 1, 3, -1, "default");
    assert_identity("PMI_ID=1 PMI_PORT=a:1 MUSTER_WORLD_SIZE=2 " MASTER, 1, 2, -1, "default");
}

static void a_batch_script_or_an_allocations_shell_is_a_job_of_one(void **state) {
    assert_identity(SBATCH MASTER "WORLD_SIZE=7", 0, 1, 0, "default");
    assert_int_equal(settings.store.scheme, MU_URL_NONE);
    assert_identity(SRUN "SLURM_STEP_ID=4294967290", 0, 1, 0, "default");
    assert_identity("RANK=0 WORLD_SIZE=1 " MASTER, 0, 1, 0, "default");
    assert_int_equal(settings.store.scheme, MU_URL_NONE);
}

static void musters_own_variables_and_options_win(void **state) {
    assert_identity(SRUN "MUSTER_RANK=1 MUSTER_JOB=mine MUSTER_LOCAL_RANK=9", 1, 7, 9, "mine");
    assert_identity(TORCHRUN "MUSTER_WORLD_SIZE=1", 0, 1, 0, "default");
    assert_identity(MPICH "MUSTER_STORE=tcp://a:1", 4, 6, 1, "default");
    assert_meeting(TORCHRUN "MUSTER_STORE=tcp://a:1", "a", 1, 0);
    assert_ok(read_with(SRUN, &(muster_options){.rank = MUSTER_SET(0), .job = "own"}));
    assert_int_equal(settings.rank, 0);
    assert_string_equal(settings.job, "own");
}

static void a_launcher_of_some_other_job_is_ignored(void **state) {
    assert_identity(OPEN_MPI "MUSTER_STORE=tcp://a:1 MUSTER_WORLD_SIZE=8", -1, 8, -1, "default");
    assert_identity(OPEN_MPI "MUSTER_STORE=tcp://a:1 MUSTER_ELASTIC=on", -1, 0, -1, "default");
    assert_identity("RANK=x WORLD_SIZE=y MUSTER_STORE=tcp://a:1 MUSTER_RANK=1 MUSTER_WORLD_SIZE=2",
                    1, 2, -1, "default");
}

static void launchers_in_a_slurm_step_win_over_it(void **state) {
    assert_identity(SRUN TORCHRUN, 5, 8, 1, "exp");
    assert_identity(SRUN OPEN_MPI, 2, 4, 0, "prterun-a-7@1");
    assert_identity(SRUN MPICH, 4, 6, 1, "default");
}

static void variables_that_only_repeat_a_launcher_do_not_hide_it(void **state) {
    assert_identity(SRUN "RANK=6 WORLD_SIZE=7", 6, 7, 0, "12.3");
    assert_identity(SRUN "PMI_RANK=6 PMI_SIZE=7", 6, 7, 0, "12.3");
}

static void the_address_is_master_addr_else_the_first_node(void **state) {
    assert_meeting(TORCHRUN, "head", 0, 29500);
    assert_meeting(TORCHRUN "TORCHELASTIC_USE_AGENT_STORE=False", "head", 30513, 29500);
    assert_meeting(MPICH MASTER "MASTER_ADDR=::1 MASTER_PORT=65000", "::1", 63987, 65000);
    assert_meeting("MUSTER_RANK=1 MUSTER_WORLD_SIZE=2 " MASTER, "head", 30513, 29500);
    assert_meeting(SRUN MASTER, "head", 30513, 29500);
    assert_meeting(SRUN "MASTER_PORT=29500", "n01", 30513, 29500);
    assert_meeting(SRUN, "n01", 20000 + 12 * 97 + 3, 0);
    assert_meeting(SRUN "MASTER_ADDR=head", "head", 20000 + 12 * 97 + 3, 0);
}

static void the_master_option_stands_for_master_addr_and_master_port(void **state) {
    assert_meeting(MPICH MASTER "MUSTER_MASTER=[::1]:4000", "::1", 5013, 4000);
    assert_meeting(MPICH "MPI_LOCALNRANKS=6 MUSTER_MASTER=a:4000", "a", 5013, 4000);
    assert_meeting(TORCHRUN "MUSTER_MASTER=head:29500", "head", 0, 29500);
    assert_meeting(TORCHRUN "MUSTER_MASTER=head:4000", "head", 5013, 4000);
    assert_meeting(MPICH "MUSTER_MASTER=a:4000 MUSTER_STORE=tcp://b:1", "b", 1, 0);
    assert_refused("MUSTER_MASTER=head", "MUSTER_MASTER", "has no port");
}

static void elastic_auto_is_on_only_where_nobody_gives_a_size(void **state) {
#define AUTO "MUSTER_ELASTIC=auto "
    assert_identity(AUTO MASTER "MUSTER_RANK=3", 3, 0, -1, "default");
    assert_identity(AUTO "MUSTER_MASTER=a:1", -1, 0, -1, "default");
    assert_identity(AUTO "MUSTER_STORE=tcp://a:1", -1, 0, -1, "default");
    assert_identity(AUTO "MUSTER_STORE=tcp://a:1 MUSTER_WORLD_SIZE=2", -1, 2, -1, "default");
    assert_identity(AUTO TORCHRUN, 5, 8, 1, "exp");
    assert_identity(AUTO MASTER "RANK=0 WORLD_SIZE=1", 0, 1, 0, "default");
    assert_identity(AUTO, 0, 1, 0, "default");
}

static void open_mpi_in_an_allocation_meets_on_its_first_node_whatever_the_step(void **state) {
    assert_ok(read_with(SBATCH OPEN_MPI, NULL));
    int port = settings.store.endpoint.port;
    assert_meeting(SRUN OPEN_MPI, "m", port, 0);
}

static void jobs_on_one_host_each_have_a_file_of_their_own(void **state) {
#define ONE_HOST OPEN_MPI "OMPI_COMM_WORLD_LOCAL_SIZE=4 "
    static const char *const others[] = {
        ONE_HOST "PMIX_NAMESPACE=other", ONE_HOST "PMIX_SERVER_TMPDIR=/other",
        ONE_HOST "MUSTER_JOB=other", MPICH "MPI_LOCALNRANKS=6", SRUN "SLURM_STEP_NUM_NODES=1"};
    static mu_url first;
    assert_ok(read_with(ONE_HOST, NULL));
    first = settings.store;
    assert_ok(read_with(ONE_HOST "OMPI_COMM_WORLD_RANK=0 MASTER_PORT=1", NULL));
    assert_string_equal(settings.store.path, first.path);
    for (size_t i = 0; i < countof(others); i++) {
        assert_ok(read_with(others[i], NULL));
        assert_int_equal(settings.store.scheme, MU_URL_FILE);
        assert_string_not_equal(settings.store.path, first.path);
    }
}

static void what_cannot_meet_is_refused_at_once(void **state) {
    assert_refused(OPEN_MPI, "openmpi", "4 processes, on several hosts", "MASTER_ADDR");
    assert_refused("RANK=0 WORLD_SIZE=2", "perhaps on several hosts", "MUSTER_STORE");
    assert_refused(MPICH "MASTER_ADDR=head", "set MASTER_PORT");
    assert_refused("PMI_ID=1 PMI_PORT=a:1", "no size", "MUSTER_WORLD_SIZE");
    assert_refused(SRUN "SLURM_PROCID=0 SLURMD_NODENAME=n02", "rank 0 runs on n02", "n01");
    assert_refused("MUSTER_WORLD_SIZE=2", "no store to meet at");
}

static void a_bad_variable_is_named(void **state) {
    assert_refused(TORCHRUN "RANK=8", "RANK: \"8\"", "from 0 to 7");
    assert_refused(MPICH "PMI_SIZE=0", "PMI_SIZE: \"0\"");
    assert_refused(TORCHRUN "MASTER_PORT=http", "MASTER_PORT: \"http\"");
    assert_refused(TORCHRUN "MASTER_ADDR=head:1", "put that in MASTER_PORT");
    assert_refused(TORCHRUN "MASTER_ADDR=tcp://head/", "MASTER_ADDR");
    assert_refused(SRUN "SLURM_STEP_NODELIST=n[1-", "SLURM_STEP_NODELIST: \"n[1-\"");
    assert_refused("MUSTER_REPLICA=-1", "MUSTER_REPLICA");
}

static void the_first_host_of_every_form_of_node_list_is_found(void **state) {
    static const char *const good[][2] = {{"alpha", "alpha"},
                                          {"alpha,beta", "alpha"},
                                          {"n[01-03,8]", "n01"},
                                          {"n[8,01-03]", "n8"},
                                          {"gpu7,n[08-10]", "gpu7"},
                                          {"r[1-2]c[0-1],x", "r1c0"},
                                          {"n[007]-ib.lan,m", "n007-ib.lan"},
                                          {"a-b-[10-12] c", "a-b-10"},
                                          {"10.0.0.[5-9]", "10.0.0.5"},
                                          {"[1-2]x", "1x"}};
    static const char *const bad[] = {"",   ",a",   "n[",    "n[]",     "n[1",
                                      "n]", "n[a]", "n[-1]", "n[1[2]]", "a-name-that-is-too-long"};
    char host[16];
    for (size_t i = 0; i < countof(good); i++) {
        assert_true(mu_slurm_first_host(good[i][0], host, sizeof host));
        assert_string_equal(host, good[i][1]);
    }
    for (size_t i = 0; i < countof(bad); i++)
        assert_false(mu_slurm_first_host(bad[i], host, sizeof host));
}

static void task_counts_are_expanded(void **state) {
    static const int counts[] = {2, 2, 2, 1, 16, 16, 0};
    for (int node = 0; node < (int)countof(counts); node++)
        assert_int_equal(mu_slurm_tasks_on_node("2(x3),1,16(x2)", node), counts[node]);
    assert_int_equal(mu_slurm_tasks_on_node("2(x3", 0), 0);
    assert_int_equal(mu_slurm_tasks_on_node("", 0), 0);
}

static void assert_place(const muster_options *options, const char *role, int index, int local_rank,
                         int replica) {
    muster_agent *agent = muster_agent_new(options);
    assert_non_null(agent);
    assert_string_equal(muster_role(agent), role);
    assert_int_equal(muster_role_index(agent), index);
    assert_int_equal(muster_local_rank(agent), local_rank);
    assert_int_equal(muster_replica(agent), replica);
    muster_agent_free(agent);
}

static void a_worker_knows_its_place(void **state) {
    environment_set(TORCHRUN "ROLE_NAME=trainer ROLE_RANK=3");
    assert_place(NULL, "trainer", 3, 1, 0);
    environment_set(TORCHRUN "ROLE_NAME=trainer MUSTER_ROLE=actor MUSTER_ROLE_INDEX=7 "
                             "MUSTER_LOCAL_RANK=2 MUSTER_REPLICA=4");
    assert_place(NULL, "actor", 7, 2, 4);
    assert_place(&(muster_options){.role = "critic",
                                   .role_index = MUSTER_SET(0),
                                   .local_rank = MUSTER_SET(0),
                                   .replica = MUSTER_SET(0)},
                 "critic", 0, 0, 0);
}

static void a_program_can_ask_what_the_launcher_says(void **state) {
    muster_launcher launcher;
    environment_set(SRUN "MUSTER_RANK=1 MUSTER_JOB=mine");
    assert_ok(muster_launcher_read(&launcher));
    assert_string_equal(launcher.name, "slurm");
    assert_string_equal(launcher.job, "12.3");
    assert_int_equal(launcher.rank, 6);
    assert_int_equal(launcher.local_size, 1);
    environment_set(SBATCH);
    assert_ok(muster_launcher_read(&launcher));
    assert_null(launcher.name);
    assert_int_equal(launcher.size, 1);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(each_launcher_gives_rank_size_and_job),
        cmocka_unit_test(a_batch_script_or_an_allocations_shell_is_a_job_of_one),
        cmocka_unit_test(musters_own_variables_and_options_win),
        cmocka_unit_test(a_launcher_of_some_other_job_is_ignored),
        cmocka_unit_test(launchers_in_a_slurm_step_win_over_it),
        cmocka_unit_test(variables_that_only_repeat_a_launcher_do_not_hide_it),
        cmocka_unit_test(the_address_is_master_addr_else_the_first_node),
        cmocka_unit_test(the_master_option_stands_for_master_addr_and_master_port),
        cmocka_unit_test(elastic_auto_is_on_only_where_nobody_gives_a_size),
        cmocka_unit_test(open_mpi_in_an_allocation_meets_on_its_first_node_whatever_the_step),
        cmocka_unit_test(jobs_on_one_host_each_have_a_file_of_their_own),
        cmocka_unit_test(what_cannot_meet_is_refused_at_once),
        cmocka_unit_test(a_bad_variable_is_named),
        cmocka_unit_test(the_first_host_of_every_form_of_node_list_is_found),
        cmocka_unit_test(task_counts_are_expanded),
        cmocka_unit_test(a_worker_knows_its_place),
        cmocka_unit_test(a_program_can_ask_what_the_launcher_says),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
