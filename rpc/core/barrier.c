#include "rpc/core/barrier.h"

#include <string.h>

#include "rpc/core/core.h"

static void on_end(mu_wait *wait, const mu_store_answer *answer) {
    mu_barrier *barrier = mu_container(wait, mu_barrier, wait);
    if (answer->status != MUSTER_OK && barrier->forms_group)
        mu_error_set(&barrier->error, answer->status, "%s", answer->text);
    else if (answer->status != MUSTER_OK)
        mu_errand_error(&barrier->errand, answer->status, answer->text, &barrier->error);
    mu_event_set(wait->core->host.agenda, &barrier->done);
}

static muster_status check_unreserved(const char *name, mu_error *error) {
    if (!mu_name_is_reserved(name, strlen(name)))
        return MUSTER_OK;
    return mu_error_set(error, MUSTER_INVALID,
                        "names that start with \"" MU_RESERVED_PREFIX "\" are reserved");
}

static muster_status check_workers(const mu_core *core, const char *const *workers, size_t count,
                                   mu_error *error) {
    if (!workers)
        return count ? mu_error_set(error, MUSTER_INVALID, "it has a worker_count, but no workers")
                     : MUSTER_OK;
    bool included = false;
    for (size_t i = 0; i < count; i++) {
        if (mu_name_check("worker", workers[i], error) != MUSTER_OK)
            return error->status;
        included |= strcmp(workers[i], core->name) == 0;
    }
    if (!included)
        return mu_error_set(error, MUSTER_INVALID, "its workers must include this one, \"%s\"",
                            core->name);
    return MUSTER_OK;
}

void mu_barrier_start(mu_barrier *barrier, mu_core *core, const char *name, const char *group,
                      const char *const *workers, size_t worker_count, mu_time timeout) {
    mu_error error;
    *barrier = (mu_barrier){.wait.core = core, .forms_group = group != NULL};
    bool named = mu_name_check("barrier", name, &error) == MUSTER_OK;
    if (group)
        mu_errand_start(&barrier->errand, core, "forming group", group, timeout);
    else
        mu_errand_start(&barrier->errand, core, "barrier", named ? name : NULL, timeout);
    if (!named || (!group && check_unreserved(name, &error) != MUSTER_OK) ||
        mu_core_check_member(core, &error) != MUSTER_OK ||
        check_workers(core, workers, worker_count, &error) != MUSTER_OK) {
        on_end(&barrier->wait, &(mu_store_answer){.status = error.status, .text = error.text});
        return;
    }
    mu_store_operation arrive = {
        .kind = MU_STORE_ARRIVE, .key = name, .names = workers, .name_count = worker_count};
    mu_wait_start(&barrier->wait, core, &barrier->errand, &arrive, on_end);
}
