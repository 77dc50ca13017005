/* The user's jobs on this host, from the records that they leave. Any thread. */
#include <stdlib.h>
#include <string.h>

#include <muster/inspect.h>

#include "rpc/base/error.h"
#include "rpc/base/record.h"

typedef struct job_list {
    muster_local_job *jobs; /* ended by one with no name */
    size_t count;
} job_list;

static bool add_job(const char *store, const char *job, int pid, void *context) {
    job_list *list = context;
    for (size_t i = 0; i < list->count; i++)
        if (strcmp(list->jobs[i].store, store) == 0 && strcmp(list->jobs[i].job, job) == 0)
            return true;
    muster_local_job *jobs = realloc(list->jobs, (list->count + 2) * sizeof *jobs);
    if (!jobs)
        return false;
    list->jobs = jobs;
    char *text = malloc(strlen(job) + strlen(store) + 2);
    if (text) {
        char *url = stpcpy(text, job) + 1;
        stpcpy(url, store);
        jobs[list->count++] = (muster_local_job){.job = text, .store = url, .pid = pid};
    }
    jobs[list->count].job = NULL;
    return text;
}

static int compare_jobs(const void *a, const void *b) {
    const muster_local_job *first = a;
    const muster_local_job *second = b;
    int order = strverscmp(first->job, second->job);
    return order ? order : strcmp(first->store, second->store);
}

muster_status muster_local_jobs(muster_local_job **jobs, size_t *count) {
    if (!jobs || !count)
        return mu_fail(MUSTER_INVALID, "muster_local_jobs() was given nowhere to put its result");
    job_list list = {0};
    *jobs = NULL;
    *count = 0;
    if (!mu_records_visit(add_job, &list)) {
        muster_local_jobs_free(list.jobs);
        return mu_fail(MUSTER_NO_MEMORY, "cannot list the local jobs: out of memory");
    }
    if (list.count)
        qsort(list.jobs, list.count, sizeof *list.jobs, compare_jobs);
    *jobs = list.jobs;
    *count = list.count;
    return MUSTER_OK;
}

void muster_local_jobs_free(muster_local_job *jobs) {
    for (const muster_local_job *each = jobs; each && each->job; each++)
        free((char *)each->job);
    free(jobs);
}
