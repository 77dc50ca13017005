/* How a failure is told to a gRPC client: its status code, text and trailing metadata. */
#include <stdarg.h>
#include <stdio.h>

#include "rpc/door/visit.h"

/* Clients take 8 KiB of metadata, and a byte of text may travel as three. */
enum {
    MAX_TEXT = 2048
};

/* A typed method's code is gRPC's, if it can be. A plain function's 1 does not mean CANCELLED. */
static mu_grpc_code code_of(const mu_visit *visit, const muster_error *error) {
    bool speaks_grpc = visit->method == &mu_method_typed && error->code > MU_GRPC_OK &&
                       error->code <= MU_GRPC_UNAUTHENTICATED;
    switch (error->status) {
    case MUSTER_HANDLER_FAILED:
        return speaks_grpc ? (mu_grpc_code)error->code : MU_GRPC_UNKNOWN;
    case MUSTER_CANCELLED:
        return MU_GRPC_CANCELLED;
    case MUSTER_INVALID:
        return MU_GRPC_INVALID_ARGUMENT;
    case MUSTER_TIMED_OUT:
        return MU_GRPC_DEADLINE_EXCEEDED;
    case MUSTER_NO_WORKER:
        return MU_GRPC_NOT_FOUND;
    case MUSTER_DENIED:
        return MU_GRPC_PERMISSION_DENIED;
    case MUSTER_NO_MEMORY:
    case MUSTER_TOO_LARGE:
    case MUSTER_EXHAUSTED:
        return MU_GRPC_RESOURCE_EXHAUSTED;
    case MUSTER_NO_FUNCTION:
        return MU_GRPC_UNIMPLEMENTED;
    case MUSTER_DIED:
    case MUSTER_LEFT:
    case MUSTER_UNREACHABLE:
    case MUSTER_DISCONNECTED:
    case MUSTER_STORE_LOST:
    case MUSTER_EXPELLED:
    case MUSTER_SHUT_DOWN:
        return MU_GRPC_UNAVAILABLE;
    default:
        return MU_GRPC_INTERNAL;
    }
}

static mu_grpc_outcome failure(mu_grpc_code code, const char *text, muster_delivery delivery) {
    const char *word = delivery == MUSTER_NOT_SENT ? "not-sent" : "may-have-run";
    return (mu_grpc_outcome){code, text, {{"muster-delivery", word}}};
}

/* Never within a UTF-8 character. */
static void cut(char text[MAX_TEXT + 1], const char *whole) {
    size_t size = strnlen(whole, MAX_TEXT);
    while (size && (whole[size] & 0xc0) == 0x80)
        size--;
    *(char *)mempcpy(text, whole, size) = '\0';
}

void mu_visit_fail(mu_visit *visit, const muster_error *error) {
    bool from_handler = error->status == MUSTER_HANDLER_FAILED;
    char text[MAX_TEXT + 1], code[16];
    cut(text, from_handler ? error->detail : error->message);
    snprintf(code, sizeof code, "%d", error->code);
    mu_grpc_outcome outcome = failure(code_of(visit, error), text, error->delivery);
    outcome.trailers[1] = (mu_grpc_trailer){"muster-status", muster_status_name(error->status)};
    if (from_handler)
        outcome.trailers[2] = (mu_grpc_trailer){"muster-code", code};
    mu_visit_finish(visit, (mu_grpc_bytes){0}, &outcome);
}

void mu_visit_refuse(mu_visit *visit, mu_grpc_code code, const char *format, ...) {
    char text[MU_ERROR_SIZE];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(text, sizeof text, format, arguments);
    va_end(arguments);
    mu_grpc_outcome outcome = failure(code, text, MUSTER_NOT_SENT);
    mu_visit_finish(visit, (mu_grpc_bytes){0}, &outcome);
}

void mu_door_refuse(const mu_door *door, mu_grpc_exchange *exchange, mu_grpc_code code,
                    const char *text) {
    mu_grpc_outcome outcome = failure(code, text, MUSTER_NOT_SENT);
    door->grpc->finish(exchange, (mu_grpc_bytes){0}, &outcome);
}
