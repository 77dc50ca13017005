/* Picks the subcommand. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "commands.h"
#include "hold.h"

static const struct command {
    const char *name;
    int (*run)(int argc, char **argv);
    const char *summary;
} commands[] = {
    {"topology", topology_main, "what a pattern of calls costs a whole job"},
    {"calls", calls_main, "latency, call rate and bandwidth between two workers"},
    {"callers", callers_main, "many workers calling one"},
    {"allreduce", allreduce_main, "the time and the pipes that a sum over the whole job takes"},
    {"sessions", sessions_main, "many agents in one process joining through a store run apart"},
    {0},
};

bool succeeded(muster_status status) {
    return status == MUSTER_OK || fail("%s", muster_last_error()->message);
}

static void print_usage(FILE *stream) {
    fputs("usage: muster run -n WORKERS -- muster-bench COMMAND [OPTION...]\n\n", stream);
    for (const struct command *command = commands; command->name; command++)
        fprintf(stream, "  %-10s %s\n", command->name, command->summary);
    fputs("\nRank 0 ends with a line of JSON. COMMAND --help lists the options.\n", stream);
}

int main(int argc, char **argv) {
    setvbuf(stdout, NULL, _IOLBF, 0);
    hold_prepare();
    if (argc > 1) {
        for (const struct command *command = commands; command->name; command++)
            if (strcmp(argv[1], command->name) == 0)
                return command->run(argc - 1, argv + 1);
        if (strcmp(argv[1], "--help") == 0 || strcmp(argv[1], "-h") == 0) {
            print_usage(stdout);
            return EXIT_SUCCESS;
        }
        fail("there is no command \"%s\"", argv[1]);
    }
    print_usage(stderr);
    return EXIT_USAGE;
}
