/* A worker with calls under way, and peers that hold the token and say anything. Beside what
 * worker.h and program.h require, all that the worker sends is well formed. */
#include "proto/pipe.pb-c.h"
#include "tests/fuzz/forge.h"
#include "tests/fuzz/program.h"
#include "tests/fuzz/worker.h"

typedef struct far_end {
    fuzz_link *link;
    bool introduced; /* the worker's handshake has been read */
    mu_parser parser;
} far_end;

static fuzz_worker worker;
static far_end ends[FUZZ_MAX_LINKS];
static size_t end_count;

static void check_output(far_end *end) {
    end->introduced = end->introduced || fuzz_link_skip_introduction(end->link);
    fuzz_queue *output = &end->link->outbound;
    if (!end->introduced)
        return;
    const unsigned char *at = output->bytes + output->start;
    mu_frame frame;
    mu_descriptor descriptor;
    mu_error error;
    mu_parse_step step;
    while ((step = mu_parser_next(&end->parser, &at, output->bytes + output->end, &frame,
                                  &error)) == MU_PARSE_FRAME)
        if (frame.type == MU_FRAME_REQUEST || frame.type == MU_FRAME_REPLY)
            REQUIRE(mu_descriptor_decode(&descriptor, &frame, &error) == MUSTER_OK);
    REQUIRE(step == MU_PARSE_MORE);
    output->start = output->end;
}

static void settle(bool with_tasks) {
    do
        fuzz_network_settle();
    while (fuzz_worker_serve(&worker) || (with_tasks && program_run_tasks()));
    for (size_t i = 0; i < end_count; i++)
        check_output(&ends[i]);
}

static void introduce(fuzz_link *link, mu_role role, const ProtobufCMessage *introduction) {
    if (fuzz_link_introduce(link, MU_FOR_PIPE, role, introduction))
        ends[end_count++] = (far_end){.link = link};
}

static void dial_worker(fuzz_input *input) {
    if (!worker.core.transport || worker.incoming || !(worker.incoming = fuzz_link_new()))
        return;
    fuzz_link *link = worker.incoming;
    worker.transport.on_pending(&worker.transport);
    settle(false);

    fuzz_text name;
    bool first = fuzz_below(input, 3) != 2;
    Mu__Pipe__Hello hello = MU__PIPE__HELLO__INIT;
    hello.job = worker.settings.job;
    hello.name = first ? "a" : "b";
    hello.sequence = first ? 1 : 3;
    hello.address = "there";
    hello.callee_name = worker.core.name;
    hello.callee_incarnation = worker.core.incarnation;
    hello.conversation = fuzz_number(input);
    if (fuzz_rarely(input)) {
        hello.name = fuzz_word(input, name);
        hello.sequence = fuzz_number(input);
        hello.rank = (int32_t)fuzz_number(input);
        hello.epoch = fuzz_rarely(input);
    }
    hello.incarnation = hello.sequence;
    introduce(link, MU_DIALLER, &hello.base);
}

static void welcome_worker(fuzz_input *input) {
    if (!worker.dialled)
        return;
    fuzz_text refusal;
    Mu__Pipe__Welcome welcome = MU__PIPE__WELCOME__INIT;
    welcome.conversation = fuzz_number(input);
    if (fuzz_rarely(input))
        welcome.refusal = fuzz_word(input, refusal);
    introduce(worker.dialled, MU_ACCEPTOR, &welcome.base);
    worker.dialled = NULL;
}

static void announce_end(fuzz_input *input) {
    unsigned choice = fuzz_byte(input);
    Mu__Store__Member member = choice & 1 ? fuzz_member("b", 3) : fuzz_member("a", 1);
    member.state = choice & 2 ? MU__STORE__MEMBER__STATE__LEFT : MU__STORE__MEMBER__STATE__DEAD;
    Mu__Store__Answer news = MU__STORE__ANSWER__INIT;
    news.members = (Mu__Store__Member *[]){&member};
    news.n_members = 1;
    fuzz_message_send(worker.store, &news.base, NULL);
}

static void step(fuzz_input *input) {
    unsigned choice = fuzz_byte(input);
    unsigned action = choice % 16;
    fuzz_link *link = end_count ? ends[end_count - 1 - (choice >> 4 & 1) % end_count].link : NULL;
    if (action < 4) {
        program_act(input);
    } else if (action == 4) {
        welcome_worker(input);
    } else if (action == 5 || !link) {
        dial_worker(input);
    } else if (action == 6) {
        fuzz_network_pass_time(input);
    } else if (action == 7) {
        announce_end(input);
    } else if (action == 8) {
        fuzz_link_disturb(link, input);
    } else {
        fuzz_input frames = forge_frames(input);
        fuzz_link_send(link, frames.bytes, frames.size);
    }
    if (choice < 0xe0)
        settle(choice < 0x80);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    fuzz_input input = {data, size};
    fuzz_worker_start(&worker, &input);
    settle(true);
    REQUIRE(worker.core.state == MU_CORE_MEMBER);
    while (input.size)
        step(&input);
    fuzz_worker_stop(&worker);
    while (end_count)
        mu_parser_destroy(&ends[--end_count].parser);
    return 0;
}
