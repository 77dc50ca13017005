#include "tests/support/suite.h"

#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include "tests/support/child.h"
#include "tests/support/job.h"
#include "tests/support/process.h"

/* cmocka catches these by jumping to the main thread's stack, whichever thread took them. */
static const int crash_signals[] = {SIGFPE, SIGILL, SIGSEGV, SIGBUS, SIGSYS};
static struct sigaction crash_actions[countof(crash_signals)];

static bool over(const char *name) {
    const char *transport = getenv("MUSTER_TRANSPORT");
    return transport && strcmp(transport, name) == 0;
}

bool over_grpc(void) {
    return over("grpc");
}

bool over_shm(void) {
    return over("shm");
}

static _Noreturn void run_and_check_for_leaks(void (*function)(void)) {
    prctl(PR_SET_PDEATHSIG, SIGKILL);

    /* libuv and the sanitizers keep a few descriptors and threads from their first use on. */
    int threads = process_threads();
    muster_store_server *first = muster_store_server_start("tcp://127.0.0.1:0", NULL);
    require(first);
    if (SANITIZED)
        threads = process_threads() - 1; /* less the store's */
    muster_store_server_free(first);
    int descriptors = process_descriptors(), sockets = process_sockets();
    bool uses_grpc = over_grpc();

    function();
    job_finish(MUSTER_OK, NULL);
    job_stop_store();

    if (uses_grpc) { /* which may keep a poller and threads, and closes on those */
        assert_eventually(process_sockets() == sockets);
        exit(0);
    }
    assert_int_equal(process_descriptors(), descriptors);
    assert_int_equal(process_shared_mappings(), 0);
    assert_eventually(process_threads() <= threads);
    exit(0);
}

static void run_isolated(void **state) {
    const suite_entry *entry = *state;
    fflush(NULL);
    pid_t pid = fork();
    assert_true(pid >= 0);
    if (pid == 0) {
        for (size_t i = 0; i < countof(crash_signals); i++)
            sigaction(crash_signals[i], &crash_actions[i], NULL);
        setenv("CMOCKA_TEST_ABORT", "1", 1);
        setenv("MUSTER_TRANSPORT", entry->transport, 1);
        watchdog_start(); /* a role has none: it may idle for as long as its test runs */
        run_and_check_for_leaks(entry->function);
    }
    int status;
    assert_int_equal(waitpid(pid, &status, 0), pid);
    if (WIFSIGNALED(status))
        fail_msg("%s", WTERMSIG(status) == SIGALRM ? "hung" : strsignal(WTERMSIG(status)));
    assert_int_equal(WEXITSTATUS(status), 0);
}

static _Noreturn void play(const suite_entry *entries, size_t count, const char *role) {
    for (size_t i = 0; i < count; i++)
        if (!entries[i].transport && strcmp(entries[i].name, role) == 0)
            run_and_check_for_leaks(entries[i].function);
    require(strcmp(role, "server") == 0);
    run_and_check_for_leaks(role_server);
}

static void prepare_process(void) {
    for (size_t i = 0; environ[i];) {
        char name[128];
        snprintf(name, sizeof name, "%.*s", (int)strcspn(environ[i], "="), environ[i]);
        if (strncmp(name, "MUSTER_", 7) == 0 && strcmp(name, "MUSTER_LOG") != 0 && getenv(name))
            unsetenv(name);
        else
            i++;
    }
    setenv("MUSTER_TOKEN", "muster-test-token", 1);

    /* Some tests hold hundreds of agents. */
    struct rlimit limit;
    require(getrlimit(RLIMIT_NOFILE, &limit) == 0);
    limit.rlim_cur = limit.rlim_max;
    require(setrlimit(RLIMIT_NOFILE, &limit) == 0);

    for (size_t i = 0; i < countof(crash_signals); i++)
        sigaction(crash_signals[i], NULL, &crash_actions[i]);
}

int suite_run(const suite_entry *entries, size_t count, char **arguments) {
    if (arguments && strcmp(arguments[0], "--role") == 0)
        play(entries, count, arguments[1]);
    if (arguments)
        cmocka_set_test_filter(arguments[0]);
    prepare_process();

    bool with_grpc = arguments && strstr(arguments[0], "/grpc");
    struct CMUnitTest tests[count];
    size_t used = 0;
    for (size_t i = 0; i < count; i++)
        if (entries[i].transport && (with_grpc || strcmp(entries[i].transport, "grpc") != 0))
            tests[used++] = (struct CMUnitTest){.name = entries[i].name,
                                                .test_func = run_isolated,
                                                .initial_state = (void *)&entries[i]};
    return _cmocka_run_group_tests("agent", tests, used, NULL, NULL) != 0;
}
