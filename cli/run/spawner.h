/* Starts processes at a cost that does not grow with the number already started: the child borrows
 * the launcher's memory until it calls execve(), and copies only the bottom of its descriptor
 * table. For the main thread alone, since a child is killed when the thread that started it ends.
 */
#ifndef MU_CLI_RUN_SPAWNER_H
#define MU_CLI_RUN_SPAWNER_H

#include <stdbool.h>
#include <sys/resource.h>
#include <sys/types.h>

typedef struct mu_spawner {
    struct rlimit descriptor_limit; /* the children's */
    int null, terminal;             /* /dev/null, and /dev/tty or -1 */
    int slots[2];                   /* low descriptors that carry a child's output to it */
    int first_private;              /* no child needs one from here up; 0 to copy them all */
    struct mu_spawn_area *area;
} mu_spawner;

typedef struct mu_spawn {
    const char *path;
    char **arguments, **environment;
    bool reads_input; /* else it gets /dev/null */
    int output, errors;
    bool exec_failed; /* set on return: the error is the program's, not the system's */
} mu_spawn;

/* Call it while few descriptors are open. Returns 0 or an errno; destroy it either way. */
int mu_spawner_init(mu_spawner *spawner, struct rlimit descriptor_limit);
void mu_spawner_destroy(mu_spawner *spawner);

/* The child leads a process group and has no controlling terminal. Returns its id, or -errno. */
pid_t mu_spawner_start(mu_spawner *spawner, mu_spawn *spawn);

#endif
