/* What transport.h promises, checked on every transport. */
#include <errno.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include "tests/support/process.h"
#include "tests/transport/fixture.h"

#define MORE_THAN_BUFFERS_HOLD (24 * MIB)

static void exchange(size_t largest_vector, size_t size) {
    near.largest_vector = far.largest_vector = largest_vector;
    stream_send(&far, size);
    transfer(&near, &far, size);
    run_until(near.received == far.goal);
}

static void streams_cross_intact_whatever_their_vectors(void **state) {
    connect_streams(&near, &far);
    assert_int_equal(near.link->same_host,
                     kind == MUSTER_TRANSPORT_AUTO || kind == MUSTER_TRANSPORT_SHM);
    assert_int_equal(far.link->same_host,
                     kind == MUSTER_TRANSPORT_AUTO || kind == MUSTER_TRANSPORT_SHM);
    exchange(2, 50 * KIB);
    exchange(100, MIB);
    exchange(2 * MIB, (SANITIZED ? 8 : 32) * MIB);
    exchange(5000, (SANITIZED ? 2 : 8) * MIB);
    exchange(1, 10 * KIB);
}

static void a_new_link_takes_4_kib_and_gives_it_back_byte_by_byte(void **state) {
    connect_streams(&near, &far);
    far.largest_vector = 1;
    assert_int_equal(mu_link_write(near.link, stream_bytes(0), 4 * KIB), 4 * KIB);
    assert_int_equal(mu_link_write(far.link, stream_bytes(0), 4 * KIB), 4 * KIB);
    run_until(far.received == 4 * KIB && near.received == 4 * KIB);
}

static void empty_reads_and_writes_are_not_the_end(void **state) {
    connect_streams(&near, &far);
    char byte = 0;
    assert_int_equal(mu_link_read(far.link, &byte, 1), 0);
    assert_int_equal(mu_link_write(near.link, &byte, 0), 0);
    stream_send(&near, 1);
    assert_int_equal(mu_link_read(far.link, &byte, 0), 0);
    transfer(&near, &far, 1);
}

static void vectors_may_total_more_than_4_gib(void **state) {
    size_t size = (size_t)4 << 30; /* so that a 32-bit total is zero */
    unsigned char *zeros = mmap(NULL, size, PROT_READ | PROT_WRITE,
                                MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    assert_ptr_not_equal(zeros, MAP_FAILED);
    connect_streams(&near, &far);
    far.deaf = true;
    struct iovec vectors[] = {{zeros, size}, {zeros, size}};
    near.blocked = true;
    ssize_t written = near.link->ops->write(near.link, vectors, 2);
    assert_in_range(written, 1, MORE_THAN_BUFFERS_HOLD);
    for (ssize_t total = 0, got; total < written; total += got) {
        unsigned before = far.readables;
        run_until(far.readables > before);
        assert_in_range(got = far.link->ops->read(far.link, vectors, 2), 0, written - total);
    }
    run_until(near.writables == 1);
    munmap(zeros, size);
}

static void a_writer_is_held_back_until_the_reader_reads(void **state) {
    connect_streams(&near, &far);
    for (int round = 0; round < 2; round++) { /* cold, then warm */
        far.deaf = true;
        stream_send(&near, MORE_THAN_BUFFERS_HOLD);
        for (int i = 0; i < 100; i++)
            mu_loop_turn(&loop);
        assert_true(near.blocked);
        assert_true(near.sent < near.goal);
        far.deaf = false;
        transfer(&near, &far, 0);
    }
    assert_true(near.writables >= 2);
}

static void assert_keeps_calling(stream *self) {
    unsigned before = self->readables;
    run_until(self->readables > before + 10);
}

static void on_readable_repeats_until_data_is_read_and_for_ever_after_the_end(void **state) {
    connect_streams(&near, &far);
    for (int round = 0; round < 2; round++) {
        far.deaf = true;
        stream_send(&near, 10);
        assert_keeps_calling(&far);
        far.deaf = false;
        warm_up(&near, &far);
    }
    stream_close(&near);
    assert_keeps_calling(&far);
    assert_int_equal(far.read_failure, -EPIPE);
}

static void send_and_close(void) {
    stream_send(&near, 30 * KIB);
    size_t sent = near.sent;
    stream_close(&near);
    far.largest_vector = 50;
    run_until(far.read_failure);
    assert_int_equal(far.received, sent);
    assert_int_equal(far.read_failure, -EPIPE);
}

static void data_comes_before_the_end_on_a_new_link(void **state) {
    connect_streams(&near, &far);
    send_and_close();
}

static void data_comes_before_the_end_on_a_busy_link(void **state) {
    connect_streams(&near, &far);
    warm_up(&near, &far);
    send_and_close();
}

static void a_dial_to_a_closed_transport_fails(void **state) {
    char address[MU_ADDRESS_SIZE];
    snprintf(address, sizeof address, "%s", server->address);
    close_transport(&server);
    mu_link *link = dial(client, address);
    if (!link) {
        assert_error(MUSTER_UNREACHABLE, "cannot connect to", "refused");
        return;
    }
    stream_open(&near, link);
    stream_send(&near, 1); /* which may be what the kernel tells the cause to */
    assert_keeps_calling(&near);
    assert_int_equal(near.read_failure, -ECONNREFUSED);
}

static void a_dial_without_descriptors_is_exhausted(void **state) {
    exhaust_descriptors();
    assert_null(dial(client, server->address));
    assert_error(MUSTER_EXHAUSTED, "ulimit -n");
}

static void a_paused_owner_is_told_once_and_loses_no_dialler(void **state) {
    stream diallers[20], acceptor;
    for (size_t i = 0; i < countof(diallers); i++) {
        stream_open(&diallers[i], dial(client, server->address));
        stream_send(&diallers[i], 100);
    }
    run_until(pendings);
    settle();
    assert_int_equal(pendings, 1);
    for (size_t i = 0; i < countof(diallers); i++) {
        run_until(pendings == i + 1);
        stream_open(&acceptor, accept_now(server));
        run_until(acceptor.received == 100);
        stream_close(&acceptor);
    }
    assert_null(accept_now(server));
    assert_int_equal(error.status, MUSTER_OK);
    for (size_t i = 0; i < countof(diallers); i++)
        stream_close(&diallers[i]);
}

static void a_dialler_waits_while_the_acceptor_has_no_descriptor(void **state) {
    if (kind == MUSTER_TRANSPORT_GRPC)
        skip(); /* gRPC has the descriptor before on_pending; tests/grpc covers its shortage */
    exhaust_descriptors();
    assert_null(accept_now(server));
    assert_int_equal(error.status, MUSTER_OK);
    restore_descriptors();

    stream_open(&near, dial(client, server->address));
    run_until(pendings);
    exhaust_descriptors();
    assert_null(accept_now(server));
    assert_error(MUSTER_EXHAUSTED, "cannot accept");
    settle();
    assert_int_equal(pendings, 1);
    restore_descriptors();

    stream_open(&far, accept_now(server));
    transfer(&near, &far, 100);
    stream another;
    stream_open(&another, dial(client, server->address));
    run_until(pendings == 2);
    stream_close(&another);
}

static stream crowd[2][4];

static void close_crowd(stream *self) {
    for (size_t i = 0; i < countof(crowd[0]); i++) {
        stream_close(&crowd[0][i]);
        stream_close(&crowd[1][i]);
    }
}

static void a_callback_may_close_every_link(void **state) {
    for (int variant = 0; variant < 4; variant++) {
        for (size_t i = 0; i < countof(crowd[0]); i++) {
            connect_streams(&crowd[0][i], &crowd[1][i]);
            if (variant & 1)
                warm_up(&crowd[0][i], &crowd[1][i]);
        }
        for (size_t i = 0; i < countof(crowd[0]); i++) {
            for (int side = 0; side < 2; side++) {
                stream *each = &crowd[side][i];
                *(variant & 2 ? &each->after_read : &each->after_writable) = close_crowd;
                stream_send(each, MORE_THAN_BUFFERS_HOLD);
            }
        }
        run_until(!crowd[0][0].link);
        settle();
    }
}

static void writing_to_a_closed_peer_fails_without_sigpipe(void **state) {
    for (int warm = 0; warm < 2; warm++) {
        connect_streams(&near, &far);
        if (warm)
            warm_up(&near, &far);
        stream_send(&near, MORE_THAN_BUFFERS_HOLD);
        stream_close(&far);
        run_until(near.write_failure && near.read_failure);
        for (int i = 0; i < 3; i++)
            assert_true(mu_link_write(near.link, "x", 1) < 0);
        stream_close(&near);
    }
}

static pid_t fork_child(void) {
    pid_t pid = fork();
    assert_true(pid >= 0);
    if (pid == 0)
        prctl(PR_SET_PDEATHSIG, SIGKILL);
    return pid;
}

static void kill_child(pid_t pid) {
    assert_int_equal(kill(pid, SIGKILL), 0);
    assert_int_equal(waitpid(pid, NULL, 0), pid);
}

static void a_forked_child_keeps_no_link_open(void **state) {
    connect_streams(&near, &far);
    pid_t pid = fork_child();
    if (pid == 0)
        for (;;)
            pause();
    stream_close(&near);
    run_until(far.read_failure == -EPIPE);
    kill_child(pid);
}

static void echo(stream *self) {
    stream_send(self, self->received - self->goal);
}

/* A peer with a loop of its own, which sleeps whenever it has nothing to do. */
static void *run_echo_peer(void *address) {
    mu_loop own;
    mu_error own_error;
    require_ok(mu_loop_init(&own, &own_error));
    mu_transport *transport = open_transport(&own, kind);
    stream peer;
    stream_open(&peer, transport->ops->dial(transport, address, &own_error));
    peer.after_read = echo;
    run_loop_until(&own, peer.read_failure);
    stream_close(&peer);
    close_transport(&transport);
    close_loop(&own);
    return NULL;
}

static void await_peer(void) {
    run_until(pendings);
    stream_open(&far, await_link());
}

static void bounce(int rounds) {
    unsigned seed = 3;
    for (int i = 0; i < rounds; i++)
        transfer(&far, &far, 1 + (size_t)rand_r(&seed) % (i % 100 ? 200 : 2 * MIB));
}

static void two_threads_that_sleep_lose_no_wake_up(void **state) {
    pthread_t thread;
    assert_int_equal(pthread_create(&thread, NULL, run_echo_peer, server->address), 0);
    await_peer();
    long sleeps = process_sleeps();
    bounce(3000);
    assert_true(process_sleeps() > sleeps);
    stream_close(&far);
    pthread_join(thread, NULL);
}

static void a_killed_peer_ends_the_link(void **state) {
    char kind_text[] = {(char)('0' + kind), '\0'};
    pid_t pid = fork_child();
    if (pid == 0) {
        execl("/proc/self/exe", "peer", kind_text, server->address, NULL);
        _exit(1);
    }
    await_peer();
    bounce(300);
    assert_int_equal(kill(pid, SIGSTOP), 0);
    assert_int_equal(waitpid(pid, NULL, WUNTRACED), pid);
    stream_send(&far, MORE_THAN_BUFFERS_HOLD);
    settle();
    assert_true(far.blocked);
    kill_child(pid);
    run_until(far.read_failure && far.write_failure);
}

/* The loop's thread is as good as asleep after settle(): it wakes only if it is told to. */
static void work_left_by_another_thread_is_not_missed_by_a_sleeping_loop(void **state) {
    connect_streams(&near, &far);
    for (int round = 0; round < 2; round++) {
        settle();
        stream_send(&near, MORE_THAN_BUFFERS_HOLD);
        assert_true(near.blocked);
        assert_true(mu_loop_needs_turn(&loop, 0));
        transfer(&near, &far, 0);
    }
}

/* The arguments name the transports to check; with none, those that need no module. */
int main(int count, char **arguments) {
    if (strcmp(arguments[0], "peer") == 0) {
        kind = (muster_transport)(*arguments[1] - '0');
        run_echo_peer(arguments[2]);
        return 1;
    }
    const struct CMUnitTest tests[] = {
        TEST(streams_cross_intact_whatever_their_vectors),
        TEST(a_new_link_takes_4_kib_and_gives_it_back_byte_by_byte),
        TEST(empty_reads_and_writes_are_not_the_end),
        TEST(vectors_may_total_more_than_4_gib),
        TEST(a_writer_is_held_back_until_the_reader_reads),
        TEST(on_readable_repeats_until_data_is_read_and_for_ever_after_the_end),
        TEST(data_comes_before_the_end_on_a_new_link),
        TEST(data_comes_before_the_end_on_a_busy_link),
        TEST(a_dial_to_a_closed_transport_fails),
        TEST(a_dial_without_descriptors_is_exhausted),
        TEST(a_paused_owner_is_told_once_and_loses_no_dialler),
        TEST(a_dialler_waits_while_the_acceptor_has_no_descriptor),
        TEST(a_callback_may_close_every_link),
        TEST(writing_to_a_closed_peer_fails_without_sigpipe),
        TEST(a_forked_child_keeps_no_link_open),
        TEST(two_threads_that_sleep_lose_no_wake_up),
        TEST(a_killed_peer_ends_the_link),
        TEST(work_left_by_another_thread_is_not_missed_by_a_sleeping_loop),
    };
    static const char *const names[] = {[MUSTER_TRANSPORT_AUTO] = "auto",
                                        [MUSTER_TRANSPORT_TCP] = "tcp",
                                        [MUSTER_TRANSPORT_SHM] = "shm",
                                        [MUSTER_TRANSPORT_GRPC] = "grpc"};
    int failures = 0;
    for (kind = MUSTER_TRANSPORT_AUTO; kind < countof(names); kind++) {
        bool wanted = count == 1 && kind != MUSTER_TRANSPORT_GRPC;
        for (int i = 1; i < count; i++)
            wanted |= strcmp(arguments[i], names[kind]) == 0;
        if (!wanted)
            continue;
        print_message("transport %s\n", names[kind]);
        failures += cmocka_run_group_tests_name(names[kind], tests, NULL, NULL);
    }
    return failures != 0;
}
