#include "spawner.h"

#include <errno.h>
#include <fcntl.h>
#include <sched.h>
#include <signal.h>
#include <stdalign.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include "../command.h"
#include "descriptors.h"

/* ThreadSanitizer takes any clone() for a fork, and would rewrite its state in shared memory. */
#if defined(__SANITIZE_THREAD__)
#define SHARE_MEMORY 0
#elif defined(__has_feature)
#if __has_feature(thread_sanitizer)
#define SHARE_MEMORY 0
#endif
#endif
#ifndef SHARE_MEMORY
#define SHARE_MEMORY CLONE_VM
#endif

/* A shared mapping, so that the child's answer arrives even where it gets a copy of memory. */
struct mu_spawn_area {
    alignas(64) char stack[128 * 1024];
    const mu_spawner *spawner;
    const mu_spawn *spawn;
    pid_t launcher;
    sigset_t no_signals;
    int error;
    bool exec_failed;
};

static bool prepare_child(const struct mu_spawn_area *area) {
    const mu_spawner *spawner = area->spawner;
    const mu_spawn *spawn = area->spawn;
    if (spawner->first_private &&
        close_range((unsigned)spawner->first_private, ~0U, CLOSE_RANGE_UNSHARE) < 0)
        return false;
    if (prctl(PR_SET_PDEATHSIG, SIGKILL) < 0 || getppid() != area->launcher)
        return false;
    /* Outside the foreground group, a worker hears of Ctrl-C once, from the launcher. Giving up the
     * terminal frees it from job control, so it can still read there without a SIGTTIN. */
    if (spawner->terminal >= 0)
        ioctl(spawner->terminal, TIOCNOTTY);
    return setpgid(0, 0) == 0 && (spawn->reads_input || dup2(spawner->null, STDIN_FILENO) >= 0) &&
           dup2(spawner->slots[0], STDOUT_FILENO) >= 0 &&
           dup2(spawner->slots[1], STDERR_FILENO) >= 0 &&
           setrlimit(RLIMIT_NOFILE, &spawner->descriptor_limit) == 0 &&
           sigprocmask(SIG_SETMASK, &area->no_signals, NULL) == 0;
}

/* The launcher's other threads run meanwhile: only system calls are safe here. Take the address of
 * no local either: the frame is never left, and AddressSanitizer would keep it poisoned. */
static int run_child(void *argument) {
    struct mu_spawn_area *area = argument;
    if (prepare_child(area)) {
        execve(area->spawn->path, area->spawn->arguments, area->spawn->environment);
        area->exec_failed = true;
    }
    area->error = errno;
    return MU_EXIT_CANNOT_RUN;
}

pid_t mu_spawner_start(mu_spawner *spawner, mu_spawn *spawn) {
    struct mu_spawn_area *area = spawner->area;
    area->spawn = spawn;
    area->error = 0;
    area->exec_failed = false;
    int flags = SHARE_MEMORY | CLONE_VFORK | (spawner->first_private ? CLONE_FILES : 0) | SIGCHLD;
    pid_t pid = -1;
    if (dup3(spawn->output, spawner->slots[0], O_CLOEXEC) >= 0 &&
        dup3(spawn->errors, spawner->slots[1], O_CLOEXEC) >= 0)
        pid = clone(run_child, area->stack + sizeof area->stack, flags, area);
    int error = pid < 0 ? errno : area->error;
    dup3(spawner->null, spawner->slots[0], O_CLOEXEC);
    dup3(spawner->null, spawner->slots[1], O_CLOEXEC);
    if (pid > 0 && error)
        waitpid(pid, NULL, 0);
    spawn->exec_failed = area->exec_failed;
    return error ? -error : pid;
}

int mu_spawner_init(mu_spawner *spawner, struct rlimit descriptor_limit) {
    *spawner = (mu_spawner){.descriptor_limit = descriptor_limit};
    spawner->terminal = open("/dev/tty", O_RDONLY | O_NONBLOCK | O_CLOEXEC);
    spawner->null = open("/dev/null", O_RDONLY | O_CLOEXEC);
    spawner->slots[0] = open("/dev/null", O_RDONLY | O_CLOEXEC);
    spawner->slots[1] = open("/dev/null", O_RDONLY | O_CLOEXEC);
    if (spawner->null < 0 || spawner->slots[0] < 0 || spawner->slots[1] < 0)
        return errno;
    void *area = mmap(NULL, sizeof *spawner->area, PROT_READ | PROT_WRITE,
                      MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    if (area == MAP_FAILED)
        return errno;
    spawner->area = area;
    spawner->area->spawner = spawner;
    spawner->area->launcher = getpid();
    sigemptyset(&spawner->area->no_signals);
    /* Linux before 5.9, and some sandboxes, have no close_range(). */
    if (close_range(~0U, ~0U, CLOSE_RANGE_UNSHARE) == 0)
        spawner->first_private = mu_descriptors_highest(NULL) + 1;
    return 0;
}

void mu_spawner_destroy(mu_spawner *spawner) {
    const int held[] = {spawner->terminal, spawner->null, spawner->slots[0], spawner->slots[1]};
    for (size_t i = 0; i < sizeof held / sizeof *held; i++)
        if (held[i] >= 0)
            close(held[i]);
    if (spawner->area)
        munmap(spawner->area, sizeof *spawner->area);
}
