#include "tests/network/remote.h"

#include <sys/prctl.h>
#include <sys/socket.h>

#include "tests/network/network.h"
#include "tests/support/support.h"

/* A worker is a fork of the test, so a function has the same address in both. */
typedef struct order {
    remote_step step; /* NULL to end */
    char route[128];
} order;

typedef struct report {
    outcome result;
    muster_counters counters;
} report;

static struct {
    child process; /* zeroed once it has ended */
    report latest;
} remotes[16];
static int world_size;

static void set_variables(const char *variables) {
    char name[64], value[128];
    for (int length; sscanf(variables, " %63[^=]=%127s%n", name, value, &length) == 2;
         variables += length)
        setenv(name, value, 1);
}

static _Noreturn void obey(int channel, int rank) {
    muster_options options = {.rank = MUSTER_SET(rank)};
    if (!getenv("MUSTER_ELASTIC"))
        options.world_size = world_size;
    log_capture(&options, rank);
    muster_agent *agent = muster_agent_new(&options);
    require(agent);
    services_register(agent);
    for (order next; read(channel, &next, sizeof next) == sizeof next && next.step;) {
        report done = {.result = outcome_of(next.step(agent, next.route))};
        muster_counters_read(agent, &done.counters);
        require(write(channel, &done, sizeof done) == sizeof done);
    }
    muster_agent_free(agent);
    exit(0);
}

void remote_start(const char *variables, const char *const *placements) {
    for (world_size = 0; placements[world_size];)
        world_size++;
    assert_in_range(world_size, 1, countof(remotes));
    fflush(NULL);
    for (int rank = 0; rank < world_size; rank++) {
        int ends[2];
        assert_int_equal(socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends), 0);
        pid_t pid = fork();
        assert_true(pid >= 0);
        if (pid == 0) {
            prctl(PR_SET_PDEATHSIG, SIGKILL);
            char host[16];
            require(sscanf(placements[rank], "%15s", host) == 1);
            host_enter(host);
            set_variables(variables);
            set_variables(placements[rank] + strlen(host));
            obey(ends[1], rank);
        }
        close(ends[1]);
        remotes[rank].process = (child){.pid = pid, .channel = ends[0]};
    }
}

static void run_on_all(remote_step step, muster_status expected, const char *phrase) {
    for (int rank = 0; rank < world_size; rank++)
        if (remotes[rank].process.pid)
            remote_begin(rank, step, "");
    for (int rank = 0; rank < world_size; rank++)
        if (remotes[rank].process.pid)
            assert_outcome(remote_await(rank), expected, phrase);
}

void remote_start_job(const char *variables, const char *const *placements) {
    remote_start(variables, placements);
    run_on_all(step_join, MUSTER_OK, NULL);
}

void remote_begin(int rank, remote_step step, const char *route) {
    order next = {.step = step};
    snprintf(next.route, sizeof next.route, "%s", route);
    assert_int_equal(send(remotes[rank].process.channel, &next, sizeof next, MSG_NOSIGNAL),
                     sizeof next);
}

outcome remote_await(int rank) {
    report *latest = &remotes[rank].latest;
    if (!socket_wait(remotes[rank].process.channel))
        fail_msg("%s hangs", name_of(rank));
    assert_int_equal(read(remotes[rank].process.channel, latest, sizeof *latest), sizeof *latest);
    if (latest->result.status != MUSTER_OK)
        fprintf(stderr, "  %s got %s: %s\n", name_of(rank),
                muster_status_name(latest->result.status), latest->result.message);
    return latest->result;
}

outcome remote_do(int rank, remote_step step, const char *route) {
    remote_begin(rank, step, route);
    return remote_await(rank);
}

muster_counters remote_counters(int rank) {
    return remotes[rank].latest.counters;
}

void remote_end(int rank) {
    remote_begin(rank, NULL, "");
    assert_int_equal(child_wait(remotes[rank].process), 0);
    remotes[rank].process = (child){0};
}

void remote_finish_job(muster_status expected, const char *phrase) {
    run_on_all(step_shutdown, expected, phrase);
    for (int rank = world_size - 1; rank >= 0; rank--)
        if (remotes[rank].process.pid)
            remote_end(rank);
}

muster_status step_join(muster_agent *agent, const char *unused) {
    return muster_join(agent);
}

muster_status step_meet(muster_agent *agent, const char *unused) {
    return meet(agent);
}

muster_status step_shutdown(muster_agent *agent, const char *unused) {
    return muster_shutdown(agent);
}

muster_status step_call(muster_agent *agent, const char *route) {
    char worker[128], function[128];
    require(sscanf(route, "%127[^/]/%127s", worker, function) == 2);
    return call(agent, worker, function, "");
}

muster_status step_exchange(muster_agent *agent, const char *worker) {
    unsigned seed = (unsigned)muster_rank(agent);
    void *bytes = pattern_new(MIB, seed);
    muster_message *result;
    muster_status status = muster_call(agent, worker, "echo", TENSOR(bytes, MIB), NULL, &result);
    require(!result || (result->tensor_count == 1 && result->tensors[0].size == MIB &&
                        pattern_matches(result->tensors[0].data, MIB, seed)));
    muster_result_free(result);
    free(bytes);
    return status;
}
