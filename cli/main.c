/* The `muster` command: finds the subcommand. */
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include <muster/agent.h>

#include "command.h"

static const mu_command *const commands[] = {&mu_run_command,
                                             &mu_plan_command,
                                             &mu_status_command,
                                             &mu_call_command,
                                             &mu_graph_command,
                                             &mu_serve_command,
                                             NULL};

static void print_help(FILE *to) {
    fprintf(to, "usage: muster COMMAND [ARGUMENTS...]\n       muster --help | --version\n\n"
                "Commands, each with a --help of its own:\n");
    for (const mu_command *const *command = commands; *command; command++)
        fprintf(to, "  %-13s %s\n", (*command)->name, (*command)->summary);
    fprintf(to, "\nExamples:\n");
    for (const mu_command *const *command = commands; *command; command++)
        fprintf(to, "  %s\n", (*command)->example);
}

/* How many of `words` spell `name`, or 0 if they do not. */
static int match(const char *name, char **words) {
    for (int count = 0; words[count]; count++) {
        size_t length = strcspn(name, " ");
        if (strlen(words[count]) != length || strncmp(words[count], name, length) != 0)
            break;
        if (!name[length])
            return count + 1;
        name += length + 1;
    }
    return 0;
}

static int is_help(const char *word) {
    return !strcmp(word, "--help") || !strcmp(word, "-h") || !strcmp(word, "help");
}

/* Otherwise a socket or a pipe would take the number of a closed one, and be written to. */
static void fill_standard_descriptors(void) {
    for (int fd = STDIN_FILENO; fd <= STDERR_FILENO; fd++)
        if (fcntl(fd, F_GETFD) < 0)
            open("/dev/null", O_RDWR);
}

int main(int argc, char **argv) {
    fill_standard_descriptors();
    for (const mu_command *const *command = commands; *command; command++) {
        int words = match((*command)->name, argv + 1);
        if (words)
            return (*command)->main(argc - words, argv + words);
    }
    if (argc > 1 && !strcmp(argv[1], "--version")) {
        printf("muster %s\n", muster_version());
        return EXIT_SUCCESS;
    }
    if (argc > 1 && (is_help(argv[1]) || is_help(argv[argc - 1]))) {
        print_help(stdout);
        return EXIT_SUCCESS;
    }
    if (argc > 1)
        mu_complain(0, "unknown command \"%s%s%s\"", argv[1], argc > 2 ? " " : "",
                    argc > 2 ? argv[2] : "");
    else
        mu_complain(0, "no command was given");
    print_help(stderr);
    return MU_EXIT_USAGE;
}
