#include "rpc/base/process.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "rpc/base/parse.h"

/* Fields of /proc/PID/stat, as proc(5) numbers them. */
enum {
    NAME_FIELD = 2,
    PARENT_FIELD = 4,
    STARTED_FIELD = 22,
};

static uint64_t number_after_name(const char *text, int field) {
    for (int passed = NAME_FIELD; text && passed < field; passed++)
        text = strchr(text + 1, ' ');
    return text ? strtoull(text, NULL, 10) : 0;
}

int mu_process_read(mu_process *process, int pid) {
    char line[1024];
    snprintf(line, sizeof line, "/proc/%d/stat", pid);
    int descriptor = open(line, O_RDONLY | O_CLOEXEC);
    if (descriptor < 0)
        return errno == ENOENT ? ESRCH : errno;
    ssize_t size = read(descriptor, line, sizeof line - 1);
    int fault = size < 0 ? errno : 0;
    close(descriptor);
    if (size < 0)
        return fault;
    line[size] = '\0';

    /* "PID (NAME) STATE PARENT ...", and the name may hold anything. */
    const char *before = strchr(line, '('), *after = strrchr(line, ')');
    if (!before || !after || !after[1])
        return EPROTO;
    *process = (mu_process){.pid = pid,
                            .parent = (int)number_after_name(after, PARENT_FIELD),
                            .started = number_after_name(after, STARTED_FIELD),
                            .is_zombie = after[2] == 'Z'};
    mu_text_copy(process->name, sizeof process->name,
                 (mu_text){before + 1, (size_t)(after - before - 1)});
    return 0;
}
