#include "rpc/base/parse.h"

#include <errno.h>
#include <locale.h>
#include <stdlib.h>
#include <string.h>

#include <muster/options.h>

#include "rpc/base/agenda.h"
#include "rpc/base/error.h"

static const char white_space[] = " \t\n\v\f\r";

/* A list of these ends with a NULL suffix. */
typedef struct unit {
    const char *suffix;
    double times, over;
} unit;

mu_text mu_text_trim(const char *string) {
    if (!string)
        return (mu_text){"", 0};
    string += strspn(string, white_space);
    size_t size = strlen(string);
    while (size && strchr(white_space, string[size - 1]))
        size--;
    return (mu_text){string, size};
}

/* Not strcasecmp(), for which "INFO" and "info" differ in a Turkish locale. */
bool mu_text_is(mu_text text, const char *lower_case_word) {
    if (text.size != strlen(lower_case_word))
        return false;
    for (size_t i = 0; i < text.size; i++) {
        char letter = text.start[i];
        if ((letter >= 'A' && letter <= 'Z' ? letter - 'A' + 'a' : letter) != lower_case_word[i])
            return false;
    }
    return true;
}

bool mu_text_copy(char *to, size_t capacity, mu_text text) {
    if (text.size >= capacity)
        return false;
    memcpy(to, text.start, text.size);
    to[text.size] = '\0';
    return true;
}

bool mu_parse_integer(mu_text text, int highest, int *value) {
    int64_t number = 0;
    for (size_t i = 0; i < text.size; i++) {
        int digit = text.start[i] - '0';
        number = number * 10 + digit;
        if (digit < 0 || digit > 9 || number > highest)
            return false;
    }
    *value = (int)number;
    return text.size > 0;
}

/* A decimal number with no sign, and then one of the units. */
static bool parse_quantity(mu_text text, const unit *units, double *value) {
    char string[64];
    if (!mu_text_copy(string, sizeof string, text) || !strspn(string, "0123456789."))
        return false;
    locale_t plain = newlocale(LC_ALL_MASK, "C", (locale_t)0);
    if (!plain)
        return false;
    char *end;
    errno = 0;
    double number = strtod_l(string, &end, plain);
    bool in_range = errno == 0;
    freelocale(plain);
    bool decimal = end > string && end <= string + strspn(string, "0123456789.eE+-");
    if (!in_range || !decimal)
        return false;
    while (units->suffix && !mu_text_is(mu_text_trim(end), units->suffix))
        units++;
    if (!units->suffix)
        return false;
    *value = number * units->times / units->over;
    return true;
}

bool mu_parse_duration(mu_text text, double *seconds) {
    static const unit units[] = {{"", 1, 1},   {"us", 1, 1e6}, {"ms", 1, 1e3}, {"s", 1, 1},
                                 {"m", 60, 1}, {"h", 3600, 1}, {NULL, 0, 0}};
    double value = MUSTER_FOREVER;
    if (!mu_text_is(text, "none") &&
        (!parse_quantity(text, units, &value) || mu_time_from_seconds(value) == MU_NEVER))
        return false;
    *seconds = value;
    return true;
}

bool mu_parse_size(mu_text text, size_t *bytes) {
    static const unit units[] = {{"", 1, 1},          {"b", 1, 1},         {"kib", 1 << 10, 1},
                                 {"mib", 1 << 20, 1}, {"gib", 1 << 30, 1}, {NULL, 0, 0}};
    double value;
    if (!parse_quantity(text, units, &value) || value >= (double)(SIZE_MAX / 2))
        return false;
    *bytes = (size_t)value;
    return (double)*bytes == value;
}

bool mu_parse_keyword(mu_text text, const mu_keyword *keywords, int *value) {
    for (; keywords->word; keywords++) {
        if (mu_text_is(text, keywords->word)) {
            *value = keywords->value;
            return true;
        }
    }
    return false;
}

muster_status muster_parse_duration(const char *text, double *seconds) {
    if (!text || !seconds)
        return mu_fail(MUSTER_INVALID, "muster_parse_duration was given NULL");
    if (!mu_parse_duration(mu_text_trim(text), seconds))
        return mu_fail(MUSTER_INVALID,
                       "\"%.64s\" is not a duration; use " MU_DURATION_FORM ", or none", text);
    return MUSTER_OK;
}
