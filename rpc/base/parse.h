/* Numbers, durations, sizes and keywords as people write them, whatever the locale. Each parser
 * ignores the case of letters, and says whether the text was good. */
#ifndef MU_BASE_PARSE_H
#define MU_BASE_PARSE_H

#include <stdbool.h>
#include <stddef.h>

#define MU_DURATION_FORM "seconds such as 30, or a unit as in 50us, 500ms, 1.5s, 2m or 1h"
#define MU_SIZE_FORM "bytes such as 65536, or a unit as in 64KiB, 16MiB or 2GiB"

/* Part of a string, so not terminated. */
typedef struct mu_text {
    const char *start;
    size_t size;
} mu_text;

/* A list of these ends with a NULL word. */
typedef struct mu_keyword {
    const char *word;
    int value;
} mu_keyword;

/* NULL gives an empty text. */
mu_text mu_text_trim(const char *string);
bool mu_text_is(mu_text text, const char *lower_case_word);

/* Copies and terminates, or returns false if `capacity` is too small. */
bool mu_text_copy(char *to, size_t capacity, mu_text text);

/* Digits alone, for a value from 0 to `highest`. */
bool mu_parse_integer(mu_text text, int highest, int *value);

/* Zero is accepted, and "none" is MUSTER_FOREVER. */
bool mu_parse_duration(mu_text text, double *seconds);
bool mu_parse_size(mu_text text, size_t *bytes);
bool mu_parse_keyword(mu_text text, const mu_keyword *keywords, int *value);

#endif
