/* Little-endian integers at any alignment. */
#ifndef MU_WIRE_BYTES_H
#define MU_WIRE_BYTES_H

#include <endian.h>
#include <stdint.h>
#include <string.h>

#define MU_DEFINE_INTEGER(bits)                                                                    \
    static inline void mu_put##bits(unsigned char *at, uint##bits##_t value) {                     \
        value = htole##bits(value);                                                                \
        memcpy(at, &value, sizeof value);                                                          \
    }                                                                                              \
    static inline uint##bits##_t mu_get##bits(const unsigned char *at) {                           \
        uint##bits##_t value;                                                                      \
        memcpy(&value, at, sizeof value);                                                          \
        return le##bits##toh(value);                                                               \
    }

MU_DEFINE_INTEGER(16)
MU_DEFINE_INTEGER(32)
MU_DEFINE_INTEGER(64)

#undef MU_DEFINE_INTEGER

#endif
