/* Opening and closing the front door, and who is let in. A call is judged by its headers alone, so
 * nothing of a stranger's is ever read or kept. */
#include <errno.h>
#include <sodium.h>
#include <stdlib.h>
#include <strings.h>
#include <unistd.h>

#include "rpc/door/visit.h"
#include "rpc/grpc/module.h"

enum {
    MAX_VISITS = 1024,
    MAX_CALLS_ON_A_CONNECTION = 256,
    MESSAGES_HELD = 4,     /* of the largest size */
    LEAST_HELD = 64 << 20, /* however small that is */
};

static const struct {
    const char *path;
    const mu_method *method;
} routes[] = {
    {"/muster.v1.Worker/Call", &mu_method_call},
    {"/grpc.health.v1.Health/Check", &mu_method_check},
    {"/grpc.health.v1.Health/Watch", &mu_method_watch},
    {"/grpc.reflection.v1.ServerReflection/ServerReflectionInfo", &mu_method_reflect},
    {"/grpc.reflection.v1alpha.ServerReflection/ServerReflectionInfo", &mu_method_reflect},
};

static const mu_method *route(const char *path) {
    for (size_t i = 0; i < mu_countof(routes); i++)
        if (strcmp(routes[i].path, path) == 0)
            return routes[i].method;
    return &mu_method_typed;
}

/* Hashes are compared, so the time taken tells not even the length. */
static bool same_token(const mu_token *a, const mu_token *b) {
    return a->enabled && b->enabled && sodium_memcmp(a->key, b->key, sizeof a->key) == 0;
}

/* Why the caller may not come in, or NULL. */
static const char *challenge(const mu_door *door, const mu_grpc_headers *headers) {
    static const char scheme[] = "Bearer ";
    if (!door->agent->settings.grpc_auth || headers->certified)
        return NULL;
    if (!door->token.enabled)
        return "this front door takes only client certificates, and none was shown";
    if (!headers->authorization || strncasecmp(headers->authorization, scheme, strlen(scheme)) != 0)
        return "send the metadata \"authorization: Bearer TOKEN\", with the worker's "
               "MUSTER_GRPC_TOKEN";
    mu_token shown;
    mu_token_derive(&shown, headers->authorization + strlen(scheme));
    return same_token(&door->token, &shown) ? NULL
                                            : "the token is not the worker's MUSTER_GRPC_TOKEN";
}

static mu_visit *admit(mu_door *door, mu_grpc_exchange *exchange, const mu_grpc_headers *headers) {
    const mu_method *method = route(headers->path);
    const char *objection = challenge(door, headers);
    if (objection) {
        /* The probes of orchestrators and load balancers can show no credentials. */
        if (method == &mu_method_check && !headers->authorization)
            mu_health_answer_probe(door, exchange);
        else
            mu_door_refuse(door, exchange, MU_GRPC_UNAUTHENTICATED, objection);
        return NULL;
    }
    mu_visit *visit = door->visit_count < MAX_VISITS ? malloc(sizeof *visit) : NULL;
    if (!visit) {
        mu_door_refuse(door, exchange, MU_GRPC_RESOURCE_EXHAUSTED,
                       "the front door has too many calls in progress; try again when some have "
                       "ended");
        return NULL;
    }
    *visit = (mu_visit){.door = door,
                        .exchange = exchange,
                        .method = method,
                        .headers = *headers,
                        .deadline = mu_time_add(mu_clock(), headers->timeout)};
    mu_list_append(&door->visits, &visit->node);
    door->visit_count++;
    door->grpc->read(exchange);
    return visit;
}

static void *on_call(void *context, mu_grpc_exchange *exchange, const mu_grpc_headers *headers) {
    mu_door *door = context;
    uv_mutex_lock(&door->lock);
    mu_visit *visit = admit(door, exchange, headers);
    uv_mutex_unlock(&door->lock);
    return visit;
}

/* Closing. */

/* Locked. May be repeated. */
static void announce_closing(mu_door *door) {
    door->closing = true;
    mu_list_each (node, &door->visits) {
        mu_visit *visit = mu_container(node, mu_visit, node);
        if (visit->exchange && visit->method->on_closing)
            visit->method->on_closing(visit);
    }
}

static void run_closing(mu_task *task) {
    mu_door *door = mu_container(task, mu_door, closing_task);
    uv_mutex_lock(&door->lock);
    announce_closing(door);
    uv_mutex_unlock(&door->lock);
}

static void end_closing(mu_task *task) {
}

void mu_door_flush(mu_door *door, mu_time patience) {
    if (!door)
        return;
    const mu_settings *settings = &door->agent->settings;
    mu_time end = mu_time_add(mu_clock(), mu_time_min(patience, settings->liveness_timeout));
    uv_mutex_lock(&door->lock);
    announce_closing(door);
    for (mu_time now; door->owed && (now = mu_clock()) < end;)
        if (uv_cond_timedwait(&door->flushed, &door->lock,
                              (uint64_t)mu_time_min(end - now, 5 * MU_SECOND)) != 0)
            mu_log(&settings->logger, MUSTER_LOG_WARNING,
                   "%zu callers at the front door have not taken their replies", door->owed);
    uv_mutex_unlock(&door->lock);
}

void mu_door_free(mu_door *door) {
    if (!door)
        return;
    if (door->server)
        door->grpc->close(door->server);
    mu_reflection_destroy(door);
    uv_cond_destroy(&door->flushed);
    uv_mutex_destroy(&door->lock);
    sodium_memzero(&door->token, sizeof door->token);
    free(door);
}

/* Opening. */

static muster_status take_token(mu_door *door, mu_error *error) {
    const char *text = mu_settings_text(&door->agent->settings, MU_GRPC_TOKEN);
    if (text && !mu_token_derive(&door->token, text))
        return mu_error_set(error, MUSTER_INVALID,
                            "MUSTER_GRPC_TOKEN is only white space; set it to a secret");
    if (same_token(&door->token, &door->agent->token))
        return mu_error_set(error, MUSTER_INVALID,
                            "MUSTER_GRPC_TOKEN is the job's token (from %s), with which callers "
                            "could use the store and the pipes; give the door a token of its own",
                            door->agent->token.source);
    return MUSTER_OK;
}

/* Gives the errno of binding there, or 0. */
static int try_bind(const mu_address *address) {
    int probe = socket(address->any.sa_family, SOCK_STREAM | SOCK_CLOEXEC, 0);
    if (probe < 0)
        return errno;
    setsockopt(probe, SOL_SOCKET, SO_REUSEADDR, &(int){1}, sizeof(int));
    int number = bind(probe, &address->any, mu_address_size(address)) == 0 ? 0 : errno;
    close(probe);
    return number;
}

/* gRPC gives no reason for failing to listen, and is content with any one address of a name even
 * if another server has the rest. */
static muster_status check_port(const mu_addresses *addresses, mu_error *error) {
    bool usable = false;
    int number = 0;
    for (size_t i = 0; i < addresses->count && number != EADDRINUSE; i++)
        usable |= (number = try_bind(&addresses->each[i])) == 0;
    if (number == EADDRINUSE)
        return mu_error_set(error, MUSTER_SYSTEM,
                            "the port is in use; choose another, or 0 for any. One door serves a "
                            "whole job, so set MUSTER_GRPC_LISTEN for only one worker on a host");
    if (usable || mu_address_is_wildcard(addresses->each)) /* gRPC tries both families for that */
        return MUSTER_OK;
    return mu_error_set(error, MUSTER_SYSTEM, "%s; use an address of this host, or 0.0.0.0",
                        mu_strerror(number));
}

static muster_status bind_port(mu_door *door, mu_error *error) {
    static const mu_grpc_server_events events = {on_call, mu_visit_on_read, mu_visit_on_written,
                                                 mu_visit_on_cancel, mu_visit_on_end};
    const mu_settings *settings = &door->agent->settings;
    const mu_grpc_module *module = mu_grpc_load(error);
    mu_addresses addresses;
    if (!module || mu_address_resolve(&settings->grpc_listen, &addresses, error) ||
        check_port(&addresses, error))
        return error->status;
    size_t largest = settings->grpc_max_message_size;
    door->max_held = largest > LEAST_HELD / MESSAGES_HELD ? MESSAGES_HELD * largest : LEAST_HELD;
    door->grpc = module->server;
    mu_grpc_server_plan plan = {.settings = settings,
                                .addresses = addresses,
                                .events = &events,
                                .context = door,
                                .max_message_size = largest,
                                .max_calls = MAX_CALLS_ON_A_CONNECTION,
                                .max_buffered = 2 * door->max_held};
    door->server = door->grpc->open(&plan, &door->port, error);
    return door->server ? MUSTER_OK : error->status;
}

muster_status mu_door_open(muster_agent *agent, mu_error *error) {
    static const mu_task_ops closing_ops = {.run = run_closing, .end = end_closing};
    if (!*agent->settings.grpc_listen.host)
        return MUSTER_OK;
    mu_door *door = malloc(sizeof *door);
    if (!door)
        return mu_error_no_memory(error);
    *door =
        (mu_door){.agent = agent, .closing_task = {.ops = &closing_ops, .lane = MU_LANE_RESERVE}};
    uv_mutex_init(&door->lock);
    uv_cond_init(&door->flushed);
    mu_list_init(&door->visits);
    if (take_token(door, error) || mu_reflection_init(door, error) || bind_port(door, error)) {
        char address[MU_ENDPOINT_TEXT_SIZE];
        mu_door_free(door);
        return mu_error_wrap(error, "cannot open the front door at %s",
                             mu_endpoint_format(&agent->settings.grpc_listen, address));
    }
    agent->door = door;
    return MUSTER_OK;
}

void mu_door_start(mu_door *door) {
    if (!door)
        return;
    muster_agent *agent = door->agent;
    mu_runtime_enter(agent->runtime);
    agent->core.closing = &door->closing_task;
    if (agent->core.state >= MU_CORE_LEAVING)
        mu_core_announce_closing(&agent->core);
    mu_runtime_exit(agent->runtime);
    door->grpc->start(door->server);
    mu_log(&agent->settings.logger, MUSTER_LOG_INFO, "the front door is open on port %d",
           door->port);
}

int muster_door_port(const muster_agent *agent) {
    return agent && agent->door ? agent->door->port : 0;
}
