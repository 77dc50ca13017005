/* The line between the launchers of one job: each has a key in the store, which holds its latest
 * bulletin and vanishes with it. The store's operations block, so a thread makes them. The rest is
 * for the main thread. */
#ifndef MU_CLI_RUN_LIAISON_H
#define MU_CLI_RUN_LIAISON_H

#include <sys/queue.h>

#include <muster/store.h>

#include "hosting.h"
#include "order.h"

/* The values travel between launchers. */
typedef enum mu_news {
    MU_NEWS_HERE = 'h',    /* `number` is 1 if it hosts the store */
    MU_NEWS_REFUSAL = 'x', /* `number` is the exit status */
    MU_NEWS_RUNNING = 'r',
    MU_NEWS_FAILURE = 'f', /* of a worker of `replica`; `number` is its wait status */
    MU_NEWS_STOP = 's',    /* `number` is the exit status */
    MU_NEWS_SIGNAL = 'i',  /* `number` is the signal that interrupted the launcher */
    MU_NEWS_DONE = 'd',    /* `number` is the exit status */
    MU_NEWS_GONE = 1,      /* made here, when a key has vanished */
    MU_NEWS_STORE_LOST,    /* made here */
} mu_news;

typedef struct mu_bulletin {
    mu_news news;
    uint64_t sender; /* random */
    uint64_t digest; /* of its plan */
    int replica, number;
    bool is_old; /* it was there before this launcher came */
    char host[256];
    char text[1900]; /* with HERE the plan in words, else the cause */
} mu_bulletin;

typedef STAILQ_HEAD(mu_bulletins, mu_letter) mu_bulletins;

/* Starts from zero. */
typedef struct mu_liaison {
    muster_store *store;
    uint64_t sender, digest;
    const char *host;
    int bell; /* an eventfd, readable when a bulletin may have come */
    bool is_open;
    uv_thread_t thread;
    uv_mutex_t listing; /* keeps the watch from overtaking the list of who was there */
    uv_mutex_t lock;    /* for the rest */
    uv_cond_t wake;
    mu_bulletins inbox, outbox;
    bool hanging_up;
} mu_liaison;

/* Blocks until the store answers, and tells `hosting` where an outer launcher has led. Returns 0,
 * or complains and returns an exit status. Close it either way. */
int mu_liaison_open(mu_liaison *liaison, const mu_order *order, mu_hosting *hosting);

/* Does not block. Does nothing unless the liaison is open. */
void mu_liaison_post(mu_liaison *liaison, mu_news news, int replica, int number, const char *text);

/* The other launchers' bulletins, each one's in order. False if none is waiting. */
bool mu_liaison_take(mu_liaison *liaison, mu_bulletin *bulletin);

/* Both leave the store once all that was posted has gone; the second blocks until then. */
void mu_liaison_hang_up(mu_liaison *liaison);
void mu_liaison_close(mu_liaison *liaison);

#endif
