#include "tests/fuzz/worker.h"

#include <string.h>

#include "store/channel.h"
#include "store/client.h"
#include "tests/fuzz/program.h"

static fuzz_worker *worker_of(mu_transport *transport) {
    return mu_container(transport, fuzz_worker, transport);
}

static mu_link *dial(mu_transport *transport, const char *address, mu_error *error) {
    fuzz_link *link = worker_of(transport)->dialled = fuzz_link_new();
    fuzz_touch(address, strlen(address));
    if (link)
        return &link->link;
    mu_error_set(error, MUSTER_UNREACHABLE, "no link is left");
    return NULL;
}

static mu_link *accept_incoming(mu_transport *transport, mu_error *error) {
    fuzz_link *link = worker_of(transport)->incoming;
    worker_of(transport)->incoming = NULL;
    error->status = MUSTER_OK;
    return link ? &link->link : NULL;
}

static void close_transport(mu_transport *transport) {
    if (worker_of(transport)->incoming)
        worker_of(transport)->incoming->closed = true;
}

static void fill(void *bytes, size_t size) {
    memset(bytes, 7, size);
}

static void on_ready(mu_store *store, const mu_store_welcome *welcome) {
    fuzz_worker *worker = store->owner;
    mu_errand_start(&worker->core.join.errand, &worker->core, "join", NULL,
                    worker->settings.join_timeout);
    mu_join_start(&worker->core, store, &worker->transport);
}

static void on_failed(mu_store *store, const mu_error *error) {
    fuzz_fail(error->text, __FILE__, __LINE__);
}

static void open_session(fuzz_worker *worker) {
    worker->store = fuzz_link_new();
    REQUIRE(mu_store_client_new(&worker->store->link,
                                &(mu_store_client_options){.agenda = &fuzz_agenda,
                                                           .token = &fuzz_token,
                                                           .job = worker->settings.job,
                                                           .liveness_timeout = MU_NEVER,
                                                           .on_ready = on_ready,
                                                           .on_failed = on_failed,
                                                           .owner = worker}));
    fuzz_network_settle();
    Mu__Store__Welcome welcome = MU__STORE__WELCOME__INIT;
    welcome.layout = MU_STORE_LAYOUT;
    REQUIRE(fuzz_link_introduce(worker->store, MU_FOR_STORE, MU_ACCEPTOR, &welcome.base));
    fuzz_network_settle();
    REQUIRE(fuzz_link_skip_introduction(worker->store));
}

void fuzz_worker_start(fuzz_worker *worker, fuzz_input *input) {
    static const mu_transport_ops ops = {dial, accept_incoming, close_transport};
    unsigned choice = fuzz_byte(input);
    fuzz_network_start();
    *worker = (fuzz_worker){.transport = {.ops = &ops, .address = "here"},
                            .settings = {.job = FUZZ_JOB,
                                         .name = "self",
                                         .rank = -1,
                                         .world_size = 3,
                                         .max_pipes = choice & 1 ? 2 : 8,
                                         .mesh = (choice & 14) == 14,
                                         .join_timeout = 60 * MU_SECOND,
                                         .shutdown_timeout = 60 * MU_SECOND,
                                         .liveness_timeout = 30 * MU_SECOND,
                                         .idle_timeout = 60 * MU_SECOND,
                                         .max_message_size = 50000,
                                         .max_queued_bytes = choice & 16 ? 100 : 1 << 20,
                                         .logger = fuzz_logger}};
    mu_scheduler_init(&worker->scheduler, PROGRAM_THREADS / 2, PROGRAM_THREADS);
    mu_core_init(&worker->core,
                 &(mu_core_host){&fuzz_agenda, &worker->scheduler, &worker->settings, &fuzz_token,
                                 fill, NULL, 0, program_open_references});
    program_start(&worker->core);
    open_session(worker);
}

void fuzz_worker_stop(fuzz_worker *worker) {
    mu_core *core = &worker->core;
    mu_core_stop(core, &(mu_error){MUSTER_SHUT_DOWN, "the input has ended"});
    core->store->ops->close(core->store);
    program_finish();
    REQUIRE(core->join.done.happened && mu_scheduler_idle(&worker->scheduler));
    REQUIRE(!core->busy && !core->calls.count && !core->requests.count);
    REQUIRE(!core->pool.count && !core->counters.pipes_open);
    core->store->ops->free(core->store);
    mu_core_destroy(core);
    REQUIRE(!core->calls_alive);
    program_check();
    fuzz_network_stop();
}

Mu__Store__Member fuzz_member(char *name, uint64_t sequence) {
    Mu__Store__Member member = MU__STORE__MEMBER__INIT;
    member.name = name;
    member.address = "there";
    member.rank = (int32_t)(sequence % 3);
    member.incarnation = member.sequence = sequence;
    return member;
}

bool fuzz_worker_serve(fuzz_worker *worker) {
    Mu__Store__Request *request =
        fuzz_message_receive(worker->store, &mu__store__request__descriptor);
    if (!request)
        return false;
    Mu__Store__Member a = fuzz_member("a", 1), self = fuzz_member("self", 2);
    Mu__Store__Member b = fuzz_member("b", 3);
    Mu__Store__Member *members[] = {&a, &self, &b};
    Mu__Store__Answer answer = MU__STORE__ANSWER__INIT;
    answer.id = request->id;
    answer.members = members;
    if (request->kind == MU__STORE__REQUEST__KIND__MEMBERS) {
        answer.n_members = (size_t)worker->settings.world_size;
    } else if (request->kind == MU__STORE__REQUEST__KIND__CLAIM) {
        answer.members += answer.n_members = 1;
    } else if (request->kind == MU__STORE__REQUEST__KIND__VOTE) {
        answer.number = request->moved ? request->number + 1 : 0;
    } else if (request->kind == MU__STORE__REQUEST__KIND__LOOKUP) {
        answer.members += strcmp(request->key, "b") == 0 ? 2 : 0;
        answer.n_members = strcmp(request->key, (*answer.members)->name) == 0;
        answer.status = answer.n_members ? MUSTER_OK : MUSTER_NO_WORKER;
        answer.text = "no such worker";
    }
    if (request->id)
        fuzz_message_send(worker->store, &answer.base, NULL);
    fuzz_message_free(request);
    return true;
}
