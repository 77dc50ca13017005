/* The walk that guards protobuf-c. The first byte says how deep the rest is buried, so that short
 * inputs reach the limit. Whatever passes is within it, and packs to bytes that pass again. */
#include <stdlib.h>
#include <string.h>

#include "rpc/service/codec.h"
#include "test/tree.pb-c.h"
#include "tests/fuzz/fuzz.h"

typedef Test__Shapes__Tree tree;

enum {
    WRAPPER_SIZE = 4,
    MAX_SIZE = 1 << 20,
};

static void check_depth(const tree *node, int depth) {
    if (!node)
        return;
    bool holds_more =
        node->n_grafts || node->fallen || node->tip_case == TEST__SHAPES__TREE__TIP_LEAF;
    REQUIRE(depth + holds_more <= MU_CODEC_MAX_DEPTH);
    check_depth(node->trunk, depth + 1);
    if (node->tip_case == TEST__SHAPES__TREE__TIP_SHOOT)
        check_depth(node->shoot, depth + 1);
    for (size_t i = 0; i < node->n_branches; i++)
        check_depth(node->branches[i], depth + 1);
    for (size_t i = 0; i < node->n_grafts; i++)
        check_depth(node->grafts[i]->value, depth + 2);
}

static void check_repacking(const tree *unpacked) {
    const ProtobufCMessageDescriptor *type = unpacked->base.descriptor;
    mu_packed packed;
    mu_error error;
    REQUIRE(mu_codec_pack(type, &unpacked->base, &packed, &error) == MUSTER_OK);
    tree *again = mu_codec_unpack(type, packed.message.body, packed.message.body_size, &error);
    REQUIRE(again && test__shapes__tree__get_packed_size(again) == packed.message.body_size);
    mu_codec_free(again);
    mu_codec_discard(&packed);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    fuzz_input input = {data, size};
    size_t wrappers = fuzz_below(&input, MU_CODEC_MAX_DEPTH + 4);
    if (!input.size || input.size > MAX_SIZE)
        return 0;
    size = wrappers * WRAPPER_SIZE + input.size;
    uint8_t *bytes = malloc(size);
    REQUIRE(bytes);
    uint8_t *at = bytes;
    for (size_t left = size; left > input.size;) {
        left -= WRAPPER_SIZE;
        at =
            mempcpy(at, (uint8_t[]){0x0a, left | 0x80, left >> 7 | 0x80, left >> 14}, WRAPPER_SIZE);
    }
    memcpy(at, input.bytes, input.size);

    mu_error error;
    tree *unpacked = mu_codec_unpack(&test__shapes__tree__descriptor, bytes, size, &error);
    free(bytes);
    if (unpacked) {
        check_depth(unpacked, 1);
        check_repacking(unpacked);
    } else {
        fuzz_check_failure(error.status, error.text);
    }
    mu_codec_free(unpacked);
    return 0;
}
