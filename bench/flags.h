/* Parses a subcommand's flags from a table, which also yields its help. */
#ifndef BENCH_FLAGS_H
#define BENCH_FLAGS_H

#include <stdbool.h>

#define MAX_FLAGS 16

/* Exactly one of the four destinations is set, and holds the default. */
struct flag {
    const char *name; /* without the dashes; NULL ends the table */
    const char *help;
    bool required;

    bool *present;
    int *number; /* whole, and no less than `least` */
    double *seconds;
    int *choice; /* an index into `choices`, which ends with NULL */

    int least;
    const char *const *choices;
};

/* `argv[0]` names the subcommand. Exits after --help, or after saying what is wrong. */
void flags_parse(int argc, char **argv, const struct flag flags[static MAX_FLAGS]);

#endif
