/* Where this launcher stands in a job: which of the hosts it is, and how it finds the others. */
#ifndef MU_CLI_RUN_SITE_H
#define MU_CLI_RUN_SITE_H

#include <muster/launcher.h>

#include "order.h"

/* Its owner keeps it for as long as the order. */
typedef struct mu_site {
    muster_launcher outer;
    char store[320];
} mu_site;

/* Sets the order's host and, across hosts, its job and store, where it has none. A mistake exits
 * with MU_EXIT_USAGE. */
void mu_site_settle(mu_site *site, mu_order *order);

#endif
