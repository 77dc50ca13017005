/* The parsers of URLs, durations, sizes and options. The input is lines: each goes to every parser,
 * and one of the form NAME=VALUE also sets the variable MUSTER_NAME. What is accepted is in range,
 * and means the same when written out again. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "rpc/base/parse.h"
#include "rpc/base/settings.h"
#include "tests/fuzz/fuzz.h"

static void check_endpoint(const mu_endpoint *endpoint) {
    char text[MU_ENDPOINT_TEXT_SIZE];
    mu_endpoint again;
    mu_error error;
    REQUIRE(*endpoint->host && endpoint->port >= 0 && endpoint->port <= 65535);
    REQUIRE(mu_endpoint_parse(&again, mu_endpoint_format(endpoint, text), &error) == MUSTER_OK);
    REQUIRE(again.port == endpoint->port && strcmp(again.host, endpoint->host) == 0);
}

static void check_addresses(const char *text) {
    mu_error error;
    mu_url url;
    if (mu_url_parse(&url, text, &error) != MUSTER_OK)
        fuzz_check_failure(error.status, error.text);
    else if (mu_url_has_endpoint(&url))
        check_endpoint(&url.endpoint);
    else
        REQUIRE(url.scheme == MU_URL_FILE && strcmp(url.path, text + strlen("file://")) == 0);
    if (mu_endpoint_parse(&url.endpoint, text, &error) == MUSTER_OK)
        check_endpoint(&url.endpoint);
    else
        fuzz_check_failure(error.status, error.text);
}

static void check_quantities(const char *text) {
    char written[64];
    double seconds, same_seconds;
    if (muster_parse_duration(text, &seconds) != MUSTER_OK) {
        fuzz_check_failure(muster_last_error()->status, muster_last_error()->message);
    } else if (seconds != 0 && !(seconds > 0 && seconds < 1e-300) && seconds != MUSTER_FOREVER) {
        snprintf(written, sizeof written, "%.17gs", seconds);
        REQUIRE(mu_parse_duration(mu_text_trim(written), &same_seconds) && same_seconds == seconds);
        REQUIRE(mu_time_from_seconds(seconds) >= 0);
    }
    size_t bytes, same_bytes;
    if (mu_parse_size(mu_text_trim(text), &bytes)) {
        snprintf(written, sizeof written, "%zu", bytes);
        REQUIRE(mu_parse_size(mu_text_trim(written), &same_bytes) && same_bytes == bytes);
    }
    int number;
    if (mu_parse_integer((mu_text){text, strlen(text)}, INT_MAX, &number))
        REQUIRE(number == strtol(text, NULL, 10));
}

static void check_settings(void) {
    mu_settings settings;
    mu_error error;
    if (mu_settings_read(&settings, NULL, MU_SETTINGS_AGENT, &error) != MUSTER_OK) {
        fuzz_check_failure(error.status, error.text);
        REQUIRE(strstr(error.text, "MUSTER_"));
        return;
    }
    REQUIRE(mu_name_check("job", settings.job, &error) == MUSTER_OK);
    REQUIRE(!*settings.name || mu_name_check("worker", settings.name, &error) == MUSTER_OK);
    REQUIRE(settings.rank >= -1 && (!settings.world_size || settings.rank < settings.world_size));
    REQUIRE(settings.store.scheme != MU_URL_NONE || settings.world_size == 1);
    REQUIRE(settings.handler_threads > 0 && settings.max_threads >= 2 * settings.handler_threads);
    REQUIRE(settings.max_pipes >= 2 && settings.first_port <= settings.last_port);
    REQUIRE(settings.join_timeout > 0 && settings.call_timeout > 0 && settings.idle_timeout > 0);
    REQUIRE(settings.shutdown_timeout > 0 && settings.liveness_timeout > 0 && settings.poll >= 0);
    REQUIRE(settings.max_message_size && settings.max_queued_bytes);
    for (mu_settings_scope scope = MU_SETTINGS_SERVER; scope < MU_SETTINGS_AGENT; scope++)
        if (mu_settings_read(&settings, NULL, scope, &error) != MUSTER_OK)
            fuzz_check_failure(error.status, error.text);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    char *text = strndup((const char *)data, size);
    REQUIRE(text);
    char *variables[32] = {NULL};
    size_t count = 0;
    for (char *rest = text; rest && count < mu_countof(variables) - 1;) {
        const char *line = strsep(&rest, "\n");
        check_addresses(line);
        check_quantities(line);
        REQUIRE(asprintf(&variables[count++], "MUSTER_%s", line) > 0);
    }
    char **environment = environ;
    environ = variables;
    check_settings();
    environ = environment;
    while (count)
        free(variables[--count]);
    free(text);
    return 0;
}
