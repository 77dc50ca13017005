/* The rules that tie together the options for TLS and for the front door, so that nothing which was
 * meant to be protected is left open. No file is read here. */
#ifndef MU_BASE_SECURITY_H
#define MU_BASE_SECURITY_H

#include "rpc/base/settings.h"

/* The last step of mu_settings_read(). */
muster_status mu_security_settle(mu_settings *settings, const muster_options *merged,
                                 const muster_options *given, mu_settings_scope scope,
                                 mu_error *error);

/* For a server, whose URL is not among its settings. Sets `tls` if the URL asks for that. */
muster_status mu_security_settle_server(mu_settings *settings, mu_url_scheme scheme,
                                        const muster_options *options, mu_error *error);

#endif
