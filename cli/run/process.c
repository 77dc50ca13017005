#include "process.h"

#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

/* Fields of /proc/PID/stat, as proc(5) numbers them. */
enum {
    FIELD_NAME = 2,
    FIELD_PARENT = 4,
    FIELD_FLAGS = 9,
    FIELD_EXIT_CODE = 52,
};

enum {
    FLAG_EXITING = 0x4 /* the kernel's PF_EXITING */
};

/* 0 if it cannot be read. */
static long read_field(pid_t pid, int number) {
    char text[2048];
    snprintf(text, sizeof text, "/proc/%d/stat", pid);
    int fd = open(text, O_RDONLY | O_CLOEXEC);
    if (fd < 0)
        return 0;
    ssize_t size = read(fd, text, sizeof text - 1);
    close(fd);
    text[size > 0 ? size : 0] = '\0';
    /* The name, which is in parentheses, may hold anything. */
    const char *field = strrchr(text, ')');
    for (int at = FIELD_NAME; field && at < number; at++)
        field = strchr(field + 1, ' ');
    return field ? strtol(field, NULL, 10) : 0;
}

pid_t mu_process_parent(pid_t pid) {
    return (pid_t)read_field(pid, FIELD_PARENT);
}

bool mu_process_is_dying(pid_t pid) {
    /* The flag alone is also that of a main thread that has left the others running. */
    return (read_field(pid, FIELD_FLAGS) & FLAG_EXITING) && read_field(pid, FIELD_EXIT_CODE);
}
