/* `muster graph`: the job's open pipes, for Graphviz. */
#include <stdlib.h>
#include <string.h>

#include "cli/inspect/target.h"
#include "cli/inspect/text.h"

typedef struct edge {
    const char *ends[2]; /* in order */
    const char *transport;
} edge;

static int compare_edges(const void *a, const void *b) {
    const edge *first = a;
    const edge *second = b;
    int order = strverscmp(first->ends[0], second->ends[0]);
    return order ? order : strverscmp(first->ends[1], second->ends[1]);
}

/* Each pipe once, whether both of its ends have told of it or only one. */
static edge *find_edges(const muster_survey *survey, size_t *count) {
    size_t total = 0;
    for (size_t i = 0; i < survey->worker_count; i++)
        total += survey->workers[i].pipe_count;
    edge *edges = mu_or_exit(calloc(total + 1, sizeof *edges));
    edge *next = edges;
    for (size_t i = 0; i < survey->worker_count; i++) {
        const muster_survey_worker *worker = &survey->workers[i];
        for (size_t j = 0; j < worker->pipe_count; j++, next++) {
            bool is_second = strverscmp(worker->name, worker->pipes[j].peer) > 0;
            next->ends[is_second] = worker->name;
            next->ends[!is_second] = worker->pipes[j].peer;
            next->transport = worker->pipes[j].transport;
        }
    }
    qsort(edges, total, sizeof *edges, compare_edges);
    *count = 0;
    for (size_t i = 0; i < total; i++)
        if (!*count || compare_edges(&edges[*count - 1], &edges[i]) != 0)
            edges[(*count)++] = edges[i];
    return edges;
}

/* Without the quotes. Graphviz reads both backslashes and HTML's entities in a label. */
static void print_string(const char *text) {
    char *escaped = mu_text_escape(text, strlen(text), false);
    for (const char *each = escaped; *each; each++) {
        if (*each == '"' || *each == '\\')
            putchar('\\');
        putchar(*each);
        if (*each == '&')
            fputs("amp;", stdout);
    }
    free(escaped);
}

static void print_between(const char *before, const char *text, const char *after) {
    fputs(before, stdout);
    print_string(text);
    fputs(after, stdout);
}

static void print_dot(const muster_survey *survey, const edge *edges, size_t count) {
    print_between("graph \"", survey->job, "\" {\n");
    for (size_t i = 0; i < survey->worker_count; i++) {
        const muster_survey_worker *worker = &survey->workers[i];
        print_between("  \"", worker->name, "\"");
        print_between(" [label=\"", worker->name, "");
        if (worker->cause)
            print_between("\\n", worker->state, "\", style=\"dashed");
        puts("\"];");
    }
    for (size_t i = 0; i < count; i++) {
        print_between("  \"", edges[i].ends[0], "\" -- ");
        print_between("\"", edges[i].ends[1], "\"");
        print_between(" [label=\"", edges[i].transport, "\"];\n");
    }
    puts("}");
}

static void print_json(const muster_survey *survey, const edge *edges, size_t count) {
    cJSON *graph = mu_or_exit(cJSON_CreateObject());
    mu_json_add_text(graph, "job", survey->job);
    cJSON *workers = mu_or_exit(cJSON_AddArrayToObject(graph, "workers"));
    for (size_t i = 0; i < survey->worker_count; i++) {
        cJSON *worker = mu_json_append_object(workers);
        mu_json_add_text(worker, "name", survey->workers[i].name);
        mu_or_exit(cJSON_AddNumberToObject(worker, "rank", survey->workers[i].rank));
        mu_json_add_text(worker, "state", survey->workers[i].state);
    }
    cJSON *pipes = mu_or_exit(cJSON_AddArrayToObject(graph, "pipes"));
    for (size_t i = 0; i < count; i++) {
        cJSON *pipe = mu_json_append_object(pipes);
        mu_json_add_text(pipe, "worker", edges[i].ends[0]);
        mu_json_add_text(pipe, "peer", edges[i].ends[1]);
        mu_json_add_text(pipe, "transport", edges[i].transport);
    }
    mu_json_print(graph);
}

static int graph_main(int argc, char **argv) {
    mu_target target = mu_target_parse(&mu_graph_command, argc, argv, 0);
    muster_survey *survey;
    int status = mu_target_survey(&target, &survey);
    if (status)
        return status;
    size_t count;
    edge *edges = find_edges(survey, &count);
    (target.json ? print_json : print_dot)(survey, edges, count);
    free(edges);
    muster_survey_free(survey);
    return mu_text_finish(EXIT_SUCCESS);
}

const mu_command mu_graph_command = {
    .name = "graph",
    .arguments = "[--store URL] [--job NAME] [--timeout DURATION] [--json]",
    .summary = "Print a running job's open pipes, for Graphviz",
    .details =
        "Does not join the job. A worker that gives no answer is drawn dashed.\n\n" MU_TARGET_HELP
        "  --timeout DURATION  for the store, and then for the workers (default: 5s)\n",
    .example = "muster graph | dot -Tsvg > pipes.svg",
    .short_flags = ":h",
    .long_flags = mu_target_flags,
    .main = graph_main,
};
