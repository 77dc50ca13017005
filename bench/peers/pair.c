#include "pair.h"

#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

static int announcements[2];

void pair_announce(int port) {
    insist(write(announcements[1], &port, sizeof port) == sizeof port, "announce the port");
}

/* Some libraries would wait for a dead server for ever. The server has said why it ended. */
static void follow_server(int signal_number) {
    _Exit(EXIT_FAILURE);
}

static bool parse(int argc, char **argv, enum measure *measure, double *seconds) {
    if (argc != 3)
        return false;
    *seconds = strtod(argv[2], NULL);
    for (*measure = 0; measure_names[*measure]; ++*measure)
        if (strcmp(argv[1], measure_names[*measure]) == 0)
            return *seconds > 0;
    return false;
}

void pair_main(int argc, char **argv, struct pair pair) {
    struct figures figures = {0};
    double seconds;
    if (!parse(argc, argv, &figures.measure, &seconds)) {
        fail("the last arguments are headline|latency|sweep and SECONDS");
        _Exit(EXIT_USAGE);
    }

    insist(pipe(announcements) == 0, "make a pipe");
    pid_t server = fork();
    insist(server >= 0, "start the server");
    if (server == 0) {
        prctl(PR_SET_PDEATHSIG, SIGKILL);
        pair.serve();
        _Exit(EXIT_FAILURE);
    }
    close(announcements[1]);
    struct sigaction action = {.sa_handler = follow_server, .sa_flags = SA_NOCLDSTOP};
    sigaction(SIGCHLD, &action, NULL);

    int port;
    bool ok = read(announcements[0], &port, sizeof port) == sizeof port
                  ? figures_take(&figures, pair.connect(port), seconds)
                  : fail("the server ended before it listened");
    if (ok)
        figures_print(&figures, "");
    signal(SIGCHLD, SIG_DFL);
    kill(server, SIGKILL);
    waitpid(server, NULL, 0);
    _Exit(ok ? EXIT_SUCCESS : EXIT_FAILURE); /* no destructors: the library's threads still run */
}
