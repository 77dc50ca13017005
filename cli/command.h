/* What the subcommands share: their description, their flags, and how they complain. */
#ifndef MU_CLI_COMMAND_H
#define MU_CLI_COMMAND_H

#include <getopt.h>

enum {
    MU_EXIT_USAGE = 2,
    MU_EXIT_CANNOT_RUN = 126,
    MU_EXIT_NOT_FOUND = 127,
    MU_EXIT_SIGNAL = 128, /* plus the signal's number */
};

typedef struct mu_command {
    const char *name; /* one word or several */
    const char *arguments, *summary, *details, *example;
    const char *short_flags; /* for getopt_long(), starting with ":" or "+:" */
    const struct option *long_flags;
    int (*main)(int argc, char **argv); /* argv[0] is the name's last word */
} mu_command;

extern const mu_command mu_run_command, mu_plan_command, mu_status_command, mu_call_command,
    mu_graph_command, mu_serve_command;

/* The next flag's code, or -1 with `optind` at the first operand. Exits on --help or a bad flag. */
int mu_command_next_flag(const mu_command *command, int argc, char **argv);

/* Prints the cause and the usage, and exits with MU_EXIT_USAGE. */
_Noreturn void mu_command_refuse(const mu_command *command, const char *format, ...)
    __attribute__((format(printf, 2, 3)));

/* Prints "muster: ..." on standard error, and returns `status`. */
int mu_complain(int status, const char *format, ...) __attribute__((format(printf, 2, 3)));

/* Complains of the library's last error, escaped, and returns the exit status that fits it. */
int mu_complain_of_library(void);

#endif
