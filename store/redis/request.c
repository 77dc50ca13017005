#include "store/redis/request.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum {
    FIXED_WORDS = 13,
    MAX_REQUEST = 64 << 20,
};

static const char *const kinds[] = {
#define KIND(name) [MU_STORE_##name] = #name
    KIND(SET),           KIND(GET),   KIND(ADD),   KIND(COMPARE_SET), KIND(DELETE),  KIND(LIST),
    KIND(WAIT),          KIND(WATCH), KIND(CLAIM), KIND(LOOKUP),      KIND(MEMBERS), KIND(ARRIVE),
    KIND(WATCH_MEMBERS), KIND(VOTE),  KIND(LEAVE), KIND(PROGRESS),    KIND(GIVE_UP), KIND(SURVEY),
#undef KIND
};

typedef char decimal[24];

typedef struct command {
    const char **words;
    size_t *sizes;
    size_t count, total_size;
} command;

static const char *spell(decimal text, int64_t number) {
    snprintf(text, sizeof(decimal), "%" PRId64, number);
    return text;
}

static void add_bytes(command *c, const void *bytes, size_t size) {
    c->words[c->count] = bytes ? bytes : "";
    c->sizes[c->count] = bytes ? size : 0;
    c->total_size += c->sizes[c->count++];
}

static void add(command *c, const char *text) {
    add_bytes(c, text, text ? strlen(text) : 0);
}

static mu_redis_request *seal(command *c, mu_error *error) {
    if (c->total_size > MAX_REQUEST) {
        mu_error_set(error, MUSTER_TOO_LARGE, "the request is past the store's limit of %d MiB",
                     MAX_REQUEST >> 20);
        return NULL;
    }
    mu_redis_request *request = malloc(sizeof *request);
    int size = request
                   ? (int)redisFormatCommandArgv(&request->bytes, (int)c->count, c->words, c->sizes)
                   : -1;
    if (size < 0) {
        free(request);
        mu_error_no_memory(error);
        return NULL;
    }
    request->size = (size_t)size;
    mu_list_init(&request->node);
    return request;
}

/* No kind reads more than one of the flags, so they travel as one. */
static bool flag_of(const mu_store_operation *fields) {
    switch (fields->kind) {
    case MU_STORE_SET:
        return fields->ephemeral;
    case MU_STORE_COMPARE_SET:
        return fields->expected != NULL;
    case MU_STORE_LOOKUP:
        return fields->wait;
    default:
        return fields->moved;
    }
}

static mu_redis_request *encode(mu_redis_sender *sender, const char *kind,
                                const mu_store_operation *fields, mu_error *error) {
    size_t count = FIXED_WORDS + fields->name_count;
    command c = {.words = malloc(count * sizeof *c.words),
                 .sizes = malloc(count * sizeof *c.sizes)};
    mu_redis_request *request = NULL;
    if (c.words && c.sizes) {
        decimal serial, cursor, number;
        const char *const start[] = {"EVALSHA",
                                     sender->digest,
                                     "1",
                                     sender->key,
                                     sender->session,
                                     spell(serial, (int64_t)sender->serial + 1),
                                     spell(cursor, (int64_t)sender->cursor),
                                     kind,
                                     fields->key,
                                     spell(number, fields->number),
                                     flag_of(fields) ? "1" : "0"};
        for (size_t i = 0; i < mu_countof(start); i++)
            add(&c, start[i]);
        add_bytes(&c, fields->value, fields->value_size);
        add_bytes(&c, fields->expected, fields->expected_size);
        for (size_t i = 0; i < fields->name_count; i++)
            add(&c, fields->names[i]);
        request = seal(&c, error);
    } else {
        mu_error_no_memory(error);
    }
    free(c.words);
    free(c.sizes);
    sender->serial += request != NULL;
    return request;
}

static mu_redis_request *encode_claim(mu_redis_sender *sender, mu_store_operation fields,
                                      mu_error *error) {
    const mu_member *member = fields.member;
    if (*member->name && mu_name_check("worker", member->name, error))
        return NULL;
    decimal rank, incarnation, pid;
    const char *const names[] = {member->name,
                                 member->address,
                                 spell(rank, member->rank),
                                 spell(incarnation, (int64_t)member->incarnation),
                                 member->host,
                                 spell(pid, member->pid)};
    fields.names = names;
    fields.name_count = mu_countof(names);
    return encode(sender, "CLAIM", &fields, error);
}

/* Names are checked here, where the rule is, and all else by the script. */
static muster_status check_names(const mu_store_operation *operation, mu_error *error) {
    bool is_arrival = operation->kind == MU_STORE_ARRIVE;
    if ((!is_arrival && operation->kind != MU_STORE_LOOKUP) || !operation->key || !*operation->key)
        return MUSTER_OK;
    if (mu_name_check(is_arrival ? "barrier" : "worker", operation->key, error))
        return error->status;
    for (size_t i = 0; i < operation->name_count; i++)
        if (mu_name_check("worker", operation->names[i], error))
            return error->status;
    return MUSTER_OK;
}

mu_redis_request *mu_redis_request_for(mu_redis_sender *sender, const mu_store_operation *operation,
                                       mu_error *error) {
    mu_store_operation fields = *operation;
    if (check_names(operation, error))
        return NULL;
    if (fields.kind == MU_STORE_CLAIM)
        return encode_claim(sender, fields, error);
    if (fields.kind == MU_STORE_LOOKUP && fields.key)
        fields.number = -1; /* so that an empty name is not taken for rank 0 */
    if (fields.kind == MU_STORE_PROGRESS || fields.kind == MU_STORE_GIVE_UP)
        fields.number = (int64_t)fields.target->id;
    bool verifies = fields.kind == MU_STORE_LOOKUP && fields.verify;
    return encode(sender, verifies ? "VERIFY" : kinds[fields.kind], &fields, error);
}

mu_redis_request *mu_redis_request_new(mu_redis_sender *sender, const char *kind, const char *key,
                                       int64_t number) {
    mu_error unused;
    return encode(sender, kind, &(mu_store_operation){.key = key, .number = number}, &unused);
}

void mu_redis_request_free(mu_redis_request *request) {
    mu_list_remove(&request->node);
    redisFreeCommand(request->bytes);
    free(request);
}

bool mu_redis_receipt_read(mu_redis_receipt *receipt, const redisReply *reply) {
    if (reply->type != REDIS_REPLY_ARRAY || reply->elements != 5)
        return false;
    redisReply *const *each = reply->element;
    *receipt = (mu_redis_receipt){.result = (mu_redis_result)each[0]->integer,
                                  .now = each[1]->integer,
                                  .first_expiry = each[2]->integer,
                                  .job = each[3]->integer,
                                  .since = (uint64_t)each[4]->integer};
    return true;
}
