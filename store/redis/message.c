/* A message is an array of strings: the header, then two for each entry, then the members. */
#include "store/redis/message.h"

#include <stdlib.h>
#include <string.h>

enum {
    KIND,
    SUBJECT,
    STATUS,
    TEXT,
    NUMBER,
    ENTRY_COUNT,
    HEADER_FIELDS,
    MEMBER_FIELDS = 9,
};

static const char *const kinds[] = {"answer", "ticket", "outcome", "member", "reminder", "echo"};
static const char *const states[] = {"live", "left", "dead"};
static const char *const statuses[] = {
#define STATUS_NAME(value, name, text) [value] = #name,
    MUSTER_STATUS_MAP(STATUS_NAME)
#undef STATUS_NAME
};

static const char *text_of(const redisReply *field) {
    return field->str ? field->str : "";
}

static int64_t number_of(const redisReply *field) {
    return strtoll(text_of(field), NULL, 10);
}

/* `count` if it is none of them. */
static size_t index_of(const redisReply *field, const char *const *words, size_t count) {
    size_t i = 0;
    while (i < count && strcmp(text_of(field), words[i]) != 0)
        i++;
    return i;
}

static mu_member read_member(redisReply *const *field) {
    return (mu_member){
        .name = text_of(field[0]),
        .address = text_of(field[1]),
        .rank = (int)number_of(field[2]),
        .incarnation = (uint64_t)number_of(field[3]),
        .sequence = (uint64_t)number_of(field[4]),
        .state = (mu_member_state)index_of(field[5], states, MU_MEMBER_DEAD),
        .cause = text_of(field[6]),
        .host = text_of(field[7]),
        .pid = (int)number_of(field[8]),
    };
}

static muster_status read_body(mu_store_answer *answer, redisReply *const *field, size_t count) {
    if (answer->entry_count > count / 2 || (count - 2 * answer->entry_count) % MEMBER_FIELDS)
        return MUSTER_PROTOCOL;
    answer->member_count = (count - 2 * answer->entry_count) / MEMBER_FIELDS;
    muster_entry *entries = malloc((answer->entry_count + 1) * sizeof *entries);
    mu_member *members = malloc((answer->member_count + 1) * sizeof *members);
    answer->entries = entries;
    answer->members = members;
    if (!entries || !members)
        return MUSTER_NO_MEMORY;
    for (size_t i = 0; i < answer->entry_count; i++, field += 2)
        entries[i] =
            (muster_entry){.key = text_of(field[0]), .value = field[1]->str, .size = field[1]->len};
    for (size_t i = 0; i < answer->member_count; i++, field += MEMBER_FIELDS)
        members[i] = read_member(field);
    return MUSTER_OK;
}

static muster_status parse(mu_redis_message *message, const char *bytes, size_t size) {
    redisReader *reader = redisReaderCreate();
    if (!reader)
        return MUSTER_NO_MEMORY;
    void *fields = NULL;
    if (redisReaderFeed(reader, bytes, size) == REDIS_OK)
        redisReaderGetReply(reader, &fields);
    bool no_memory = reader->err == REDIS_ERR_OOM;
    redisReaderFree(reader);
    message->fields = fields;
    return fields ? MUSTER_OK : no_memory ? MUSTER_NO_MEMORY : MUSTER_PROTOCOL;
}

muster_status mu_redis_message_read(mu_redis_message *message, const char *bytes, size_t size) {
    *message = (mu_redis_message){.size = size};
    muster_status status = parse(message, bytes, size);
    if (status != MUSTER_OK)
        return status;
    if (message->fields->elements < HEADER_FIELDS)
        return MUSTER_PROTOCOL;
    redisReply *const *field = message->fields->element;
    size_t kind = index_of(field[KIND], kinds, mu_countof(kinds));
    if (kind == mu_countof(kinds))
        return MUSTER_PROTOCOL;
    message->kind = (mu_redis_message_kind)kind;
    message->subject = (uint64_t)number_of(field[SUBJECT]);
    message->answer = (mu_store_answer){
        .status =
            mu_status_from_wire((unsigned)index_of(field[STATUS], statuses, mu_countof(statuses))),
        .text = text_of(field[TEXT]),
        .number = number_of(field[NUMBER]),
        .entry_count = (size_t)number_of(field[ENTRY_COUNT]),
    };
    return read_body(&message->answer, field + HEADER_FIELDS,
                     message->fields->elements - HEADER_FIELDS);
}

void mu_redis_message_destroy(mu_redis_message *message) {
    free((void *)message->answer.entries);
    free((void *)message->answer.members);
    freeReplyObject(message->fields);
}

bool mu_redis_message_fits(const mu_redis_message *message, const mu_store_operation *operation) {
    const mu_store_answer *answer = &message->answer;
    mu_store_kind kind = operation->kind;
    if (answer->status != MUSTER_OK)
        return true;
    if (kind == MU_STORE_GET || kind == MU_STORE_WAIT)
        return answer->entry_count == (kind == MU_STORE_GET ? operation->name_count : 1);
    return (kind != MU_STORE_CLAIM && kind != MU_STORE_LOOKUP) || answer->member_count == 1;
}
