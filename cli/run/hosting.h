/* The job's store: whether the launcher hosts it, and for how long. */
#ifndef MU_CLI_RUN_HOSTING_H
#define MU_CLI_RUN_HOSTING_H

#include <signal.h>
#include <stdatomic.h>

#include <muster/store_server.h>

/* Starts from zero. */
typedef struct mu_hosting {
    muster_switch mode; /* MUSTER_ON must host, MUSTER_AUTO tries, MUSTER_OFF does not */
    const char *url;    /* the workers' MUSTER_STORE */
    bool by_rank_zero;  /* so the workers keep the MUSTER_STORE_HOST that the launcher has */
    bool shared;        /* the user knows the address, so other launchers may be given it */
    muster_store_server *server;
    int log_fd;
    atomic_bool muted; /* read on the store's thread */
} mu_hosting;

/* Both return 0, or complain and return an exit status. `url` is NULL if none was given, and
 * `invites` is set if the user may be told the address. */
int mu_hosting_decide(mu_hosting *hosting, const char *url, bool invites);
int mu_hosting_start(mu_hosting *hosting, int log_fd);

/* For when the job is being stopped, and each death is no news. */
void mu_hosting_mute(mu_hosting *hosting);

/* Blocks while other jobs use the store, unless one of the blocked `signals` interrupts. */
void mu_hosting_outstay_guests(mu_hosting *hosting, const sigset_t *signals);
void mu_hosting_stop(mu_hosting *hosting);

#endif
