#include "command.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include <muster/error.h>

#include "text.h"

#define OPTION "option "

int mu_complain(int status, const char *format, ...) {
    char text[2048];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(text, sizeof text, format, arguments);
    va_end(arguments);
    fprintf(stderr, "muster: %s\n", text);
    return status;
}

/* The library starts its refusal of a value with the option's name. These two come from flags. */
static bool blames_flag(const char *message) {
    return strstr(message, OPTION "store: ") == message ||
           strstr(message, OPTION "job: ") == message;
}

int mu_complain_of_library(void) {
    const muster_error *error = muster_last_error();
    int status = error->status == MUSTER_INVALID ? MU_EXIT_USAGE : EXIT_FAILURE;
    char *text = mu_text_escape(error->message, strlen(error->message), false);
    if (blames_flag(text))
        mu_complain(status, "--%s", text + strlen(OPTION));
    else
        mu_complain(status, "%s", text);
    free(text);
    return status;
}

void mu_command_refuse(const mu_command *command, const char *format, ...) {
    fprintf(stderr, "muster %s: ", command->name);
    va_list arguments;
    va_start(arguments, format);
    vfprintf(stderr, format, arguments);
    va_end(arguments);
    fprintf(stderr, "\nusage: muster %s %s\n`muster %s --help` says more.\n", command->name,
            command->arguments, command->name);
    exit(MU_EXIT_USAGE);
}

int mu_command_next_flag(const mu_command *command, int argc, char **argv) {
    int code = getopt_long(argc, argv, command->short_flags, command->long_flags, NULL);
    if (code == 'h') {
        printf("usage: muster %s %s\n\n%s.\n\n%s\nExample:\n  %s\n", command->name,
               command->arguments, command->summary, command->details, command->example);
        exit(EXIT_SUCCESS);
    }
    if (code == ':')
        mu_command_refuse(command, "%s needs a value", argv[optind - 1]);
    if (code == '?' && optopt && strncmp(argv[optind - 1], "--", 2) != 0)
        mu_command_refuse(command, "unknown flag -%c", optopt);
    if (code == '?') /* The value is not repeated, since it may hold a password. */
        mu_command_refuse(command, optopt ? "%.*s takes no value" : "unknown flag %.*s",
                          (int)strcspn(argv[optind - 1], "="), argv[optind - 1]);
    return code;
}
