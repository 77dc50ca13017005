/* Makes frames that are nearly right, which get much further than random bytes. */
#ifndef TESTS_FUZZ_FORGE_H
#define TESTS_FUZZ_FORGE_H

#include "rpc/wire/descriptor.h"
#include "tests/fuzz/fuzz.h"

enum {
    FORGE_MAX_SIZE = 20000 /* of a body or a tensor; enough to be streamed */
};

/* The functions that forged requests ask for. */
#define FORGE_FUNCTIONS "echo", "serial", "inline", "defer", "place", "missing"

/* A valid message, whose data is static. */
typedef struct forged_message {
    muster_message message;
    muster_tensor tensors[3];
    int64_t shapes[3][2];
} forged_message;

void forge_message(forged_message *forged, fuzz_input *input);

/* One frame or a few, valid until the next call. */
fuzz_input forge_frames(fuzz_input *input);

#endif
