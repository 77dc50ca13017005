/* A growing run of bytes. Zero is empty, and holds no memory. */
#ifndef MU_CLI_RUN_BYTES_H
#define MU_CLI_RUN_BYTES_H

#include <stdbool.h>
#include <stdlib.h>
#include <string.h>

typedef struct mu_bytes {
    char *data;
    size_t size, capacity;
} mu_bytes;

/* Returns false without memory, and changes nothing then. */
static inline bool mu_bytes_append(mu_bytes *bytes, const char *data, size_t size) {
    if (!size)
        return true;
    if (size > bytes->capacity - bytes->size) {
        size_t capacity = 2 * bytes->size + size;
        char *grown = realloc(bytes->data, capacity);
        if (!grown)
            return false;
        bytes->data = grown;
        bytes->capacity = capacity;
    }
    memcpy(bytes->data + bytes->size, data, size);
    bytes->size += size;
    return true;
}

static inline void mu_bytes_release(mu_bytes *bytes) {
    free(bytes->data);
    *bytes = (mu_bytes){0};
}

#endif
