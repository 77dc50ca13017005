/* `muster status`: a table of the workers, and then whatever is wrong or being waited for. */
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "cli/inspect/survey_json.h"
#include "cli/inspect/target.h"
#include "cli/inspect/text.h"

enum {
    MAX_ABSENTEES = 16,
    MAX_CALLS = 4,
};

static int width_of(const char *text) {
    char *escaped = mu_text_escape(text, strlen(text), false);
    int width = 0;
    for (const char *each = escaped; *each; each++)
        width += (*each & 0xc0) != 0x80;
    free(escaped);
    return width;
}

static void widen(int *width, const char *text) {
    int needed = width_of(text);
    if (needed > *width)
        *width = needed;
}

static void print_cell(const char *text, int width) {
    mu_text_print("%s%*s", text, width - width_of(text) + 2, "");
}

static void print_table(const muster_survey *survey) {
    int name = width_of("NAME");
    int state = width_of("STATE");
    int host = width_of("HOST");
    for (size_t i = 0; i < survey->worker_count; i++) {
        widen(&name, survey->workers[i].name);
        widen(&state, survey->workers[i].state);
        widen(&host, survey->workers[i].host);
    }
    printf("%5s  %-*s  %-*s  %-*s  %7s %6s %6s %8s %10s %7s %10s\n", "RANK", name, "NAME", state,
           "STATE", host, "HOST", "PID", "PIPES", "CALLS", "REQUESTS", "STARTED", "FAILED",
           "SERVED");
    for (size_t i = 0; i < survey->worker_count; i++) {
        const muster_survey_worker *worker = &survey->workers[i];
        printf("%5d  ", worker->rank);
        print_cell(worker->name, name);
        print_cell(worker->state, state);
        print_cell(worker->host, host);
        if (worker->cause)
            printf("%7d %6s %6s %8s %10s %7s %10s\n", worker->pid, "-", "-", "-", "-", "-", "-");
        else
            printf("%7d %6zu %6" PRIu64 " %8" PRIu64 " %10" PRIu64 " %7" PRIu64 " %10" PRIu64 "\n",
                   worker->pid, worker->pipe_count, worker->calls_in_progress,
                   worker->requests_in_progress, worker->calls_started, worker->calls_failed,
                   worker->requests_served);
    }
}

static void print_causes(const muster_survey *survey) {
    const char *gap = "\n";
    for (size_t i = 0; i < survey->worker_count; i++) {
        const muster_survey_worker *worker = &survey->workers[i];
        if (!worker->cause || strcmp(worker->state, "left") == 0)
            continue;
        fputs(gap, stdout);
        mu_text_print("\"%s\" (rank %d) is %s: %s\n", worker->name, worker->rank, worker->state,
                      worker->cause);
        gap = "";
    }
}

static void print_calls(const muster_survey_worker *worker) {
    uint64_t unlisted = worker->calls_in_progress + worker->requests_in_progress;
    for (size_t i = 0; i < worker->call_count && i < MAX_CALLS; i++, unlisted--)
        mu_text_print("    call to \"%s\" function \"%s\": %s, %.1f s old\n", worker->calls[i].peer,
                      worker->calls[i].function, worker->calls[i].stage, worker->calls[i].seconds);
    for (size_t i = 0; i < worker->request_count && i < MAX_CALLS; i++, unlisted--)
        mu_text_print("    request from \"%s\" for \"%s\": %s\n", worker->requests[i].peer,
                      worker->requests[i].function, worker->requests[i].stage);
    if (unlisted)
        printf("    and %" PRIu64 " more\n", unlisted);
}

static void print_absentee(const muster_survey *survey, const muster_survey_absentee *absentee) {
    for (size_t i = 0; i < survey->worker_count; i++) {
        const muster_survey_worker *worker = &survey->workers[i];
        if (worker->rank == absentee->rank) {
            mu_text_print("  \"%s\" (rank %d): %s\n", worker->name, worker->rank, worker->state);
            print_calls(worker);
            return;
        }
    }
    mu_text_print("  \"%s\" has not joined\n", absentee->name);
}

/* As "ranks 1, 4-7". */
static void print_ranks(const muster_survey_absentee *missing, size_t count) {
    printf(count == 1 ? " rank " : " ranks ");
    for (size_t first = 0, last; first < count; first = last + 1) {
        for (last = first; last + 1 < count && missing[last + 1].rank == missing[last].rank + 1;)
            last++;
        printf("%s%d", first ? ", " : "", missing[first].rank);
        if (last > first)
            printf("-%d", missing[last].rank);
    }
    putchar('\n');
}

static void print_wait(const muster_survey *survey, const muster_survey_wait *wait) {
    printf("\n%s", wait->kind);
    if (wait->name)
        mu_text_print(" \"%s\"", wait->name);
    printf(": %zu of %zu workers arrived; missing", wait->arrived,
           wait->arrived + wait->missing_count);
    if (strcmp(wait->kind, "join") == 0) {
        print_ranks(wait->missing, wait->missing_count);
        return;
    }
    putchar('\n');
    for (size_t i = 0; i < wait->missing_count && i < MAX_ABSENTEES; i++)
        print_absentee(survey, &wait->missing[i]);
    if (wait->missing_count > MAX_ABSENTEES)
        printf("  and %zu more, which --json lists\n", wait->missing_count - MAX_ABSENTEES);
}

static void print_survey(const muster_survey *survey) {
    if (survey->world_size)
        mu_text_print("job \"%s\", world size %d\n", survey->job, survey->world_size);
    else
        mu_text_print("job \"%s\", elastic\n", survey->job);
    putchar('\n');
    print_table(survey);
    print_causes(survey);
    for (size_t i = 0; i < survey->wait_count; i++)
        print_wait(survey, &survey->waits[i]);
}

static int status_main(int argc, char **argv) {
    mu_target target = mu_target_parse(&mu_status_command, argc, argv, 0);
    muster_survey *survey;
    int status = mu_target_survey(&target, &survey);
    if (status)
        return status;
    if (target.json)
        mu_json_print(mu_survey_json(survey));
    else
        print_survey(survey);
    muster_survey_free(survey);
    return mu_text_finish(EXIT_SUCCESS);
}

const mu_command mu_status_command = {
    .name = "status",
    .arguments = "[--store URL] [--job NAME] [--timeout DURATION] [--json]",
    .summary = "Show a running job's workers, and whom it is waiting for",
    .details =
        "Does not join the job. CALLS and REQUESTS are those in progress, made and being\n"
        "served; the last three columns count calls since the worker started.\n\n" MU_TARGET_HELP
        "  --timeout DURATION  for the store, and then for the workers (default: 5s)\n",
    .example = "muster status --store tcp://node1:29600 --job demo",
    .short_flags = ":h",
    .long_flags = mu_target_flags,
    .main = status_main,
};
