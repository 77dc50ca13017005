/* A TCP relay on 127.0.0.1 that keeps all that passes, on a thread of its own. */
#ifndef TESTS_TLS_RELAY_H
#define TESTS_TLS_RELAY_H

#include <stdbool.h>
#include <stddef.h>

typedef struct relay relay;

typedef struct relay_record {
    size_t size;
    bool holds_marker;
} relay_record;

relay *relay_start(int target_port);
int relay_port(const relay *self);

/* Frees the relay, and says what it saw. */
relay_record relay_finish(relay *self, const char *marker);

#endif
