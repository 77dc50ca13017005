/* Fails each of a job's allocations in turn. Each trial is a process, which must end by itself with
 * no block, mapping or descriptor left. Threads race, so the Nth is not always the same allocation.
 *
 * To repeat one trial: MUSTER_LOG=debug allocation tcp|shm FIRST LAST */
#include <dirent.h>
#include <limits.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#include <cmocka.h>
#include <uv.h>

#include "tests/allocation/heap.h"
#include "tests/allocation/scenario.h"

#define SHORT_TIMEOUT 0.5
#define LONG_TIMEOUT 30.0

enum {
    HANG_SECONDS = 90,
    TRIALS_AT_ONCE = 48, /* most of their time goes in waiting for timeouts */
};

typedef struct trial {
    const char *transport;
    long first, last; /* 0 for a run in which nothing fails */
    pid_t process;
} trial;

static int count_descriptors(void) {
    int count = 0;
    DIR *folder = opendir("/proc/self/fd");
    INSIST(folder);
    while (readdir(folder))
        count++;
    closedir(folder);
    return count;
}

static void run_trial(const trial *self) {
    alarm(HANG_SECONDS);
    uv_loop_t loop; /* libuv's first loop opens descriptors for good */
    INSIST(uv_loop_init(&loop) == 0 && uv_loop_close(&loop) == 0);
    int descriptors = count_descriptors();
    long blocks = heap_live_blocks();
    heap_refuse(self->first, self->last);
    int failures = scenario_run(strcmp(self->transport, "shm") == 0 ? MUSTER_TRANSPORT_SHM
                                                                    : MUSTER_TRANSPORT_TCP,
                                self->first ? SHORT_TIMEOUT : LONG_TIMEOUT);
    INSIST(self->first || !failures);
    INSIST(heap_live_blocks() == blocks);
    INSIST(count_descriptors() == descriptors);
}

/* Sends its count of allocations to `report`, unless that is -1. */
static void start_trial(trial *self, int report) {
    self->process = fork();
    assert_true(self->process >= 0);
    if (self->process)
        return;
    for (int number = 1; number < SIGRTMIN; number++)
        signal(number, SIG_DFL); /* cmocka's handlers would go on with the tests */
    run_trial(self);
    long attempts = heap_attempts();
    _exit(report >= 0 && write(report, &attempts, sizeof attempts) != sizeof attempts);
}

/* Waits for any of them, and makes its place free. */
static bool finish_trial(trial *trials, size_t count) {
    int status;
    pid_t process = wait(&status);
    while (--count && trials->process != process)
        trials++;
    assert_int_equal(trials->process, process);
    trials->process = 0;
    if (status)
        print_error("trial %s %ld %ld: %s\n", trials->transport, trials->first, trials->last,
                    WIFEXITED(status)             ? "failed"
                    : WTERMSIG(status) == SIGALRM ? "hung"
                                                  : strsignal(WTERMSIG(status)));
    return !status;
}

static long count_allocations(const char *transport) {
    int ends[2];
    long count;
    trial clean = {.transport = transport};
    assert_int_equal(pipe(ends), 0);
    start_trial(&clean, ends[1]);
    assert_true(finish_trial(&clean, 1));
    assert_int_equal(read(ends[0], &count, sizeof count), sizeof count);
    close(ends[0]);
    close(ends[1]);
    return count;
}

static void fail_each_allocation(const char *transport) {
    trial trials[TRIALS_AT_ONCE] = {{0}};
    long count = count_allocations(transport);
    int running = 0, failed = 0;
    assert_true(count > 100);
    for (long i = 0; i < 2 * count; i++) {
        if (running == TRIALS_AT_ONCE) {
            failed += !finish_trial(trials, TRIALS_AT_ONCE);
            running--;
        }
        trial *vacant = trials;
        while (vacant->process)
            vacant++;
        long first = 1 + i / 2;
        *vacant = (trial){.transport = transport, .first = first, .last = i % 2 ? LONG_MAX : first};
        start_trial(vacant, -1);
        running++;
    }
    while (running--)
        failed += !finish_trial(trials, TRIALS_AT_ONCE);
    print_message("%ld allocations, each failed alone and with all after it\n", count);
    assert_int_equal(failed, 0);
}

static void a_job_over_tcp_survives_any_failed_allocation(void **state) {
    fail_each_allocation("tcp");
}

static void a_job_over_shared_memory_survives_any_failed_allocation(void **state) {
    fail_each_allocation("shm");
}

int main(int count, char **arguments) {
    if (count == 4) {
        run_trial(&(trial){.transport = arguments[1],
                           .first = strtol(arguments[2], NULL, 10),
                           .last = strtol(arguments[3], NULL, 10)});
        return 0;
    }
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_job_over_tcp_survives_any_failed_allocation),
        cmocka_unit_test(a_job_over_shared_memory_survives_any_failed_allocation),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
