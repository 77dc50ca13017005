/* A worker whose store holds the token and says anything. Beside what worker.h and program.h
 * require, each operation is answered once, with what its kind promises. */
#include <string.h>

#include "tests/fuzz/program.h"
#include "tests/fuzz/worker.h"

typedef struct question {
    mu_store_operation operation;
    bool pending;
} question;

static fuzz_worker worker;
static question questions[4];

static void on_answer(mu_store_operation *operation, const mu_store_answer *answer) {
    question *self = mu_container(operation, question, operation);
    REQUIRE(self->pending && mu_status_from_wire(answer->status) == answer->status);
    self->pending = operation->kind == MU_STORE_WATCH && answer->status == MUSTER_OK;
    REQUIRE(self->pending == (operation->id != 0));
    fuzz_touch(answer->text, strlen(answer->text));
    if (answer->status != MUSTER_OK)
        return;
    REQUIRE(operation->kind != MU_STORE_GET || answer->entry_count == operation->name_count);
    REQUIRE(operation->kind != MU_STORE_WAIT || answer->entry_count == 1);
    REQUIRE(operation->kind != MU_STORE_LOOKUP || answer->member_count == 1);
    for (size_t i = 0; i < answer->member_count && operation->kind == MU_STORE_SURVEY; i++)
        fuzz_touch(answer->members[i].host, strlen(answer->members[i].host));
    for (size_t i = 0; i < answer->entry_count; i++) {
        const muster_entry *entry = &answer->entries[i];
        fuzz_touch(entry->key, strlen(entry->key));
        REQUIRE(entry->value ? ((const char *)entry->value)[entry->size] == '\0' : !entry->size);
    }
}

static void ask_or_cancel(fuzz_input *input) {
    static const mu_store_kind kinds[] = {MU_STORE_SET,   MU_STORE_GET,    MU_STORE_WAIT,
                                          MU_STORE_WATCH, MU_STORE_LOOKUP, MU_STORE_MEMBERS,
                                          MU_STORE_SURVEY};
    static const char *const keys[] = {"a", "b"};
    mu_store *store = worker.core.store;
    question *self = &FUZZ_PICK(input, questions);
    if (self->pending) {
        store->ops->cancel(store, &self->operation);
        self->pending = false;
        return;
    }
    self->operation = (mu_store_operation){.kind = FUZZ_PICK(input, kinds),
                                           .key = "a",
                                           .names = keys,
                                           .name_count = mu_countof(keys),
                                           .on_answer = on_answer};
    mu_error error;
    self->pending = store->ops->submit(store, &self->operation, &error) == MUSTER_OK;
    if (!self->pending)
        fuzz_check_failure(error.status, error.text);
}

/* Mostly the id of the oldest request that has not been read. */
static uint64_t choose_id(fuzz_input *input) {
    if (fuzz_below(input, 4) == 3)
        return fuzz_number(input);
    Mu__Store__Request *request =
        fuzz_message_receive(worker.store, &mu__store__request__descriptor);
    if (!request)
        return 0;
    uint64_t id = request->id;
    fuzz_message_free(request);
    return id;
}

static void send_answer(fuzz_input *input) {
    fuzz_text text, names[2], values[2];
    Mu__Store__Member members[2], *member_list[] = {&members[0], &members[1]};
    Mu__Store__Entry entries[2], *entry_list[] = {&entries[0], &entries[1]};
    Mu__Store__Answer answer = MU__STORE__ANSWER__INIT;
    answer.id = choose_id(input);
    answer.status = fuzz_rarely(input) ? (uint32_t)fuzz_number(input) : MUSTER_OK;
    answer.text = fuzz_word(input, text);
    answer.number = (int64_t)fuzz_number(input);
    answer.members = member_list;
    answer.n_members = fuzz_below(input, 3);
    answer.entries = entry_list;
    answer.n_entries = fuzz_below(input, 3);
    for (size_t i = 0; i < answer.n_members; i++) {
        members[i] = fuzz_member(fuzz_word(input, names[i]), 0);
        members[i].incarnation = members[i].sequence = fuzz_number(input);
        members[i].host = text;
        members[i].rank = (int32_t)fuzz_number(input);
        members[i].state = fuzz_below(input, 4);
        if (fuzz_rarely(input))
            members[i].incarnation = worker.core.incarnation;
    }
    for (size_t i = 0; i < answer.n_entries; i++) {
        entries[i] = (Mu__Store__Entry)MU__STORE__ENTRY__INIT;
        entries[i].key = text;
        entries[i].value.data = (uint8_t *)fuzz_word(input, values[i]);
        entries[i].value.len = strlen(values[i]) + !fuzz_rarely(input);
    }
    fuzz_message_send(worker.store, &answer.base, input);
}

static void step(fuzz_input *input) {
    unsigned choice = fuzz_byte(input);
    unsigned action = choice % 16;
    if (action < 4)
        fuzz_worker_serve(&worker);
    else if (action < 7)
        program_act(input);
    else if (action < 9)
        ask_or_cancel(input);
    else if (action == 9)
        fuzz_network_pass_time(input);
    else if (action == 10)
        fuzz_link_disturb(worker.store, input);
    else
        send_answer(input);
    if (choice < 0xe0)
        fuzz_network_settle();
    if (choice < 0x80)
        program_run_tasks();
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    fuzz_input input = {data, size};
    fuzz_worker_start(&worker, &input);
    while (input.size)
        step(&input);
    fuzz_worker_stop(&worker);
    for (size_t i = 0; i < mu_countof(questions); i++)
        REQUIRE(!questions[i].pending);
    return 0;
}
