/* <muster/inspect.h>: a survey, put together from the store's answer and the workers' reports. It
 * belongs to the thread that asked for it, which lends it to the loop for the store's answer. */
#include <stdlib.h>

#include "proto/pipe.pb-c.h"
#include "rpc/core/visitor.h"
#include "rpc/inspect/inspector.h"

#define DEFAULT_TIMEOUT (5 * MU_SECOND)

typedef union piece {
    union piece *previous;
    max_align_t alignment;
} piece;

typedef struct draft {
    muster_survey survey;
    muster_survey_worker *workers;
    muster_survey_worker **by_name;
    muster_survey_wait *waits;
    piece *last;
    bool starved; /* of memory, and so to be thrown away */
} draft;

/* Zeroed, and freed with the survey. */
static void *allocate(void *context, size_t size) {
    draft *self = context;
    piece *next = calloc(1, sizeof *next + size);
    self->starved |= !next;
    if (!next)
        return NULL;
    next->previous = self->last;
    self->last = next;
    return next + 1;
}

static void keep(void *context, void *memory) {
}

static const char *copy_part(draft *self, const char *text, size_t size) {
    char *copied = allocate(self, size + 1);
    return copied ? memcpy(copied, text, size) : "";
}

static const char *copy(draft *self, const char *text) {
    return text ? copy_part(self, text, strlen(text)) : "";
}

void muster_survey_free(muster_survey *survey) {
    if (!survey)
        return;
    draft *self = mu_container(survey, draft, survey);
    for (piece *next; self->last; self->last = next) {
        next = self->last->previous;
        free(self->last);
    }
    free(self);
}

/* What the store knows. */

static int compare_names(const void *a, const void *b) {
    return strcmp((*(muster_survey_worker *const *)a)->name,
                  (*(muster_survey_worker *const *)b)->name);
}

/* Those without a rank come last. */
static int compare_absentees(const void *a, const void *b) {
    const muster_survey_absentee *first = a;
    const muster_survey_absentee *second = b;
    if (first->rank == second->rank)
        return strcmp(first->name, second->name);
    return (unsigned)first->rank < (unsigned)second->rank ? -1 : 1;
}

static int compare_waits(const void *a, const void *b) {
    const muster_survey_wait *first = a;
    const muster_survey_wait *second = b;
    if (!first->name || !second->name)
        return !first->name - !second->name;
    return strcmp(first->name, second->name);
}

static void take_members(draft *self, const mu_store_answer *answer) {
    size_t live = 0;
    for (size_t i = 0; i < answer->member_count; i++) {
        const mu_member *member = &answer->members[i];
        muster_survey_worker *worker = &self->workers[i];
        *worker = (muster_survey_worker){.name = copy(self, member->name),
                                         .rank = member->rank,
                                         .state = "running",
                                         .host = copy(self, member->host),
                                         .pid = member->pid};
        if (member->state == MU_MEMBER_LIVE) {
            self->by_name[live++] = worker;
            continue;
        }
        bool dead = member->state == MU_MEMBER_DEAD;
        worker->state = dead ? "dead" : "left";
        worker->cause = dead ? copy(self, member->cause) : "it left the job";
    }
    qsort(self->by_name, live, sizeof(void *), compare_names);
}

static void take_join(draft *self) {
    muster_survey *survey = &self->survey;
    if (survey->worker_count >= (size_t)survey->world_size)
        return;
    muster_survey_absentee *missing = allocate(self, (size_t)survey->world_size * sizeof *missing);
    muster_survey_wait *wait = &self->waits[survey->wait_count++];
    *wait = (muster_survey_wait){.kind = "join", .missing = missing};
    for (int rank = 0; missing && rank < survey->world_size; rank++) {
        if (wait->arrived < survey->worker_count && self->workers[wait->arrived].rank == rank)
            wait->arrived++;
        else
            missing[wait->missing_count++].rank = rank;
    }
}

/* A group forms through barriers that are named "muster.GROUP.NUMBER". */
static void name_wait(draft *self, muster_survey_wait *wait, const char *barrier) {
    size_t start = strlen(MU_RESERVED_PREFIX);
    const char *end =
        mu_name_is_reserved(barrier, strlen(barrier)) ? strrchr(barrier + start, '.') : NULL;
    if (end) {
        wait->kind = "group";
        wait->name = copy_part(self, barrier + start, (size_t)(end - barrier) - start);
    } else if (*barrier) {
        wait->kind = "barrier";
        wait->name = copy(self, barrier);
    } else {
        wait->kind = "shutdown";
    }
}

static void take_meeting(draft *self, const muster_entry *entry, size_t live) {
    const char *lines = entry->value ? entry->value : "";
    size_t count = 0;
    for (const char *end = lines; (end = strchr(end, '\n')); end++)
        count++;
    muster_survey_absentee *missing = allocate(self, count * sizeof *missing);
    if (!missing)
        return;
    muster_survey_wait *wait = &self->waits[self->survey.wait_count++];
    *wait = (muster_survey_wait){.missing = missing};
    name_wait(self, wait, entry->key);
    for (const char *line = lines, *end; (end = strchr(line, '\n')) && end > line; line = end + 1) {
        muster_survey_worker wanted = {.name = copy_part(self, line + 1, (size_t)(end - line - 1))};
        muster_survey_worker **found = bsearch(&(muster_survey_worker *){&wanted}, self->by_name,
                                               live, sizeof(void *), compare_names);
        wait->arrived += *line == '+';
        if (*line != '+')
            missing[wait->missing_count++] =
                (muster_survey_absentee){.name = wanted.name, .rank = found ? (*found)->rank : -1};
        else if (found && wait->name)
            (*found)->state = "in_barrier";
    }
    qsort(missing, wait->missing_count, sizeof *missing, compare_absentees);
}

static muster_status take_answer(const mu_store_answer *answer, void *context, mu_error *error) {
    draft *self = context;
    muster_survey *survey = &self->survey;
    if (answer->number < 0 || answer->number > MU_MAX_WORLD_SIZE)
        return mu_error_set(error, MUSTER_PROTOCOL, "the store gave an impossible world size");
    survey->workers = self->workers = allocate(self, answer->member_count * sizeof *self->workers);
    survey->waits = self->waits = allocate(self, (answer->entry_count + 1) * sizeof *self->waits);
    self->by_name = allocate(self, (answer->member_count + 1) * sizeof(void *));
    if (!self->workers || !self->waits || !self->by_name)
        return mu_error_no_memory(error);
    survey->worker_count = answer->member_count;
    survey->world_size = (int)answer->number;
    take_members(self, answer);
    take_join(self);
    size_t live = 0;
    while (self->by_name[live])
        live++;
    size_t first = survey->wait_count;
    for (size_t i = 0; i < answer->entry_count; i++)
        take_meeting(self, &answer->entries[i], live);
    qsort(self->waits + first, survey->wait_count - first, sizeof *self->waits, compare_waits);
    return MUSTER_OK;
}

/* What the workers say. */

static int compare_pipes(const void *a, const void *b) {
    return strverscmp(((const muster_survey_pipe *)a)->peer, ((const muster_survey_pipe *)b)->peer);
}

static size_t take_calls(draft *self, const muster_survey_call **calls,
                         Mu__Pipe__Report__Call *const *reported, size_t count) {
    muster_survey_call *list = allocate(self, count * sizeof *list);
    for (size_t i = 0; list && i < count; i++)
        list[i] = (muster_survey_call){.peer = reported[i]->peer,
                                       .function = reported[i]->function,
                                       .stage = reported[i]->stage,
                                       .seconds = reported[i]->seconds};
    *calls = list;
    return count;
}

static void take_report(draft *self, muster_survey_worker *worker, const muster_message *reply) {
    const Mu__Pipe__Report *report = mu__pipe__report__unpack(
        &(ProtobufCAllocator){allocate, keep, self}, reply->body_size, reply->body);
    muster_survey_pipe *pipes = report ? allocate(self, report->n_pipes * sizeof *pipes) : NULL;
    if (!pipes) {
        worker->state = "unresponsive";
        worker->cause = "its report could not be read";
        return;
    }
    if (strcmp(report->state, "running") != 0) /* which the store may have made more exact */
        worker->state = report->state;
    for (size_t i = 0; i < report->n_pipes; i++)
        pipes[i] = (muster_survey_pipe){.peer = report->pipes[i]->peer,
                                        .transport = report->pipes[i]->transport};
    qsort(pipes, report->n_pipes, sizeof *pipes, compare_pipes);
    worker->pipes = pipes;
    worker->pipe_count = report->n_pipes;
    worker->call_count = take_calls(self, &worker->calls, report->calls, report->n_calls);
    worker->request_count =
        take_calls(self, &worker->requests, report->requests, report->n_requests);
    worker->calls_in_progress = report->calls_in_progress;
    worker->requests_in_progress = report->requests_in_progress;
    worker->calls_started = report->calls_started;
    worker->calls_failed = report->calls_failed;
    worker->requests_served = report->requests_served;
    worker->bytes_sent = report->bytes_sent;
    worker->bytes_received = report->bytes_received;
}

static void take_failure(draft *self, muster_survey_worker *worker) {
    const muster_error *error = muster_last_error();
    bool left = error->status == MUSTER_LEFT || error->status == MUSTER_NO_WORKER;
    worker->state = error->status == MUSTER_DIED ? "dead" : left ? "left" : "unresponsive";
    worker->cause = left ? "it left the job" : copy(self, error->detail);
}

static void ask_workers(draft *self, muster_agent *agent, mu_time timeout) {
    size_t count = self->survey.worker_count;
    muster_future **futures = allocate(self, count * sizeof(void *));
    if (!futures)
        return;
    muster_call_options options = {.timeout = timeout == MU_NEVER ? MUSTER_FOREVER
                                                                  : mu_time_seconds(timeout)};
    for (size_t i = 0; i < count; i++) {
        muster_survey_worker *worker = &self->workers[i];
        if (!worker->cause &&
            muster_call_async(agent, worker->name, MU_REPORT_FUNCTION, NULL, &options, &futures[i]))
            take_failure(self, worker);
    }
    for (size_t i = 0; i < count; i++) {
        const muster_message *reply;
        if (!futures[i])
            continue;
        if (muster_future_wait(futures[i], &reply) == MUSTER_OK)
            take_report(self, &self->workers[i], reply);
        else
            take_failure(self, &self->workers[i]);
        muster_future_free(futures[i]);
    }
}

static muster_status fill(draft *self, muster_inspector *inspector, double seconds,
                          mu_error *error) {
    mu_time timeout = 0;
    if (mu_timeout_read(seconds, DEFAULT_TIMEOUT, &timeout, error) ||
        mu_inspector_ask(inspector, timeout, take_answer, self, error))
        return error->status;
    self->survey.job = copy(self, inspector->agent.settings.job);
    ask_workers(self, &inspector->agent, timeout);
    return self->starved ? mu_error_no_memory(error) : MUSTER_OK;
}

muster_status muster_inspector_survey(muster_inspector *inspector, double timeout,
                                      muster_survey **survey) {
    if (survey)
        *survey = NULL;
    if (!inspector || !survey)
        return mu_fail(MUSTER_INVALID, "muster_inspector_survey() was given a NULL argument");
    mu_error error;
    draft *self = calloc(1, sizeof *self);
    if (!self)
        return mu_fail(MUSTER_NO_MEMORY, "cannot survey the job: out of memory");
    if (fill(self, inspector, timeout, &error) == MUSTER_OK) {
        *survey = &self->survey;
        return MUSTER_OK;
    }
    muster_survey_free(&self->survey);
    mu_error_wrap(&error, "cannot survey job \"%s\"", inspector->agent.settings.job);
    return mu_report(&error);
}
