#include "rpc/base/settings.h"

#include <sys/resource.h>

#include "rpc/base/options.h"
#include "rpc/base/security.h"

enum {
    DEFAULT_HANDLER_THREADS = 32,
    DEFAULT_MAX_THREADS = 512,
    RESERVED_DESCRIPTORS = 26, /* the standard three, the agent's dozen, and a few files */
};

#define SOURCE(field) MU_OPTION_SOURCE(given, field)
#define OR(value, fallback) ((value) ? (value) : (fallback))

static mu_time time_or(double seconds, mu_time fallback) {
    return seconds > 0 ? mu_time_from_seconds(seconds) : fallback;
}

/* A tenth of the descriptors stay free for the program, beside a fixed few. */
static int default_max_pipes(void) {
    struct rlimit limit = {.rlim_cur = 1024};
    getrlimit(RLIMIT_NOFILE, &limit);
    int descriptors = limit.rlim_cur < INT_MAX ? (int)limit.rlim_cur : INT_MAX;
    int pipes = descriptors - descriptors / 10 - RESERVED_DESCRIPTORS;
    return pipes > 2 ? pipes : 2;
}

static void settle_session(mu_settings *settings, const muster_options *merged) {
    if (!*settings->job)
        mu_name_copy(settings->job, "default");
    settings->store_host = OR(merged->store_host, MUSTER_AUTO);
    settings->join_timeout = time_or(merged->join_timeout, MU_SECOND * 30 * 60);
    settings->liveness_timeout = time_or(merged->liveness_timeout, 30 * MU_SECOND);
}

static void settle_calls(mu_settings *settings, const muster_options *merged) {
    settings->call_timeout = time_or(merged->call_timeout, 60 * MU_SECOND);
    settings->shutdown_timeout = time_or(merged->shutdown_timeout, MU_NEVER);
    settings->idle_timeout = time_or(merged->idle_timeout, 60 * MU_SECOND);
    settings->poll_adapts = !merged->poll.set;
    settings->poll =
        merged->poll.set ? mu_time_from_seconds(merged->poll.value) : 50 * MU_MICROSECOND;
    size_t large = SIZE_MAX >> 30 >= 16 ? (size_t)16 << 30 : SIZE_MAX / 2;
    settings->max_message_size = OR(merged->max_message_size, large);
    settings->max_queued_bytes = OR(merged->max_queued_bytes, (size_t)64 << 20);
}

static muster_status settle_identity(mu_settings *settings, const muster_options *merged,
                                     const muster_options *given, mu_error *error) {
    bool has_store = settings->store.scheme != MU_URL_NONE || settings->venue.is_implied;
    bool elastic = merged->elastic == MUSTER_ON;
    if (elastic && given->world_size)
        return mu_error_set(error, MUSTER_INVALID,
                            "option elastic is on, but option world_size is %d; an elastic job has "
                            "no fixed size, so set only one of them",
                            given->world_size);
    if (elastic && !has_store)
        return mu_error_set(error, MUSTER_INVALID,
                            "%s is on, but there is no store to meet at; set MUSTER_STORE to "
                            "tcp://HOST:PORT, or start the job with `muster run`",
                            SOURCE(elastic));
    if (merged->world_size > 1 && !has_store)
        return mu_error_set(error, MUSTER_INVALID,
                            "%s is %d, but there is no store to meet at; set MUSTER_STORE to "
                            "tcp://HOST:PORT, or MASTER_ADDR and MASTER_PORT, or start the job "
                            "with `muster run`",
                            SOURCE(world_size), merged->world_size);
    if (has_store && !elastic && !merged->world_size)
        return mu_error_set(error, MUSTER_INVALID,
                            "%s is set, but the world size is not; set MUSTER_WORLD_SIZE to the "
                            "number of workers, or MUSTER_ELASTIC=on",
                            SOURCE(store));

    /* Launchers always export a size, so between the two variables elastic wins. */
    settings->world_size = elastic ? 0 : OR(merged->world_size, 1);
    settings->rank = has_store ? -1 : 0;
    if (merged->rank.set)
        settings->rank = merged->rank.value;
    mu_name_copy(settings->logger.source, settings->name);
    if (!elastic && settings->rank >= settings->world_size)
        return mu_error_set(error, MUSTER_INVALID,
                            "%s is %d, but the world size is %d; use a rank from 0 to %d, or raise "
                            "%s",
                            SOURCE(rank), settings->rank, settings->world_size,
                            settings->world_size - 1, SOURCE(world_size));
    return MUSTER_OK;
}

static void settle_place(mu_settings *settings, const muster_options *merged) {
    if (!*settings->role)
        mu_name_copy(settings->role, "worker");
    settings->role_index = merged->role_index.set ? merged->role_index.value : -1;
    settings->local_rank = settings->world_size == 1 ? 0 : -1;
    if (merged->local_rank.set)
        settings->local_rank = merged->local_rank.value;
    settings->replica = merged->replica.set ? merged->replica.value : 0;
}

static muster_status settle_pipes(mu_settings *settings, const muster_options *merged,
                                  const muster_options *given, mu_error *error) {
    settings->transport = OR(merged->transport, MUSTER_TRANSPORT_AUTO);
    settings->max_pipes = OR(merged->max_pipes, default_max_pipes());
    settings->mesh = merged->mesh == MUSTER_ON;
    if (settings->mesh && !settings->world_size)
        return mu_error_set(error, MUSTER_INVALID,
                            "%s and %s are both on, but a mesh needs a job of fixed size; turn one "
                            "of them off",
                            SOURCE(mesh), SOURCE(elastic));
    if (settings->mesh && settings->max_pipes < settings->world_size - 1)
        return mu_error_set(error, MUSTER_INVALID,
                            "%s is on, which takes %d pipes in a job of %d, but the pool holds %d; "
                            "raise %s",
                            SOURCE(mesh), settings->world_size - 1, settings->world_size,
                            settings->max_pipes,
                            merged->max_pipes ? SOURCE(max_pipes)
                                              : "the descriptor limit (ulimit -n), from which "
                                                "max_pipes takes its default");
    return MUSTER_OK;
}

/* Whichever of the two is unset gives way to the other. */
static muster_status settle_threads(mu_settings *settings, const muster_options *merged,
                                    const muster_options *given, mu_error *error) {
    settings->handler_threads = OR(merged->handler_threads, DEFAULT_HANDLER_THREADS);
    settings->max_threads = OR(merged->max_threads, DEFAULT_MAX_THREADS);
    int needed = 2 * settings->handler_threads;
    if (settings->max_threads >= needed)
        return MUSTER_OK;
    if (merged->max_threads && merged->handler_threads)
        return mu_error_set(error, MUSTER_INVALID,
                            "%s is %d, but %s is %d and half of all threads are kept for nested "
                            "calls; use at least %d",
                            SOURCE(max_threads), settings->max_threads, SOURCE(handler_threads),
                            settings->handler_threads, needed);
    if (merged->max_threads)
        settings->handler_threads = settings->max_threads / 2;
    else
        settings->max_threads = needed;
    return MUSTER_OK;
}

static muster_status settle_agent(mu_settings *settings, const muster_options *merged,
                                  const muster_options *given, mu_error *error) {
    settle_calls(settings, merged);
    if (settle_identity(settings, merged, given, error) != MUSTER_OK ||
        settle_pipes(settings, merged, given, error) != MUSTER_OK)
        return error->status;
    settle_place(settings, merged);
    return settle_threads(settings, merged, given, error);
}

muster_status mu_settings_read(mu_settings *settings, const muster_options *options,
                               mu_settings_scope scope, mu_error *error) {
    return mu_settings_read_with(settings, options, scope, NULL, error);
}

muster_status mu_settings_read_with(mu_settings *settings, const muster_options *options,
                                    mu_settings_scope scope, mu_settings_completer complete,
                                    mu_error *error) {
    static const muster_options unset;
    const muster_options *given = OR(options, &unset);
    for (size_t i = 0; i < mu_countof(given->reserved); i++)
        if (given->reserved[i])
            return mu_error_set(error, MUSTER_INVALID,
                                "option reserved[%zu] is not zero; start muster_options from zero, "
                                "and use a library no older than its headers",
                                i);

    *settings = (mu_settings){0};
    muster_options merged;
    if (mu_options_merge(&merged, settings, given, scope, error) != MUSTER_OK ||
        (complete && complete(settings, &merged, error) != MUSTER_OK))
        return error->status;
    settings->auth = merged.auth != MUSTER_OFF;
    settings->logger.level = OR(merged.log, MUSTER_LOG_WARNING);
    settings->logger.callback = merged.log_callback;
    settings->logger.context = merged.log_context;
    if (scope >= MU_SETTINGS_SESSION)
        settle_session(settings, &merged);
    if (scope >= MU_SETTINGS_AGENT && settle_agent(settings, &merged, given, error) != MUSTER_OK)
        return error->status;
    if (mu_security_settle(settings, &merged, given, scope, error) != MUSTER_OK)
        return error->status;

    if (settings->venue.is_implied) {
        if (settings->store.scheme == MU_URL_NONE)
            settings->store.scheme = mu_default_store_scheme(settings);
        return MUSTER_OK;
    }
    bool alone = settings->world_size == 1;
    if (mu_url_has_endpoint(&settings->store) && !settings->store.endpoint.port && !alone)
        return mu_error_set(error, MUSTER_INVALID,
                            "%s has port 0, where nobody could find the store; use %s://HOST:PORT "
                            "with a port from 1 to 65535",
                            SOURCE(store), mu_url_scheme_name(settings->store.scheme));
    return MUSTER_OK;
}
