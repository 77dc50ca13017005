#include "rpc/base/arguments.h"

muster_status mu_timeout_read(double seconds, mu_time fallback, mu_time *timeout, mu_error *error) {
    if (!(seconds >= 0))
        return mu_error_set(error, MUSTER_INVALID,
                            "the timeout is %g; give seconds, or MUSTER_FOREVER", seconds);
    *timeout = seconds == 0 ? fallback : mu_time_from_seconds(seconds);
    return MUSTER_OK;
}

muster_status mu_reserved_check(const uint64_t *words, size_t count, mu_error *error) {
    for (size_t i = 0; i < count; i++)
        if (words[i])
            return mu_error_set(error, MUSTER_INVALID,
                                "a struct's reserved words are not zero; start it from zero");
    return MUSTER_OK;
}
