#include "text.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "allocate.h"
#include "command.h"

size_t mu_text_decode(const char *text, size_t size, uint32_t *point) {
    static const uint32_t lowest[] = {0, 0, 0x80, 0x800, 0x10000};
    unsigned char lead = (unsigned char)*text;
    size_t length = lead < 0x80 ? 1 : lead < 0xc0 ? 0 : lead < 0xe0 ? 2 : lead < 0xf0 ? 3 : 4;
    if (!length || length > size || lead > 0xf4)
        return 0;
    *point = length == 1 ? lead : lead & (0x7fU >> length);
    for (size_t i = 1; i < length; i++) {
        if ((text[i] & 0xc0) != 0x80)
            return 0;
        *point = *point << 6 | (text[i] & 0x3f);
    }
    bool is_character = *point <= 0x10ffff && (*point < 0xd800 || *point > 0xdfff);
    return is_character && *point >= lowest[length] ? length : 0;
}

bool mu_text_is_name(const char *text, size_t limit) {
    size_t size = strlen(text);
    for (size_t i = 0, length; i < size; i += length) {
        uint32_t point;
        length = mu_text_decode(text + i, size - i, &point);
        if (!length || point <= ' ' || (point >= 0x7f && point <= 0xa0))
            return false;
    }
    return size && size <= limit;
}

bool mu_text_steers_terminal(uint32_t point) {
    return point < 0x20 || (point >= 0x7f && point < 0xa0) ||
           (point >= 0x2028 && point <= 0x202e) || (point >= 0x2066 && point <= 0x2069);
}

char *mu_text_escape(const char *text, size_t size, bool keep_layout) {
    char *escaped = mu_or_exit(malloc(4 * size + 1));
    char *end = escaped;
    for (size_t i = 0, length; i < size; i += length ? length : 1) {
        uint32_t point = 0;
        length = mu_text_decode(text + i, size - i, &point);
        if (mu_text_steers_terminal(point) && !(keep_layout && (point == '\n' || point == '\t')))
            length = 0;
        end = length ? mempcpy(end, text + i, length)
                     : end + snprintf(end, 5, "\\x%02x", (unsigned char)text[i]);
    }
    *end = '\0';
    return escaped;
}

int mu_text_finish(int status) {
    if (fflush(stdout) == 0 && !ferror(stdout))
        return status;
    return mu_complain(EXIT_FAILURE, "cannot write the output: %s", strerror(errno));
}
