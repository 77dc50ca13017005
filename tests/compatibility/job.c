/* Specimens of the calls that references and collectives make: each distinct request that real
 * workers receive, from its descriptor on. Ids are random, and are shown as bytes of 0xee. */
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>

#include <muster/store_server.h>

#include "rpc/collective/group.h"
#include "rpc/wire/descriptor.h"
#include "tests/compatibility/specimen.h"
#include "tests/support/task.h"

enum {
    WORKERS = 3,
    MOST_REQUESTS = 256,
    LARGE = 1 << 17, /* elements; enough for the ring */
    NOTE_SIZE = 9,   /* an id and a byte */
    MASK = 0xee,
};

typedef struct request {
    char function[MUSTER_MAX_NAME + 1];
    unsigned flags;
    size_t size;
    unsigned char bytes[256];
} request;

static muster_agent *agents[WORKERS];
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static request requests[MOST_REQUESTS];
static size_t request_count;

static void mask(request *self, const mu_descriptor *descriptor, size_t tensors) {
    if (descriptor->subject)
        memset(self->bytes + tensors - 16, MASK, 8);
    if (descriptor->result)
        memset(self->bytes + tensors - 8, MASK, 8);
    if (self->size >= descriptor->size + 8) /* an object's id, a group's, or a mark */
        memset(self->bytes + descriptor->size, MASK, 8);
    if (descriptor->has_cargo)
        self->size = descriptor->size;
    if (strcmp(self->function, "muster.reference.fail") == 0) { /* its wording may change */
        memset(self->bytes, MASK, 8);
        self->size = descriptor->size + NOTE_SIZE;
    }
}

/* Only a slow run has these. */
static bool is_inquiry(const request *self, const mu_descriptor *descriptor) {
    mu_group_header header;
    return strcmp(self->function, MU_GROUP_FUNCTION) == 0 &&
           mu_group_header_decode(&header, self->bytes + descriptor->size,
                                  self->size - descriptor->size) &&
           header.topic == MU_TOPIC_INQUIRY;
}

static void note(const mu_descriptor *descriptor, const mu_frame *frame) {
    request seen = {.flags = frame->flags};
    seen.size = frame->size < sizeof seen.bytes ? frame->size : sizeof seen.bytes;
    memcpy(seen.function, descriptor->function, descriptor->function_size);
    memcpy(seen.bytes, frame->bytes, seen.size);
    if (is_inquiry(&seen, descriptor))
        return;
    mask(&seen, descriptor, (size_t)(descriptor->tensors - frame->bytes));
    pthread_mutex_lock(&lock);
    require(request_count < MOST_REQUESTS);
    requests[request_count++] = seen;
    pthread_mutex_unlock(&lock);
}

/* NOLINTBEGIN(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp): the linker's names */
__typeof__(mu_descriptor_decode) __real_mu_descriptor_decode, __wrap_mu_descriptor_decode;
__typeof__(muster_store_set_ephemeral) __real_muster_store_set_ephemeral,
    __wrap_muster_store_set_ephemeral;

muster_status __wrap_mu_descriptor_decode(mu_descriptor *descriptor, const mu_frame *frame,
                                          mu_error *error) {
    muster_status status = __real_mu_descriptor_decode(descriptor, frame, error);
    if (status == MUSTER_OK && frame->type == MU_FRAME_REQUEST)
        note(descriptor, frame);
    return status;
}

muster_status __wrap_muster_store_set_ephemeral(muster_store *store, const char *key,
                                                const void *value, size_t size) {
    printf("key of the group \"pair\" = %s\n", key);
    return __real_muster_store_set_ephemeral(store, key, value, size);
}
/* NOLINTEND(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp) */

static void answer(muster_request *call, void *context) {
    muster_reply(call, NULL);
}

static void use_references(void) {
    muster_reference *made, *failed;
    unsigned char bytes[MUSTER_REFERENCE_SIZE];
    require_ok(muster_call_remote(agents[0], "worker1", "make", NULL, NULL, &made));
    require_ok(muster_reference_wait(made, MUSTER_FOREVER));
    require_ok(muster_reference_fetch(made, NULL, NULL));
    require_ok(muster_reference_export(made, MUSTER_FOREVER, bytes));
    require_ok(muster_call(agents[0], "worker2", "take",
                           &(muster_message){.body = bytes, .body_size = sizeof bytes}, NULL,
                           NULL));
    muster_reference_free(made);
    require_ok(muster_call_remote(agents[0], "worker1", "missing", NULL, NULL, &failed));
    require(muster_reference_wait(failed, MUSTER_FOREVER) == MUSTER_NO_FUNCTION);
    muster_reference_free(failed);
}

static void use_collectives(int rank) {
    static float zeros[2][LARGE];
    muster_group *group;
    muster_group_options options = {.workers = (const char *[]){"worker0", "worker1"},
                                    .worker_count = 2};
    char letter = (char)('a' + rank), letters[2];
    muster_tensor one = {.data = &letter, .size = 1}, both = {.data = letters, .size = 2};
    muster_tensor small = {.data = zeros[rank], .size = sizeof(float), .dtype = MUSTER_FLOAT32};
    muster_tensor large = {.data = zeros[rank], .size = sizeof *zeros, .dtype = MUSTER_FLOAT32};
    require_ok(muster_group_new(agents[rank], "pair", &options, &group));
    require_ok(muster_gather(group, &one, &both, 0, NULL));
    require_ok(muster_all_gather(group, &one, &both, NULL));
    require_ok(muster_broadcast(group, &one, 1, NULL));
    require_ok(muster_reduce(group, &small, &small, MUSTER_MIN, 1, NULL));
    require_ok(muster_all_reduce(group, &large, &large, MUSTER_SUM, NULL));
    for (large.size = 64 * KIB; large.size <= 64 * KIB + 4; large.size += 4) /* tree, then ring */
        require_ok(muster_all_reduce(group, &large, &large, MUSTER_SUM, NULL));
    require_ok(muster_barrier(agents[rank], "done",
                              &(muster_barrier_options){.workers = options.workers,
                                                        .worker_count = options.worker_count}));
    muster_group_free(group);
}

static void join(int rank) {
    require_ok(muster_join(agents[rank]));
}

static void shut_down(int rank) {
    require_ok(muster_shutdown(agents[rank]));
}

int main(void) {
    muster_store_server *server = muster_store_server_start("tcp://127.0.0.1:0", NULL);
    require(server);
    for (int rank = 0; rank < WORKERS; rank++) {
        agents[rank] = muster_agent_new(&(muster_options){.store = muster_store_server_url(server),
                                                          .job = "demo",
                                                          .rank = MUSTER_SET(rank),
                                                          .world_size = WORKERS,
                                                          .store_host = MUSTER_OFF,
                                                          .transport = MUSTER_TRANSPORT_TCP,
                                                          .call_timeout = MUSTER_FOREVER});
        require(agents[rank]);
        require_ok(muster_register(agents[rank], "make", answer, NULL, NULL));
        require_ok(muster_register(agents[rank], "take", answer, NULL, NULL));
    }
    in_parallel(WORKERS, join);
    use_references();
    in_parallel(2, use_collectives);
    in_parallel(WORKERS, shut_down);
    for (int rank = 0; rank < WORKERS; rank++)
        muster_agent_free(agents[rank]);
    muster_store_server_free(server);
    for (size_t i = 0; i < request_count; i++) {
        printf("%s, flags %u: ", requests[i].function, requests[i].flags);
        print_bytes(requests[i].bytes, requests[i].size);
        putchar('\n');
    }
    return EXIT_SUCCESS;
}
