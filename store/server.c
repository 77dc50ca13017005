/* The server's thread owns the loop, the listener and the service, and holds `lock` except between
 * turns. Other threads take it only to look at the service or to stop it. */
#include "store/server.h"

#include <arpa/inet.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <unistd.h>

#include "rpc/base/arguments.h"
#include "rpc/base/record.h"
#include "rpc/base/security.h"
#include "store/carrier.h"
#include "store/service.h"

enum {
    ACCEPT_BATCH = 64, /* then the sessions have their turn */
    FREE_LINKS = 32,   /* a store with no more than these leaves the descriptor limit alone */
    MIN_LIMIT_STEP = 4096,
};

#define ACCEPT_PAUSE (50 * MU_MILLISECOND)
#define COMPLAINT_INTERVAL (30 * MU_SECOND)

struct muster_store_server {
    mu_token token;
    mu_logger logger;
    char url[MU_URL_TEXT_SIZE];
    char local_url[MU_URL_TEXT_SIZE]; /* never a wildcard */
    int port;
    uint64_t identity;
    pid_t process;

    pthread_t thread;
    pthread_mutex_t lock;
    pthread_cond_t drained;
    bool stopping;

    mu_loop loop;
    mu_transport *listener;
    mu_service *service;
    mu_timer resume;
    size_t covered_links; /* how many fit in what has been added to the descriptor limit */
    mu_time next_complaint;
};

/* Adds to the soft limit, so that the rest of the process keeps the descriptors that it had. */
static bool raise_descriptor_limit(muster_store_server *server) {
    size_t step = server->covered_links < MIN_LIMIT_STEP ? MIN_LIMIT_STEP : server->covered_links;
    struct rlimit limit;
    if (getrlimit(RLIMIT_NOFILE, &limit) != 0 || limit.rlim_cur >= limit.rlim_max)
        return false;
    server->covered_links += step;
    limit.rlim_cur =
        limit.rlim_max - limit.rlim_cur > step ? limit.rlim_cur + step : limit.rlim_max;
    return setrlimit(RLIMIT_NOFILE, &limit) == 0;
}

static void complain(muster_store_server *server, const mu_error *error) {
    if (server->loop.agenda.now < server->next_complaint)
        return;
    server->next_complaint = server->loop.agenda.now + COMPLAINT_INTERVAL;
    size_t links = mu_service_count(server->service).links;
    struct rlimit limit;
    if (error->status == MUSTER_EXHAUSTED && getrlimit(RLIMIT_NOFILE, &limit) == 0)
        mu_log(&server->logger, MUSTER_LOG_ERROR,
               "the store is out of descriptors at %zu sessions, and further workers must wait: "
               "its hard limit is %llu; raise that above the number of workers (ulimit -Hn)",
               links, (unsigned long long)limit.rlim_max);
    else
        mu_log(&server->logger, MUSTER_LOG_ERROR, "the store takes no more than %zu sessions: %s",
               links, error->text);
}

static bool recover(muster_store_server *server, const mu_error *error) {
    if (error->status == MUSTER_EXHAUSTED && raise_descriptor_limit(server))
        return true;
    return mu_service_make_room(server->service);
}

/* Whoever is not taken now waits in the backlog, and the timer comes back for them. */
static void accept_waiting(mu_timer *resume) {
    muster_store_server *server = mu_container(resume, muster_store_server, resume);
    mu_time pause = 0;
    for (int i = 0; i < ACCEPT_BATCH && !pause; i++) {
        if (!mu_service_may_accept(server->service)) {
            pause = ACCEPT_PAUSE;
            break;
        }
        if (mu_service_count(server->service).links >= server->covered_links)
            raise_descriptor_limit(server);
        mu_error error = {0};
        mu_link *link = server->listener->ops->accept(server->listener, &error);
        if (link) {
            mu_service_accept(server->service, link);
        } else if (error.status == MUSTER_OK) {
            return;
        } else if (!recover(server, &error)) {
            complain(server, &error);
            pause = ACCEPT_PAUSE;
        }
    }
    mu_timer_start(&server->loop.agenda, resume, pause);
}

static void on_pending(mu_transport *listener) {
    muster_store_server *server = listener->owner;
    accept_waiting(&server->resume);
}

static void *serve(void *argument) {
    muster_store_server *server = argument;
    mu_loop *loop = &server->loop;
    pthread_setname_np(pthread_self(), "muster-store");
    pthread_mutex_lock(&server->lock);
    while (!server->stopping) {
        mu_loop_turn(loop);
        if (!mu_service_count(server->service).workers)
            pthread_cond_broadcast(&server->drained);
        bool idle = mu_loop_rest(loop);
        mu_time until = mu_agenda_next_timer(&loop->agenda);
        pthread_mutex_unlock(&server->lock);
        if (idle)
            mu_loop_sleep(loop, until);
        pthread_mutex_lock(&server->lock);
    }
    pthread_mutex_unlock(&server->lock);
    return NULL;
}

/* The process's signals are none of this thread's business. */
static muster_status start_thread(muster_store_server *server, mu_error *error) {
    sigset_t all;
    sigset_t previous;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &previous);
    int result = pthread_create(&server->thread, NULL, serve, server);
    pthread_sigmask(SIG_SETMASK, &previous, NULL);
    if (result != 0)
        return mu_error_set(error, MUSTER_EXHAUSTED, "cannot start a thread: %s",
                            mu_strerror(result));
    return MUSTER_OK;
}

static bool is_host_name(const char *host) {
    struct in_addr numeric;
    return !strchr(host, ':') && !inet_aton(host, &numeric);
}

/* A host name may be 127.0.1.1 here and a real address everywhere else, hence the wildcard. IPv4
 * comes first so that "localhost" and 127.0.0.1 are the same store. */
static muster_status choose_address(const mu_endpoint *endpoint, mu_address *chosen,
                                    mu_error *error) {
    mu_addresses addresses;
    if (mu_address_resolve(endpoint, &addresses, error))
        return error->status;
    const mu_address *own = NULL;
    for (size_t i = 0; i < addresses.count && !(own && own->any.sa_family == AF_INET); i++)
        if (mu_address_is_local(&addresses.each[i]))
            own = &addresses.each[i];
    if (!own)
        return mu_error_set(error, MUSTER_UNREACHABLE, "%s is not an address of this host",
                            endpoint->host);
    bool everywhere = is_host_name(endpoint->host) && strcasecmp(endpoint->host, "localhost") != 0;
    *chosen = everywhere ? mu_address_any(endpoint->port) : *own;
    return MUSTER_OK;
}

static void draw_random(void *context, void *bytes, size_t size) {
    mu_random(bytes, size);
}

static void *record_run(void *context, const char *job) {
    const muster_store_server *server = context;
    return mu_record_leave(server->local_url, job);
}

static void erase_run(void *record) {
    mu_record_remove(record);
}

static muster_status open_service(muster_store_server *server, mu_url_scheme scheme,
                                  const mu_endpoint *endpoint, const mu_settings *settings,
                                  mu_error *error) {
    mu_carrier carrier;
    if (mu_carrier_find(&carrier, scheme, error))
        return error->status;
    if (scheme != MU_URL_TCP)
        raise_descriptor_limit(server); /* gRPC takes connections without asking */
    mu_tcp_options tcp = {0};
    if (!*endpoint->host)
        tcp.listen = mu_address_any(endpoint->port);
    else if (choose_address(endpoint, &tcp.listen, error))
        return error->status;
    mu_address listening;
    server->listener = carrier.listen(&server->loop, &tcp, settings, &listening, error);
    if (!server->listener)
        return error->status;
    server->listener->on_pending = on_pending;
    server->listener->owner = server;

    mu_endpoint actual;
    mu_address_to_endpoint(&listening, &actual);
    if (*endpoint->host)
        memcpy(actual.host, endpoint->host, sizeof actual.host);
    server->port = actual.port;
    mu_url_format(scheme, &actual, server->url);
    mu_address numeric;
    if (mu_address_from_endpoint(&numeric, &actual) && mu_address_is_wildcard(&numeric))
        strcpy(actual.host, "localhost");
    mu_url_format(scheme, &actual, server->local_url);
    mu_random(&server->identity, sizeof server->identity);
    server->identity |= 1;
    server->service = mu_service_new(&(mu_service_options){
        .agenda = &server->loop.agenda,
        .token = &server->token,
        .logger = &server->logger,
        .random = draw_random,
        .is_public = !mu_address_is_loopback(&listening),
        .identity = server->identity,
        .on_run = record_run,
        .on_run_end = erase_run,
        .run_context = server,
    });
    return server->service ? MUSTER_OK : mu_error_no_memory(error);
}

static void destroy(muster_store_server *server) {
    mu_timer_stop(&server->loop.agenda, &server->resume);
    if (server->service)
        mu_service_free(server->service);
    if (server->listener)
        server->listener->ops->close(server->listener);
    mu_loop_destroy(&server->loop);
    pthread_cond_destroy(&server->drained);
    pthread_mutex_destroy(&server->lock);
    free(server);
}

muster_store_server *mu_server_start(mu_url_scheme scheme, const mu_endpoint *endpoint,
                                     const mu_token *token, const mu_settings *settings,
                                     mu_error *error) {
    muster_store_server *server = calloc(1, sizeof *server);
    if (!server) {
        mu_error_no_memory(error);
        return NULL;
    }
    if (mu_loop_init(&server->loop, error)) {
        free(server);
        return NULL;
    }
    server->token = *token;
    server->logger = settings->logger;
    mu_name_copy(server->logger.source, "store");
    server->process = getpid();
    server->covered_links = FREE_LINKS;
    mu_timer_init(&server->resume, accept_waiting);
    pthread_mutex_init(&server->lock, NULL);
    pthread_cond_init(&server->drained, NULL);
    if (open_service(server, scheme, endpoint, settings, error) || start_thread(server, error)) {
        destroy(server);
        return NULL;
    }
    return server;
}

int mu_server_port(const muster_store_server *server) {
    return server->port;
}

uint64_t mu_server_identity(const muster_store_server *server) {
    return server->identity;
}

bool mu_server_drain(muster_store_server *server, mu_time deadline, char workers[MU_ERROR_SIZE]) {
    struct timespec until = {deadline / MU_SECOND, deadline % MU_SECOND};
    pthread_mutex_lock(&server->lock);
    while (mu_service_count(server->service).workers && mu_clock() < deadline)
        pthread_cond_clockwait(&server->drained, &server->lock, CLOCK_MONOTONIC, &until);
    bool drained = !mu_service_count(server->service).workers;
    mu_service_name_workers(server->service, workers);
    pthread_mutex_unlock(&server->lock);
    return drained;
}

static muster_store_server *start_at(const char *text, const muster_options *options,
                                     mu_error *error) {
    mu_settings settings;
    mu_token token;
    mu_url url;
    if (mu_url_parse(&url, text, error))
        return NULL;
    if (!mu_url_has_endpoint(&url) || url.scheme == MU_URL_REDIS) {
        mu_error_set(error, MUSTER_INVALID,
                     "a store listens at tcp://HOST:PORT, or for gRPC at grpc:// or grpcs://");
        return NULL;
    }
    if (mu_settings_read(&settings, options, MU_SETTINGS_SERVER, error) ||
        mu_security_settle_server(&settings, url.scheme, options, error) ||
        mu_token_load(&token, &settings, error))
        return NULL;
    return mu_server_start(url.scheme, &url.endpoint, &token, &settings, error);
}

muster_store_server *muster_store_server_start(const char *url, const muster_options *options) {
    if (!url) {
        mu_fail(MUSTER_INVALID, "cannot host a store: the URL is NULL; use tcp://HOST:PORT");
        return NULL;
    }
    mu_error error;
    muster_store_server *server = start_at(url, options, &error);
    if (!server) {
        char shown[MU_URL_DISPLAY_SIZE];
        mu_error_wrap(&error, "cannot host a store at %s", mu_url_display(url, shown));
        mu_report(&error);
    }
    return server;
}

const char *muster_store_server_url(const muster_store_server *server) {
    return server ? server->url : "";
}

muster_status muster_store_server_drain(muster_store_server *server, double timeout) {
    if (!server || server->process != getpid())
        return mu_fail(MUSTER_INVALID, "cannot drain a store that this process did not start");
    mu_error error;
    mu_time limit = 0;
    if (mu_timeout_read(timeout, MU_NEVER, &limit, &error)) {
        mu_error_wrap(&error, "cannot drain the store");
        return mu_report(&error);
    }
    char workers[MU_ERROR_SIZE];
    if (mu_server_drain(server, mu_time_add(mu_clock(), limit), workers))
        return MUSTER_OK;
    return mu_fail(MUSTER_TIMED_OUT, "the store is still in use after %g s, by %s", timeout,
                   workers);
}

void muster_store_server_free(muster_store_server *server) {
    /* A child of fork() has no such thread, and shares the descriptors with its parent. */
    if (!server || server->process != getpid())
        return;
    pthread_mutex_lock(&server->lock);
    server->stopping = true;
    pthread_mutex_unlock(&server->lock);
    mu_loop_ring(&server->loop, 1);
    pthread_join(server->thread, NULL);
    destroy(server);
}
