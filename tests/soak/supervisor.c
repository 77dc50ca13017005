/* The soak: keeps an elastic job full of workers while it kills and removes them at random. One
 * thread, so that a worker can be a plain fork. Its children die with it. */
#include <err.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include "tests/soak/growth.h"
#include "tests/soak/worker.h"

#define STALL_LIMIT 40.0  /* longer than any call's deadline */
#define REST 7.0          /* long enough for agents to give up their spare buffers and rings */
#define CLOSING_CHURN 1.0 /* so that shutdown finds calls in flight */
#define TICK_US 100000

enum {
    TICKS_PER_DISTURBANCE = 5,
    TICKS_PER_RESTART = 10,
};

typedef enum tenure {
    VACANT,
    WORKING,
    KILLED,
    DISMISSED,
} tenure;

static board *shared;
static tenure tenures[SLOTS];
static pid_t workers[SLOTS], store;
static char store_url[128];
static unsigned random_state, starts, kills, removals;

static bool one_in(unsigned count) {
    return (unsigned)rand_r(&random_state) % count == 0;
}

static pid_t fork_child(void) {
    fflush(NULL);
    pid_t pid = fork();
    if (pid < 0)
        err(1, "cannot fork");
    if (pid == 0)
        prctl(PR_SET_PDEATHSIG, SIGKILL);
    return pid;
}

static void start_store(const char *command) {
    int ends[2];
    require(pipe(ends) == 0);
    if ((store = fork_child()) == 0) {
        dup2(ends[1], STDOUT_FILENO);
        execl(command, "muster", "store", "serve", "tcp://127.0.0.1:0", (char *)NULL);
        err(1, "cannot run %s", command);
    }
    close(ends[1]);
    FILE *output = fdopen(ends[0], "r");
    if (!output || fscanf(output, "%127s", store_url) != 1)
        errx(1, "the store did not start");
    fclose(output);
}

static void start_worker(int index) {
    unsigned seed = (unsigned)rand_r(&random_state);
    shared->slots[index].duty = DUTY_WORK;
    shared->slots[index].last_progress = seconds_now();
    if ((workers[index] = fork_child()) == 0)
        worker_run(shared, index, store_url, seed);
    tenures[index] = WORKING;
    starts++;
}

static bool has_joined(int index) {
    return shared->slots[index].phase % 2 == 1;
}

static void dismiss(int index, duty how) {
    shared->slots[index].duty = how;
    tenures[index] = DISMISSED;
}

static void disturb(int index) {
    if (!has_joined(index))
        return;
    shared->slots[index].phase++;
    if (one_in(3)) {
        dismiss(index, DUTY_LEAVE);
        removals++;
    } else {
        kill(workers[index], SIGKILL);
        tenures[index] = KILLED;
        kills++;
    }
}

static void inspect(int index) {
    int status;
    if (waitpid(workers[index], &status, WNOHANG) == 0) {
        if (seconds_now() - shared->slots[index].last_progress > STALL_LIMIT)
            errx(
                1, "FAILED: the worker in slot %d has hung for %g s while %s", index, STALL_LIMIT,
                (const char *[]){"working", "leaving", "shutting down"}[shared->slots[index].duty]);
        return;
    }
    bool as_told = tenures[index] == KILLED ? WIFSIGNALED(status) && WTERMSIG(status) == SIGKILL
                                            : tenures[index] == DISMISSED && status == 0;
    if (!as_told)
        errx(1, "FAILED: the worker in slot %d ended with wait status %#x", index, status);
    tenures[index] = VACANT;
}

static void tick(void) {
    usleep(TICK_US);
    if (waitpid(store, NULL, WNOHANG) != 0)
        errx(1, "FAILED: the store ended");
    for (int index = 0; index < SLOTS; index++)
        if (tenures[index] != VACANT)
            inspect(index);
}

static void fill_slots(int count) {
    for (int joined = 0; joined < count; tick()) {
        joined = 0;
        for (int index = 0; index < count; index++) {
            if (tenures[index] == VACANT)
                start_worker(index);
            joined += has_joined(index);
        }
    }
}

static void report(double elapsed) {
    printf("%4.0f s: %u starts, %u kills, %u removals, %lu MiB checked; calls:", elapsed, starts,
           kills, removals, shared->bytes_checked / MIB);
    for (int status = 0; status < STATUSES; status++)
        if (shared->outcomes[status])
            printf(" %lu %s", shared->outcomes[status], muster_status_name(status));
    putchar('\n');
}

static void churn(double duration) {
    for (double end = seconds_now() + duration; seconds_now() < end; tick()) {
        if (one_in(TICKS_PER_DISTURBANCE))
            disturb(STEADY_SLOTS + rand_r(&random_state) % (SLOTS - STEADY_SLOTS));
        for (int index = 0; index < SLOTS; index++)
            if (tenures[index] == VACANT && one_in(TICKS_PER_RESTART))
                start_worker(index);
    }
}

/* Under load, buffers in flight and in caches would hide a slow leak. */
static void measure_at_rest(int quarter) {
    fill_slots(SLOTS);
    shared->resting = true;
    for (double end = seconds_now() + REST; seconds_now() < end;)
        tick();
    growth_sample(quarter, store, workers, shared);
    shared->resting = false;
}

static void shut_down(void) {
    double start = seconds_now();
    for (int index = 0; index < SLOTS; index++)
        dismiss(index, DUTY_SHUT_DOWN);
    for (int index = 0; index < SLOTS; index++)
        while (tenures[index] != VACANT)
            tick();
    printf("%d workers shut down in %.1f s\n", SLOTS, seconds_now() - start);

    int status;
    alarm((unsigned)STALL_LIMIT);
    if (kill(store, SIGTERM) != 0 || waitpid(store, &status, 0) != store || status != 0)
        errx(1, "FAILED: the store did not stop cleanly");
}

static double children_cpu_seconds(void) {
    struct rusage usage;
    require(getrusage(RUSAGE_CHILDREN, &usage) == 0);
    return (double)(usage.ru_utime.tv_sec + usage.ru_stime.tv_sec) +
           (double)(usage.ru_utime.tv_usec + usage.ru_stime.tv_usec) / 1e6;
}

static bool parse_seed(const char *text, unsigned *seed) {
    char *end;
    *seed = (unsigned)strtoul(text, &end, 10);
    return end != text && !*end;
}

int main(int count, char **arguments) {
    double duration;
    if (count != 4 || muster_parse_duration(arguments[2], &duration) != MUSTER_OK ||
        !parse_seed(arguments[3], &random_state))
        errx(2, "usage: soak PATH_OF_MUSTER SECONDS SEED");
    setvbuf(stdout, NULL, _IOLBF, 0);
    printf("Soaking %d workers for %g s with seed %u\n", SLOTS, duration, random_state);
    setenv("MUSTER_TOKEN", "muster-test-token", 1);
    shared = mmap(NULL, sizeof *shared, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    require(shared != MAP_FAILED);

    double start = seconds_now();
    start_store(arguments[1]);
    fill_slots(STEADY_SLOTS);
    fill_slots(SLOTS);
    for (int quarter = 0; quarter < QUARTERS; quarter++) {
        churn(duration / QUARTERS);
        measure_at_rest(quarter);
        report(seconds_now() - start);
    }
    churn(CLOSING_CHURN);
    fill_slots(SLOTS);
    shut_down();

    printf("The job used %.2f of a core\n", children_cpu_seconds() / (seconds_now() - start));
    if (!growth_report())
        errx(1, "FAILED: something grew");
    puts("The soak passed");
    return 0;
}
