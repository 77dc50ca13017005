/* The handshake, given an honest transcript that has been tampered with. It accepts exactly what a
 * holder of the token said, and judges the same however the bytes are split. */
#include <string.h>

#include "tests/fuzz/network.h"

typedef struct verdict {
    mu_handshake_step step;
    size_t consumed;
} verdict;

static verdict judge(mu_handshake *handshake, fuzz_input stream, size_t piece_size) {
    verdict result = {MU_HANDSHAKE_MORE, 0};
    while (stream.size && result.step < MU_HANDSHAKE_INTRODUCED) {
        size_t size = piece_size < stream.size ? piece_size : stream.size;
        size_t consumed;
        mu_error error;
        result.step = mu_handshake_feed(handshake, stream.bytes, size, &consumed, &error);
        REQUIRE(consumed <= size && (consumed == size || result.step != MU_HANDSHAKE_MORE));
        REQUIRE(result.step != MU_HANDSHAKE_GREETED || handshake->role == MU_DIALLER);
        if (result.step == MU_HANDSHAKE_FAILED) {
            REQUIRE(error.status == MUSTER_DENIED || error.status == MUSTER_PROTOCOL);
            fuzz_check_failure(error.status, error.text);
        }
        result.consumed += fuzz_take(&stream, consumed).size;
    }
    return result;
}

static size_t write_transcript(const mu_handshake *listener, mu_purpose purpose,
                               const mu_token *token, fuzz_input payload, unsigned char *output) {
    mu_handshake speaker;
    mu_handshake_init(&speaker, purpose, listener->role == MU_DIALLER ? MU_ACCEPTOR : MU_DIALLER,
                      token, (unsigned char[MU_NONCE_SIZE]){2});
    judge(&speaker, (fuzz_input){listener->greeting, MU_GREETING_SIZE}, MU_GREETING_SIZE);
    memcpy(output, speaker.greeting, MU_GREETING_SIZE);
    return MU_GREETING_SIZE +
           mu_handshake_introduce(&speaker, payload.bytes, payload.size, output + MU_GREETING_SIZE);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    static const mu_token tokens[] = {{.enabled = true, .key = "one", .source = MU_TOKEN_VARIABLE},
                                      {.enabled = true, .key = "another", .source = "a file"},
                                      {.enabled = false}};
    fuzz_input input = {data, size};
    mu_purpose purpose = fuzz_below(&input, 2) ? MU_FOR_STORE : MU_FOR_PIPE;
    mu_role role = fuzz_below(&input, 2) ? MU_DIALLER : MU_ACCEPTOR;
    const mu_token *ours = &FUZZ_PICK(&input, tokens), *theirs = &FUZZ_PICK(&input, tokens);
    size_t piece_size = 1 + fuzz_byte(&input);
    fuzz_input payload = fuzz_take(&input, fuzz_number(&input) % (MU_MAX_PAYLOAD + 1));

    mu_handshake whole, split;
    mu_handshake_init(&whole, purpose, role, ours, (unsigned char[MU_NONCE_SIZE]){1});
    split = whole;
    unsigned char honest[2 * (MU_GREETING_SIZE + MU_MAX_INTRODUCTION)] = {0};
    unsigned char heard[sizeof honest];
    size_t honest_size = write_transcript(&whole, purpose, theirs, payload, honest);
    memcpy(heard, honest, sizeof heard);
    fuzz_input stream = {heard, sizeof heard};
    if (fuzz_rarely(&input))
        stream.size = fuzz_byte(&input);
    while (input.size) {
        size_t at = fuzz_byte(&input);
        fuzz_input patch = fuzz_piece(&input);
        memcpy(heard + at, patch.bytes, patch.size);
    }

    verdict at_once = judge(&whole, stream, stream.size);
    verdict in_pieces = judge(&split, stream, piece_size);
    bool genuine =
        ours == theirs && stream.size >= honest_size && memcmp(heard, honest, honest_size) == 0;
    REQUIRE(at_once.step == in_pieces.step);
    REQUIRE((at_once.step == MU_HANDSHAKE_INTRODUCED) == genuine);
    if (genuine) {
        REQUIRE(at_once.consumed == honest_size && in_pieces.consumed == honest_size);
        REQUIRE(split.payload_size == payload.size);
        REQUIRE(memcmp(split.payload, payload.bytes, payload.size) == 0);
    }
    return 0;
}
