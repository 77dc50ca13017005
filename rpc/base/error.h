/* Errors. Inner layers fill in a mu_error that their caller owns; a public function ends by
 * reporting one as the thread's last error. */
#ifndef MU_BASE_ERROR_H
#define MU_BASE_ERROR_H

#include <muster/error.h>

#define MU_PRINTF(format_index) __attribute__((format(printf, (format_index), (format_index) + 1)))

enum {
    MU_ERROR_SIZE = 1024
};

typedef struct mu_error {
    muster_status status;
    char text[MU_ERROR_SIZE];
} mu_error;

/* Both return the error's status. mu_error_wrap() puts "subject: " before the text. */
muster_status mu_error_set(mu_error *error, muster_status status, const char *format, ...)
    MU_PRINTF(3);
muster_status mu_error_wrap(mu_error *error, const char *format, ...) MU_PRINTF(2);
muster_status mu_error_no_memory(mu_error *error);

/* All of these set the thread's last error and return its status. */
muster_status mu_report(const mu_error *error);
muster_status mu_fail(muster_status status, const char *format, ...) MU_PRINTF(2);

/* Reports "subject: detail" with the other fields of `error`, whose message is not read. */
muster_status mu_report_detail(const muster_error *error, const char *subject);

/* A status that came from another process: one that this release lacks is MUSTER_PROTOCOL. */
muster_status mu_status_from_wire(unsigned value);

/* strerror() that is safe between threads. Valid until the thread's next call. */
const char *mu_strerror(int number);

#endif
