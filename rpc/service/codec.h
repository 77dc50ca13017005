/* Packing and unpacking users' protobuf messages. It keeps no state, so any thread may.
 *
 * protobuf-c trusts its input: it recurses as deep as a message nests, and spends some 90 bytes on
 * an unknown field of two. Given a singular message twice, it drops the first one's proto3 scalars,
 * or fails if the type has a oneof. So the bytes are walked first, and may never reach it. */
#ifndef MU_SERVICE_CODEC_H
#define MU_SERVICE_CODEC_H

#include <protobuf-c/protobuf-c.h>

#include <muster/message.h>

#include "rpc/base/error.h"

enum {
    MU_CODEC_MAX_DEPTH = 100, /* counting the outermost message */
    MU_CODEC_MAX_UNKNOWN = 65536,
    MU_CODEC_ROOM = 32 << 20, /* in the allowance of any message from outside the job */
};

/* NULL with MUSTER_INVALID, MUSTER_TOO_LARGE or MUSTER_NO_MEMORY. The message does not point into
 * `bytes`. */
void *mu_codec_unpack(const ProtobufCMessageDescriptor *type, const void *bytes, size_t size,
                      mu_error *error);

/* The same, taking the memory that it uses from `allowance`. A message of many tiny fields unpacks
 * to dozens of times its size, so this is for those from outside the job. */
void *mu_codec_unpack_within(const ProtobufCMessageDescriptor *type, const void *bytes, size_t size,
                             size_t *allowance, mu_error *error);

/* NULL is ignored. */
void mu_codec_free(void *unpacked);

/* It must not be moved. A large body is lent through `message.release`: whoever has not handed the
 * message over calls mu_codec_discard(). */
typedef struct mu_packed {
    muster_message message;
    uint8_t small[1024];
} mu_packed;

/* Refuses what is not a complete message of this type. */
muster_status mu_codec_pack(const ProtobufCMessageDescriptor *type, const ProtobufCMessage *message,
                            mu_packed *packed, mu_error *error);
void mu_codec_discard(mu_packed *packed);

#endif
