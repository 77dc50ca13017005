/* The job's secret, and where it comes from. */
#ifndef MU_WIRE_TOKEN_H
#define MU_WIRE_TOKEN_H

#include "rpc/base/settings.h"

enum {
    MU_TOKEN_KEY_SIZE = 32
};

#define MU_TOKEN_VARIABLE "MUSTER_TOKEN"

typedef struct mu_token {
    bool enabled;                         /* false with authentication off */
    unsigned char key[MU_TOKEN_KEY_SIZE]; /* derived from the token's text */
    char source[256];                     /* for messages: MU_TOKEN_VARIABLE, or the file's path */
} mu_token;

/* Takes the settings' token, else their token file, else the user's own file, which is made on
 * first use. White space around the text does not count. Blocks on the file system. */
muster_status mu_token_load(mu_token *token, const mu_settings *settings, mu_error *error);

/* A token of this text, which is enabled unless that is only white space. Gives `enabled`. */
bool mu_token_derive(mu_token *token, const char *text);

/* Up to 32 bytes that only holders of the token can work out from the two texts. */
void mu_token_digest(const mu_token *token, const char *purpose, const char *text, void *bytes,
                     size_t size);

/* Unpredictable bytes, for nonces and incarnations. Needs a mu_token_load() before it. */
void mu_random(void *bytes, size_t size);

#endif
