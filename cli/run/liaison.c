#include "liaison.h"

#include <errno.h>
#include <inttypes.h>
#include <stdio.h>
#include <sys/eventfd.h>
#include <unistd.h>

#include <muster/launcher.h>

#include "../command.h"

#define PREFIX "muster/launchers/"

enum {
    PROBE_NS = 500 * 1000 * 1000, /* a session learns that the store is lost only by using it */
    KEY_SIZE = sizeof PREFIX + 16,
};

typedef struct mu_letter {
    STAILQ_ENTRY(mu_letter) link;
    mu_bulletin bulletin;
} mu_letter;

/* A launcher that cannot pass news on must not seem to be well. Its end is news to the others, and
 * takes its workers along. */
static void append(mu_liaison *liaison, mu_bulletins *box, const mu_bulletin *bulletin) {
    mu_letter *letter = malloc(sizeof *letter);
    if (!letter)
        _exit(mu_complain(EXIT_FAILURE, "out of memory"));
    letter->bulletin = *bulletin;
    uv_mutex_lock(&liaison->lock);
    STAILQ_INSERT_TAIL(box, letter, link);
    if (box == &liaison->outbox)
        uv_cond_signal(&liaison->wake);
    else
        eventfd_write(liaison->bell, 1);
    uv_mutex_unlock(&liaison->lock);
}

/* With the lock. */
static bool remove_first(mu_bulletins *box, mu_bulletin *bulletin) {
    mu_letter *letter = STAILQ_FIRST(box);
    if (!letter)
        return false;
    STAILQ_REMOVE_HEAD(box, link);
    *bulletin = letter->bulletin;
    free(letter);
    return true;
}

/* A value is "NEWS DIGEST REPLICA NUMBER HOST\nTEXT". */

static muster_status publish(const mu_liaison *liaison, const char *key,
                             const mu_bulletin *bulletin) {
    char value[sizeof *bulletin + 64];
    snprintf(value, sizeof value, "%c %" PRIx64 " %d %d %.255s\n%s", bulletin->news,
             liaison->digest, bulletin->replica, bulletin->number, liaison->host, bulletin->text);
    return muster_store_set_ephemeral(liaison->store, key, value, strlen(value));
}

static void receive(mu_liaison *liaison, const muster_entry *entry, bool is_old) {
    mu_bulletin bulletin = {.news = MU_NEWS_GONE,
                            .sender = strtoull(entry->key + strlen(PREFIX), NULL, 16),
                            .is_old = is_old};
    const char *value = entry->value;
    if (bulletin.sender == liaison->sender || (value && *value <= ' '))
        return;
    if (value) {
        char *rest;
        bulletin.news = (mu_news)*value;
        bulletin.digest = strtoull(value + 1, &rest, 16);
        bulletin.replica = (int)strtol(rest, &rest, 10);
        bulletin.number = (int)strtol(rest, &rest, 10);
        rest += *rest == ' ';
        size_t size = strcspn(rest, "\n");
        snprintf(bulletin.host, sizeof bulletin.host, "%.*s", (int)size, rest);
        snprintf(bulletin.text, sizeof bulletin.text, "%s", rest + size + (rest[size] != '\0'));
    }
    append(liaison, &liaison->inbox, &bulletin);
}

/* The thread. */

static void on_change(const muster_entry *entry, void *context) {
    mu_liaison *liaison = context;
    uv_mutex_lock(&liaison->listing);
    receive(liaison, entry, false);
    uv_mutex_unlock(&liaison->listing);
}

/* Before the first post, so that nobody listed can have counted this launcher in. */
static muster_status subscribe(mu_liaison *liaison) {
    muster_entry *entries;
    size_t count;
    muster_status status;
    if ((status = muster_store_watch(liaison->store, PREFIX, on_change, liaison, NULL)) ||
        (status = muster_store_list(liaison->store, PREFIX, &entries, &count)))
        return status;
    for (size_t i = 0; i < count; i++)
        receive(liaison, &entries[i], true);
    muster_entries_free(entries);
    return MUSTER_OK;
}

static muster_status send_until_hung_up(mu_liaison *liaison) {
    char key[KEY_SIZE];
    snprintf(key, sizeof key, PREFIX "%" PRIx64, liaison->sender);
    for (;;) {
        mu_bulletin bulletin;
        uv_mutex_lock(&liaison->lock);
        if (STAILQ_EMPTY(&liaison->outbox) && !liaison->hanging_up)
            (void)uv_cond_timedwait(&liaison->wake, &liaison->lock, PROBE_NS);
        bool has_one = remove_first(&liaison->outbox, &bulletin);
        bool hanging_up = liaison->hanging_up;
        uv_mutex_unlock(&liaison->lock);
        if (!has_one && hanging_up)
            return MUSTER_OK;
        muster_status status = has_one ? publish(liaison, key, &bulletin)
                                       : muster_store_get(liaison->store, key, NULL);
        if (status != MUSTER_OK && status != MUSTER_NO_KEY)
            return status;
    }
}

static void serve(void *context) {
    mu_liaison *liaison = context;
    mu_bulletin loss = {.news = MU_NEWS_STORE_LOST};
    uv_mutex_lock(&liaison->listing);
    muster_status status = subscribe(liaison);
    uv_mutex_unlock(&liaison->listing);
    bool is_lost = status || send_until_hung_up(liaison);
    if (is_lost)
        snprintf(loss.text, sizeof loss.text, "%s", muster_last_error()->detail);
    /* This lets the watch finish, so that the loss comes last. */
    muster_store_free(liaison->store);
    if (is_lost)
        append(liaison, &liaison->inbox, &loss);
}

/* The main thread. */

static int start_thread(mu_liaison *liaison) {
    liaison->bell = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
    if (liaison->bell < 0)
        return errno;
    STAILQ_INIT(&liaison->inbox);
    STAILQ_INIT(&liaison->outbox);
    uv_mutex_init(&liaison->listing);
    uv_mutex_init(&liaison->lock);
    uv_cond_init(&liaison->wake);
    sigset_t all;
    sigset_t previous;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &previous);
    int error = -uv_thread_create(&liaison->thread, serve, liaison);
    pthread_sigmask(SIG_SETMASK, &previous, NULL);
    if (error)
        close(liaison->bell);
    return error;
}

int mu_liaison_open(mu_liaison *liaison, const mu_order *order, mu_hosting *hosting) {
    *liaison = (mu_liaison){.host = order->host->name,
                            .digest = mu_placement_digest(&order->placement) + order->on_failure};
    if (uv_random(NULL, NULL, &liaison->sender, sizeof liaison->sender, 0, NULL) < 0)
        liaison->sender = uv_hrtime();
    char job[MUSTER_MAX_NAME + 1];
    snprintf(job, sizeof job, "%s+launchers", order->job);
    liaison->store = mu_hosting_connect(hosting, order, job);
    if (!liaison->store)
        return mu_complain_of_library();
    int error = start_thread(liaison);
    if (error) {
        muster_store_free(liaison->store);
        return mu_complain(EXIT_FAILURE, "cannot start a thread: %s", strerror(error));
    }
    liaison->is_open = true;
    return 0;
}

void mu_liaison_post(mu_liaison *liaison, mu_news news, int replica, int number, const char *text) {
    if (!liaison->is_open)
        return;
    mu_bulletin bulletin = {.news = news, .replica = replica, .number = number};
    snprintf(bulletin.text, sizeof bulletin.text, "%s", text);
    append(liaison, &liaison->outbox, &bulletin);
}

bool mu_liaison_take(mu_liaison *liaison, mu_bulletin *bulletin) {
    uv_mutex_lock(&liaison->lock);
    bool has_one = remove_first(&liaison->inbox, bulletin);
    if (!has_one)
        eventfd_read(liaison->bell, &(eventfd_t){0});
    uv_mutex_unlock(&liaison->lock);
    return has_one;
}

void mu_liaison_hang_up(mu_liaison *liaison) {
    if (!liaison->is_open)
        return;
    uv_mutex_lock(&liaison->lock);
    liaison->hanging_up = true;
    uv_cond_signal(&liaison->wake);
    uv_mutex_unlock(&liaison->lock);
}

void mu_liaison_close(mu_liaison *liaison) {
    if (!liaison->is_open)
        return;
    mu_liaison_hang_up(liaison);
    uv_thread_join(&liaison->thread);
    for (mu_bulletin unread;
         remove_first(&liaison->inbox, &unread) || remove_first(&liaison->outbox, &unread);)
        continue;
    uv_cond_destroy(&liaison->wake);
    uv_mutex_destroy(&liaison->lock);
    uv_mutex_destroy(&liaison->listing);
    close(liaison->bell);
    liaison->is_open = false;
}
