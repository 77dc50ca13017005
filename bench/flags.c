#include "flags.h"

#include <getopt.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "commands.h"

/* Above every letter, so that getopt's answers for flags differ from its own. */
#define FIRST_FLAG 256

struct form {
    char text[128];
};

/* Such as "--rounds N" or "--shape none|ring". */
static struct form form_of(const struct flag *flag) {
    struct form form;
    snprintf(form.text, sizeof form.text, "--%s%s", flag->name,
             flag->number    ? " N"
             : flag->seconds ? " SECONDS"
                             : "");
    for (int i = 0; flag->choice && flag->choices[i]; i++) {
        size_t used = strlen(form.text);
        snprintf(form.text + used, sizeof form.text - used, i ? "|%s" : " %s", flag->choices[i]);
    }
    return form;
}

static void print_usage(FILE *stream, const char *command, const struct flag *flags) {
    fprintf(stream, "usage: muster-bench %s", command);
    for (const struct flag *flag = flags; flag->name; flag++)
        fprintf(stream, flag->required ? " %s" : " [%s]", form_of(flag).text);
    fputc('\n', stream);
    for (const struct flag *flag = flags; flag->name; flag++)
        fprintf(stream, "  --%-8s %s\n", flag->name, flag->help);
}

static bool assign(const struct flag *flag, const char *text) {
    if (flag->present) {
        *flag->present = true;
        return true;
    }
    if (flag->number) {
        char *end;
        long value = strtol(text, &end, 10);
        *flag->number = (int)value;
        return (end != text && !*end && value >= flag->least && value <= INT_MAX) ||
               fail("--%s takes a whole number from %d to %d, not \"%s\"", flag->name, flag->least,
                    INT_MAX, text);
    }
    if (flag->seconds) {
        *flag->seconds = 0;
        return strcmp(text, "0") == 0 ||
               (muster_parse_duration(text, flag->seconds) == MUSTER_OK &&
                *flag->seconds <= INT_MAX) ||
               fail("--%s takes a duration such as 30, 1.5s, 500ms or 2m, not \"%s\"", flag->name,
                    text);
    }
    for (*flag->choice = 0; flag->choices[*flag->choice]; ++*flag->choice)
        if (strcmp(text, flag->choices[*flag->choice]) == 0)
            return true;
    return fail("expected %s, not \"%s\"", form_of(flag).text, text);
}

static bool parse(int argc, char **argv, const struct flag *flags) {
    struct option options[MAX_FLAGS + 1] = {{"help", no_argument, NULL, 'h'}};
    for (int i = 0; flags[i].name; i++)
        options[i + 1] =
            (struct option){flags[i].name, flags[i].present ? no_argument : required_argument, NULL,
                            FIRST_FLAG + i};

    bool given[MAX_FLAGS] = {false};
    for (int found; (found = getopt_long(argc, argv, "h", options, NULL)) != -1;) {
        if (found == 'h') {
            print_usage(stdout, argv[0], flags);
            exit(EXIT_SUCCESS);
        }
        /* getopt itself names a flag that is unknown or lacks its value. */
        if (found < FIRST_FLAG || !assign(&flags[found - FIRST_FLAG], optarg))
            return false;
        given[found - FIRST_FLAG] = true;
    }

    if (optind < argc)
        return fail("unexpected \"%s\"", argv[optind]);
    for (int i = 0; flags[i].name; i++)
        if (flags[i].required && !given[i])
            return fail("%s needs --%s", argv[0], flags[i].name);
    return true;
}

void flags_parse(int argc, char **argv, const struct flag flags[static MAX_FLAGS]) {
    if (!parse(argc, argv, flags)) {
        print_usage(stderr, argv[0], flags);
        exit(EXIT_USAGE);
    }
}
