#include "tests/store/fixture.h"

#include <stdlib.h>

static session *last_session;
static question *last_question;

/* Not by malloc(), which a test may have rigged to fail. */
static void *allocate(size_t size) {
    void *memory = NULL;
    assert_int_equal(posix_memalign(&memory, sizeof(void *), size), 0);
    return memory;
}

int fixture_start(void **state) {
    backend_start();
    return 0;
}

int fixture_finish(void **state) {
    for (session *each; (each = last_session); free(each)) {
        each->store->ops->free(each->store);
        last_session = each->previous;
    }
    for (question *each; (each = last_question); free(each))
        last_question = each->previous;
    backend_stop();
    backend_finish();
    return 0;
}

MU_PRINTF(2) static void append(transcript text, const char *format, ...) {
    size_t length = strlen(text);
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(text + length, sizeof(transcript) - length, format, arguments);
    va_end(arguments);
}

static void append_member(transcript text, const mu_member *who) {
    static const char *const states[] = {"", ":left", ":dead"};
    append(text, "%s:%d%s ", who->name, who->rank, states[who->state]);
}

static void on_member(mu_store *store, const mu_member *who) {
    append_member(((session *)store->owner)->news, who);
}

static void on_lost(mu_store *store, const mu_error *error) {
    session *self = store->owner;
    assert_int_equal(self->loss.status, MUSTER_OK);
    self->loss = *error;
}

session *open_session(const char *job, mu_time liveness_timeout) {
    mu_store *store = backend_open(job, liveness_timeout);
    if (!store)
        return NULL;
    session *self = allocate(sizeof *self);
    *self = (session){.store = store, .previous = last_session};
    store->owner = self;
    store->on_member = on_member;
    store->on_lost = on_lost;
    return last_session = self;
}

session *visitor(void) {
    session *self = open_session("demo", MU_NEVER);
    assert_non_null(self);
    return self;
}

void kill_session(session *self) {
    self->store->ops->close(self->store);
}

static void on_answer(mu_store_operation *operation, const mu_store_answer *answer) {
    question *asked = (question *)operation;
    if (operation->kind != MU_STORE_WATCH) {
        assert_int_equal(operation->id, 0);
        assert_int_equal(asked->answer_count, 0);
    }
    asked->answer_count++;
    asked->status = answer->status;
    asked->number = answer->number;
    snprintf(asked->text, sizeof asked->text, "%s", answer->text);
    for (size_t i = 0; i < answer->entry_count; i++) {
        const muster_entry *entry = &answer->entries[i];
        const char *value = entry->value;
        assert_true(!value || value[entry->size] == '\0');
        append(asked->result, "%s%s%.64s ", entry->key, value ? "=" : "", value ? value : "");
    }
    for (size_t i = 0; i < answer->member_count; i++) {
        append_member(asked->result, &answer->members[i]);
        assert_string_equal(answer->members[i].address, "tcp://:1");
        if (operation->kind == MU_STORE_SURVEY) {
            assert_string_equal(answer->members[i].host, "a \"host\"");
            assert_int_equal(answer->members[i].pid, 42);
        }
        asked->incarnation = answer->members[i].incarnation;
        asked->sequence = answer->members[i].sequence;
    }
}

question *submit(session *self, mu_store_operation operation) {
    question *asked = allocate(sizeof *asked);
    *asked = (question){.operation = operation, .asker = self, .previous = last_question};
    asked->operation.on_answer = on_answer;
    mu_error error;
    if (self->store->ops->submit(self->store, &asked->operation, &error))
        on_answer(&asked->operation,
                  &(mu_store_answer){.status = error.status, .text = error.text});
    return last_question = asked;
}

question *answered(question *asked) {
    UNTIL(asked->answer_count);
    return asked;
}

void catch_up(session *self) {
    assert_gives(SUBMIT(self, MU_STORE_GET, .name_count = 0), "");
}

bool is_pending(question *asked) {
    catch_up(asked->asker);
    return !asked->answer_count;
}

const char *progress(question *asked) {
    return ASK(asked->asker, MU_STORE_PROGRESS, .target = &asked->operation)->text;
}

question *claim(session *self, const char *name, int rank, int world_size) {
    static uint64_t incarnation;
    mu_member wanted = {.name = name,
                        .address = "tcp://:1",
                        .rank = rank,
                        .incarnation = ++incarnation,
                        .host = "a \"host\"",
                        .pid = 42};
    return SUBMIT(self, MU_STORE_CLAIM, .member = &wanted, .number = world_size);
}

session *member(const char *name, int rank, int world_size) {
    session *self = visitor();
    assert_string_equal(answered(claim(self, name, rank, world_size))->text, "");
    return self;
}

question *arrive(session *self, const char *barrier) {
    return SUBMIT(self, MU_STORE_ARRIVE, .key = barrier);
}

void leave(session *self) {
    assert_gives(SUBMIT(self, MU_STORE_LEAVE, .key = NULL), "");
}

void join_job(session **workers, int count, int world_size) {
    question *join = NULL;
    for (int rank = 0; rank < count; rank++) {
        mu_name name;
        snprintf(name, sizeof name, "w%d", rank);
        workers[rank] = member(name, rank, world_size);
        join = arrive(workers[rank], "");
    }
    if (join)
        assert_gives(join, "");
    else
        fail_msg("a job needs a worker, but the count is %d", count);
}

void await_end(session *observer, const char *name) {
    UNTIL(ASK(observer, MU_STORE_LOOKUP, .key = name)->status != MUSTER_OK);
}

void check_answer(question *asked, muster_status status, const char *expected, const char *file,
                  int line) {
    answered(asked);
    if (asked->status == status &&
        (status ? strstr(asked->text, expected) != NULL : strcmp(asked->result, expected) == 0))
        return;
    print_error("expected %s \"%s\", but got %s \"%s%s\"\n", muster_status_name(status), expected,
                muster_status_name(asked->status), asked->result, asked->text);
    _fail(file, line);
}

static void on_ready(mu_store *store, const mu_store_welcome *welcome) {
    *(int *)store->owner = 1;
}

static void on_failed(mu_store *store, const mu_error *error) {
    *(int *)store->owner = -1;
}

mu_store_client_options opening_options(mu_agenda *agenda, const char *job,
                                        mu_time liveness_timeout, int *result) {
    return (mu_store_client_options){.agenda = agenda,
                                     .job = job,
                                     .liveness_timeout = liveness_timeout,
                                     .on_ready = on_ready,
                                     .on_failed = on_failed,
                                     .owner = result};
}

mu_store *await_opening(mu_store *store, const int *result) {
    UNTIL(!store || *result);
    if (store && *result < 0)
        store->ops->free(store);
    return *result > 0 ? store : NULL;
}

mu_store *open_native_client(mu_link *link, mu_agenda *agenda, const mu_token *token,
                             const char *job, mu_time liveness_timeout) {
    int result = 0;
    mu_store_client_options options = opening_options(agenda, job, liveness_timeout, &result);
    options.token = token;
    return await_opening(mu_store_client_new(link, &options), &result);
}
