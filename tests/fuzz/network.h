/* Links in memory, and the agenda of the code under test. The target plays the far end of each. */
#ifndef TESTS_FUZZ_NETWORK_H
#define TESTS_FUZZ_NETWORK_H

#include "rpc/base/protobuf.h"
#include "rpc/transport/transport.h"
#include "rpc/wire/handshake.h"
#include "tests/fuzz/fuzz.h"

enum {
    FUZZ_MAX_LINKS = 16
};

typedef struct fuzz_queue {
    unsigned char *bytes;
    size_t start, end;
} fuzz_queue;

/* Stays valid after it has been closed, until the network stops. */
typedef struct fuzz_link {
    mu_link link;
    size_t index;
    fuzz_queue inbound, outbound; /* to and from the code under test */
    size_t read_limit, write_room;
    bool blocked, hung_up, closed;
} fuzz_link;

extern mu_agenda fuzz_agenda;
#define FUZZ_JOB "job"

extern const mu_token fuzz_token;
extern const mu_logger fuzz_logger; /* formats everything, and prints it if FUZZ_LOG is set */

void fuzz_network_start(void);

/* Requires that every link has been closed, and that nothing is left on the agenda. */
void fuzz_network_stop(void);

/* Runs until nothing more can happen at this moment, which it requires to come. */
void fuzz_network_settle(void);
void fuzz_network_pass_time(fuzz_input *input);

/* NULL if there have been too many. */
fuzz_link *fuzz_link_new(void);
void fuzz_link_send(fuzz_link *link, const void *bytes, size_t size);

/* Hangs up, splits reads, holds writes back, or sends raw bytes. */
void fuzz_link_disturb(fuzz_link *link, fuzz_input *input);

/* Answers the greeting of the code under test and proves the token. False if there was none. */
bool fuzz_link_introduce(fuzz_link *link, mu_purpose purpose, mu_role role,
                         const ProtobufCMessage *introduction);

/* Drops the introduction of the code under test. False if it has not come whole. */
bool fuzz_link_skip_introduction(fuzz_link *link);

/* The store's messages. `damage` may be NULL. What is received must be well formed, and is freed
 * with fuzz_message_free(); it is NULL until a whole one has come. */
void fuzz_message_send(fuzz_link *link, const ProtobufCMessage *message, fuzz_input *damage);
void *fuzz_message_receive(fuzz_link *link, const ProtobufCMessageDescriptor *type);
void fuzz_message_free(void *message);

#endif
