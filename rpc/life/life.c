/* Making and freeing an agent, with all the parts that are built on it. */
#include "rpc/life/life.h"

#include <stdlib.h>
#include <unistd.h>

#include "rpc/collective/group.h"
#include "rpc/core/request.h"
#include "rpc/door/door.h"
#include "rpc/launcher/venue.h"
#include "rpc/reference/references.h"
#include "rpc/service/service.h"

const char *muster_version(void) {
    return MU_VERSION;
}

muster_status mu_agent_start(muster_agent *agent, mu_error *error) {
    mu_runtime *runtime = agent->runtime = mu_runtime_new(&agent->settings, error);
    if (!runtime)
        return error->status;
    uname(&agent->machine);
    mu_list_init(&agent->groups);
    mu_core_init(&agent->core, &(mu_core_host){.agenda = &mu_runtime_loop(runtime)->agenda,
                                               .scheduler = mu_runtime_scheduler(runtime),
                                               .settings = &agent->settings,
                                               .token = &agent->token,
                                               .random = mu_random,
                                               .name = agent->machine.nodename,
                                               .pid = getpid(),
                                               .open_references = mu_references_open_in_agent});
    mu_session_init(&agent->session, runtime, &agent->settings, &agent->token);
    return MUSTER_OK;
}

static muster_status prepare(muster_agent *agent, const muster_options *options, mu_error *error) {
    if (mu_settings_read_with(&agent->settings, options, MU_SETTINGS_AGENT, mu_venue_of_workers,
                              error) != MUSTER_OK ||
        mu_token_load(&agent->token, &agent->settings, error) != MUSTER_OK ||
        mu_door_open(agent, error) != MUSTER_OK)
        return error->status;
    if (mu_agent_start(agent, error) == MUSTER_OK)
        return MUSTER_OK;
    mu_door_free(agent->door);
    return error->status;
}

muster_agent *muster_agent_new(const muster_options *options) {
    mu_error error;
    muster_agent *agent = calloc(1, sizeof *agent);
    if ((agent ? prepare(agent, options, &error) : mu_error_no_memory(&error)) == MUSTER_OK)
        return agent;
    free(agent);
    mu_report(&error);
    return NULL;
}

void muster_agent_free(muster_agent *agent) {
    if (!agent || mu_runtime_inherited(agent->runtime))
        return;
    if (mu_runtime_task(agent->runtime)) {
        mu_log(&agent->settings.logger, MUSTER_LOG_ERROR,
               "muster_agent_free() would wait for the handler that called it, and did nothing");
        return;
    }
    muster_shutdown_now(agent);
    mu_record_remove(agent->record);
    mu_session_linger(&agent->session, 0);
    mu_runtime_stop(agent->runtime);
    mu_door_free(agent->door);
    mu_session_destroy(&agent->session);
    mu_request_release_abandoned(&agent->core); /* the user's code, so before locking */
    mu_runtime_lock(agent->runtime);
    mu_group_destroy_all(agent);
    mu_core_destroy(&agent->core);
    mu_service_destroy_all(agent);
    agent->phase = MU_AGENT_FREED;
    mu_agent_exit_after_future(agent);
}
