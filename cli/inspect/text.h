/* Text from a job, which may hold any bytes, made fit for a terminal, for JSON and for Graphviz. */
#ifndef MU_CLI_INSPECT_TEXT_H
#define MU_CLI_INSPECT_TEXT_H

#include <stdbool.h>
#include <stdio.h>

#include <cJSON.h>

#include "cli/allocate.h"
#include "cli/text.h"

/* As printf() and mu_complain(), with all but the format's own last newline escaped. */
void mu_text_print(const char *format, ...) __attribute__((format(printf, 1, 2)));
int mu_text_complain(int status, const char *format, ...) __attribute__((format(printf, 2, 3)));

/* Whether it is UTF-8 with no zero byte. */
bool mu_text_is_valid(const char *text, size_t size);

/* Adds a string, or null for NULL. Bytes that are not UTF-8 become U+FFFD. */
void mu_json_add_text(cJSON *object, const char *key, const char *text);
cJSON *mu_json_append_object(cJSON *array);

/* Prints it as one line, and frees it. */
void mu_json_print(cJSON *json);

#endif
