/* Completing the settings from the launcher: who this worker is, and where a job that was given no
 * store meets. docs/launchers.md has the rules. Keeps no state: any thread may call it. */
#ifndef MU_LAUNCHER_VENUE_H
#define MU_LAUNCHER_VENUE_H

#include "rpc/base/settings.h"

/* Each is a mu_settings_completer. The first is for an agent, and yields to whatever is set. */
muster_status mu_venue_of_workers(mu_settings *settings, muster_options *merged, mu_error *error);

/* For a session of each process that the launcher started, ranked as the launcher says. */
muster_status mu_venue_of_launched(mu_settings *settings, muster_options *merged, mu_error *error);

#endif
