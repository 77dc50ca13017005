#include "rpc/base/name.h"

#include <ctype.h>
#include <stdio.h>
#include <string.h>

/* The length of the printable UTF-8 character at `text`, or 0 if there is none. */
static size_t character_length(const unsigned char *text) {
    if (text[0] < 0x80)
        return text[0] > ' ' && text[0] != 0x7f;
    if (text[0] < 0xc2 || text[0] > 0xf4)
        return 0;
    size_t length = text[0] < 0xe0 ? 2 : text[0] < 0xf0 ? 3 : 4;
    uint32_t point = text[0] & (0xffU >> (length + 1));
    for (size_t i = 1; i < length; i++) {
        if ((text[i] & 0xc0) != 0x80)
            return 0;
        point = point << 6 | (text[i] & 0x3f);
    }
    static const uint32_t lowest[] = {0, 0, 0xa1, 0x800, 0x10000};
    bool surrogate = point >= 0xd800 && point <= 0xdfff;
    return point >= lowest[length] && point <= 0x10ffff && !surrogate ? length : 0;
}

static int printable_prefix(const char *name) {
    size_t size = 0;
    for (size_t length = 1; length && size < MUSTER_MAX_NAME; size += length)
        length = name[size] == ' ' ? 1 : character_length((const unsigned char *)name + size);
    return (int)size;
}

muster_status mu_name_check(const char *kind, const char *name, mu_error *error) {
    static const char form[] = "use 1 to 127 bytes of UTF-8 with no spaces or control characters";
    if (!name || !*name)
        return mu_error_set(error, MUSTER_INVALID, "the %s name is empty; %s", kind, form);
    size_t size = 0;
    for (size_t length; name[size] && size <= MUSTER_MAX_NAME; size += length) {
        length = character_length((const unsigned char *)name + size);
        if (name[size] == ' ')
            return mu_error_set(error, MUSTER_INVALID, "the %s name \"%.*s\" has a space; %s", kind,
                                printable_prefix(name), name, form);
        if (!length)
            return mu_error_set(error, MUSTER_INVALID,
                                "the %s name has an unprintable byte after \"%.*s\"; %s", kind,
                                (int)size, name, form);
    }
    if (size > MUSTER_MAX_NAME)
        return mu_error_set(error, MUSTER_INVALID, "the %s name is too long, at %zu bytes; %s",
                            kind, strlen(name), form);
    return MUSTER_OK;
}

size_t mu_name_measure(const char *kind, const char *name, mu_error *error) {
    size_t size = 0;
    while (name && name[size] > ' ' && name[size] < 0x7f)
        size++;
    if (size && !name[size] && size <= MUSTER_MAX_NAME)
        return size;
    return mu_name_check(kind, name, error) == MUSTER_OK && name ? strlen(name) : 0;
}

bool mu_name_is_reserved(const char *name, size_t size) {
    size_t prefix = strlen(MU_RESERVED_PREFIX);
    return size >= prefix && memcmp(name, MU_RESERVED_PREFIX, prefix) == 0;
}

void mu_name_copy(mu_name to, const char *from) {
    size_t size = strnlen(from, MUSTER_MAX_NAME);
    memcpy(to, from, size);
    to[size] = '\0';
}

static size_t smaller(size_t a, size_t b) {
    return a < b ? a : b;
}

/* Levenshtein's, blind to case. */
static size_t edit_distance(const char *a, const char *b) {
    size_t width = strnlen(b, MUSTER_MAX_NAME);
    size_t row[MUSTER_MAX_NAME + 1];
    for (size_t j = 0; j <= width; j++)
        row[j] = j;
    for (; *a; a++) {
        size_t diagonal = row[0]++;
        for (size_t j = 1; j <= width; j++) {
            bool differ = tolower((unsigned char)*a) != tolower((unsigned char)b[j - 1]);
            size_t best = smaller(diagonal + differ, smaller(row[j], row[j - 1]) + 1);
            diagonal = row[j];
            row[j] = best;
        }
    }
    return row[width];
}

void mu_suggestion_offer(mu_suggestion *suggestion, const char *candidate) {
    size_t distance = edit_distance(suggestion->wanted, candidate);
    if (distance > (strlen(suggestion->wanted) < 4 ? 1U : 2U))
        return;
    if (!suggestion->best || distance < suggestion->distance ||
        (distance == suggestion->distance && strcmp(candidate, suggestion->best) < 0)) {
        suggestion->best = candidate;
        suggestion->distance = distance;
    }
}
