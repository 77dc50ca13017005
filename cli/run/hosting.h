/* The job's store: whether the launcher hosts it, and for how long. */
#ifndef MU_CLI_RUN_HOSTING_H
#define MU_CLI_RUN_HOSTING_H

#include <signal.h>
#include <stdatomic.h>

#include <muster/store.h>
#include <muster/store_server.h>

#include "order.h"

/* Starts from zero. */
typedef struct mu_hosting {
    muster_switch mode;           /* MUSTER_ON must host, MUSTER_AUTO tries, MUSTER_OFF does not */
    const char *url;              /* the workers' MUSTER_STORE */
    char shown_url[2 * PATH_MAX]; /* the same for messages, without a password */
    bool by_rank_zero; /* so the workers keep the MUSTER_STORE_HOST that the launcher has */
    bool shared;       /* the user knows the address, so other launchers may be given it */
    muster_store_server *server;
    char found_url[PATH_MAX]; /* where an outer launcher has led */
    bool by_session;          /* which hosts the store then, and frees it */
    int log_fd;
    atomic_bool muted; /* read on the store's thread */
} mu_hosting;

bool mu_url_is_file(const char *url);
bool mu_url_is_redis(const char *url);

/* Both return 0, or complain and return an exit status. */
int mu_hosting_decide(mu_hosting *hosting, const mu_order *order);
int mu_hosting_start(mu_hosting *hosting, int log_fd);

/* A session in `job`, for meeting the other hosts. Blocks. NULL with the library's error. */
muster_store *mu_hosting_connect(mu_hosting *hosting, const mu_order *order, const char *job);
bool mu_hosting_is_here(const mu_hosting *hosting);

/* For when the job is being stopped, and each death is no news. */
void mu_hosting_mute(mu_hosting *hosting);

/* Blocks while other jobs use the store, unless one of the blocked `signals` interrupts. */
void mu_hosting_outstay_guests(mu_hosting *hosting, const sigset_t *signals);
void mu_hosting_stop(mu_hosting *hosting);

#endif
