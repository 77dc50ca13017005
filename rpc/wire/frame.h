/* The frames of a pipe, and an incremental parser for them. docs/wire.md has the byte layout. */
#ifndef MU_WIRE_FRAME_H
#define MU_WIRE_FRAME_H

#include <stdbool.h>

#include "rpc/base/error.h"
#include "rpc/wire/bytes.h"

enum {
    MU_HEADER_SIZE = 16,
    MU_MAX_INLINE = 16 << 10,    /* a larger payload is streamed, in fragments */
    MU_MAX_FRAGMENT = 256 << 10, /* the most that an urgent frame waits behind */
    MU_MAX_DESCRIPTOR = 4 << 20,
};

typedef enum mu_frame_type {
    MU_FRAME_REQUEST = 1, /* a descriptor, then the payload unless that is streamed */
    MU_FRAME_REPLY,       /* likewise */
    MU_FRAME_DATA,        /* a fragment of a streamed payload */
    MU_FRAME_END,         /* only now does a streamed message count as sent */
    MU_FRAME_CANCEL,
    MU_FRAME_CREDIT, /* `id` is the amount returned */
    MU_FRAME_PING,
    MU_FRAME_PONG,
    MU_FRAME_READY,    /* the dialler has taken this pipe */
    MU_FRAME_BYE,      /* nothing more follows on this pipe; calls carry on without it */
    MU_FRAME_FAREWELL, /* the worker leaves, and requests that it has not answered never ran */
} mu_frame_type;

enum {
    MU_FLAG_STREAMED = 1 << 0, /* REQUEST, REPLY */
    MU_FLAG_NESTED = 1 << 1,   /* REQUEST: made by a handler. CREDIT: for the reserve */
    MU_FLAG_ONE_WAY = 1 << 2,  /* REQUEST */
    MU_FLAG_AWAITED = 1 << 3,  /* REQUEST: holds one of its caller's threads */
    MU_FLAG_REPLY = 1 << 4,    /* DATA, END: of the reply stream, not the request stream */
    MU_FLAG_ABORTED = 1 << 5,  /* END: drop the message */
    MU_FLAG_EXPIRED = 1 << 6,  /* CANCEL: because of the deadline */
    MU_FLAG_ANSWER = 1 << 7,   /* BYE: the other end's has been read, so no byte is in flight */
    MU_FLAG_OUTSIDE = 1 << 7,  /* REQUEST: came through a front door */
    MU_FLAG_CARGO = 1 << 8,    /* REQUEST, REPLY: there are remote references in the body */
    MU_FLAG_OBJECTS = 1 << 9,  /* REQUEST: the descriptor has a subject and a result */
};

typedef struct mu_frame {
    mu_frame_type type;
    unsigned flags;
    uint64_t id;
    size_t size; /* of what follows the header */
    const unsigned char *bytes;
} mu_frame;

static inline void mu_frame_encode(unsigned char *header, mu_frame_type type, unsigned flags,
                                   uint64_t id, size_t size) {
    mu_put32(header, (uint32_t)size);
    mu_put32(header + 4, type | flags << 8);
    mu_put64(header + 8, id);
}

/* Zero is a parser at the start of a stream. */
typedef struct mu_parser {
    unsigned char header[MU_HEADER_SIZE];
    size_t header_size;
    mu_frame frame; /* once the header is whole */
    size_t left;    /* of that frame */
    unsigned char *gathered;
    size_t capacity;
} mu_parser;

typedef enum mu_parse_step {
    MU_PARSE_MORE,
    MU_PARSE_FRAME,
    MU_PARSE_FAILED,
} mu_parse_step;

/* Consumes input up to the end of the next frame. A DATA frame is given piece by piece, as it
 * comes; the others whole, without a copy unless they were split. Valid until the next call. */
mu_parse_step mu_parser_next(mu_parser *parser, const unsigned char **input,
                             const unsigned char *end, mu_frame *frame, mu_error *error);

/* How much of a DATA frame is still to come. The reader may take that by itself, and say so. */
static inline size_t mu_parser_data_left(const mu_parser *parser) {
    return parser->frame.type == MU_FRAME_DATA ? parser->left : 0;
}

static inline void mu_parser_skip_data(mu_parser *parser, size_t size) {
    parser->left -= size;
}

void mu_parser_destroy(mu_parser *parser);

#endif
