/* `muster store serve`: a store on its own. */
#include <errno.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include <muster/store_server.h>

#include "command.h"
#include "environment.h"
#include "signals.h"

#define DEFAULT_ADDRESS "127.0.0.1:29600"

static int serve(const char *url) {
    sigset_t signals;
    mu_signals_block((const int[]){SIGINT, SIGTERM, 0}, &signals);
    muster_store_server *server = muster_store_server_start(url, NULL);
    if (!server)
        return mu_complain_of_library();
    int status = EXIT_SUCCESS;
    int number;
    if (puts(muster_store_server_url(server)) < 0 || fflush(stdout) != 0)
        status = mu_complain(EXIT_FAILURE, "cannot print the store's URL: %s", strerror(errno));
    else
        sigwait(&signals, &number);
    muster_store_server_free(server);
    return status;
}

static int serve_main(int argc, char **argv) {
    const char *url = NULL;
    while (mu_command_next_flag(&mu_serve_command, argc, argv) == 'l')
        url = optarg;
    if (!url && optind < argc)
        url = argv[optind++];
    if (optind < argc)
        mu_command_refuse(&mu_serve_command, "\"%s\" is one argument too many", argv[optind]);
    char variable[PATH_MAX];
    if (!url)
        url = mu_variable("MUSTER_STORE", variable, sizeof variable);
    if (!url)
        url = mu_variables_ask_for_tls() ? "grpcs://" DEFAULT_ADDRESS : "tcp://" DEFAULT_ADDRESS;
    return serve(url);
}

const mu_command mu_serve_command = {
    .name = "store serve",
    .arguments = "[[--listen] URL]",
    .summary = "Run a store that jobs can share",
    .details =
        "Prints the store's URL, and serves until SIGINT or SIGTERM.\n\n"
        "  --listen URL  tcp://, grpc:// or grpcs://HOST:PORT; port 0 picks a free one\n"
        "                (default: MUSTER_STORE, else tcp://" DEFAULT_ADDRESS ", or grpcs://\n"
        "                there if MUSTER_TLS_CERTIFICATE is set)\n",
    .example = "muster store serve --listen tcp://0.0.0.0:29600",
    .short_flags = ":h",
    .long_flags = (const struct option[]){{"listen", required_argument, NULL, 'l'},
                                          {"help", no_argument, NULL, 'h'},
                                          {0}},
    .main = serve_main,
};
