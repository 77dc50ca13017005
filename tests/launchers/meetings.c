/* Two workers that are given no store find each other. Their variables are made up, and PyTorch's
 * TCPStore is a mock. */
#include <netinet/in.h>
#include <stdio.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

#include <muster/launcher.h>

#include "tests/launchers/environment.h"
#include "tests/launchers/torch_store.h"
#include "tests/support/socket.h"
#include "tests/support/suite.h"
#include "tests/support/task.h"

#define TORCHRUN "TORCHELASTIC_RUN_ID=none TORCHELASTIC_USE_AGENT_STORE=True "
#define ONE_HOST "LOCAL_WORLD_SIZE=2 "
#define STORE_KEY "/muster/default/store"

static int master, other; /* reserve MASTER_PORT, and the port that follows from it */
static muster_options options;
static muster_agent *agents[2];
static task *joins[2];

/* As socket_reserve(), but for this port; -1 if anybody has it. */
static int reserve_exactly(int port) {
    struct sockaddr_in address = {.sin_family = AF_INET,
                                  .sin_port = htons((uint16_t)port),
                                  .sin_addr.s_addr = htonl(INADDR_LOOPBACK)};
    int descriptor = socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0);
    require(descriptor >= 0);
    if (port > 65535 || bind(descriptor, (struct sockaddr *)&address, sizeof address) < 0) {
        close(descriptor);
        return -1;
    }
    require(setsockopt(descriptor, SOL_SOCKET, SO_REUSEADDR, &(int){1}, sizeof(int)) == 0);
    return descriptor;
}

static void reserve_ports(void) {
    for (;; close(master)) {
        master = socket_reserve();
        if ((other = reserve_exactly(socket_port(master) + 1013)) >= 0)
            return;
    }
}

static void release_ports(void) {
    close(master);
    close(other);
}

static void set_variables(int rank, const char *more) {
    environment_set("RANK=%d WORLD_SIZE=2 MASTER_ADDR=127.0.0.1 MASTER_PORT=%d %s", rank,
                    socket_port(master), more);
}

static void make_agents(const char *more) {
    for (int rank = 0; rank < 2; rank++) {
        set_variables(rank, more);
        assert_non_null(agents[rank] = muster_agent_new(&options));
    }
}

static void start_join(int rank) {
    joins[rank] = task_start(muster_join, agents[rank]);
}

static const char *url_of(int rank) {
    return muster_store_url(muster_agent_store(agents[rank]));
}

/* Starts the joins that have not begun. */
static void meet(void) {
    for (int rank = 0; rank < 2; rank++)
        if (!joins[rank])
            start_join(rank);
    for (int rank = 0; rank < 2; rank++) {
        assert_outcome(task_finish(joins[rank]), MUSTER_OK);
        joins[rank] = NULL;
        assert_int_equal(muster_rank(agents[rank]), rank);
        assert_int_equal(muster_role_index(agents[rank]), rank);
    }
    assert_string_equal(url_of(0), url_of(1));
    assert_fails(muster_call(agents[1], "worker0", "absent", NULL, NULL, NULL), MUSTER_NO_FUNCTION);
}

static void part(void) {
    task *shutdown = task_start(muster_shutdown, agents[0]);
    assert_ok(muster_shutdown(agents[1]));
    assert_outcome(task_finish(shutdown), MUSTER_OK);
    muster_agent_free(agents[0]);
    muster_agent_free(agents[1]);
}

/* Rank 1 has gone round at least once before rank 0 starts. */
static void meet_late(void) {
    int checks = torch_store_checks();
    start_join(1);
    assert_eventually(torch_store_checks() >= checks + 2);
    meet();
}

static void start_torch(void) {
    reserve_ports();
    torch_store_start(socket_port(master));
}

static void stop_torch(void) {
    torch_store_stop();
    release_ports();
}

static void rank_0_publishes_through_torchruns_store(void) {
    for (int one_host = 0; one_host < 2; one_host++) {
        start_torch();
        make_agents(one_host ? TORCHRUN ONE_HOST : TORCHRUN);
        meet_late();
        assert_non_null(strstr(torch_store_value(STORE_KEY), strrchr(url_of(1), ':')));
        part();
        stop_torch();
    }
}

static void meet_despite(const char *stale_url) {
    char value[128];
    snprintf(value, sizeof value, "id 1234\n%s\n", stale_url);
    torch_store_put(STORE_KEY, value);
    make_agents(TORCHRUN);
    meet_late();
    assert_string_not_equal(url_of(1), stale_url);
    part();
}

static void a_key_left_from_before_a_restart_misleads_nobody(void) {
    start_torch();
    meet_despite("nonsense");
    meet_despite(socket_url(socket_port(other)));
    assert_int_equal(listen(other, 8), 0);
    meet_despite(socket_url(socket_port(other)));
    muster_store_server *old = muster_store_server_start("tcp://127.0.0.1:0", NULL);
    assert_non_null(old);
    meet_despite(muster_store_server_url(old));
    muster_store_server_free(old);
    stop_torch();
}

static void a_join_that_times_out_says_where_it_looked(void) {
    start_torch();
    set_variables(1, TORCHRUN);
    muster_agent *agent = muster_agent_new(&(muster_options){.join_timeout = 0.05});
    assert_fails(muster_join(agent), MUSTER_TIMED_OUT, "kept by torchrun on 127.0.0.1:");
    muster_agent_free(agent);
    stop_torch();
}

static void master_port_stays_free_for_a_process_group(void) {
    reserve_ports();
    make_agents("");
    meet();
    assert_string_equal(url_of(1), socket_url(socket_port(other)));
    torch_store_start(socket_port(master));
    part();
    stop_torch();
}

static void workers_meet_if_a_process_group_starts_between_their_joins(void) {
    reserve_ports();
    make_agents("");
    start_join(0);
    muster_store *witness =
        muster_store_connect(&(muster_options){.store = socket_url(socket_port(other))});
    assert_non_null(witness);
    muster_store_free(witness);
    torch_store_start(socket_port(master));
    meet();
    part();
    stop_torch();
}

static void workers_meet_if_a_process_group_ends_between_their_joins(void) {
    for (int first = 0; first < 2; first++) {
        start_torch();
        make_agents("");
        int checks = torch_store_checks();
        start_join(first);
        assert_eventually(torch_store_checks() > checks);
        torch_store_stop();
        meet();
        part();
        release_ports();
    }
}

static void a_process_groups_store_leads_round_a_port_that_is_taken(void) {
    start_torch();
    muster_store_server *foreign = muster_store_server_start(
        socket_url(socket_port(other)), &(muster_options){.token = "another user's"});
    assert_non_null(foreign);
    make_agents("");
    meet_late();
    assert_string_not_equal(url_of(1), muster_store_server_url(foreign));
    part();

    torch_store_stop();
    set_variables(0, "");
    muster_agent *agent = muster_agent_new(NULL);
    assert_fails(muster_join(agent), MUSTER_DENIED, "follows from MASTER_PORT");
    muster_agent_free(agent);
    muster_store_server_free(foreign);
    release_ports();
}

static void a_silent_program_at_master_port_stops_nobody(void) {
    reserve_ports();
    assert_int_equal(listen(master, 64), 0);
    make_agents("");
    meet();
    part();
    release_ports();
}

static void slurm_tasks_meet_on_the_first_node(void) {
    int step = getpid() % 9001, reserved;
    while ((reserved = reserve_exactly(20000 + step)) < 0)
        step = (step + 1) % 9001;
    for (int rank = 0; rank < 2; rank++) {
        environment_set("SLURM_JOB_ID=9001 SLURM_STEP_ID=%d SLURM_PROCID=%d SLURM_NODEID=%d "
                        "SLURM_STEP_NUM_TASKS=2 SLURM_STEP_TASKS_PER_NODE=1(x2) "
                        "SLURM_STEP_NODELIST=127.0.0.[1-2]",
                        step, rank, rank);
        assert_non_null(agents[rank] = muster_agent_new(&options));
    }
    meet();
    assert_non_null(strstr(url_of(1), socket_url(20000 + step) + strlen("tcp")));
    part();
    close(reserved);
}

static void make_agents_of_one_host(void) {
    for (int rank = 0; rank < 2; rank++) {
        environment_set("OMPI_COMM_WORLD_RANK=%d OMPI_COMM_WORLD_SIZE=2 "
                        "OMPI_COMM_WORLD_LOCAL_SIZE=2 PMIX_NAMESPACE=test-%d",
                        rank, getpid());
        assert_non_null(agents[rank] = muster_agent_new(&options));
    }
}

static void a_job_on_one_host_stays_on_loopback(void) {
    make_agents_of_one_host();
    meet();
    const muster_store_server *server = muster_store_hosted(muster_agent_store(agents[0]));
    assert_non_null(strstr(muster_store_server_url(server), "tcp://127.0.0.1:"));
    assert_null(muster_store_hosted(muster_agent_store(agents[1])));
    part();
}

static void programs_that_are_not_workers_meet_too(void) {
    start_torch();
    muster_store *stores[2];
    for (int rank = 0; rank < 2; rank++) {
        set_variables(rank, TORCHRUN "MUSTER_RANK=7");
        assert_non_null(stores[rank] = muster_launcher_meet(NULL));
    }
    assert_string_equal(muster_store_url(stores[1]),
                        muster_store_server_url(muster_store_hosted(stores[0])));
    assert_ok(muster_store_set(stores[1], "plan", "x", 1));
    assert_ok(muster_store_wait(stores[0], "plan", MUSTER_NO_WAIT, NULL));
    muster_store_free(stores[1]);
    muster_store_free(stores[0]);
    stop_torch();
}

#ifdef WITH_TLS
#include "tests/tls/certificates.h"

static void meet_under_tls(void) {
    meet();
    assert_non_null(strstr(url_of(1), "grpcs://"));
    part();
}

static void every_way_to_meet_keeps_to_tls(void) {
    options = (muster_options){TLS_AS("worker"), .tls_mutual = MUSTER_ON};
    make_agents_of_one_host();
    meet_under_tls();
    reserve_ports();
    make_agents("");
    meet_under_tls();
    torch_store_start(socket_port(master));
    make_agents(TORCHRUN);
    meet_under_tls();
    stop_torch();
}
#define TLS_TESTS , GRPC_TEST(every_way_to_meet_keeps_to_tls)
#else
#define TLS_TESTS
#endif

SUITE(TEST(rank_0_publishes_through_torchruns_store),
      TEST(a_key_left_from_before_a_restart_misleads_nobody),
      TEST(a_join_that_times_out_says_where_it_looked),
      TEST(master_port_stays_free_for_a_process_group),
      TEST(workers_meet_if_a_process_group_starts_between_their_joins),
      TEST(workers_meet_if_a_process_group_ends_between_their_joins),
      TEST(a_process_groups_store_leads_round_a_port_that_is_taken),
      TEST(a_silent_program_at_master_port_stops_nobody), TEST(slurm_tasks_meet_on_the_first_node),
      TEST(a_job_on_one_host_stays_on_loopback),
      TEST(programs_that_are_not_workers_meet_too) TLS_TESTS)
