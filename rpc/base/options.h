/* Each option on its own: taken from the program or else from its variable, and checked. Defaults,
 * and the rules that tie options together, are in settings.c. */
#ifndef MU_BASE_OPTIONS_H
#define MU_BASE_OPTIONS_H

#include "rpc/base/settings.h"

/* Text goes straight into `settings`. The other values go into `merged`, zero where unset. */
muster_status mu_options_merge(muster_options *merged, mu_settings *settings,
                               const muster_options *given, mu_settings_scope scope,
                               mu_error *error);

/* For messages: "MUSTER_MAX_PIPES", or "option max_pipes" if the program set that one. */
#define MU_OPTION_SOURCE(given, field) mu_option_source(given, offsetof(muster_options, field))
const char *mu_option_source(const muster_options *given, size_t offset);

#endif
