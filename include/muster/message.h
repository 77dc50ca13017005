/* What calls and replies carry: a body of bytes, plus tensors. */
#ifndef MUSTER_MESSAGE_H
#define MUSTER_MESSAGE_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include <muster/export.h>

#define MUSTER_MAX_TENSORS 65535
#define MUSTER_MAX_DIMENSIONS 64

/* DLPack's type code, bits and lanes in one number. */
typedef uint32_t muster_dtype;

#define MUSTER_DTYPE(code, bits, lanes) ((muster_dtype)((code) | (bits) << 8 | (lanes) << 16))
#define MUSTER_DTYPE_CODE(dtype) ((dtype)&0xff)
#define MUSTER_DTYPE_BITS(dtype) ((dtype) >> 8 & 0xff)
#define MUSTER_DTYPE_LANES(dtype) ((dtype) >> 16)

#define MUSTER_BYTES ((muster_dtype)0) /* untyped */
#define MUSTER_INT8 MUSTER_DTYPE(0, 8, 1)
#define MUSTER_INT16 MUSTER_DTYPE(0, 16, 1)
#define MUSTER_INT32 MUSTER_DTYPE(0, 32, 1)
#define MUSTER_INT64 MUSTER_DTYPE(0, 64, 1)
#define MUSTER_UINT8 MUSTER_DTYPE(1, 8, 1)
#define MUSTER_FLOAT16 MUSTER_DTYPE(2, 16, 1)
#define MUSTER_FLOAT32 MUSTER_DTYPE(2, 32, 1)
#define MUSTER_FLOAT64 MUSTER_DTYPE(2, 64, 1)
#define MUSTER_BFLOAT16 MUSTER_DTYPE(4, 16, 1)
#define MUSTER_BOOL MUSTER_DTYPE(6, 8, 1)

/* DLPack's device code. Tensors in a device's own memory are refused. */
#define MUSTER_DEVICE_CPU 1

/* Contiguous, row-major data. */
typedef struct muster_tensor {
    void *data;           /* only read when sending */
    size_t size;          /* in bytes; must agree with dtype and shape where they are given */
    const int64_t *shape; /* `dimensions` extents */
    int dimensions;
    muster_dtype dtype;
    int device; /* 0 means MUSTER_DEVICE_CPU */
    uint64_t reserved[3];
} muster_tensor;

typedef void (*muster_release_callback)(void *context);

/* NULL stands for the empty message.
 *
 * A sent message is either copied or lent. By default the memory is yours again when the function
 * that took it returns: a blocking call sends straight from it, and the others copy it. With `lend`
 * or `release` nothing large is copied, and the body and tensor data must stay unchanged until
 * `release` runs or the call completes, whichever you see first. muster_call() runs `release`
 * itself before it returns, whatever it returns. The struct itself, its tensor array and the shapes
 * are never kept.
 *
 * In a received message the body is followed by a NUL that is not counted, tensor data is writable
 * and aligned to 64 bytes, and both are the library's unless you named a destination. */
typedef struct muster_message {
    const void *body;
    size_t body_size;
    const muster_tensor *tensors;
    size_t tensor_count;
    bool lend;
    muster_release_callback release; /* runs once, under the rules for inline handlers, unless the
                                      * function that took the message refused it */
    void *release_context;
    uint64_t reserved[3];
} muster_message;

#endif
