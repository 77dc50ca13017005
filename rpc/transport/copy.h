/* Copies of more than a few lines between a message and memory that another core has just used, or
 * is about to. Any thread may call them. `bulk` says that the message is too large for the caches.
 */
#ifndef MU_TRANSPORT_COPY_H
#define MU_TRANSPORT_COPY_H

#include <stdbool.h>
#include <stddef.h>

enum {
    MU_COPY_SHORT = 2048 /* up to this, nothing beats memcpy() */
};

void mu_copy_from_message(unsigned char *to, const unsigned char *from, size_t size, bool bulk);
void mu_copy_to_message(unsigned char *to, const unsigned char *from, size_t size, bool bulk);

#endif
