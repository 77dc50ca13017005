#include "invitation.h"

#include <arpa/inet.h>
#include <stdio.h>
#include <strings.h>
#include <unistd.h>

#define PLAIN "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789%+,-./:=@_"

enum {
    COMMAND_SIZE = 1900 /* leaves room for the rest of a message */
};

typedef enum reach {
    THIS_HOST,
    ANY_ADDRESS, /* a wildcard, which others cannot dial */
    AS_WRITTEN,
} reach;

static reach reach_of(const mu_hosting *hosting) {
    if (hosting->by_rank_zero)
        return AS_WRITTEN;
    const char *start = strstr(hosting->url, "//") + 2;
    start += *start == '[';
    char host[INET6_ADDRSTRLEN];
    snprintf(host, sizeof host, "%.*s", (int)strcspn(start, start[-1] == '[' ? "]" : ":"), start);
    struct in_addr four;
    if (!strcasecmp(host, "localhost") || !strcmp(host, "::1") ||
        (inet_pton(AF_INET, host, &four) == 1 && ntohl(four.s_addr) >> 24 == IN_LOOPBACKNET))
        return THIS_HOST;
    return !strcmp(host, "0.0.0.0") || !strcmp(host, "::") ? ANY_ADDRESS : AS_WRITTEN;
}

/* A space, and then the word as a shell would need it. */
static void put_word(FILE *text, const char *word) {
    if (*word && !word[strspn(word, PLAIN)]) {
        fprintf(text, " %s", word);
        return;
    }
    fputs(" '", text);
    for (; *word; word++)
        if (*word == '\'')
            fputs("'\\''", text);
        else
            fputc(*word, text);
    fputc('\'', text);
}

/* Arguments that do not fit on one line are left out, never cut. */
static void put_program(FILE *text, char **arguments) {
    long start = ftell(text);
    bool one_line = true;
    for (char **argument = arguments; *argument; argument++) {
        one_line = one_line && !strchr(*argument, '\n');
        put_word(text, *argument);
    }
    if (one_line && ftell(text) < COMMAND_SIZE)
        return;
    fseek(text, start, SEEK_SET);
    fputs(" PROGRAM...", text);
}

/* `muster run -n 1` knows nothing of roles and devices, so env(1) brings them back. */
static void put_place(FILE *text, const mu_order *order, const mu_identity *identity) {
    const mu_seat *seat = identity->seat;
    if (!mu_order_has_roles(order) && !mu_order_uses_gpus(order) && order->demand.replicas == 1)
        return;
    fprintf(text, " env MUSTER_NAME=%s%d MUSTER_ROLE=%s MUSTER_ROLE_INDEX=%d MUSTER_REPLICA=%d",
            seat->role->name, identity->index, seat->role->name, identity->index, seat->replica);
    char *devices = mu_order_uses_gpus(order) ? mu_seat_devices(seat) : NULL;
    if (devices)
        fprintf(text, " CUDA_VISIBLE_DEVICES=%s", devices);
    free(devices);
}

/* With an identity, for that worker; without, for a new one. */
static void say_command(const mu_workers *workers, const char *purpose, const char *flags,
                        const mu_identity *identity) {
    const mu_order *order = workers->order;
    const mu_hosting *hosting = workers->hosting;
    char *command = NULL;
    size_t size;
    FILE *text = open_memstream(&command, &size);
    if (!text)
        return;
    char suffix[16] = "";
    if (identity && order->demand.replicas > 1)
        snprintf(suffix, sizeof suffix, ".%d", identity->seat->replica);
    fprintf(text, "muster run %s --store", flags);
    put_word(text, hosting->shown_url);
    fprintf(text, "%s --job", hosting->by_rank_zero ? suffix : "");
    put_word(text, order->job);
    fprintf(text, "%s -n 1 --", suffix);
    char *line = identity ? (char *)identity->seat->role->command : NULL;
    if (identity)
        put_place(text, order, identity);
    put_program(text, line                ? (char *[]){"sh", "-c", line, NULL}
                      : *order->arguments ? order->arguments
                                          : (char *[]){"PROGRAM...", NULL});
    if (fclose(text) == 0 && command)
        mu_output_say(workers->output, "to %s: %.*s", purpose, (int)size, command);
    free(command);
}

void mu_invite_workers(const mu_workers *workers) {
    const mu_hosting *hosting = workers->hosting;
    int first = workers->all->identity.rank;
    int end = first + workers->count;
    if (end - first == 1)
        mu_output_say(workers->output, "starting rank %d of an elastic job", first);
    else
        mu_output_say(workers->output, "starting ranks %d to %d of an elastic job", first, end - 1);

    char flags[48] = "--elastic";
    if (hosting->by_rank_zero)
        snprintf(flags, sizeof flags, "--elastic --first-rank %d", end);
    say_command(workers, "add workers", flags, NULL);

    char host[HOST_NAME_MAX + 1] = "HOST";
    gethostname(host, sizeof host - 1);
    int scheme_size = (int)strcspn(hosting->url, ":");
    if (hosting->server && reach_of(hosting) == THIS_HOST)
        mu_output_say(workers->output,
                      "only this host reaches that store; for others, start the job with --store "
                      "%.*s://%s:0",
                      scheme_size, hosting->url, host);
    else if (hosting->server && reach_of(hosting) == ANY_ADDRESS)
        mu_output_say(workers->output, "on another host, give --store %.*s://%s%s", scheme_size,
                      hosting->url, host, strrchr(hosting->url, ':'));
}

void mu_invite_replacement(const mu_worker *worker) {
    char purpose[MU_MAX_TITLE + 16];
    char flags[64];
    snprintf(purpose, sizeof purpose, "replace %s", worker->identity.title);
    snprintf(flags, sizeof flags, "--world-size %d --first-rank %d",
             worker->workers->order->world_size, worker->identity.rank);
    say_command(worker->workers, purpose, flags, &worker->identity);
}
