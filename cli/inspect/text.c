#include "cli/inspect/text.h"

#include <stdarg.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>

#include "cli/command.h"

#define REPLACEMENT "\xef\xbf\xbd"

__attribute__((format(printf, 1, 0))) static char *format_line(const char *format,
                                                               va_list arguments) {
    char *text;
    int size = vasprintf(&text, format, arguments);
    mu_or_exit(size < 0 ? NULL : text);
    char *escaped =
        mu_text_escape(text, (size_t)size - (format[strlen(format) - 1] == '\n'), false);
    free(text);
    return escaped;
}

void mu_text_print(const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    char *line = format_line(format, arguments);
    va_end(arguments);
    printf("%s%s", line, format[strlen(format) - 1] == '\n' ? "\n" : "");
    free(line);
}

int mu_text_complain(int status, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    char *line = format_line(format, arguments);
    va_end(arguments);
    mu_complain(status, "%s", line);
    free(line);
    return status;
}

bool mu_text_is_valid(const char *text, size_t size) {
    uint32_t point;
    for (size_t i = 0, length; i < size; i += length)
        if (!(length = mu_text_decode(text + i, size - i, &point)) || !point)
            return false;
    return true;
}

void mu_json_add_text(cJSON *object, const char *key, const char *text) {
    if (!text) {
        mu_or_exit(cJSON_AddNullToObject(object, key));
        return;
    }
    size_t size = strlen(text);
    char *valid = mu_or_exit(malloc(strlen(REPLACEMENT) * size + 1));
    char *end = valid;
    for (size_t i = 0, length; i < size; i += length ? length : 1) {
        uint32_t point;
        length = mu_text_decode(text + i, size - i, &point);
        end = length ? mempcpy(end, text + i, length) : stpcpy(end, REPLACEMENT);
    }
    *end = '\0';
    mu_or_exit(cJSON_AddStringToObject(object, key, valid));
    free(valid);
}

cJSON *mu_json_append_object(cJSON *array) {
    cJSON *object = mu_or_exit(cJSON_CreateObject());
    cJSON_AddItemToArray(array, object);
    return object;
}

/* cJSON escapes only the controls that JSON forbids. */
void mu_json_print(cJSON *json) {
    char *text = mu_or_exit(cJSON_PrintUnformatted(json));
    for (size_t i = 0, size = strlen(text), length; i < size; i += length ? length : 1) {
        uint32_t point = 0;
        length = mu_text_decode(text + i, size - i, &point);
        if (mu_text_steers_terminal(point))
            printf("\\u%04x", (unsigned)point);
        else
            fwrite(text + i, 1, length, stdout);
    }
    putchar('\n');
    cJSON_free(text);
    cJSON_Delete(json);
}
