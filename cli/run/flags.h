/* The flags of `muster run`, which `muster plan` takes too, and the order that they spell. */
#ifndef MU_CLI_RUN_FLAGS_H
#define MU_CLI_RUN_FLAGS_H

#include "../placement/flags.h"
#include "order.h"

/* clang-format off */
#define MU_RUN_LONG_FLAGS                                                                          \
    MU_PLACEMENT_LONG_FLAGS,                                                                       \
    {"host", required_argument, NULL, 'o'},                                                        \
    {"host-rank", required_argument, NULL, 'i'},                                                   \
    {"max-restarts", required_argument, NULL, 'm'},                                                \
    {"log-dir", required_argument, NULL, 'd'},                                                     \
    {"store", required_argument, NULL, 's'},                                                       \
    {"job", required_argument, NULL, 'j'},                                                         \
    {"on-failure", required_argument, NULL, 'f'},                                                  \
    {"elastic", no_argument, NULL, 'e'},                                                           \
    {"world-size", required_argument, NULL, 'w'},                                                  \
    {"first-rank", required_argument, NULL, 'r'},                                                  \
    {"label", required_argument, NULL, 'l'},                                                       \
    {"grace", required_argument, NULL, 'g'}
/* clang-format on */

/* What the flags say beside the order. It keeps pointers into argv. */
typedef struct mu_run_flags {
    mu_placement_flags placement;
    const char *host; /* or NULL */
    int host_rank;    /* or MU_ANY_RANK */
    bool elastic;
} mu_run_flags;

/* None yet, for the command whose usage a mistake prints. */
#define MU_RUN_FLAGS(of)                                                                           \
    { .placement.command = (of), .host_rank = MU_ANY_RANK }

/* Notes a flag from mu_command_next_flag(); a bad value exits with MU_EXIT_USAGE. */
void mu_run_flags_take(mu_run_flags *flags, mu_order *order, int flag, const char *value);

/* Sets the order's demand, which the caller releases, and its host if a flag names one. Flags that
 * contradict each other exit with MU_EXIT_USAGE; the caller checks for those that it needs. */
void mu_run_flags_settle(mu_run_flags *flags, mu_order *order);

#endif
