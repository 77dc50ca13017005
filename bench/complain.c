#include "complain.h"

#include <errno.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

bool fail(const char *format, ...) {
    char text[2048];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(text, sizeof text, format, arguments);
    va_end(arguments);
    fprintf(stderr, "%s: %s\n", program_invocation_short_name, text);
    return false;
}

void insist(bool ok, const char *step) {
    if (!ok) {
        fail("cannot %s: %s", step, strerror(errno));
        _Exit(EXIT_FAILURE);
    }
}
