/* Counts a job's TCP connections as the kernel sees them, not as Muster reports them. */
#ifndef TESTS_JOBS_CONNECTIONS_H
#define TESTS_JOBS_CONNECTIONS_H

#include <stddef.h>
#include <sys/types.h>

/* Of established connections with an end in the launcher or in one of its children. */
struct connections {
    size_t workers;
    size_t to_store;       /* between a worker and the launcher, which hosts the store */
    size_t pipes;          /* between two workers */
    size_t pairs;          /* distinct pairs of workers among those pipes */
    size_t busiest_worker; /* the most pipes at any one */
    size_t strays;         /* to anywhere else */
};

/* The job must be idle. */
struct connections connections_count(pid_t launcher);

#endif
