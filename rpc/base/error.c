#include "rpc/base/error.h"

#include <pthread.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "rpc/base/list.h"

static const struct {
    const char *name, *text;
} statuses[] = {
#define ROW(value, name, text) [value] = {#name, text},
    MUSTER_STATUS_MAP(ROW)
#undef ROW
};

const char *muster_status_name(muster_status status) {
    return (size_t)status < mu_countof(statuses) ? statuses[status].name : "UNKNOWN";
}

const char *muster_status_text(muster_status status) {
    return (size_t)status < mu_countof(statuses) ? statuses[status].text : "unknown status";
}

muster_status mu_status_from_wire(unsigned value) {
    return value < mu_countof(statuses) ? (muster_status)value : MUSTER_PROTOCOL;
}

const char *mu_strerror(int number) {
    static _Thread_local char text[96];
    return strerror_r(number, text, sizeof text);
}

muster_status mu_error_set(mu_error *error, muster_status status, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(error->text, sizeof error->text, format, arguments);
    va_end(arguments);
    return error->status = status;
}

muster_status mu_error_wrap(mu_error *error, const char *format, ...) {
    char subject[MU_ERROR_SIZE];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(subject, sizeof subject, format, arguments);
    va_end(arguments);
    mu_error cause = *error;
    return mu_error_set(error, cause.status, "%s: %s", subject, cause.text);
}

muster_status mu_error_no_memory(mu_error *error) {
    return mu_error_set(error, MUSTER_NO_MEMORY, "out of memory");
}

/* A message that outgrows `last_text`, such as a handler's stack trace, goes on the heap under a
 * key whose destructor frees it. Without memory it is cut short instead. */
static _Thread_local muster_error last = {.message = "", .detail = ""};
static _Thread_local char last_text[MU_ERROR_SIZE];
static pthread_key_t long_text;
static pthread_once_t long_text_once = PTHREAD_ONCE_INIT;
static bool have_long_text;

static void make_long_text_key(void) {
    have_long_text = pthread_key_create(&long_text, free) == 0;
}

static char *reserve_long_text(size_t size) {
    pthread_once(&long_text_once, make_long_text_key);
    if (!have_long_text)
        return NULL;
    char *previous = pthread_getspecific(long_text);
    char *text = malloc(size);
    if (!text || pthread_setspecific(long_text, text) != 0) {
        free(text);
        return NULL;
    }
    free(previous);
    return text;
}

const muster_error *muster_last_error(void) {
    return &last;
}

muster_status mu_report_detail(const muster_error *error, const char *subject) {
    const char *separator = *subject ? ": " : "";
    size_t prefix = strlen(subject) + strlen(separator);
    size_t size = prefix + strlen(error->detail) + 1;
    char *text = size > sizeof last_text ? reserve_long_text(size) : NULL;
    if (!text) {
        text = last_text;
        size = sizeof last_text;
    }
    snprintf(text, size, "%s%s%s", subject, separator, error->detail);
    last = *error;
    last.message = text;
    last.detail = text + strnlen(text, prefix);
    return last.status;
}

muster_status mu_report(const mu_error *error) {
    return mu_report_detail(&(muster_error){.status = error->status, .detail = error->text}, "");
}

muster_status mu_fail(muster_status status, const char *format, ...) {
    mu_error error = {.status = status};
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(error.text, sizeof error.text, format, arguments);
    va_end(arguments);
    return mu_report(&error);
}
