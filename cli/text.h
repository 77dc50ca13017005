/* Text as every subcommand reads and writes it: UTF-8, names, and the end of standard output. */
#ifndef MU_CLI_TEXT_H
#define MU_CLI_TEXT_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* The length of the UTF-8 character at `text`, or 0 if there is none. `size` is at least 1. */
size_t mu_text_decode(const char *text, size_t size, uint32_t *point);

/* The library's rule for names: 1 to `limit` bytes of UTF-8, with no spaces or controls. */
bool mu_text_is_name(const char *text, size_t limit);

/* Controls, and what turns the rest of a line around. */
bool mu_text_steers_terminal(uint32_t point);

/* A copy, to be freed, in which each byte that a terminal would not simply show is spelled \xNN.
 * With `keep_layout`, newlines and tabs stay. */
char *mu_text_escape(const char *text, size_t size, bool keep_layout);

/* Flushes standard output. Returns `status`, unless that fails. */
int mu_text_finish(int status);

#endif
