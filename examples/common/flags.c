#include "flags.h"

#include <stdlib.h>

#include "fail.h"

void flags_parse(int argc, char **argv, const char *usage, const struct option *flags,
                 flag_taker take, void *settings) {
    for (int flag; (flag = getopt_long(argc, argv, "h", flags, NULL)) != -1;) {
        if (flag == 'h') {
            fputs(usage, stdout);
            exit(EXIT_SUCCESS);
        }
        if (flag == '?')
            fputs(usage, stderr); /* getopt has named the flag */
        if (flag == '?' || !take(flag, optarg, settings))
            exit(EXIT_USAGE);
    }
    if (optind < argc) {
        complain("unexpected \"%s\"; --help lists the options", argv[optind]);
        exit(EXIT_USAGE);
    }
}

bool flags_count(const char *flag, const char *text, long least, long most, size_t *count) {
    char *end;
    long value = strtol(text, &end, 10);
    if (end == text || *end || value < least || value > most)
        return fail("%s takes a whole number from %ld to %ld, not \"%s\"", flag, least, most, text);
    *count = (size_t)value;
    return true;
}
