#include "tests/compatibility/specimen.h"

#include <stdio.h>

void print_bytes(const void *bytes, size_t size) {
    for (size_t i = 0; i < size; i++)
        printf("%s%02x", i && i % 8 == 0 ? " " : "", ((const unsigned char *)bytes)[i]);
}

void specimen(const char *name, const void *bytes, size_t size) {
    printf("%s = ", name);
    print_bytes(bytes, size);
    putchar('\n');
}
