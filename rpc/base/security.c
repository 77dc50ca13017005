#include "rpc/base/security.h"

#include <string.h>

#include "rpc/base/options.h"

#define SOURCE(field) MU_OPTION_SOURCE(given, field)
#define HAS(which) (mu_settings_text(settings, which) != NULL)

/* What asks for TLS, or NULL if nothing does. */
static const char *asker(const mu_settings *settings, mu_url_scheme scheme,
                         const muster_options *given) {
    if (HAS(MU_TLS_CERTIFICATE))
        return SOURCE(tls_certificate);
    if (HAS(MU_TLS_AUTHORITY))
        return SOURCE(tls_authority);
    if (HAS(MU_TLS_NAME))
        return SOURCE(tls_name);
    if (settings->tls_mutual)
        return SOURCE(tls_mutual);
    return scheme == MU_URL_GRPCS ? "a grpcs:// store" : NULL;
}

static muster_status check_pair(const char *certificate, const char *key, const char *prefix,
                                const char *source, mu_error *error) {
    if (!certificate == !key)
        return MUSTER_OK;
    return mu_error_set(
        error, MUSTER_INVALID,
        "%s is set, but a certificate and its key go together; set MUSTER_%s_%s too", source,
        prefix, key ? "CERTIFICATE" : "KEY");
}

/* The pair of files MUSTER_<PREFIX>_CERTIFICATE and _KEY. */
#define CHECK_PAIR(prefix, PREFIX)                                                                 \
    check_pair(mu_settings_text(settings, MU_##PREFIX##_CERTIFICATE),                              \
               mu_settings_text(settings, MU_##PREFIX##_KEY), #PREFIX,                             \
               HAS(MU_##PREFIX##_KEY) ? SOURCE(prefix##_key) : SOURCE(prefix##_certificate),       \
               error)

static muster_status settle_tls(mu_settings *settings, mu_url_scheme scheme,
                                const muster_options *given, mu_settings_scope scope,
                                mu_error *error) {
    const char *who = asker(settings, scheme, given);
    settings->tls = who != NULL;
    if (!who)
        return MUSTER_OK;
    if (scheme == MU_URL_TCP || scheme == MU_URL_GRPC || scheme == MU_URL_REDIS)
        return mu_error_set(error, MUSTER_INVALID,
                            "%s asks for TLS, but a %s:// store is in the clear; use grpcs://, or "
                            "for TLS at the front door alone set MUSTER_GRPC_CERTIFICATE and "
                            "MUSTER_GRPC_KEY instead",
                            who, mu_url_scheme_name(scheme));
    if (settings->transport == MUSTER_TRANSPORT_TCP)
        return mu_error_set(error, MUSTER_INVALID,
                            "%s asks for TLS, but %s is tcp, which is in the clear; use grpc", who,
                            SOURCE(transport));
    if (settings->transport == MUSTER_TRANSPORT_AUTO)
        settings->transport = MUSTER_TRANSPORT_GRPC;
    if ((scope != MU_SETTINGS_SERVER || settings->tls_mutual) && !HAS(MU_TLS_AUTHORITY))
        return mu_error_set(
            error, MUSTER_INVALID,
            "%s asks for TLS, but no authority is trusted; set MUSTER_TLS_AUTHORITY "
            "to the PEM file of the one that signed the job's certificates",
            who);
    if ((scope != MU_SETTINGS_SESSION || settings->tls_mutual) && !HAS(MU_TLS_CERTIFICATE))
        return mu_error_set(error, MUSTER_INVALID,
                            "%s asks for TLS, but this process has no certificate; set "
                            "MUSTER_TLS_CERTIFICATE and MUSTER_TLS_KEY to PEM files",
                            who);
    return MUSTER_OK;
}

static muster_status settle_door(mu_settings *settings, const muster_options *merged,
                                 const muster_options *given, mu_error *error) {
    if (CHECK_PAIR(grpc, GRPC))
        return error->status;
    size_t largest = merged->grpc_max_message_size;
    settings->grpc_max_message_size = !largest ? 64 << 20 : largest < INT_MAX ? largest : INT_MAX;
    uint16_t *starts = settings->rare.starts;
    if (!HAS(MU_GRPC_CERTIFICATE)) {
        starts[MU_GRPC_CERTIFICATE] = starts[MU_TLS_CERTIFICATE];
        starts[MU_GRPC_KEY] = starts[MU_TLS_KEY];
    }
    const char *token = mu_settings_text(settings, MU_GRPC_TOKEN);
    settings->grpc_auth = token || HAS(MU_GRPC_AUTHORITY);
    bool demanded = merged->grpc_auth ? merged->grpc_auth == MUSTER_ON : settings->auth;
    if (demanded && !settings->grpc_auth)
        return mu_error_set(
            error, MUSTER_INVALID,
            "%s is set, but callers have no way to authenticate; set "
            "MUSTER_GRPC_TOKEN or MUSTER_GRPC_AUTHORITY, or MUSTER_GRPC_AUTH=off to "
            "admit anyone",
            SOURCE(grpc_listen));
    if (settings->grpc_auth && merged->grpc_auth == MUSTER_OFF)
        return mu_error_set(error, MUSTER_INVALID, "%s is off, but %s is set; unset one of them",
                            SOURCE(grpc_auth), token ? SOURCE(grpc_token) : SOURCE(grpc_authority));
    if (token && strcmp(token, settings->token) == 0)
        return mu_error_set(error, MUSTER_INVALID,
                            "%s is the job's token, with which callers could use the store and the "
                            "pipes; give the front door a token of its own",
                            SOURCE(grpc_token));
    if (HAS(MU_GRPC_AUTHORITY) && !HAS(MU_GRPC_CERTIFICATE))
        return mu_error_set(error, MUSTER_INVALID,
                            "%s is set, but callers can show certificates only over TLS; set "
                            "MUSTER_GRPC_CERTIFICATE and MUSTER_GRPC_KEY",
                            SOURCE(grpc_authority));
    return MUSTER_OK;
}

muster_status mu_security_settle(mu_settings *settings, const muster_options *merged,
                                 const muster_options *given, mu_settings_scope scope,
                                 mu_error *error) {
    settings->tls_mutual = merged->tls_mutual == MUSTER_ON;
    if (CHECK_PAIR(tls, TLS) || settle_tls(settings, settings->store.scheme, given, scope, error))
        return error->status;
    return *settings->grpc_listen.host ? settle_door(settings, merged, given, error) : MUSTER_OK;
}

muster_status mu_security_settle_server(mu_settings *settings, mu_url_scheme scheme,
                                        const muster_options *options, mu_error *error) {
    static const muster_options unset;
    return settle_tls(settings, scheme, options ? options : &unset, MU_SETTINGS_SERVER, error);
}
