#include "rpc/session/store_key.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>

#define SAME_HOST "0.0.0.0"

typedef char key_text[sizeof(mu_name) + 16];

/* PyTorch's own clients put a slash before each key, and so can read this one. */
static const char *key_of(const mu_settings *settings, key_text key) {
    snprintf(key, sizeof(key_text), "/muster/%s/store", settings->job);
    return key;
}

static void append(char *value, const mu_settings *settings, mu_endpoint endpoint, int port) {
    char text[MU_URL_TEXT_SIZE];
    size_t used = strlen(value);
    endpoint.port = port;
    snprintf(value + used, MU_TORCH_TEXT_SIZE - used, "%s\n",
             mu_url_format(mu_default_store_scheme(settings), &endpoint, text));
}

muster_status mu_store_key_publish(mu_torch_store *torch, const mu_settings *settings, int port,
                                   uint64_t identity, mu_error *error) {
    key_text key;
    char value[MU_TORCH_TEXT_SIZE];
    if (mu_torch_store_get(torch, key_of(settings, key), value, error)) /* for the route to it */
        return error->status;
    snprintf(value, sizeof value, "id %016" PRIx64 "\n", identity);
    if (settings->venue.on_loopback) {
        append(value, settings, (mu_endpoint){.host = "127.0.0.1"}, port);
        return mu_torch_store_set(torch, key, value, error);
    }
    if (!mu_address_is_local(&torch->remote)) { /* unless a proxy leads back here */
        mu_endpoint own;
        mu_address_to_endpoint(&torch->local, &own);
        append(value, settings, *settings->advertise.host ? settings->advertise : own, port);
    }
    append(value, settings, (mu_endpoint){.host = SAME_HOST}, port);
    return mu_torch_store_set(torch, key, value, error);
}

muster_status mu_store_key_read(mu_torch_store *torch, const mu_settings *settings,
                                mu_store_location *location, mu_error *error) {
    key_text key;
    char value[MU_TORCH_TEXT_SIZE];
    location->count = 0;
    location->identity = 0;
    if (mu_torch_store_get(torch, key_of(settings, key), value, error))
        return error->status;
    char *rest = value;
    for (char *line; location->count < MU_MAX_STORE_ENDPOINTS && (line = strsep(&rest, "\n"));)
        mu_store_location_read_line(location, line, error);
    for (size_t i = 0; i < location->count; i++)
        if (strcmp(location->endpoints[i].host, SAME_HOST) == 0)
            memcpy(location->endpoints[i].host, torch->endpoint.host, sizeof torch->endpoint.host);
    if (!location->count)
        mu_error_set(error, MUSTER_UNREACHABLE, "rank 0 has not put an address under %s yet", key);
    return MUSTER_OK;
}
