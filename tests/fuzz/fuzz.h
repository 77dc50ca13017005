/* What every fuzz target needs: choices drawn from the input, and checks that end the run.
 *
 * An input that has run out gives zeros. Small and familiar values are the likeliest, so that ids
 * and names meet each other, and any other value can be spelled out. */
#ifndef TESTS_FUZZ_FUZZ_H
#define TESTS_FUZZ_FUZZ_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "rpc/base/error.h"
#include "rpc/base/list.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

#define REQUIRE(condition) ((condition) ? (void)0 : fuzz_fail(#condition, __FILE__, __LINE__))
_Noreturn void fuzz_fail(const char *condition, const char *file, int line);

/* A failure has a known status and says something. */
void fuzz_check_failure(muster_status status, const char *text);

/* Reads every byte, for the sanitizer to judge. */
void fuzz_touch(const void *bytes, size_t size);

typedef struct fuzz_input {
    const uint8_t *bytes;
    size_t size;
} fuzz_input;

typedef char fuzz_text[1200]; /* longer than any name or key may be */

#define FUZZ_PICK(input, array) (array)[fuzz_below(input, mu_countof(array))]

/* Takes up to `size` bytes as they are; or as many as the next byte says. */
fuzz_input fuzz_take(fuzz_input *input, size_t size);
fuzz_input fuzz_piece(fuzz_input *input);

uint8_t fuzz_byte(fuzz_input *input);
unsigned fuzz_below(fuzz_input *input, size_t limit);
bool fuzz_rarely(fuzz_input *input);
uint64_t fuzz_number(fuzz_input *input);

/* Returns `text`. */
char *fuzz_word(fuzz_input *input, fuzz_text text);

/* Now and then, changes one byte. */
void fuzz_damage(fuzz_input *input, unsigned char *bytes, size_t size);

#endif
