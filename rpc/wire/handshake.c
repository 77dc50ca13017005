/* Makes and checks the handshake's bytes; docs/transports.md draws them. A handshake belongs to its
 * connection, and so to one thread at a time. */
#include "rpc/wire/handshake.h"

#include <sodium.h>

#include "rpc/wire/bytes.h"

/* Offsets in a greeting. Magic and version keep their places in every release. */
enum {
    AT_VERSION = 6,
    AT_PURPOSE = 8,
    AT_ROLE = 9,
    AT_AUTH = 10,
    AT_NONCE = 12,
    AT_ENDING = AT_NONCE + MU_NONCE_SIZE,
};

enum {
    LENGTH_SIZE = 4,
    PROOF_SIZE = crypto_auth_hmacsha256_BYTES,
    AT_PAYLOAD = MU_GREETING_SIZE + LENGTH_SIZE, /* in the input */
};

#define MAGIC "MUSTER"
#define REJECTION UINT32_MAX /* in place of a length */

/* An HTTP server that was dialled by mistake answers a blank line, where it would wait for more. */
#define ENDING "\r\n\r\n"

_Static_assert(AT_ENDING + sizeof ENDING - 1 == MU_GREETING_SIZE, "the fields fill a greeting");
_Static_assert(LENGTH_SIZE + PROOF_SIZE == MU_INTRODUCTION_OVERHEAD, "a length and an HMAC");

void mu_handshake_init(mu_handshake *handshake, mu_purpose purpose, mu_role role,
                       const mu_token *token, const unsigned char nonce[MU_NONCE_SIZE]) {
    *handshake = (mu_handshake){.token = token, .role = role, .greeting = MAGIC};
    unsigned char *greeting = handshake->greeting;
    mu_put16(greeting + AT_VERSION, MU_WIRE_VERSION);
    greeting[AT_PURPOSE] = (unsigned char)purpose;
    greeting[AT_ROLE] = (unsigned char)role;
    greeting[AT_AUTH] = token->enabled;
    memcpy(greeting + AT_NONCE, nonce, MU_NONCE_SIZE);
    memcpy(greeting + AT_ENDING, ENDING, sizeof ENDING - 1);
}

static mu_role other_role(const mu_handshake *handshake) {
    return handshake->role == MU_DIALLER ? MU_ACCEPTOR : MU_DIALLER;
}

/* The nonces tie a proof to this connection, and the speaker's role to one direction of it. */
static void prove(const mu_handshake *handshake, mu_role speaker, const void *payload, size_t size,
                  unsigned char proof[PROOF_SIZE]) {
    const unsigned char *greetings[2];
    greetings[handshake->role] = handshake->greeting;
    greetings[other_role(handshake)] = handshake->input;
    unsigned char role = (unsigned char)speaker;

    crypto_auth_hmacsha256_state state;
    crypto_auth_hmacsha256_init(&state, handshake->token->key, MU_TOKEN_KEY_SIZE);
    crypto_auth_hmacsha256_update(&state, &role, 1);
    crypto_auth_hmacsha256_update(&state, greetings[MU_DIALLER], MU_GREETING_SIZE);
    crypto_auth_hmacsha256_update(&state, greetings[MU_ACCEPTOR], MU_GREETING_SIZE);
    crypto_auth_hmacsha256_update(&state, payload, size);
    crypto_auth_hmacsha256_final(&state, proof);
}

size_t mu_handshake_introduce(const mu_handshake *handshake, const void *payload, size_t size,
                              unsigned char output[MU_MAX_INTRODUCTION]) {
    unsigned char *body = output + LENGTH_SIZE;
    if (size)
        memmove(body, payload, size);
    mu_put32(output, (uint32_t)size);
    prove(handshake, handshake->role, body, size, body + size);
    return MU_INTRODUCTION_OVERHEAD + size;
}

size_t mu_handshake_reject(unsigned char output[MU_MAX_INTRODUCTION]) {
    mu_put32(output, REJECTION);
    return LENGTH_SIZE;
}

static muster_status refuse_stranger(mu_handshake *handshake, const char *clue, mu_error *error) {
    handshake->met_stranger = true;
    bool dialled = handshake->role == MU_DIALLER;
    bool store = handshake->greeting[AT_PURPOSE] == MU_FOR_STORE;
    const char *expected = !store ? "worker" : dialled ? "store" : "store client";
    return mu_error_set(error, MUSTER_PROTOCOL, "what %s is no Muster %s%s",
                        dialled ? "answers" : "connected", expected, clue);
}

static muster_status refuse_token(mu_handshake *handshake, mu_error *error) {
    const mu_token *token = handshake->token;
    if (!token->enabled)
        return refuse_stranger(handshake, "", error);
    if (strcmp(token->source, MU_TOKEN_VARIABLE) == 0)
        return mu_error_set(error, MUSTER_DENIED,
                            "the other end holds a different token; set MUSTER_TOKEN to the same "
                            "value for every process of the job");
    return mu_error_set(error, MUSTER_DENIED,
                        "the other end holds a different token; copy %s from the store's host to "
                        "every other host, or set MUSTER_TOKEN to the same value for every process "
                        "of the job",
                        token->source);
}

static muster_status refuse_auth(const mu_handshake *handshake, mu_error *error) {
    bool enabled = handshake->token->enabled;
    return mu_error_set(error, MUSTER_DENIED,
                        "authentication is %s here but %s at the other end; unset MUSTER_AUTH %s "
                        "and share a token, or set MUSTER_AUTH=off for every process of the job",
                        enabled ? "on" : "off", enabled ? "off" : "on", enabled ? "there" : "here");
}

/* Judges as much of the other end's greeting as has come. */
static muster_status check_greeting(mu_handshake *handshake, mu_error *error) {
    const unsigned char *ours = handshake->greeting, *theirs = handshake->input;
    size_t size = handshake->received;
    if (memcmp(theirs, ours, size < AT_VERSION ? size : AT_VERSION) != 0) {
        bool http = size >= 5 && memcmp(theirs, "HTTP/", 5) == 0;
        return refuse_stranger(handshake, http ? " (it speaks HTTP)" : "", error);
    }
    if (size >= AT_PURPOSE && mu_get16(theirs + AT_VERSION) != MU_WIRE_VERSION)
        return mu_error_set(error, MUSTER_PROTOCOL,
                            "the other end speaks wire version %d and this one version %d; use one "
                            "release of Muster for the whole job",
                            mu_get16(theirs + AT_VERSION), MU_WIRE_VERSION);
    if (size > AT_PURPOSE && theirs[AT_PURPOSE] != ours[AT_PURPOSE])
        return refuse_stranger(handshake, " (it is another part of Muster)", error);
    if ((size > AT_ROLE && theirs[AT_ROLE] != other_role(handshake)) ||
        (size > AT_AUTH && theirs[AT_AUTH] > 1) ||
        (size > AT_ENDING && memcmp(theirs + AT_ENDING, ENDING, size - AT_ENDING) != 0))
        return refuse_stranger(handshake, "", error);
    if (size == MU_GREETING_SIZE && theirs[AT_AUTH] != ours[AT_AUTH])
        return refuse_auth(handshake, error);
    return MUSTER_OK;
}

static muster_status check_length(mu_handshake *handshake, mu_error *error) {
    uint32_t length = mu_get32(handshake->input + MU_GREETING_SIZE);
    if (length == REJECTION && handshake->role == MU_DIALLER)
        return refuse_token(handshake, error);
    if (length > MU_MAX_PAYLOAD)
        return refuse_stranger(handshake, " (its introduction is too long)", error);
    handshake->payload_size = length;
    return MUSTER_OK;
}

static muster_status check_proof(mu_handshake *handshake, mu_error *error) {
    const unsigned char *payload = handshake->input + AT_PAYLOAD;
    unsigned char proof[PROOF_SIZE];
    prove(handshake, other_role(handshake), payload, handshake->payload_size, proof);
    if (crypto_verify_32(proof, payload + handshake->payload_size) != 0)
        return refuse_token(handshake, error);
    handshake->payload = payload;
    return MUSTER_OK;
}

/* The input has three parts: the greeting, a length, and the payload with its proof. */
static size_t end_of_part(const mu_handshake *handshake) {
    if (handshake->received < MU_GREETING_SIZE)
        return MU_GREETING_SIZE;
    if (handshake->received < AT_PAYLOAD)
        return AT_PAYLOAD;
    return AT_PAYLOAD + handshake->payload_size + PROOF_SIZE;
}

mu_handshake_step mu_handshake_feed(mu_handshake *handshake, const void *bytes, size_t size,
                                    size_t *consumed, mu_error *error) {
    for (*consumed = 0; *consumed < size;) {
        size_t end = end_of_part(handshake);
        size_t wanted = end - handshake->received;
        size_t taken = size - *consumed < wanted ? size - *consumed : wanted;
        memcpy(handshake->input + handshake->received, (const char *)bytes + *consumed, taken);
        handshake->received += taken;
        *consumed += taken;

        if (end == MU_GREETING_SIZE && check_greeting(handshake, error) != MUSTER_OK)
            return MU_HANDSHAKE_FAILED;
        if (taken < wanted)
            break;
        if (end == MU_GREETING_SIZE && handshake->role == MU_DIALLER)
            return MU_HANDSHAKE_GREETED;
        if (end == AT_PAYLOAD && check_length(handshake, error) != MUSTER_OK)
            return MU_HANDSHAKE_FAILED;
        if (end > AT_PAYLOAD)
            return check_proof(handshake, error) == MUSTER_OK ? MU_HANDSHAKE_INTRODUCED
                                                              : MU_HANDSHAKE_FAILED;
    }
    return MU_HANDSHAKE_MORE;
}
