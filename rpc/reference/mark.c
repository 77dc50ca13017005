#include "rpc/reference/mark.h"

#include <string.h>

mu_mark mu_mark_derive(const mu_token *token, const char *job) {
    mu_mark mark;
    mu_token_digest(token, "muster reference ", job, mark.bytes, sizeof mark.bytes);
    return mark;
}

const unsigned char *mu_mark_next(const mu_mark *mark, const muster_message *message,
                                  mu_margins margins, const unsigned char *previous) {
    const unsigned char *body = message->body;
    size_t tail = margins.tail < MUSTER_REFERENCE_SIZE ? MUSTER_REFERENCE_SIZE - 1 : margins.tail;
    size_t end = message->body_size > tail ? message->body_size - tail : 0;
    size_t start = previous ? (size_t)(previous - body) + 1 : margins.head;
    if (start >= end)
        return NULL;
    return memmem(body + start, end - start + sizeof *mark - 1, mark, sizeof *mark);
}

size_t mu_mark_survey(const mu_mark *mark, const muster_message *message, mu_margins *margins) {
    mu_margins widest = {.head = message->body_size};
    size_t count = 0;
    for (const unsigned char *at = NULL; (at = mu_mark_next(mark, message, *margins, at));) {
        size_t offset = (size_t)(at - (const unsigned char *)message->body);
        if (!count++)
            widest.head = offset;
        widest.tail = message->body_size - offset - 1;
    }
    *margins = widest;
    return count;
}
