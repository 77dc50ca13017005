/* Finding the store, or hosting it. This runs on the thread that joins, which takes the runtime's
 * lock to dial and to wait, and never holds it over the resolver or the file system.
 *
 * Workers start in any order, so most failures are only obstacles: the search logs the latest and
 * goes round again. What another try cannot cure, such as a wrong token, ends it at once.
 *
 * The store is at its URL, or where a notice says: a file, or a key in PyTorch's TCPStore. Unless
 * torchrun serves that TCPStore, it may come and go while the workers look. So then rank 0 listens
 * at the URL and leaves the key as well if it can, and the others try both. */
#include <stdio.h>
#include <string.h>

#include "rpc/session/session.h"
#include "rpc/session/store_key.h"
#include "store/carrier.h"
#include "store/client.h"
#include "store/redis/module.h"
#include "store/server.h"

#define FIRST_PAUSE MU_MILLISECOND
#define LONGEST_PAUSE (500 * MU_MILLISECOND)
#define CONNECT_PATIENCE (4 * MU_SECOND)  /* for one address, before the next is tried */
#define SILENCE_PATIENCE (10 * MU_SECOND) /* a store under a stampede may take seconds to greet */

enum {
    SUSPICIOUS_HANG_UPS = 4 /* more than a store that is stopping would give */
};

typedef enum outcome {
    FOUND,
    NOT_YET,
    GIVE_UP,
} outcome;

typedef struct search {
    muster_store *session;
    const mu_settings *settings;
    bool may_host;
    mu_time began, deadline, next_log;
    mu_time port_taken; /* since when something other than a store has held it, or MU_NEVER */
    char url[MU_ERROR_SIZE / 2];
    mu_store_location location;
    uint64_t noticed; /* the identity in the notice, when that was last followed */
    mu_torch_store torch;
    bool needs_key; /* the URL cannot be used, so the key is the only way */
    bool published; /* the key has been left, or done without */
    mu_carrier carrier;
    mu_error *obstacle;
    int hang_ups;
    bool met_stranger; /* the latest dial was answered by something other than a store */
} search;

/* One connection, until its handshake is over. */
typedef struct attempt {
    search *search;
    mu_agenda *agenda;
    mu_time connected; /* or MU_NEVER */
    mu_route route;
    bool ready;
    mu_event over;
} attempt;

static bool by_file(const search *s) {
    return s->settings->store.scheme == MU_URL_FILE;
}

static bool by_redis(const search *s) {
    return s->settings->store.scheme == MU_URL_REDIS;
}

static bool by_key(const search *s) {
    return s->settings->venue.master_port != 0;
}

/* A notice may be left from an earlier run, and then anything may answer where it points. */
static bool may_be_stale(const search *s) {
    return (by_file(s) || by_key(s)) && !s->session->server;
}

static void on_failed(mu_store *store, const mu_error *error) {
    attempt *trial = store->owner;
    *trial->search->obstacle = *error;
    trial->search->met_stranger = !by_redis(trial->search) && mu_store_client_met_stranger(store);
    bool hung_up = error->status == MUSTER_DISCONNECTED && trial->connected != MU_NEVER;
    if (hung_up)
        mu_error_set(trial->search->obstacle, MUSTER_DISCONNECTED,
                     "what answers hangs up: it is no Muster store, or one that has stopped");
    trial->search->hang_ups += hung_up;
    mu_event_set(trial->agenda, &trial->over);
}

static void abandon(mu_store *store, const char *why) {
    attempt *trial = store->owner;
    store->ops->close(store);
    mu_error_set(trial->search->obstacle, MUSTER_UNREACHABLE, "%s", why);
    mu_event_set(trial->agenda, &trial->over);
}

/* A dial to a free local port can be given that very port for its own end, and so meet itself. */
static void on_connected(mu_store *store, mu_link *link) {
    attempt *trial = store->owner;
    mu_route *route = &trial->route;
    trial->search->carrier.ends(link, &route->local, &route->remote);
    if (mu_address_same_host(&route->local, &route->remote) &&
        mu_address_port(&route->local) == mu_address_port(&route->remote))
        abandon(store, "nothing listens there");
    else
        trial->connected = mu_clock();
}

static void on_ready(mu_store *store, const mu_store_welcome *welcome) {
    attempt *trial = store->owner;
    uint64_t wanted = trial->search->location.identity;
    if (wanted && welcome->identity != wanted) {
        abandon(store, by_file(trial->search)
                           ? "another store answers; the file may be left from an earlier run"
                           : "another store answers; the address may be left from an earlier run");
        return;
    }
    trial->route.store_is_public = welcome->is_public;
    trial->ready = true;
    mu_event_set(trial->agenda, &trial->over);
}

/* Locked. Waits for the event, but not past `until` or the deadline, and logs when that is due. */
static bool wait_and_log(search *s, mu_event *event, mu_time until) {
    until = mu_time_min(until, mu_time_min(s->deadline, s->next_log));
    mu_wait_end end = mu_runtime_block(s->session->runtime, event, until);
    if (end == MU_WAIT_INTERRUPTED) {
        s->session->hurried = true;
        mu_session_close(s->session);
    }
    if (event->happened)
        return true;
    mu_time now = mu_clock();
    if (now >= s->next_log) {
        mu_log(&s->settings->logger, MUSTER_LOG_WARNING,
               "still waiting for the store at %s after %.1f s: %s%s", s->url,
               mu_time_seconds(now - s->began), s->obstacle->text,
               s->settings->rank < 0
                   ? "; only a worker that is given MUSTER_RANK=0 or MUSTER_STORE_HOST=yes hosts "
                     "it, else run `muster store serve`"
                   : "");
        s->next_log = now + mu_log_interval(now - s->began);
    }
    return event->happened;
}

static muster_status read_notice(search *s, mu_store_location *location, mu_error *error) {
    if (by_file(s))
        return mu_store_file_read(s->settings->store.path, location, error);
    return mu_store_key_read(&s->torch, s->settings, location, error);
}

/* Locked, and unlocked meanwhile. */
static bool notice_has_changed(search *s) {
    mu_store_location location;
    mu_error error;
    mu_runtime_exit(s->session->runtime);
    read_notice(s, &location, &error);
    mu_runtime_enter(s->session->runtime);
    return location.identity != s->noticed && (location.identity || by_file(s));
}

static mu_time silence_deadline(const search *s, const attempt *trial) {
    if (s->port_taken != MU_NEVER)
        return s->port_taken + SILENCE_PATIENCE;
    mu_time liveness = s->settings->liveness_timeout;
    return mu_time_add(trial->connected, liveness > SILENCE_PATIENCE ? liveness : SILENCE_PATIENCE);
}

/* Locked. Leaves the reason in the obstacle unless the attempt is ready. */
static void await_handshake(search *s, attempt *trial) {
    mu_time dialled = mu_clock();
    mu_time pause = 10 * FIRST_PAUSE;
    while (!wait_and_log(s, &trial->over, mu_clock() + pause)) {
        mu_time now = mu_clock();
        bool connected = trial->connected != MU_NEVER;
        if (connected)
            mu_error_set(s->obstacle, MUSTER_UNREACHABLE,
                         "what answers is no %s, or one that is stopped, overloaded or out of "
                         "descriptors: it takes the connection and says nothing",
                         by_redis(s) ? "Redis server" : "Muster store");
        else if (now - dialled >= LONGEST_PAUSE)
            mu_error_set(s->obstacle, MUSTER_UNREACHABLE,
                         "the connection is neither taken nor refused; check the address and any "
                         "firewall");
        if (connected && now >= silence_deadline(s, trial)) {
            s->obstacle->status = may_be_stale(s) ? MUSTER_UNREACHABLE : MUSTER_PROTOCOL;
            s->met_stranger = true;
            return;
        }
        if (now >= s->deadline || (!connected && now - dialled >= CONNECT_PATIENCE) ||
            (may_be_stale(s) && notice_has_changed(s)))
            return;
        pause = mu_time_min(2 * pause, LONGEST_PAUSE);
    }
}

/* Locked. */
static void shake_hands(search *s, mu_link *link, const mu_address *address) {
    muster_store *session = s->session;
    attempt trial = {
        .search = s, .agenda = &mu_runtime_loop(session->runtime)->agenda, .connected = MU_NEVER};
    mu_store_client_options options = {.agenda = trial.agenda,
                                       .token = session->token,
                                       .job = s->settings->job,
                                       .liveness_timeout = s->settings->liveness_timeout,
                                       .is_host = session->server != NULL,
                                       .on_connected = on_connected,
                                       .on_ready = on_ready,
                                       .on_failed = on_failed,
                                       .owner = &trial};
    mu_random(options.nonce, sizeof options.nonce);
    mu_store *store = by_redis(s) ? mu_redis_open(link, &options, mu_runtime_loop(session->runtime),
                                                  &s->settings->store, address)
                                  : mu_store_client_new(link, &options);
    if (!store) {
        mu_error_no_memory(s->obstacle);
        return;
    }
    session->dialling = &trial.over;
    await_handshake(s, &trial);
    session->dialling = NULL;
    if (!trial.ready || session->closed.happened) {
        store->ops->free(store);
        return;
    }
    store->owner = NULL;
    session->backend = store;
    session->route = trial.route;
}

static outcome judge(search *s) {
    muster_status status = s->obstacle->status;
    if (status == MUSTER_SHUT_DOWN)
        s->port_taken = MU_NEVER; /* by the last run's store, which is about to free it */
    if (s->port_taken != MU_NEVER &&
        (s->met_stranger || mu_clock() - s->port_taken >= SILENCE_PATIENCE)) {
        mu_error clue = *s->obstacle;
        mu_error_set(s->obstacle, MUSTER_CONFLICT,
                     "its port is held by another program (%s); stop that or choose another port",
                     clue.text);
        return GIVE_UP;
    }
    bool final = status == MUSTER_DENIED || status == MUSTER_PROTOCOL || status == MUSTER_INVALID ||
                 status == MUSTER_NO_MEMORY;
    return final && !(may_be_stale(s) && s->met_stranger) ? GIVE_UP : NOT_YET;
}

static outcome try_address(search *s, const mu_address *address, const char *host) {
    muster_store *session = s->session;
    mu_runtime_enter(session->runtime);
    s->met_stranger = false;
    mu_link *link = NULL;
    if (!session->closed.happened)
        link = s->carrier.dial(mu_runtime_loop(session->runtime), address, host, s->settings,
                               s->obstacle);
    if (link)
        shake_hands(s, link, address);
    bool found = session->backend != NULL;
    mu_runtime_exit(session->runtime);
    if (found)
        return FOUND;
    if (s->hang_ups == SUSPICIOUS_HANG_UPS && s->location.scheme == MU_URL_TCP) {
        s->hang_ups = 0;
        mu_carrier_suspect_tls(address, s->settings, s->obstacle);
    }
    return judge(s);
}

static outcome try_location(search *s) {
    if (s->settings->tls)
        s->location.scheme = MU_URL_GRPCS; /* whatever a file says */
    if (mu_carrier_find(&s->carrier, s->location.scheme, s->obstacle))
        return GIVE_UP;
    outcome result = NOT_YET;
    for (size_t i = 0; i < s->location.count && result == NOT_YET; i++) {
        mu_addresses addresses;
        if (mu_address_resolve(&s->location.endpoints[i], &addresses, s->obstacle))
            continue;
        for (size_t j = 0; j < addresses.count && result == NOT_YET; j++)
            result = try_address(s, &addresses.each[j], s->location.endpoints[i].host);
        if (result == FOUND)
            mu_url_format(s->location.scheme, &s->location.endpoints[i], s->session->url);
    }
    return result;
}

static bool wants_to_host(const search *s) {
    const mu_settings *settings = s->settings;
    if (settings->store.scheme == MU_URL_NONE)
        return s->may_host;
    if (!s->may_host || by_redis(s) || settings->store_host == MUSTER_OFF)
        return false;
    return settings->store_host == MUSTER_ON ? settings->rank <= 0 : settings->rank == 0;
}

/* An empty host is every address. A launcher's name for this host need not be one of them. */
static mu_endpoint where_to_listen(const search *s) {
    const mu_settings *settings = s->settings;
    if (settings->store.scheme == MU_URL_NONE || settings->venue.on_loopback)
        return (mu_endpoint){.host = "127.0.0.1"};
    if (by_file(s))
        return (mu_endpoint){0};
    mu_endpoint endpoint = settings->store.endpoint;
    if (settings->venue.is_implied && !mu_endpoint_is_loopback(&endpoint))
        *endpoint.host = '\0';
    if (s->needs_key)
        endpoint.port = 0;
    return endpoint;
}

static void locate_own_store(search *s, mu_url_scheme scheme, mu_endpoint listening) {
    mu_store_location *location = &s->location;
    *location =
        (mu_store_location){.scheme = scheme, .identity = mu_server_identity(s->session->server)};
    if (*listening.host || !by_file(s))
        location->endpoints[location->count++] =
            *listening.host ? listening : s->settings->store.endpoint;
    if (!*listening.host) { /* "localhost" may mean only the family that this host lacks */
        location->endpoints[location->count++] = (mu_endpoint){.host = "127.0.0.1"};
        location->endpoints[location->count++] = (mu_endpoint){.host = "::1"};
    }
    for (size_t i = 0; i < location->count; i++)
        location->endpoints[i].port = mu_server_port(s->session->server);
}

static outcome host(search *s) {
    const mu_settings *settings = s->settings;
    bool by_address = mu_url_has_endpoint(&settings->store);
    mu_url_scheme scheme = by_address ? settings->store.scheme : mu_default_store_scheme(settings);
    mu_endpoint endpoint = where_to_listen(s);
    mu_error error;
    muster_store_server *server =
        mu_server_start(scheme, &endpoint, s->session->token, settings, &error);
    if (!server) {
        bool optional = by_address && !s->needs_key && settings->store_host != MUSTER_ON;
        if (optional && error.status == MUSTER_CONFLICT && s->port_taken == MU_NEVER)
            s->port_taken = mu_clock();
        if (optional && (error.status == MUSTER_CONFLICT || error.status == MUSTER_UNREACHABLE))
            return NOT_YET;
        *s->obstacle = error;
        if (error.status == MUSTER_CONFLICT)
            mu_error_wrap(s->obstacle, "its port is held by another program");
        return GIVE_UP;
    }
    s->session->server = server;
    s->port_taken = MU_NEVER;
    locate_own_store(s, scheme, endpoint);
    if (by_file(s) &&
        mu_store_file_publish(settings, mu_server_port(server), s->location.identity, s->obstacle))
        return GIVE_UP;
    return NOT_YET;
}

static outcome try_own_store(search *s) {
    if (by_key(s) && !s->published &&
        mu_store_key_publish(&s->torch, s->settings, mu_server_port(s->session->server),
                             s->location.identity, s->obstacle) &&
        s->needs_key)
        return NOT_YET;
    s->published = true;
    return try_location(s);
}

static outcome try_url(search *s) {
    const mu_url *url = &s->settings->store;
    if (!url->endpoint.port) {
        mu_error_set(s->obstacle, MUSTER_INVALID, "port 0 cannot be dialled; give the real one");
        return GIVE_UP;
    }
    s->location.scheme = url->scheme;
    s->location.endpoints[0] = url->endpoint;
    s->location.count = 1;
    s->location.identity = 0;
    return try_location(s);
}

static outcome follow_notice(search *s) {
    bool readable = read_notice(s, &s->location, s->obstacle) == MUSTER_OK;
    s->noticed = s->location.identity;
    outcome result = readable && s->location.count ? try_location(s) : NOT_YET;
    if (result != NOT_YET || by_file(s) || s->needs_key)
        return result;
    result = try_url(s);
    /* If that is somebody else's store, rank 0 is about to say where ours is. */
    return readable && result == GIVE_UP && s->obstacle->status == MUSTER_DENIED ? NOT_YET : result;
}

/* For rank 0, whose port is taken. A store that it can use there, the others can use too. */
static outcome share_or_move(search *s) {
    outcome result = try_url(s);
    mu_error error;
    if (result != GIVE_UP || read_notice(s, &s->location, &error) != MUSTER_OK)
        return result;
    s->needs_key = true;
    s->port_taken = MU_NEVER;
    return NOT_YET;
}

static outcome go_round(search *s) {
    if (!s->session->server && wants_to_host(s) && host(s) == GIVE_UP)
        return GIVE_UP;
    if (s->session->server)
        return try_own_store(s);
    if (by_key(s) && wants_to_host(s))
        return share_or_move(s);
    return by_file(s) || by_key(s) ? follow_notice(s) : try_url(s);
}

/* True if the session has been closed. */
static bool rest(search *s, mu_time pause) {
    mu_runtime_enter(s->session->runtime);
    bool closed = wait_and_log(s, &s->session->closed, mu_clock() + pause);
    mu_runtime_exit(s->session->runtime);
    return closed;
}

static void describe_url(search *s) {
    const mu_url *url = &s->settings->store;
    char text[MU_URL_TEXT_SIZE];
    if (url->scheme == MU_URL_FILE)
        snprintf(s->url, sizeof s->url, "file://%.500s", url->path);
    else if (url->scheme == MU_URL_NONE)
        snprintf(s->url, sizeof s->url, "%s://127.0.0.1",
                 mu_url_scheme_name(mu_default_store_scheme(s->settings)));
    else if (s->needs_key)
        snprintf(s->url, sizeof s->url, "the address kept by torchrun on %s",
                 mu_endpoint_format(&s->torch.endpoint, text));
    else
        snprintf(s->url, sizeof s->url, "%s%s", mu_url_format(url->scheme, &url->endpoint, text),
                 by_key(s) ? " (a port that follows from MASTER_PORT)"
                 : s->settings->venue.is_implied
                     ? " (a port that follows from the job's id, unless MASTER_PORT is set)"
                     : "");
}

static muster_status persist(search *s) {
    mu_error *error = s->obstacle;
    mu_error_set(error, MUSTER_UNREACHABLE, "it has not answered");
    for (mu_time pause = FIRST_PAUSE;; pause = mu_time_min(pause * 3 / 2, LONGEST_PAUSE)) {
        outcome result = go_round(s);
        if (result == FOUND)
            return MUSTER_OK;
        if (result == GIVE_UP)
            return mu_error_wrap(error, "cannot use the store at %s", s->url);
        if (rest(s, pause))
            return mu_error_set(error, MUSTER_SHUT_DOWN,
                                "stopped while looking for the store at %s", s->url);
        if (mu_clock() >= s->deadline) {
            error->status = MUSTER_TIMED_OUT;
            return mu_error_wrap(error, "found no store at %s in %.1f s", s->url,
                                 mu_time_seconds(s->deadline - s->began));
        }
    }
}

muster_status mu_session_connect(muster_store *session, bool may_host, mu_time deadline,
                                 mu_error *error) {
    const mu_url *url = &session->settings->store;
    if (url->scheme == MU_URL_NONE && !may_host)
        return mu_error_set(
            error, MUSTER_INVALID,
            "no store is given; set MUSTER_STORE to tcp://HOST:PORT or file://PATH");
    mu_time now = mu_clock();
    search s = {.session = session,
                .settings = session->settings,
                .may_host = may_host,
                .began = now,
                .deadline = deadline,
                .next_log = now + mu_time_min(mu_log_interval(0), (deadline - now) / 2),
                .port_taken = MU_NEVER,
                .obstacle = error};
    s.needs_key = by_key(&s) && !url->endpoint.port;
    mu_torch_store_init(&s.torch, url->endpoint.host, s.settings->venue.master_port, deadline);
    describe_url(&s);
    muster_status status = persist(&s);
    mu_torch_store_close(&s.torch);
    return status;
}
