#include "rpc/base/options.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "rpc/base/parse.h"

enum {
    MAX_THREADS = 1 << 20,
    SHOWN_SIZE = 72
};

typedef struct option option;

/* A type of field. */
typedef struct kind {
    bool (*is_set)(const void *field);
    bool (*parse)(const option *option, mu_text text, void *field);
    bool (*is_valid)(const option *option, const void *field);
    double (*number)(const void *field);
} kind;

struct option {
    const char *name, *variable;
    size_t offset;
    mu_settings_scope scope;
    const kind *kind;
    int lowest, highest;
    const mu_keyword *keywords;
    const char *form; /* NULL for the range above */
    muster_status (*take)(mu_settings *settings, const char *text, mu_error *error);
    mu_rare_text rare;                           /* for text that has no `take` */
    bool (*yields)(const muster_options *given); /* does another option override the variable? */
};

/* Whole numbers, and the enums, which are as wide as an int. */

static bool integer_is_set(const void *field) {
    return *(const int *)field != 0;
}

static bool integer_parse(const option *row, mu_text text, void *field) {
    return mu_parse_integer(text, row->highest, field);
}

static bool integer_is_valid(const option *row, const void *field) {
    return *(const int *)field >= row->lowest && *(const int *)field <= row->highest;
}

static double integer_number(const void *field) {
    return *(const int *)field;
}

static bool optional_integer_is_set(const void *field) {
    return ((const muster_optional_int *)field)->set;
}

static bool optional_integer_parse(const option *row, mu_text text, void *field) {
    muster_optional_int *optional = field;
    optional->set = true;
    return integer_parse(row, text, &optional->value);
}

static bool keyword_parse(const option *row, mu_text text, void *field) {
    return mu_parse_keyword(text, row->keywords, field);
}

static bool keyword_is_valid(const option *row, const void *field) {
    const mu_keyword *keyword = row->keywords;
    while (keyword->word && keyword->value != *(const int *)field)
        keyword++;
    return keyword->word != NULL;
}

/* Durations. NaN counts as set, and fails every comparison. */

static double seconds_number(const void *field) {
    return *(const double *)field;
}

static bool timeout_is_set(const void *field) {
    return seconds_number(field) != 0;
}

static bool timeout_parse(const option *row, mu_text text, void *field) {
    return mu_parse_duration(text, field);
}

static bool timeout_is_valid(const option *row, const void *field) {
    return seconds_number(field) >= 1e-9;
}

static bool poll_is_set(const void *field) {
    return ((const muster_optional_seconds *)field)->set;
}

/* "none" is refused: it reads as "no polling" and would mean the opposite. */
static bool poll_parse(const option *row, mu_text text, void *field) {
    muster_optional_seconds *optional = field;
    optional->set = true;
    return mu_parse_duration(text, &optional->value) && optional->value < MUSTER_FOREVER;
}

static bool poll_is_valid(const option *row, const void *field) {
    return seconds_number(field) >= 0;
}

/* Sizes. */

static bool size_is_set(const void *field) {
    return *(const size_t *)field != 0;
}

static bool size_parse(const option *row, mu_text text, void *field) {
    return mu_parse_size(text, field);
}

static bool size_is_valid(const option *row, const void *field) {
    return size_is_set(field);
}

/* Text, which each option takes in its own way. */

static bool text_is_set(const void *field) {
    return *(const char *const *)field != NULL;
}

static muster_status take_bounded(char *to, size_t capacity, const char *text, mu_error *error) {
    if (mu_text_copy(to, capacity, (mu_text){text, strlen(text)}))
        return MUSTER_OK;
    return mu_error_set(error, MUSTER_INVALID, "%zu bytes are too many; use at most %zu",
                        strlen(text), capacity - 1);
}

static muster_status take_token(mu_settings *settings, const char *text, mu_error *error) {
    return take_bounded(settings->token, sizeof settings->token, text, error);
}

static muster_status take_token_file(mu_settings *settings, const char *text, mu_error *error) {
    return take_bounded(settings->token_file, sizeof settings->token_file, text, error);
}

static muster_status take_interface(mu_settings *settings, const char *text, mu_error *error) {
    return take_bounded(settings->interface, sizeof settings->interface, text, error);
}

static muster_status take_store(mu_settings *settings, const char *text, mu_error *error) {
    return mu_url_parse(&settings->store, text, error);
}

static muster_status take_master(mu_settings *settings, const char *text, mu_error *error) {
    if (mu_endpoint_parse(&settings->master, text, error))
        return error->status;
    if (settings->master.port)
        return MUSTER_OK;
    return mu_error_set(error, MUSTER_INVALID,
                        "\"%.300s\" has no port; use HOST:PORT, with a port from 1 to 65535", text);
}

static muster_status take_advertise(mu_settings *settings, const char *text, mu_error *error) {
    return mu_endpoint_parse(&settings->advertise, text, error);
}

static muster_status take_grpc_listen(mu_settings *settings, const char *text, mu_error *error) {
    if (mu_endpoint_parse(&settings->grpc_listen, text, error))
        return error->status;
    const char *colon = strrchr(text, ':');
    bool has_port = colon && (*text == '[' ? colon[-1] == ']' : colon == strchr(text, ':'));
    if (has_port)
        return MUSTER_OK;
    return mu_error_set(error, MUSTER_INVALID,
                        "\"%.300s\" has no port; use HOST:PORT, with port 0 for any", text);
}

static muster_status take_job(mu_settings *settings, const char *text, mu_error *error) {
    mu_name_copy(settings->job, text);
    return mu_name_check("job", text, error);
}

static muster_status take_name(mu_settings *settings, const char *text, mu_error *error) {
    mu_name_copy(settings->name, text);
    return mu_name_check("worker", text, error);
}

static muster_status take_role(mu_settings *settings, const char *text, mu_error *error) {
    mu_name_copy(settings->role, text);
    return mu_name_check("role", text, error);
}

static muster_status take_port_range(mu_settings *settings, const char *text, mu_error *error) {
    const char *dash = strchrnul(text, '-');
    mu_text first = {text, (size_t)(dash - text)};
    mu_text last = *dash ? mu_text_trim(dash + 1) : first;
    if (mu_parse_integer(first, 65535, &settings->first_port) &&
        mu_parse_integer(last, 65535, &settings->last_port) && settings->first_port > 0 &&
        settings->first_port <= settings->last_port)
        return MUSTER_OK;
    return mu_error_set(error, MUSTER_INVALID,
                        "\"%.64s\" is not valid; use PORT or FIRST-LAST, rising within 1 to 65535",
                        text);
}

static muster_status take_text(const option *row, mu_settings *settings, const char *text,
                               mu_error *error) {
    if (row->take)
        return row->take(settings, text, error);
    mu_rare_texts *rare = &settings->rare;
    if (!mu_text_copy(rare->bytes + rare->used, sizeof rare->bytes - rare->used,
                      (mu_text){text, strlen(text)}))
        return mu_error_set(error, MUSTER_INVALID,
                            "%zu bytes are too many; the tls_ and grpc_ options may have %zu "
                            "together, and name PEM files rather than hold them",
                            strlen(text), sizeof rare->bytes);
    rare->starts[row->rare] = (uint16_t)(rare->used + 1);
    rare->used = (uint16_t)(rare->used + strlen(text) + 1);
    return MUSTER_OK;
}

/* The table. */

static bool has_token(const muster_options *given) {
    return given->token || given->token_file;
}

static bool is_elastic(const muster_options *given) {
    return given->elastic == MUSTER_ON;
}

static bool has_world_size(const muster_options *given) {
    return given->world_size != 0;
}

/* An optional starts with its value, so the plain type's functions can read it. */
static const kind integer = {integer_is_set, integer_parse, integer_is_valid, integer_number};
static const kind optional_integer = {optional_integer_is_set, optional_integer_parse,
                                      integer_is_valid, integer_number};
static const kind enumeration = {integer_is_set, keyword_parse, keyword_is_valid, integer_number};
static const kind timeout = {timeout_is_set, timeout_parse, timeout_is_valid, seconds_number};
static const kind poll_time = {poll_is_set, poll_parse, poll_is_valid, seconds_number};
static const kind byte_count = {size_is_set, size_parse, size_is_valid, NULL};
static const kind string = {text_is_set, NULL, NULL, NULL};

static const mu_keyword automatic_switches[] = {{"auto", MUSTER_AUTO}, {"on", MUSTER_ON},
                                                {"yes", MUSTER_ON},    {"true", MUSTER_ON},
                                                {"1", MUSTER_ON},      {"off", MUSTER_OFF},
                                                {"no", MUSTER_OFF},    {"false", MUSTER_OFF},
                                                {"0", MUSTER_OFF},     {NULL, 0}};
static const mu_keyword transports[] = {{"auto", MUSTER_TRANSPORT_AUTO},
                                        {"tcp", MUSTER_TRANSPORT_TCP},
                                        {"shm", MUSTER_TRANSPORT_SHM},
                                        {"grpc", MUSTER_TRANSPORT_GRPC},
                                        {NULL, 0}};
static const mu_keyword log_levels[] = {{"off", MUSTER_LOG_OFF},
                                        {"error", MUSTER_LOG_ERROR},
                                        {"warning", MUSTER_LOG_WARNING},
                                        {"warn", MUSTER_LOG_WARNING},
                                        {"info", MUSTER_LOG_INFO},
                                        {"debug", MUSTER_LOG_DEBUG},
                                        {NULL, 0}};

#define FIELD(field, FIELD, reader)                                                                \
    "option " #field, "MUSTER_" #FIELD, offsetof(muster_options, field), MU_SETTINGS_##reader
#define INTEGER(low, high) .kind = &integer, .lowest = (low), .highest = (high)
#define INDEX .kind = &optional_integer, .highest = MU_MAX_WORLD_SIZE - 1
#define KEYWORD(list, words) .kind = &enumeration, .keywords = (list), .form = (words)
#define SWITCH KEYWORD(automatic_switches + 1, "on or off")
#define TIMEOUT .kind = &timeout, .form = MU_DURATION_FORM " (above zero), or none"
#define SIZE .kind = &byte_count, .form = MU_SIZE_FORM " (above zero)"
#define TEXT(function) .kind = &string, .take = (function)
#define RARE_TEXT(which) .kind = &string, .rare = (which)

static const option table[] = {
    {FIELD(log, LOG, SERVER), KEYWORD(log_levels, "off, error, warning, info or debug")},
    {FIELD(auth, AUTH, SERVER), SWITCH},
    {FIELD(token, TOKEN, SERVER), TEXT(take_token), .yields = has_token},
    {FIELD(token_file, TOKEN_FILE, SERVER), TEXT(take_token_file), .yields = has_token},
    {FIELD(tls_certificate, TLS_CERTIFICATE, SERVER), RARE_TEXT(MU_TLS_CERTIFICATE)},
    {FIELD(tls_key, TLS_KEY, SERVER), RARE_TEXT(MU_TLS_KEY)},
    {FIELD(tls_authority, TLS_AUTHORITY, SERVER), RARE_TEXT(MU_TLS_AUTHORITY)},
    {FIELD(tls_name, TLS_NAME, SERVER), RARE_TEXT(MU_TLS_NAME)},
    {FIELD(tls_mutual, TLS_MUTUAL, SERVER), SWITCH},
    {FIELD(store, STORE, SESSION), TEXT(take_store)},
    {FIELD(job, JOB, SESSION), TEXT(take_job)},
    {FIELD(join_timeout, JOIN_TIMEOUT, SESSION), TIMEOUT},
    {FIELD(liveness_timeout, LIVENESS_TIMEOUT, SESSION), TIMEOUT},
    {FIELD(store_host, STORE_HOST, HOST), KEYWORD(automatic_switches, "auto, yes or no")},
    {FIELD(master, MASTER, HOST), TEXT(take_master)},
    {FIELD(name, NAME, AGENT), TEXT(take_name)},
    {FIELD(rank, RANK, AGENT), INDEX},
    {FIELD(world_size, WORLD_SIZE, AGENT), INTEGER(1, MU_MAX_WORLD_SIZE), .yields = is_elastic},
    {FIELD(elastic, ELASTIC, AGENT), KEYWORD(automatic_switches, "auto, on or off"),
     .yields = has_world_size},
    {FIELD(role, ROLE, AGENT), TEXT(take_role)},
    {FIELD(role_index, ROLE_INDEX, AGENT), INDEX},
    {FIELD(local_rank, LOCAL_RANK, AGENT), INDEX},
    {FIELD(replica, REPLICA, AGENT), INDEX},
    {FIELD(transport, TRANSPORT, AGENT), KEYWORD(transports, "auto, tcp, shm or grpc")},
    {FIELD(max_pipes, MAX_PIPES, AGENT), INTEGER(2, INT_MAX)},
    {FIELD(mesh, MESH, AGENT), SWITCH},
    {FIELD(interface, INTERFACE, AGENT), TEXT(take_interface)},
    {FIELD(advertise, ADVERTISE, AGENT), TEXT(take_advertise)},
    {FIELD(port_range, PORT_RANGE, AGENT), TEXT(take_port_range)},
    {FIELD(call_timeout, CALL_TIMEOUT, AGENT), TIMEOUT},
    {FIELD(shutdown_timeout, SHUTDOWN_TIMEOUT, AGENT), TIMEOUT},
    {FIELD(idle_timeout, IDLE_TIMEOUT, AGENT), TIMEOUT},
    {FIELD(poll, POLL, AGENT), .kind = &poll_time, .form = "0 for no polling, " MU_DURATION_FORM},
    {FIELD(handler_threads, HANDLER_THREADS, AGENT), INTEGER(1, MAX_THREADS / 2)},
    {FIELD(max_threads, MAX_THREADS, AGENT), INTEGER(2, MAX_THREADS)},
    {FIELD(max_message_size, MAX_MESSAGE_SIZE, AGENT), SIZE},
    {FIELD(max_queued_bytes, MAX_QUEUED_BYTES, AGENT), SIZE},
    {FIELD(grpc_listen, GRPC_LISTEN, AGENT), TEXT(take_grpc_listen)},
    {FIELD(grpc_auth, GRPC_AUTH, AGENT), SWITCH},
    {FIELD(grpc_token, GRPC_TOKEN, AGENT), RARE_TEXT(MU_GRPC_TOKEN)},
    {FIELD(grpc_authority, GRPC_AUTHORITY, AGENT), RARE_TEXT(MU_GRPC_AUTHORITY)},
    {FIELD(grpc_certificate, GRPC_CERTIFICATE, AGENT), RARE_TEXT(MU_GRPC_CERTIFICATE)},
    {FIELD(grpc_key, GRPC_KEY, AGENT), RARE_TEXT(MU_GRPC_KEY)},
    {FIELD(grpc_max_message_size, GRPC_MAX_MESSAGE_SIZE, AGENT), SIZE},
};

static const void *field_of(const muster_options *options, const option *row) {
    return (const char *)options + row->offset;
}

static const char *source_of(const muster_options *given, const option *row) {
    return row->kind->is_set(field_of(given, row)) ? row->name : row->variable;
}

const char *mu_option_source(const muster_options *given, size_t offset) {
    const option *row = table;
    while (row->offset != offset)
        row++;
    return source_of(given, row);
}

static muster_status refuse(const option *row, const char *shown, mu_error *error) {
    if (row->form)
        return mu_error_set(error, MUSTER_INVALID, "%s is not valid; use %s", shown, row->form);
    return mu_error_set(error, MUSTER_INVALID, "%s is not valid; use a whole number from %d to %d",
                        shown, row->lowest, row->highest);
}

static muster_status read_field(const option *row, const void *field, mu_settings *settings,
                                mu_error *error) {
    if (row->kind == &string) {
        const char *text = *(const char *const *)field;
        if (!mu_text_trim(text).size)
            return mu_error_set(error, MUSTER_INVALID, "the text is empty; use NULL for unset");
        return take_text(row, settings, text, error);
    }
    if (row->kind->is_valid(row, field))
        return MUSTER_OK;
    char shown[SHOWN_SIZE];
    snprintf(shown, sizeof shown, "%.15g", row->kind->number(field));
    return refuse(row, shown, error);
}

static muster_status read_variable(const option *row, void *field, mu_settings *settings,
                                   mu_error *error) {
    mu_text text = mu_text_trim(getenv(row->variable));
    char copy[PATH_MAX + sizeof "file://"];
    if (!text.size)
        return MUSTER_OK;
    if (!mu_text_copy(copy, sizeof copy, text))
        return mu_error_set(error, MUSTER_INVALID, "%zu bytes are too many", text.size);
    if (row->kind == &string)
        return take_text(row, settings, copy, error);
    if (row->kind->parse(row, text, field) && row->kind->is_valid(row, field))
        return MUSTER_OK;
    char shown[SHOWN_SIZE];
    snprintf(shown, sizeof shown, "\"%.64s\"", copy);
    return refuse(row, shown, error);
}

muster_status mu_options_merge(muster_options *merged, mu_settings *settings,
                               const muster_options *given, mu_settings_scope scope,
                               mu_error *error) {
    *merged = *given;
    for (const option *row = table; row < table + mu_countof(table) && row->scope <= scope; row++) {
        void *field = (char *)merged + row->offset;
        muster_status status = MUSTER_OK;
        if (row->kind->is_set(field))
            status = read_field(row, field, settings, error);
        else if (!row->yields || !row->yields(given))
            status = read_variable(row, field, settings, error);
        if (status != MUSTER_OK)
            return mu_error_wrap(error, "%s", source_of(given, row));
    }
    return MUSTER_OK;
}
