#include "store/roll.h"

#include <stdarg.h>
#include <stdio.h>

#include <muster/job.h>

enum {
    MAX_LISTED = 16,
    SPARE = MUSTER_MAX_NAME + 80, /* for one more worker, and the ending */
};

MU_PRINTF(2) static void append(mu_roll *roll, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    roll->length += (size_t)vsnprintf(roll->text + roll->length, sizeof roll->text - roll->length,
                                      format, arguments);
    va_end(arguments);
}

bool mu_roll_full(const mu_roll *roll) {
    return roll->count == MAX_LISTED || sizeof roll->text - roll->length < SPARE;
}

void mu_roll_add(mu_roll *roll, const char *name, int rank, const char *remark) {
    if (mu_roll_full(roll))
        return;
    if (roll->count++)
        append(roll, ", ");
    if (!name)
        append(roll, "%d", rank);
    else if (rank < 0)
        append(roll, "\"%s\" (%s)", name, remark);
    else if (remark)
        append(roll, "\"%s\" (rank %d, %s)", name, rank, remark);
    else
        append(roll, "\"%s\" (rank %d)", name, rank);
}

const char *mu_roll_finish(mu_roll *roll, size_t total) {
    if (total > roll->count)
        append(roll, " and %zu more", total - roll->count);
    return roll->text;
}
