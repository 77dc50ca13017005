/* `muster call`: one call into a running job. */
#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "cli/inspect/target.h"
#include "cli/inspect/text.h"

/* To be freed. NULL, with errno, on failure. */
static char *read_input(size_t *size) {
    char *body = NULL;
    FILE *memory = mu_or_exit(open_memstream(&body, size));
    char chunk[1 << 16];
    for (size_t count; (count = fread(chunk, 1, sizeof chunk, stdin));)
        mu_or_exit(fwrite(chunk, 1, count, memory) == count ? memory : NULL);
    int cause = errno;
    fclose(memory);
    if (!ferror(stdin))
        return mu_or_exit(body);
    free(body);
    errno = cause;
    return NULL;
}

static void add_body(cJSON *object, const muster_message *reply) {
    const char *body = reply->body;
    bool is_text = mu_text_is_valid(body, reply->body_size);
    char *text = mu_or_exit(calloc(reply->body_size + 1, is_text ? 1 : 2));
    for (size_t i = 0; i < reply->body_size; i++)
        if (is_text)
            text[i] = body[i];
        else
            snprintf(text + 2 * i, 3, "%02x", (unsigned char)body[i]);
    mu_json_add_text(object, is_text ? "body" : "body_hex", text);
    free(text);
}

static void print_json(const muster_message *reply) {
    const muster_error *error = muster_last_error();
    cJSON *object = mu_or_exit(cJSON_CreateObject());
    mu_json_add_text(object, "status", muster_status_name(reply ? MUSTER_OK : error->status));
    if (reply) {
        add_body(object, reply);
        mu_or_exit(cJSON_AddNumberToObject(object, "tensor_count", (double)reply->tensor_count));
    } else {
        mu_json_add_text(object, "delivery",
                         error->delivery == MUSTER_NOT_SENT ? "NOT_SENT" : "MAY_HAVE_RUN");
        mu_or_exit(cJSON_AddNumberToObject(object, "code", error->code));
        mu_json_add_text(object, "message", error->message);
        mu_json_add_text(object, "detail", error->detail);
    }
    mu_json_print(object);
}

static void print_body(const muster_message *reply) {
    size_t size = reply->body_size;
    if (size && isatty(STDOUT_FILENO)) {
        char *text = mu_text_escape(reply->body, size, true);
        printf("%s%s", text, ((const char *)reply->body)[size - 1] == '\n' ? "" : "\n");
        free(text);
    } else if (size) {
        fwrite(reply->body, 1, size, stdout);
    }
    if (reply->tensor_count)
        mu_complain(0, "the reply's tensors (%zu) are not shown", reply->tensor_count);
}

static int call(const mu_target *target, muster_inspector *inspector, char **operands,
                const muster_message *message) {
    muster_message *reply;
    muster_inspector_call(inspector, operands[0], operands[1], message,
                          &(muster_call_options){.timeout = target->timeout}, &reply);
    int status = reply ? EXIT_SUCCESS : mu_complain_of_library();
    if (target->json)
        print_json(reply);
    else if (reply)
        print_body(reply);
    muster_result_free(reply);
    return mu_text_finish(status);
}

static int call_main(int argc, char **argv) {
    mu_target target = mu_target_parse(&mu_call_command, argc, argv, 3);
    if (argc - optind < 2)
        mu_command_refuse(&mu_call_command, "the %s is missing",
                          argc == optind ? "worker" : "function");
    muster_inspector *inspector;
    int status = mu_target_connect(&target, &inspector);
    if (status)
        return status;
    const char *given = argv[optind + 2];
    muster_message message = {.body = given, .body_size = given ? strlen(given) : 0};
    char *input = NULL;
    bool reads = given ? strcmp(given, "-") == 0 : !isatty(STDIN_FILENO);
    if (reads && !(message.body = input = read_input(&message.body_size)))
        status = mu_complain(EXIT_FAILURE, "cannot read the standard input: %s", strerror(errno));
    else
        status = call(&target, inspector, argv + optind, &message);
    free(input);
    muster_inspector_free(inspector);
    return status;
}

const mu_command mu_call_command = {
    .name = "call",
    .arguments = "[--store URL] [--job NAME] [--timeout DURATION] [--json] WORKER FUNCTION [BODY]",
    .summary = "Call a function on a worker of a running job",
    .details =
        "Does not join the job. If BODY is \"-\", or is left out and the standard input is\n"
        "no terminal, the body is read from there. The reply's body goes to the standard\n"
        "output. Exits with 1 if the call fails.\n\n" MU_TARGET_HELP
        "  --timeout DURATION  for the store (default: 5s), and for the call (default: 60s)\n",
    .example = "muster call worker0 echo hello",
    .short_flags = ":h",
    .long_flags = mu_target_flags,
    .main = call_main,
};
