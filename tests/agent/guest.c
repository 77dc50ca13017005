/* What the library leaves alone in the process that hosts it. */
#include <sys/wait.h>
#include <time.h>

#include "tests/support/support.h"

static void a_hundred_jobs_in_a_row_leak_nothing(void) {
    job_open(OPTIONS(.world_size = 2));
    int descriptors = process_descriptors(), threads = process_threads();
    size_t settled = 0;
    for (int round = 0; round < 100; round++) {
        job_add(0);
        job_add(1);
        job_join();
        assert_string_equal(ask(worker(0), "worker1", "relay", "worker0/name"), "worker0");
        job_finish(MUSTER_OK, NULL);
        if (round == 20)
            settled = process_resident_bytes();
    }
    assert_eventually(process_descriptors() == descriptors && process_threads() <= threads);

    /* A sanitizer's own memory grows, and it has a better check for leaks. */
    assert_true(SANITIZED || process_resident_bytes() < settled + 4 * MIB);
}

static void an_agent_that_never_joined_is_freed_cleanly(void) {
    job_open(OPTIONS(.world_size = 2));
    job_add(0);
    muster_shutdown_now(job_add(1));
    assert_fails(muster_join(worker(1)), MUSTER_SHUT_DOWN);
    job_abandon();
}

static bool sleeps_for_a_moment(void) {
    long before = process_sleeps();
    clock_t used = clock();
    latch_reaches(&gate, 1, 0.3);
    return process_sleeps() - before <= (SANITIZED ? 8 : 2) && clock() - used < CLOCKS_PER_SEC / 50;
}

static void an_idle_agent_sleeps(void) {
    job_start(OPTIONS(.world_size = 2));
    for (int i = 0; i < 1000; i++)
        assert_ok(call(worker(0), "worker1", "echo", ""));
    assert_eventually(sleeps_for_a_moment());
}

static void no_signal_handler_is_installed_and_no_sigpipe_gets_through(void) {
    signal(SIGPIPE, SIG_DFL);
    struct sigaction before[32], after;
    for (int number = 1; number < 32; number++)
        sigaction(number, NULL, &before[number]);

    child victim = child_start_job(OPTIONS(.world_size = 2), "server");
    assert_ok(call(worker(0), "worker1", "echo", ""));
    assert_int_equal(kill(victim.pid, SIGKILL), 0);
    static char data[100000];
    assert_eventually(muster_call_one_way(worker(0), "worker1", "name", TENSOR(data, sizeof data),
                                          NULL) == MUSTER_DIED);
    child_kill(victim);
    job_stop_store();
    job_finish(MUSTER_STORE_LOST, NULL);

    sigset_t mask;
    pthread_sigmask(SIG_SETMASK, NULL, &mask);
    assert_false(sigismember(&mask, SIGPIPE));
    for (int number = 1; number < 32; number++) {
        sigaction(number, NULL, &after);
        assert_true(after.sa_handler == before[number].sa_handler);
    }
}

static void interruptible_worker(void) {
    signal(SIGINT, SIG_DFL);
    call(role_join(), "worker0", "park", "");
}

static void interrupt(child waiting) {
    assert_int_equal(kill(waiting.pid, SIGINT), 0);
    int status = child_wait(waiting);
    assert_true(WIFSIGNALED(status) && WTERMSIG(status) == SIGINT);
}

static void ctrl_c_ends_a_process_that_waits(void) {
    job_open(OPTIONS(.world_size = 2));
    child joining = child_start("interruptible_worker", 1);
    assert_eventually(job_store_has("worker1"));
    interrupt(joining);
    job_finish(MUSTER_OK, NULL);

    child calling = child_start("interruptible_worker", 1);
    job_add(0);
    job_join();
    parked_request(0);
    interrupt(calling);
    job_finish(MUSTER_DIED, "\"worker1\"");
}

static atomic_bool enough;
static latch answers;

static muster_status keep_calling(muster_agent *agent) {
    for (int i = 0; !enough; i++) {
        require(strcmp(ask(agent, "worker1", "echo", name_of(i)), name_of(i)) == 0);
        latch_raise(&answers);
    }
    return MUSTER_OK;
}

static bool refused(muster_status status) {
    return status == MUSTER_INVALID && strstr(muster_last_error()->message, "fork");
}

static _Noreturn void use_inherited(muster_agent *agent, muster_future *pending) {
    alarm(PATIENCE);
    muster_worker found;
    bool all_refused = refused(call(agent, "worker1", "echo", "")) &&
                       refused(muster_call_one_way(agent, "worker0", "echo", NULL, NULL)) &&
                       refused(muster_future_wait(pending, NULL)) &&
                       refused(muster_register(agent, "new", echo_handler, NULL, NULL)) &&
                       refused(muster_worker_by_rank(agent, 1, &found)) && refused(meet(agent)) &&
                       refused(muster_shutdown(agent));
    muster_future_cancel(pending);
    muster_future_free(pending);
    muster_shutdown_now(agent);
    muster_agent_free(agent);
    _exit(all_refused ? 0 : 1);
}

static void a_fork_under_load_leaves_the_parent_going_and_the_child_refused(void) {
    job_start(OPTIONS(.world_size = 2));
    muster_future *pending = start_call(worker(0), "worker1", "park", "");
    task *load = task_start(keep_calling, worker(0));
    for (int i = 0; i < 20; i++) {
        latch_wait(&answers, latch_count(&answers) + 10);
        pid_t pid = fork();
        if (pid == 0)
            use_inherited(worker(0), pending);
        int status;
        assert_int_equal(waitpid(pid, &status, 0), pid);
        assert_int_equal(status, 0);
    }
    enough = true;
    assert_outcome(task_finish(load), MUSTER_OK);
    assert_ok(muster_reply(parked_request(0), NULL));
    assert_ok(await_status(pending));
}

/* The copy outlives the worker, and ends when the test closes the channel. */
static void forking_server(void) {
    role_join();
    role_hear();
    if (fork() == 0)
        _exit(read(STDIN_FILENO, &(char){0}, 1) == 0 ? 0 : 1);
    role_tell(0);
    pause();
}

static void a_forked_copy_does_not_hide_a_workers_death(void) {
    child victim = child_start_job(OPTIONS(.world_size = 2), "forking_server");
    assert_ok(call(worker(0), "worker1", "echo", ""));
    child_tell(victim, 0);
    child_hear(victim);
    assert_int_equal(kill(victim.pid, SIGKILL), 0);
    assert_fails(call(worker(0), "worker1", "park", ""), MUSTER_DIED);
    child_kill(victim);
    job_finish(MUSTER_DIED, "\"worker1\"");
}

SUITE(ROLE(interruptible_worker), ROLE(forking_server),
      PIPE_TEST(a_hundred_jobs_in_a_row_leak_nothing),
      TEST(an_agent_that_never_joined_is_freed_cleanly), PIPE_TEST(an_idle_agent_sleeps),
      PIPE_TEST(no_signal_handler_is_installed_and_no_sigpipe_gets_through),
      TEST(ctrl_c_ends_a_process_that_waits),
      PIPE_TEST(a_fork_under_load_leaves_the_parent_going_and_the_child_refused),
      TEST(a_forked_copy_does_not_hide_a_workers_death))
