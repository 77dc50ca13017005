#include "tests/fuzz/fuzz.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

_Noreturn void fuzz_fail(const char *condition, const char *file, int line) {
    fprintf(stderr, "%s:%d: does not hold: %s\n", file, line, condition);
    abort();
}

void fuzz_check_failure(muster_status status, const char *text) {
    REQUIRE(status != MUSTER_OK && mu_status_from_wire(status) == status);
    REQUIRE(*text && strlen(text) < MU_ERROR_SIZE);
}

void fuzz_touch(const void *bytes, size_t size) {
    static void *(*volatile copy)(void *, const void *, size_t) = memcpy;
    static char sink[4096];
    for (size_t at = 0; at < size; at += sizeof sink)
        copy(sink, (const char *)bytes + at, size - at < sizeof sink ? size - at : sizeof sink);
}

fuzz_input fuzz_take(fuzz_input *input, size_t size) {
    fuzz_input taken = {input->bytes, size < input->size ? size : input->size};
    input->bytes += taken.size;
    input->size -= taken.size;
    return taken;
}

fuzz_input fuzz_piece(fuzz_input *input) {
    return fuzz_take(input, fuzz_byte(input));
}

uint8_t fuzz_byte(fuzz_input *input) {
    return input->size ? *fuzz_take(input, 1).bytes : 0;
}

unsigned fuzz_below(fuzz_input *input, size_t limit) {
    return fuzz_byte(input) % limit;
}

bool fuzz_rarely(fuzz_input *input) {
    return fuzz_byte(input) >> 4 == 0xe;
}

uint64_t fuzz_number(fuzz_input *input) {
    uint8_t choice = fuzz_byte(input);
    if (choice < 0xd0)
        return choice % 5;
    if (choice < 0xe0)
        return fuzz_byte(input);
    if (choice < 0xf0) {
        uint64_t power = (uint64_t)1 << fuzz_below(input, 64);
        return power - 1 + choice % 3;
    }
    uint64_t number = UINT64_MAX;
    fuzz_input raw = fuzz_take(input, choice % 9);
    memcpy(&number, raw.bytes, raw.size);
    return number;
}

char *fuzz_word(fuzz_input *input, fuzz_text text) {
    static const char *const words[] = {"",   "a", "b",       "self",
                                        "ab", "1", "worker1", "9223372036854775807"};
    static const size_t long_sizes[] = {127, 128, 399, 400, 1024, 1025};
    uint8_t choice = fuzz_byte(input);
    if (choice < 0xe0) {
        snprintf(text, sizeof(fuzz_text), "%s", words[choice % mu_countof(words)]);
    } else if (choice < 0xf0) {
        fuzz_input raw = fuzz_piece(input);
        *(char *)mempcpy(text, raw.bytes, raw.size) = '\0';
    } else {
        size_t size = long_sizes[choice % mu_countof(long_sizes)];
        memset(text, 'x', size);
        text[size] = '\0';
    }
    return text;
}

void fuzz_damage(fuzz_input *input, unsigned char *bytes, size_t size) {
    if (!size || !fuzz_rarely(input))
        return;
    size_t at = fuzz_below(input, size);
    bytes[at] = fuzz_byte(input);
}
