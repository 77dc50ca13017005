/* How every connection begins, to a store or to a peer. No I/O: bytes in, bytes out.
 *
 *   both       greeting      magic, purpose, wire version, whether a token is used, a nonce
 *   dialler    introduction  a payload, with an HMAC over it, its role and both greetings
 *   acceptor   introduction  likewise; or a rejection, if the dialler's HMAC was wrong
 *
 * The payloads are the caller's. The token itself never crosses the wire. */
#ifndef MU_WIRE_HANDSHAKE_H
#define MU_WIRE_HANDSHAKE_H

#include "rpc/wire/token.h"

enum {
    MU_WIRE_VERSION = 1,
    MU_NONCE_SIZE = 24,
    MU_GREETING_SIZE = 40,
    MU_INTRODUCTION_OVERHEAD = 36, /* a length and an HMAC */
    MU_MAX_PAYLOAD = 1280,
    MU_MAX_INTRODUCTION = MU_INTRODUCTION_OVERHEAD + MU_MAX_PAYLOAD,
};

typedef enum mu_purpose {
    MU_FOR_STORE = 1,
    MU_FOR_PIPE = 2,
} mu_purpose;

typedef enum mu_role {
    MU_DIALLER,
    MU_ACCEPTOR,
} mu_role;

typedef enum mu_handshake_step {
    MU_HANDSHAKE_MORE,       /* all was consumed, and more is needed */
    MU_HANDSHAKE_GREETED,    /* only for a dialler, which now sends its introduction */
    MU_HANDSHAKE_INTRODUCED, /* the other end holds the token, and `payload` is what it said */
    MU_HANDSHAKE_FAILED,
} mu_handshake_step;

typedef struct mu_handshake {
    const mu_token *token;
    mu_role role;
    unsigned char greeting[MU_GREETING_SIZE]; /* ours: send it first */
    const unsigned char *payload;
    size_t payload_size;
    bool met_stranger; /* it failed because the other end is not the part of Muster expected */

    size_t received;
    unsigned char input[MU_GREETING_SIZE + MU_MAX_INTRODUCTION];
} mu_handshake;

void mu_handshake_init(mu_handshake *handshake, mu_purpose purpose, mu_role role,
                       const mu_token *token, const unsigned char nonce[MU_NONCE_SIZE]);

/* Consumes input up to the next step, and says how much through `consumed`. Whatever follows the
 * introduction is not the handshake's. Fails at the first byte that cannot be Muster's. The error
 * is MUSTER_DENIED with what to copy or set, or MUSTER_PROTOCOL: "what answers is no Muster store",
 * or both wire versions. */
mu_handshake_step mu_handshake_feed(mu_handshake *handshake, const void *bytes, size_t size,
                                    size_t *consumed, mu_error *error);

/* Each fills `output` and returns its size. The first needs the other end's greeting. The second is
 * what an acceptor sends before it hangs up on MUSTER_DENIED, so that the dialler can say why. */
size_t mu_handshake_introduce(const mu_handshake *handshake, const void *payload, size_t size,
                              unsigned char output[MU_MAX_INTRODUCTION]);
size_t mu_handshake_reject(unsigned char output[MU_MAX_INTRODUCTION]);

#endif
