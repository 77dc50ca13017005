/* The store's service, with several sessions that hold the token and say anything. Answers are well
 * formed and come once, no name or rank is held twice, another job is not disturbed, and all is
 * freed when the sessions have gone. */
#include <string.h>

#include "proto/store.pb-c.h"
#include "store/channel.h"
#include "store/service.h"
#include "tests/fuzz/network.h"

enum {
    SESSIONS = 4,
    KINDS = MU__STORE__REQUEST__KIND__SURVEY + 1,
    MAX_REQUESTS = 256,
};

typedef struct session {
    fuzz_link *link;
    bool garbled; /* it has sent bytes that the list below knows nothing of */
    uint64_t last_id;
    Mu__Store__Request__Kind pending[MAX_REQUESTS]; /* by id; CANCEL for none */
} session;

static void no_random(void *context, void *bytes, size_t size) {
    memset(bytes, 0, size);
}

static void open_session(session *self, mu_service *service, Mu__Store__Hello *hello) {
    *self = (session){.link = fuzz_link_new()};
    if (!self->link)
        return;
    mu_service_accept(service, &self->link->link);
    fuzz_network_settle();
    REQUIRE(fuzz_link_introduce(self->link, MU_FOR_STORE, MU_DIALLER, &hello->base));
    fuzz_network_settle();
    REQUIRE(fuzz_link_skip_introduction(self->link));
}

static void open_any_session(session *self, mu_service *service, fuzz_input *input) {
    Mu__Store__Hello hello = MU__STORE__HELLO__INIT;
    fuzz_text job = "job";
    hello.layout = MU_STORE_LAYOUT;
    hello.job = job;
    if (fuzz_rarely(input)) {
        if (strcmp(fuzz_word(input, job), "witness") == 0)
            *job = '\0';
        hello.layout = (uint32_t)fuzz_number(input);
    }
    hello.liveness_timeout = fuzz_below(input, 2) ? fuzz_number(input) : 0;
    hello.is_host = fuzz_rarely(input);
    open_session(self, service, &hello);
}

static ProtobufCBinaryData choose_value(fuzz_input *input, fuzz_text text) {
    return (ProtobufCBinaryData){strlen(fuzz_word(input, text)), (uint8_t *)text};
}

static void send_request(session *self, fuzz_input *input) {
    fuzz_text texts[8];
    char *names[3];
    Mu__Store__Member member = MU__STORE__MEMBER__INIT;
    Mu__Store__Request request = MU__STORE__REQUEST__INIT;
    request.id = ++self->last_id;
    request.kind = fuzz_below(input, KINDS);
    request.key = member.name = fuzz_word(input, texts[0]);
    request.number = (int64_t)fuzz_number(input);
    request.target = request.id - (uint64_t)request.number;
    unsigned flags = fuzz_byte(input);
    request.expects_value = request.ephemeral = request.wait = request.moved = flags & 1;
    if (flags & 2) {
        request.value = choose_value(input, texts[1]);
        request.expected = choose_value(input, texts[2]);
    }
    request.names = names;
    for (; request.n_names < (flags >> 2 & 3); request.n_names++)
        names[request.n_names] = fuzz_word(input, texts[3 + request.n_names]);
    if (request.kind == MU__STORE__REQUEST__KIND__CLAIM && !(flags & 16)) {
        member.address = member.host = fuzz_word(input, texts[7]);
        member.rank = (int32_t)(fuzz_number(input) - 1);
        member.incarnation = self->link->index + 1;
        request.member = &member;
    }
    bool garbles = flags >> 5 == 7;
    self->garbled |= garbles || request.id >= MAX_REQUESTS;
    self->pending[request.id % MAX_REQUESTS] = request.kind;
    if (garbles)
        request.id = fuzz_number(input);
    fuzz_message_send(self->link, &request.base, garbles ? input : NULL);
}

static void check_members(const Mu__Store__Answer *answer) {
    mu_error error;
    for (size_t i = 0; i < answer->n_members; i++) {
        const Mu__Store__Member *member = answer->members[i];
        REQUIRE(mu_name_check("worker", member->name, &error) == MUSTER_OK);
        REQUIRE(member->rank >= 0 && member->sequence > 0);
        for (size_t j = 0; j < i && answer->id; j++) {
            REQUIRE(answer->members[j]->rank < member->rank);
            REQUIRE(answer->members[j]->state || member->state ||
                    strcmp(answer->members[j]->name, member->name) != 0);
        }
    }
}

/* Each line is a sign and a name. */
static void check_attendance(ProtobufCBinaryData value) {
    REQUIRE(value.len);
    for (const char *line = (const char *)value.data; *line; line = strchr(line, '\n') + 1)
        REQUIRE((*line == '+' || *line == '-') && line[1] != '\n' && strchr(line, '\n'));
}

static void check_answer(session *self, const Mu__Store__Answer *answer) {
    if (answer->status)
        fuzz_check_failure(answer->status, *answer->text ? "said" : "");
    check_members(answer);
    for (size_t i = 0; i < answer->n_entries; i++) {
        ProtobufCBinaryData value = answer->entries[i]->value;
        REQUIRE(!value.len || value.data[value.len - 1] == 0);
    }
    if (self->garbled || !answer->id)
        return;
    REQUIRE(answer->id <= self->last_id);
    Mu__Store__Request__Kind *kind = &self->pending[answer->id];
    REQUIRE(*kind != MU__STORE__REQUEST__KIND__CANCEL);
    for (size_t i = 1; i < answer->n_entries && *kind == MU__STORE__REQUEST__KIND__LIST; i++)
        REQUIRE(strcmp(answer->entries[i - 1]->key, answer->entries[i]->key) < 0);
    for (size_t i = 0; i < answer->n_entries && *kind == MU__STORE__REQUEST__KIND__SURVEY; i++)
        check_attendance(answer->entries[i]->value);
    if (*kind != MU__STORE__REQUEST__KIND__WATCH || answer->status)
        *kind = MU__STORE__REQUEST__KIND__CANCEL;
}

static void settle(session sessions[SESSIONS]) {
    fuzz_network_settle();
    for (session *self = sessions; self < sessions + SESSIONS; self++) {
        Mu__Store__Answer *answer;
        while (self->link &&
               (answer = fuzz_message_receive(self->link, &mu__store__answer__descriptor))) {
            check_answer(self, answer);
            fuzz_message_free(answer);
        }
    }
}

/* The witness has a job to itself, and counts in it. */
static void count(session *witness) {
    Mu__Store__Request request = MU__STORE__REQUEST__INIT;
    request.id = ++witness->last_id;
    request.kind = MU__STORE__REQUEST__KIND__ADD;
    request.key = "a";
    request.number = 1;
    fuzz_message_send(witness->link, &request.base, NULL);
    fuzz_network_settle();
    Mu__Store__Answer *answer = fuzz_message_receive(witness->link, &mu__store__answer__descriptor);
    REQUIRE(answer && answer->id == request.id && (uint64_t)answer->number == request.id);
    fuzz_message_free(answer);
}

static void step(session sessions[SESSIONS], mu_service *service, fuzz_input *input) {
    unsigned choice = fuzz_byte(input);
    session *self = &sessions[choice % SESSIONS];
    unsigned action = choice / SESSIONS % 16;
    if (!self->link || self->link->closed) {
        open_any_session(self, service, input);
    } else if (action == 15) {
        fuzz_network_pass_time(input);
    } else if (action == 14) {
        self->link->hung_up = true;
    } else if (action == 13) {
        self->garbled = true;
        fuzz_link_disturb(self->link, input);
    } else {
        send_request(self, input);
    }
    if (choice < 0xc0)
        settle(sessions);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    fuzz_input input = {data, size};
    fuzz_network_start();
    mu_service *service = mu_service_new(&(mu_service_options){
        .agenda = &fuzz_agenda, .token = &fuzz_token, .logger = &fuzz_logger, .random = no_random});
    REQUIRE(service);
    session witness, sessions[SESSIONS] = {{0}};
    Mu__Store__Hello hello = MU__STORE__HELLO__INIT;
    hello.layout = MU_STORE_LAYOUT;
    hello.job = "witness";
    open_session(&witness, service, &hello);
    count(&witness);

    bool all_hang_up = fuzz_below(&input, 2);
    while (input.size)
        step(sessions, service, &input);
    for (int i = 0; i < SESSIONS && all_hang_up; i++)
        if (sessions[i].link)
            sessions[i].link->hung_up = true;
    settle(sessions);

    count(&witness);
    mu_service_census census = mu_service_count(service);
    REQUIRE(!all_hang_up || (census.links == 1 && !census.strangers && !census.workers));
    mu_service_free(service);
    fuzz_network_stop();
    return 0;
}
