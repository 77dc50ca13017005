/* The simulator's command line. */
#include <inttypes.h>
#include <limits.h>
#include <malloc.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/time.h>
#include <unistd.h>

#include "rpc/base/parse.h"
#include "tests/sim/job.h"
#include "tests/sim/run.h"
#include "tests/sim/totals.h"

static const char usage[] =
    "usage: simulate [--seed N | --seeds FIRST COUNT] [OPTION]...\n"
    "Runs one simulated job for each seed, and stops at the first broken invariant.\n"
    "  --faults on|off   in every job or in none; otherwise in half of them\n"
    "  --trace           print all that happens\n"
    "  --twice           run each seed twice, and fail if the traces differ\n"
    "  --require-totals  fail if any of the totals is zero\n";

static const char *const fault_flags[] = {[SIM_FAULTS_SOMETIMES] = "",
                                          [SIM_FAULTS_ON] = " --faults on",
                                          [SIM_FAULTS_OFF] = " --faults off"};

typedef struct request {
    int first, count;
    sim_fault_mode mode;
    bool trace, twice, require_totals;
} request;

/* Each of these takes the next argument, if there is one. */

static bool take_number(char ***arguments, int *value) {
    return **arguments && mu_parse_integer(mu_text_trim(*(*arguments)++), INT_MAX, value);
}

static bool take_mode(char ***arguments, sim_fault_mode *mode) {
    static const mu_keyword words[] = {{"on", SIM_FAULTS_ON}, {"off", SIM_FAULTS_OFF}, {0}};
    int value = 0;
    bool good = **arguments && mu_parse_keyword(mu_text_trim(*(*arguments)++), words, &value);
    *mode = (sim_fault_mode)value;
    return good;
}

static bool parse(request *wanted, char **arguments) {
    bool good = true;
    while (good && *arguments) {
        const char *flag = *arguments++;
        if (strcmp(flag, "--seed") == 0) {
            wanted->count = 1;
            good = take_number(&arguments, &wanted->first);
        } else if (strcmp(flag, "--seeds") == 0) {
            good =
                take_number(&arguments, &wanted->first) && take_number(&arguments, &wanted->count);
        } else if (strcmp(flag, "--faults") == 0) {
            good = take_mode(&arguments, &wanted->mode);
        } else if (strcmp(flag, "--trace") == 0) {
            wanted->trace = true;
        } else if (strcmp(flag, "--twice") == 0) {
            wanted->twice = true;
        } else if (strcmp(flag, "--require-totals") == 0) {
            wanted->require_totals = true;
        } else {
            good = false;
        }
    }
    return good;
}

static void say(const char *text) {
    if (write(STDOUT_FILENO, text, strlen(text)) < 0)
        _exit(1);
}

static void print_replay(void) {
    say(sim.replay);
}

/* No bound on turns or virtual time can end a loop inside one turn. */
static void on_spin(int number) {
    say("FAILED no hang: one seed has used a minute of processor time\n");
    print_replay();
    _exit(1);
}

static void on_crash(int number) {
    print_replay();
    raise(number);
}

/* A sanitizer has handlers of its own, which say more. */
void set_death_callback(void (*callback)(void)) __asm__("__sanitizer_set_death_callback")
    __attribute__((weak));

static void report_crashes(void) {
    static const int crashes[] = {SIGSEGV, SIGBUS, SIGABRT, SIGFPE, SIGILL};
    sigaction(SIGVTALRM, &(struct sigaction){.sa_handler = on_spin}, NULL);
    if (set_death_callback) {
        set_death_callback(print_replay);
        return;
    }
    for (size_t i = 0; i < mu_countof(crashes); i++)
        sigaction(crashes[i], &(struct sigaction){.sa_handler = on_crash, .sa_flags = SA_RESETHAND},
                  NULL);
}

static void run_seed(const request *wanted, const char *program, uint64_t seed) {
    snprintf(sim.replay, sizeof sim.replay,
             "seed %" PRIu64 "; replay with: %.150s --seed %" PRIu64 "%s --trace\n", seed, program,
             seed, fault_flags[wanted->mode]);
    setitimer(ITIMER_VIRTUAL, &(struct itimerval){.it_value.tv_sec = 60}, NULL);
    sim_job_run(seed, wanted->mode);
    if (!wanted->twice)
        return;
    uint64_t digest = sim.digest;
    sim_job_run(seed, wanted->mode);
    sim_require(sim.digest == digest, "determinism", "two runs of one seed had different traces");
}

int main(int count, char **arguments) {
    request wanted = {.first = 1, .count = 1000};
    if (!parse(&wanted, arguments + 1)) {
        fputs(usage, stderr);
        return 2;
    }
    sim.tracing = wanted.trace ? SIM_PRINTED : wanted.twice ? SIM_DIGESTED : SIM_UNTRACED;
    setvbuf(stdout, NULL, _IOLBF, 0); /* so that a crash takes none of the trace with it */
    report_crashes();
#ifdef M_TRIM_THRESHOLD
    /* Each run reuses the pages of the last. */
    mallopt(M_TRIM_THRESHOLD, 256 << 20);
    mallopt(M_MMAP_THRESHOLD, 16 << 20);
#endif
    for (int i = 0; i < wanted.count; i++)
        run_seed(&wanted, arguments[0], (uint64_t)wanted.first + (uint64_t)i);
    printf("%12d seeds passed\n", wanted.count);
    if (sim_totals_print() || !wanted.require_totals)
        return 0;
    puts("FAILED totals: something that the simulator is there to try never happened");
    return 1;
}
