/* Jobs, and the epochs that keep one run of a job from the next. The service's thread only.
 *
 * A job always has a current epoch. Earlier ones are reached only through their members' seats, and
 * last until those have gone. */
#include <stdlib.h>
#include <string.h>

#include "store/state.h"

static void init_epoch(mu_epoch *epoch, mu_job *job) {
    *epoch = (mu_epoch){.job = job, .number = ++job->service->last_epoch, .round = 1};
    mu_table_init(&epoch->keys);
    mu_table_init(&epoch->names);
    mu_list_init(&epoch->vacancies);
    mu_list_init(&epoch->past);
    mu_table_init(&epoch->barriers);
    mu_list_init(&epoch->barriers_of_all);
    mu_table_init(&epoch->barriers_by_worker);
    mu_list_init(&epoch->voters);
}

static void destroy_epoch(mu_epoch *epoch) {
    mu_keys_destroy(epoch);
    mu_barriers_destroy(epoch);
    mu_seats_destroy(epoch);
}

bool mu_job_advance(mu_job *job) {
    mu_epoch *epoch = malloc(sizeof *epoch);
    if (!epoch)
        return false;
    if (job->current)
        mu_keys_withdraw(job->current);
    init_epoch(epoch, job);
    job->current = epoch;
    return true;
}

void mu_epoch_end(mu_epoch *epoch) {
    mu_job *job = epoch->job;
    if (epoch != job->current) {
        destroy_epoch(epoch);
        free(epoch);
        return;
    }
    mu_keys_withdraw(epoch);
    destroy_epoch(epoch);
    init_epoch(epoch, job); /* in place, so that a death needs no memory */
}

static mu_job *new_job(mu_service *service, const char *name) {
    mu_job *job = calloc(1, sizeof *job);
    if (!job)
        return NULL;
    job->service = service;
    mu_name_copy(job->name, name);
    mu_table_init(&job->key_waits);
    mu_table_init(&job->key_watches);
    mu_table_init(&job->name_waits);
    mu_table_init(&job->rank_waits);
    mu_list_init(&job->member_watchers);
    if (!mu_job_advance(job)) {
        free(job);
        return NULL;
    }
    mu_table_insert(&service->jobs, &job->node, mu_hash(name, strlen(name)));
    return job;
}

static mu_job *find_job(const mu_service *service, const char *name) {
    mu_table_each (node, &service->jobs, mu_hash(name, strlen(name))) {
        mu_job *job = mu_container(node, mu_job, node);
        if (strcmp(job->name, name) == 0)
            return job;
    }
    return NULL;
}

mu_job *mu_job_enter(mu_service *service, const char *name) {
    mu_job *job = find_job(service, name);
    if (!job)
        job = new_job(service, name);
    if (job)
        job->guest_count++;
    return job;
}

/* Keys that were left for a coming run keep their job. */
void mu_job_exit(mu_job *job) {
    if (--job->guest_count == 0 && !job->current->keys.count && job->hosting == MU_HOSTED_APART)
        mu_job_free(job);
}

void mu_job_free(mu_job *job) {
    mu_table_remove(&job->service->jobs, &job->node);
    destroy_epoch(job->current);
    free(job->current);
    mu_table_destroy(&job->key_waits);
    mu_table_destroy(&job->key_watches);
    mu_table_destroy(&job->name_waits);
    mu_table_destroy(&job->rank_waits);
    free(job);
}

bool mu_job_is_closing(const mu_job *job) {
    if (job->hosting == MU_HOSTED_APART)
        return false;
    return job->current->sealed || (job->hosting == MU_HOSTED_ENDING && !job->current->live_count);
}

bool mu_progress_reuse(mu_progress *progress, const mu_epoch *epoch, const void *subject) {
    bool fresh = progress->subject == subject && progress->version == epoch->version;
    progress->subject = subject;
    progress->version = epoch->version;
    return fresh;
}
