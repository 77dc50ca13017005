/* Reading an example's command line. */
#ifndef FLAGS_H
#define FLAGS_H

#include <getopt.h>
#include <stdbool.h>
#include <stddef.h>

#define EXIT_USAGE 2

/* Takes the value of the flag with this letter, or says what is wrong with it. */
typedef bool (*flag_taker)(int flag, const char *text, void *settings);

/* Exits after the flag whose letter is 'h', or after saying what is wrong. */
void flags_parse(int argc, char **argv, const char *usage, const struct option *flags,
                 flag_taker take, void *settings);

bool flags_count(const char *flag, const char *text, long least, long most, size_t *count);

#endif
