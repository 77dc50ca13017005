#include "store/client.h"

#include <stdlib.h>
#include <string.h>

#include "proto/store.pb-c.h"
#include "store/channel.h"

typedef enum client_state {
    OPENING,
    READY,
    SILENT, /* lost, but the link stays open in case the store has an expulsion to report */
    LOST,
    CLOSED,
} client_state;

typedef struct store_client {
    mu_store store;
    mu_store_client_options options;
    mu_name job;
    mu_channel channel;
    client_state state;
    bool met_stranger;
    mu_error refusal; /* what submit says unless READY */
    mu_table pending; /* operations, with their ids for hashes */
    uint64_t last_id;
} store_client;

static const Mu__Store__Request__Kind wire_kinds[] = {
#define KIND(name) [MU_STORE_##name] = MU__STORE__REQUEST__KIND__##name
    KIND(SET),           KIND(GET),   KIND(ADD),   KIND(COMPARE_SET), KIND(DELETE),  KIND(LIST),
    KIND(WAIT),          KIND(WATCH), KIND(CLAIM), KIND(LOOKUP),      KIND(MEMBERS), KIND(ARRIVE),
    KIND(WATCH_MEMBERS), KIND(VOTE),  KIND(LEAVE), KIND(PROGRESS),    KIND(GIVE_UP), KIND(SURVEY),
#undef KIND
};

static store_client *client_of(mu_channel *channel) {
    return mu_container(channel, store_client, channel);
}

static void forget(store_client *client, mu_store_operation *operation) {
    mu_table_remove(&client->pending, &operation->node);
    operation->id = 0;
}

static void fail_pending(store_client *client) {
    mu_store_answer answer = {.status = client->refusal.status, .text = client->refusal.text};
    for (mu_table_node *node; (node = mu_table_next(&client->pending, NULL));) {
        mu_store_operation *operation = mu_container(node, mu_store_operation, node);
        forget(client, operation);
        operation->on_answer(operation, &answer);
    }
}

static void end(store_client *client, muster_status status, const char *cause) {
    bool was_silent = client->state == SILENT;
    bool was_ready = client->state == READY || was_silent;
    client->state = client->state == READY && status == MUSTER_TIMED_OUT ? SILENT : LOST;
    if (client->state == SILENT)
        mu_channel_set_patience(&client->channel, MU_NEVER);
    else
        mu_channel_close(&client->channel);
    if (was_silent && status != MUSTER_EXPELLED)
        return;
    if (!was_ready) {
        mu_error_set(&client->refusal, status, "%s", cause);
        client->options.on_failed(&client->store, &client->refusal);
        return;
    }
    if (status == MUSTER_EXPELLED)
        mu_error_set(&client->refusal, status, "the store declared this worker dead: %s", cause);
    else if (status == MUSTER_NO_MEMORY)
        mu_error_set(&client->refusal, MUSTER_STORE_LOST, "the store session has ended: %s", cause);
    else
        mu_error_set(&client->refusal, MUSTER_STORE_LOST, "the store is gone: %s%s", cause,
                     client->state == SILENT ? " (or this worker is cut off from it)" : "");
    fail_pending(client);
    if (client->state != CLOSED && client->store.on_lost)
        client->store.on_lost(&client->store, &client->refusal);
}

static void on_failure(mu_channel *channel, const mu_error *error) {
    store_client *client = client_of(channel);
    client->met_stranger = channel->handshake && channel->handshake->met_stranger;
    end(client, error->status, error->text);
}

bool mu_store_client_met_stranger(mu_store *store) {
    return mu_container(store, store_client, store)->met_stranger;
}

static void on_connected(mu_channel *channel) {
    store_client *client = client_of(channel);
    if (client->options.on_connected)
        client->options.on_connected(&client->store, channel->link);
}

static void on_greeted(mu_channel *channel) {
    store_client *client = client_of(channel);
    mu_time timeout = client->options.liveness_timeout;
    Mu__Store__Hello hello = MU__STORE__HELLO__INIT;
    hello.layout = MU_STORE_LAYOUT;
    hello.job = client->job;
    hello.liveness_timeout = timeout == MU_NEVER ? 0 : (uint64_t)timeout;
    hello.is_host = client->options.is_host;
    if (!mu_channel_introduce(channel, &hello.base))
        end(client, MUSTER_NO_MEMORY, "out of memory");
}

static void on_introduced(mu_channel *channel, const ProtobufCMessage *introduction) {
    store_client *client = client_of(channel);
    const Mu__Store__Welcome *welcome = (const Mu__Store__Welcome *)introduction;
    if (welcome->status) {
        end(client, mu_status_from_wire(welcome->status), welcome->text);
        return;
    }
    client->state = READY;
    mu_channel_set_patience(channel, client->options.liveness_timeout);
    client->options.on_ready(&client->store,
                             &(mu_store_welcome){welcome->is_public, welcome->identity});
}

static mu_member read_member(const Mu__Store__Member *member) {
    return (mu_member){
        .name = member->name,
        .address = member->address,
        .cause = member->cause,
        .host = member->host,
        .pid = member->pid,
        .rank = member->rank,
        .incarnation = member->incarnation,
        .sequence = member->sequence,
        .state = member->state == MU__STORE__MEMBER__STATE__LIVE   ? MU_MEMBER_LIVE
                 : member->state == MU__STORE__MEMBER__STATE__LEFT ? MU_MEMBER_LEFT
                                                                   : MU_MEMBER_DEAD,
    };
}

static muster_entry read_entry(const Mu__Store__Entry *entry) {
    if (!entry->value.len)
        return (muster_entry){.key = entry->key};
    return (muster_entry){
        .key = entry->key, .value = entry->value.data, .size = entry->value.len - 1};
}

/* Askers index what their kind of operation promises without counting it. */
static bool well_formed(const mu_store_operation *operation, const Mu__Store__Answer *answer) {
    for (size_t i = 0; i < answer->n_entries; i++) {
        const ProtobufCBinaryData *value = &answer->entries[i]->value;
        if (value->len && value->data[value->len - 1] != 0)
            return false;
    }
    if (answer->status)
        return true;
    switch (operation->kind) {
    case MU_STORE_GET:
        return answer->n_entries == operation->name_count;
    case MU_STORE_WAIT:
        return answer->n_entries == 1;
    case MU_STORE_CLAIM:
    case MU_STORE_LOOKUP:
        return answer->n_members == 1;
    default:
        return true;
    }
}

static void deliver(store_client *client, mu_store_operation *operation,
                    const Mu__Store__Answer *wire) {
    muster_entry one_entry;
    mu_member one_member;
    muster_entry *entries =
        wire->n_entries > 1 ? malloc(wire->n_entries * sizeof *entries) : &one_entry;
    mu_member *members =
        wire->n_members > 1 ? malloc(wire->n_members * sizeof *members) : &one_member;
    mu_store_answer answer = {.status = MUSTER_NO_MEMORY, .text = "out of memory"};
    if (entries && members) {
        for (size_t i = 0; i < wire->n_entries; i++)
            entries[i] = read_entry(wire->entries[i]);
        for (size_t i = 0; i < wire->n_members; i++)
            members[i] = read_member(wire->members[i]);
        answer = (mu_store_answer){.status = mu_status_from_wire(wire->status),
                                   .text = wire->text,
                                   .number = wire->number,
                                   .entries = entries,
                                   .entry_count = wire->n_entries,
                                   .members = members,
                                   .member_count = wire->n_members};
    }
    if (operation->kind != MU_STORE_WATCH || answer.status != MUSTER_OK)
        forget(client, operation);
    operation->on_answer(operation, &answer);
    if (entries != &one_entry)
        free(entries);
    if (members != &one_member)
        free(members);
}

static void hear_news(store_client *client, const Mu__Store__Answer *news) {
    if (news->status)
        end(client, mu_status_from_wire(news->status), news->text);
    for (size_t i = 0; i < news->n_members && client->state == READY; i++) {
        mu_member member = read_member(news->members[i]);
        if (client->store.on_member)
            client->store.on_member(&client->store, &member);
    }
}

static void on_message(mu_channel *channel, const ProtobufCMessage *message, size_t wire_size) {
    store_client *client = client_of(channel);
    const Mu__Store__Answer *answer = (const Mu__Store__Answer *)message;
    if (!answer->id) {
        client->store.bytes += wire_size;
        hear_news(client, answer);
        return;
    }
    mu_table_node *node = mu_table_find(&client->pending, answer->id);
    if (!node)
        return; /* it crossed a cancel */
    mu_store_operation *operation = mu_container(node, mu_store_operation, node);
    if (operation->kind != MU_STORE_PROGRESS)
        client->store.bytes += wire_size;
    if (well_formed(operation, answer))
        deliver(client, operation, answer);
    else
        end(client, MUSTER_PROTOCOL, "it sent an answer that does not fit the request");
}

static void write_request(Mu__Store__Request *request, Mu__Store__Member *member,
                          const mu_store_operation *operation) {
    request->kind = wire_kinds[operation->kind];
    if (operation->key)
        request->key = (char *)operation->key;
    request->names = (char **)operation->names;
    request->n_names = operation->name_count;
    request->value = (ProtobufCBinaryData){operation->value_size, (uint8_t *)operation->value};
    request->expects_value = operation->expected != NULL;
    if (operation->expected)
        request->expected =
            (ProtobufCBinaryData){operation->expected_size, (uint8_t *)operation->expected};
    request->number = operation->number;
    if (operation->kind == MU_STORE_LOOKUP && operation->key)
        request->number = -1; /* so that an empty name is not taken for rank 0 */
    request->ephemeral = operation->ephemeral;
    request->wait = operation->wait;
    request->moved = operation->moved;
    if (operation->kind == MU_STORE_PROGRESS || operation->kind == MU_STORE_GIVE_UP)
        request->target = operation->target->id;
    if (operation->kind == MU_STORE_CLAIM) {
        member->name = (char *)operation->member->name;
        member->address = (char *)operation->member->address;
        member->rank = operation->member->rank;
        member->incarnation = operation->member->incarnation;
        member->pid = operation->member->pid;
        if (operation->member->host)
            member->host = (char *)operation->member->host;
        request->member = member;
    }
}

static muster_status submit(mu_store *store, mu_store_operation *operation, mu_error *error) {
    store_client *client = mu_container(store, store_client, store);
    if (client->state != READY) {
        *error = client->refusal;
        return error->status;
    }
    Mu__Store__Request request = MU__STORE__REQUEST__INIT;
    Mu__Store__Member member = MU__STORE__MEMBER__INIT;
    write_request(&request, &member, operation);
    request.id = ++client->last_id;
    size_t size;
    muster_status status = mu_channel_send(&client->channel, &request.base, &size);
    if (status == MUSTER_TOO_LARGE)
        return mu_error_set(error, status, "the request is past the store's limit of %d MiB",
                            MU_STORE_MAX_MESSAGE >> 20);
    if (status != MUSTER_OK)
        return mu_error_no_memory(error);
    operation->id = request.id;
    mu_table_insert(&client->pending, &operation->node, operation->id);
    if (operation->kind != MU_STORE_PROGRESS) {
        store->operations++;
        store->bytes += size;
    }
    return MUSTER_OK;
}

/* If the store cannot be told it keeps the wait, and its answer is dropped here. */
static void cancel(mu_store *store, mu_store_operation *operation) {
    store_client *client = mu_container(store, store_client, store);
    if (!operation->id)
        return;
    Mu__Store__Request request = MU__STORE__REQUEST__INIT;
    request.kind = MU__STORE__REQUEST__KIND__CANCEL;
    request.target = operation->id;
    forget(client, operation);
    size_t size;
    if (mu_channel_send(&client->channel, &request.base, &size) == MUSTER_OK &&
        operation->kind != MU_STORE_PROGRESS)
        store->bytes += size;
}

static void close_client(mu_store *store) {
    store_client *client = mu_container(store, store_client, store);
    if (client->state == OPENING || client->state == READY)
        mu_error_set(&client->refusal, MUSTER_SHUT_DOWN, "the store session has been closed");
    client->state = CLOSED;
    mu_channel_close(&client->channel);
    fail_pending(client);
}

static void free_client(mu_store *store) {
    store_client *client = mu_container(store, store_client, store);
    close_client(store);
    mu_table_destroy(&client->pending);
    free(client);
}

mu_store *mu_store_client_new(mu_link *link, const mu_store_client_options *options) {
    static const mu_store_ops store_ops = {submit, cancel, close_client, free_client};
    static const mu_channel_ops channel_ops = {
        .role = MU_DIALLER,
        .introduction = &mu__store__welcome__descriptor,
        .message = &mu__store__answer__descriptor,
        .on_connected = on_connected,
        .on_greeted = on_greeted,
        .on_introduced = on_introduced,
        .on_message = on_message,
        .on_failure = on_failure,
    };
    store_client *client = calloc(1, sizeof *client);
    if (!client || !mu_channel_open(&client->channel, &channel_ops, options->agenda, link,
                                    options->token, options->nonce)) {
        free(client);
        link->ops->close(link);
        return NULL;
    }
    client->store = (mu_store){.ops = &store_ops, .owner = options->owner};
    client->options = *options;
    mu_name_copy(client->job, options->job);
    mu_error_set(&client->refusal, MUSTER_INVALID, "the store session is not open yet");
    mu_table_init(&client->pending);
    return &client->store;
}
