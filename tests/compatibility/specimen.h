/* Prints the facts of a record, one to a line: `name = value`. For one thread at a time. */
#ifndef TESTS_COMPATIBILITY_SPECIMEN_H
#define TESTS_COMPATIBILITY_SPECIMEN_H

#include <stddef.h>

/* In hexadecimal, with a space after every eighth byte. */
void print_bytes(const void *bytes, size_t size);

void specimen(const char *name, const void *bytes, size_t size);

#endif
