#include "tests/support/child.h"

#include <signal.h>
#include <spawn.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include "tests/support/job.h"
#include "tests/support/socket.h"

child child_start(const char *role, int rank) {
    char settings[5][96];
    snprintf(settings[0], sizeof *settings, "MUSTER_STORE=%s", job_options.store);
    snprintf(settings[1], sizeof *settings, "MUSTER_STORE_HOST=no");
    snprintf(settings[2], sizeof *settings, "MUSTER_RANK=%d", rank);
    if (job_options.elastic == MUSTER_ON)
        snprintf(settings[3], sizeof *settings, "MUSTER_ELASTIC=on");
    else
        snprintf(settings[3], sizeof *settings, "MUSTER_WORLD_SIZE=%d", job_options.world_size);
    snprintf(settings[4], sizeof *settings, "MUSTER_LIVENESS_TIMEOUT=%g",
             job_options.liveness_timeout);

    /* Not setenv(), since other threads may be reading the environment. */
    size_t inherited = 0, count = job_options.liveness_timeout > 0 ? 5 : 4;
    while (environ[inherited])
        inherited++;
    char **environment = calloc(count + inherited + 1, sizeof *environment);
    assert_non_null(environment);
    for (size_t i = 0; i < count + inherited; i++)
        environment[i] = i < count ? settings[i] : environ[i - count];

    int ends[2];
    assert_int_equal(socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends), 0);
    posix_spawn_file_actions_t actions;
    posix_spawn_file_actions_init(&actions);
    posix_spawn_file_actions_adddup2(&actions, ends[1], STDIN_FILENO);
    char *arguments[] = {"child", "--role", (char *)role, NULL};
    child self = {.channel = ends[0]};
    assert_int_equal(
        posix_spawn(&self.pid, "/proc/self/exe", &actions, NULL, arguments, environment), 0);
    posix_spawn_file_actions_destroy(&actions);
    close(ends[1]);
    free(environment);
    return self;
}

child child_start_job(muster_options options, const char *role) {
    job_open(options);
    child self = child_start(role, options.world_size - 1);
    for (int rank = 0; rank < options.world_size - 1; rank++)
        job_add(rank);
    job_join();
    return self;
}

void child_tell(child self, int number) {
    assert_int_equal(send(self.channel, &number, sizeof number, MSG_NOSIGNAL), sizeof number);
}

int child_hear(child self) {
    int number;
    assert_true(socket_wait(self.channel));
    assert_int_equal(read(self.channel, &number, sizeof number), sizeof number);
    return number;
}

void child_stop(child self) {
    int status;
    assert_int_equal(kill(self.pid, SIGSTOP), 0);
    assert_int_equal(waitpid(self.pid, &status, WUNTRACED), self.pid);
    assert_true(WIFSTOPPED(status));
}

void child_continue(child self) {
    assert_int_equal(kill(self.pid, SIGCONT), 0);
}

void child_kill(child self) {
    assert_int_equal(kill(self.pid, SIGKILL), 0);
    int status = child_wait(self);
    assert_true(WIFSIGNALED(status) && WTERMSIG(status) == SIGKILL);
}

int child_wait(child self) {
    int status = -1;
    assert_eventually(waitpid(self.pid, &status, WNOHANG) == self.pid);
    close(self.channel);
    return status;
}

void child_finish_job(child self) {
    child_tell(self, 0);
    job_finish(MUSTER_OK, NULL);
    assert_int_equal(child_wait(self), 0);
}

muster_agent *role_join(void) {
    muster_agent *agent = job_add(-1);
    job_join();
    return agent;
}

void role_tell(int number) {
    child_tell((child){.channel = STDIN_FILENO}, number);
}

int role_hear(void) {
    int number;
    assert_int_equal(read(STDIN_FILENO, &number, sizeof number), sizeof number);
    return number;
}

void role_server(void) {
    role_join();
    role_tell(0);
    role_hear();
}
