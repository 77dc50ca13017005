/* When pipes open and close, and the counters that tell. */
#include <errno.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/syscall.h>

#include "tests/support/support.h"

/* Gives what the costliest worker spent on the store. */
static muster_counters run_quiet_job(int size) {
    job_options.world_size = size;
    for (int rank = 0; rank < size; rank++)
        job_add(rank);
    job_join();
    job_run(meet, MUSTER_OK, NULL);
    job_run(muster_shutdown, MUSTER_OK, NULL);
    muster_counters costliest = {0};
    for (int rank = 0; rank < size; rank++) {
        muster_counters spent = counters(rank);
        assert_int_equal(spent.pipes_peak + spent.pipes_dialled + spent.bytes_sent, 0);
        if (spent.store_bytes > costliest.store_bytes)
            costliest = spent;
    }
    job_abandon();
    return costliest;
}

static void join_barrier_and_shutdown_open_no_pipe_and_cost_the_same_at_any_size(void) {
    job_open(OPTIONS(.job = "small"));
    muster_counters small = run_quiet_job(4);
    job_options.job = "large";
    muster_counters large = run_quiet_job(48);
    assert_in_range(small.store_operations, 4, 8);
    assert_int_equal(large.store_operations, small.store_operations);
    assert_in_range(large.store_bytes, small.store_bytes, small.store_bytes + 32);
}

static void make_the_first_call(int index) {
    require_ok(call(worker(index % 2), name_of(1 - index % 2), "echo", ""));
}

static void crossed_first_calls_settle_on_one_pipe(void) {
    job_open(OPTIONS(.world_size = 2));
    for (int round = 0; round < 5; round++) {
        job_add(0);
        job_add(1);
        job_join();
        in_parallel(128, make_the_first_call);
        assert_int_equal(counters(0).pipes_dialled + counters(1).pipes_dialled, 1);
        for (int i = 0; i < 2; i++) {
            assert_int_equal(counters(i).pipes_peak, 1);
            assert_int_equal(counters(i).pipes_dialled + counters(i).pipes_accepted, 1);
        }
        job_finish(MUSTER_OK, NULL);
    }
}

static void counters_tell_what_happened(void) {
    job_start(OPTIONS(.world_size = 3));
    static char data[100000];
    assert_ok(muster_call(worker(0), "worker1", "name", TENSOR(data, sizeof data), NULL, NULL));
    uint64_t store_operations = counters(0).store_operations;
    assert_ok(call(worker(0), "worker1", "echo", ""));
    assert_fails(call(worker(0), "worker1", "absent", ""), MUSTER_NO_FUNCTION);
    assert_ok(call(worker(1), "worker0", "echo", ""));

    muster_counters dialler = counters(0), acceptor = counters(1);
    assert_int_equal(dialler.store_operations, store_operations);
    assert_int_equal(dialler.calls_started, 3);
    assert_int_equal(dialler.calls_failed, 1);
    assert_int_equal(dialler.requests_served, 1);
    assert_int_equal(acceptor.requests_served, 2);
    assert_true(dialler.pipes_dialled == 1 && dialler.pipes_accepted == 0);
    assert_true(acceptor.pipes_dialled == 0 && acceptor.pipes_accepted == 1);
    assert_true(dialler.pipes_open == 1 && acceptor.pipes_open == 1);
    assert_true(dialler.pipes_shm == over_shm() && acceptor.pipes_shm == over_shm());
    assert_in_range(dialler.bytes_sent, sizeof data, sizeof data + 2000);
    assert_in_range(acceptor.bytes_received, sizeof data, sizeof data + 2000);
    assert_in_range(dialler.bytes_received, 1, 2000);
    assert_in_range(dialler.threads, 1, 6);
    assert_int_equal(counters(2).pipes_peak, 0);

    job_run(muster_shutdown, MUSTER_OK, NULL);
    assert_int_equal(counters(0).calls_started, 3);
    assert_eventually(counters(0).pipes_open == 0);
    assert_int_equal(counters(0).pipes_broken + counters(1).pipes_broken, 0);
    job_abandon();
}

enum {
    CROWD = 6
};

/* Nearly every call dials, which over gRPC costs many times more. */
#define ROUNDS (over_grpc() ? 8 : 120)

static int received[CROWD][CROWD];

static void check_order(muster_request *request, void *context) {
    const int *step = muster_request_message(request)->body;
    require(received[muster_rank(muster_request_agent(request))][step[0]]++ == step[1]);
}

static void call_all_in_order(int rank) {
    for (int round = 0; round < ROUNDS; round++)
        for (int step = 1; step < CROWD; step++) {
            muster_message message = {.body = (int[]){rank, round}, .body_size = 2 * sizeof(int)};
            const char *target = name_of((rank + step) % CROWD);
            if ((round + step) % 4)
                require_ok(muster_call_one_way(worker(rank), target, "order", &message, NULL));
            else
                require_ok(muster_call(worker(rank), target, "order", &message, NULL, NULL));
        }
}

static void evictions_lose_no_call_and_keep_the_order(void) {
    job_start(OPTIONS(.world_size = CROWD, .max_pipes = 2));
    for (int rank = 0; rank < CROWD; rank++)
        serve(worker(rank), "order", check_order, MUSTER_SERIAL);
    in_parallel(CROWD, call_all_in_order);
    job_run(muster_shutdown, MUSTER_OK, NULL);

    uint64_t evicted = 0;
    for (int rank = 0; rank < CROWD; rank++) {
        assert_int_equal(counters(rank).pipes_peak, 2);
        assert_int_equal(counters(rank).pipes_broken, 0);
        evicted += counters(rank).pipes_evicted;
        for (int from = 0; from < CROWD; from++)
            assert_int_equal(received[rank][from], from == rank ? 0 : ROUNDS);
    }
    assert_true(evicted > 0);
    job_abandon();
}

static void a_full_pool_evicts_the_least_recently_used(void) {
    job_start(OPTIONS(.world_size = 4, .max_pipes = 2));
    const int targets[] = {1, 2, 1, 3, 1};
    for (size_t i = 0; i < countof(targets); i++)
        assert_ok(call(worker(0), name_of(targets[i]), "echo", ""));
    assert_int_equal(counters(0).pipes_dialled, 3);
    assert_int_equal(counters(0).pipes_evicted, 1);
    assert_eventually(counters(2).pipes_open == 0);
}

static void an_idle_pipe_closes_and_gives_back_what_it_held(void) {
    job_start(OPTIONS(.world_size = 2, .idle_timeout = 0.05));
    int descriptors = process_descriptors();
    for (uint64_t round = 1; round <= 2; round++) {
        assert_string_equal(ask(worker(0), "worker1", "name", ""), "worker1");
        assert_eventually(counters(0).pipes_open + counters(1).pipes_open == 0);
        assert_true(counters(0).pipes_evicted + counters(1).pipes_evicted >= round);
        assert_eventually(process_descriptors() <= descriptors && process_shared_mappings() == 0);
    }
    assert_int_equal(counters(0).pipes_broken + counters(1).pipes_broken, 0);
}

static void a_reply_and_a_cancel_dial_back_after_their_pipes_are_evicted(void) {
    job_start(OPTIONS(.world_size = 5, .max_pipes = 2));
    muster_future *futures[4];
    for (int i = 0; i < 4; i++) {
        futures[i] = start_call(worker(i + 1), "worker0", "park", name_of(i));
        parked_request(i);
    }
    assert_eventually(counters(1).pipes_open + counters(2).pipes_open == 0);

    muster_future_cancel(futures[1]);
    assert_may_have_run(await_status(futures[1]), MUSTER_CANCELLED);
    latch_wait(&cancelled, 1);
    assert_int_equal(counters(2).pipes_dialled, 2);
    for (int i = 0; i < 4; i++) {
        echo_handler(parked_request(i), NULL);
        if (i != 1)
            assert_string_equal(await_text(futures[i]), name_of(i));
    }
    assert_int_equal(counters(1).pipes_accepted, 1);
    assert_int_equal(counters(0).pipes_broken, 0);
}

static uint64_t pipes_dialled_by(int workers) {
    uint64_t dialled = 0;
    for (int rank = 0; rank < workers; rank++)
        dialled += counters(rank).pipes_dialled;
    return dialled;
}

static void a_mesh_opens_one_pipe_for_each_pair_at_join(void) {
    job_start(OPTIONS(.world_size = 5, .mesh = MUSTER_ON));
    assert_int_equal(pipes_dialled_by(5), 10);
    /* An acceptor counts a pipe at the dialler's READY, which the store's answer can overtake. */
    for (int rank = 0; rank < 5; rank++)
        assert_eventually(counters(rank).pipes_open == 4);
    for (int rank = 0; rank < 5; rank++)
        for (int to = 0; to < 5; to++)
            assert_ok(call(worker(rank), name_of(to), "echo", ""));
    assert_int_equal(pipes_dialled_by(5), 10);
}

enum {
    CALLERS = 200
};

static void server_with_64_descriptors(void) {
    assert_int_equal(setrlimit(RLIMIT_NOFILE, &(struct rlimit){64, 64}), 0);
    role_join();
    assert_true(latch_reaches(&parked, CALLERS, 4 * PATIENCE));
    for (int i = 0; i < CALLERS; i++)
        echo_handler(parked_request(i), NULL);
    role_hear();
}

static void a_server_with_64_descriptors_fills_a_batch_of_200_callers(void) {
    child server =
        child_start_job(OPTIONS(.world_size = CALLERS + 1), "server_with_64_descriptors");
    muster_future *futures[CALLERS];
    for (int i = 0; i < CALLERS; i++)
        futures[i] = start_call(worker(i), "worker200", "park", name_of(i));
    for (int i = 0; i < CALLERS; i++)
        assert_string_equal(await_text(futures[i]), name_of(i));
    child_finish_job(server);
}

static void same_host_workers_get_shared_memory_by_default(void) {
    job_start(OPTIONS(.world_size = 2));
    assert_ok(call(worker(0), "worker1", "echo", ""));
    assert_int_equal(counters(0).pipes_shm, 1);
}

static void server_without_memfd(void) {
    struct sock_filter filter[] = {
        BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
        BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_memfd_create, 0, 1),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ERRNO | EPERM),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
    };
    struct sock_fprog program = {countof(filter), filter};
    assert_int_equal(prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0), 0);
    assert_int_equal(prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &program), 0);
    role_server();
}

static void tcp_is_used_where_shared_memory_cannot_be_had(void) {
    child server = child_start_job(OPTIONS(.world_size = 3), "server_without_memfd");
    assert_string_equal(ask(worker(0), "worker2", "relay", "worker1/name"), "worker1");
    void *data = pattern_new(4 * MIB, 1);
    for (int from = 0; from < 2; from++) {
        muster_message *result;
        assert_ok(
            muster_call(worker(from), "worker2", "echo", TENSOR(data, 4 * MIB), NULL, &result));
        assert_true(pattern_matches(result->tensors[0].data, 4 * MIB, 1));
        muster_result_free(result);
        assert_int_equal(counters(from).pipes_open, 1);
        assert_int_equal(counters(from).pipes_shm, 0);
    }
    free(data);
    child_finish_job(server);
}

static void a_chosen_transport_never_falls_back(void) {
    job_open(OPTIONS(.world_size = 3));
    const muster_transport choices[] = {MUSTER_TRANSPORT_SHM, MUSTER_TRANSPORT_TCP,
                                        MUSTER_TRANSPORT_AUTO};
    for (int rank = 0; rank < 3; rank++) {
        job_options.transport = choices[rank];
        job_add(rank);
    }
    job_join();
    assert_not_sent(call(worker(0), "worker1", "echo", ""), MUSTER_UNREACHABLE, "\"worker1\"");
    assert_ok(call(worker(2), "worker0", "echo", ""));
    assert_ok(call(worker(2), "worker1", "echo", ""));
    assert_int_equal(counters(2).pipes_shm, 1);
}

SUITE(ROLE(server_with_64_descriptors), ROLE(server_without_memfd),
      TEST(join_barrier_and_shutdown_open_no_pipe_and_cost_the_same_at_any_size),
      PIPE_TEST(crossed_first_calls_settle_on_one_pipe), PIPE_TEST(counters_tell_what_happened),
      PIPE_TEST(evictions_lose_no_call_and_keep_the_order),
      PIPE_TEST(a_full_pool_evicts_the_least_recently_used),
      PIPE_TEST(an_idle_pipe_closes_and_gives_back_what_it_held),
      PIPE_TEST(a_reply_and_a_cancel_dial_back_after_their_pipes_are_evicted),
      PIPE_TEST(a_mesh_opens_one_pipe_for_each_pair_at_join),
      PIPE_TEST(a_server_with_64_descriptors_fills_a_batch_of_200_callers),
      TEST(same_host_workers_get_shared_memory_by_default),
      TEST(tcp_is_used_where_shared_memory_cannot_be_had),
      TEST(a_chosen_transport_never_falls_back))
