/* The command takes its signals by asking for them. It installs no handler, so there is none that
 * a child which shares its memory could run. */
#ifndef MU_CLI_SIGNALS_H
#define MU_CLI_SIGNALS_H

#include <signal.h>
#include <stdbool.h>

/* Blocks the signals of a list that ends with 0, and fills `set` with them. SIGPIPE is blocked too,
 * and SIGHUP is left out under nohup. Call it before any thread starts. */
void mu_signals_block(const int *numbers, sigset_t *set);

/* SIGINT, SIGTERM, SIGHUP and SIGQUIT. */
bool mu_signal_interrupts(int number);

/* Lets those four have their usual effect on this thread, and gives the mask to go back to. */
void mu_signals_admit_interruptions(sigset_t *previous);

/* Such as "SIGTERM". Valid until the next call. */
const char *mu_signal_name(int number);

#endif
