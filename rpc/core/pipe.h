/* One connection to a peer, used in both directions. opening.c brings it up, reader.c and writer.c
 * move its frames, and pipe.c ends it.
 *
 * A pipe is destroyed only from the top of a callback or an action, never from under its reader. */
#ifndef MU_CORE_PIPE_H
#define MU_CORE_PIPE_H

#include "rpc/base/span.h"
#include "rpc/core/peer.h"

/* In order: a pipe only moves down this list. */
typedef enum mu_pipe_state {
    MU_PIPE_CONNECTING, /* our greeting is unsent */
    MU_PIPE_GREETING,
    MU_PIPE_INTRODUCED, /* dialler: waits for the welcome */
    MU_PIPE_OFFERED,    /* acceptor: knows who dialled, and has not answered */
    MU_PIPE_WELCOMED,   /* acceptor: waits for READY, since the dialler may have given up */
    MU_PIPE_OPEN,
    MU_PIPE_CLOSING,  /* starts no message, finishes those begun, then says BYE */
    MU_PIPE_BYE_SAID, /* closes once that is written and the other end has said so too */
    MU_PIPE_PARTING,  /* says FAREWELL, and waits for the other end to close or say so too */
} mu_pipe_state;

/* A request and a reply may be streamed at once, in each direction. */
typedef enum mu_stream {
    MU_REQUESTS,
    MU_REPLIES,
    MU_STREAM_COUNT,
} mu_stream;

typedef struct mu_arrival {
    mu_request *request; /* or */
    mu_call *call;
    mu_span *destination; /* NULL to drop the bytes */
    uint64_t size, left;  /* of the payload */
} mu_arrival;

typedef struct mu_reader {
    mu_parser parser;
    mu_arrival streams[MU_STREAM_COUNT];
    bool bulky; /* the latest message was streamed */
    bool bye_heard;
} mu_reader;

typedef struct mu_departing {
    mu_outgoing *message;
    mu_span unsent;
    uint64_t left; /* not yet promised in a DATA header */
    bool aborted;  /* the END that says so is still owed */
} mu_departing;

typedef struct mu_writer {
    mu_block staged; /* whole frames, and perhaps a DATA header; held only while there are some */
    size_t start, end;
    size_t fragment_left; /* follows the staged bytes */
    mu_stream fragment_stream;
    mu_departing streams[MU_STREAM_COUNT];
    unsigned signals; /* a bit for each type of bare frame that is owed */
    bool blocked;     /* until the link is writable again */
    bool has_carried; /* its first batch */
    bool starved;     /* of memory */
} mu_writer;

struct mu_pipe {
    mu_core *core;
    mu_peer *peer; /* NULL until an accepted pipe has been authenticated */
    mu_link *link;
    mu_pipe_state state;
    struct mu_opening *opening; /* until it is open */

    bool pooled;  /* all but the loopback */
    bool counted; /* those, unless they are from visitors */
    mu_pool_list list;
    mu_list node;  /* in that list */
    mu_time since; /* when it joined that list */
    mu_time used;

    mu_reader reader;
    mu_writer writer;
};

/* Takes the link, and closes it if there is no memory. */
mu_pipe *mu_pipe_new(mu_core *core, mu_link *link, bool pooled);

/* Makes it the peer's pipe, with frames flowing. */
void mu_pipe_open(mu_pipe *pipe);

/* Starts to close an open pipe: by agreement, or for good. */
void mu_pipe_close(mu_pipe *pipe);
void mu_pipe_part(mu_pipe *pipe);

/* Destroys it if both ends have said BYE, and says whether it did. */
bool mu_pipe_finish(mu_pipe *pipe);

/* Destroys a pipe that was open, and its conversation with it. */
void mu_pipe_break(mu_pipe *pipe, const mu_error *cause);

/* Describes a link's negative result. */
void mu_pipe_link_error(const mu_link *link, ssize_t result, mu_error *error);

/* Tells nobody. */
void mu_pipe_destroy(mu_pipe *pipe);

/* Each may destroy the pipe. */
void mu_reader_read(mu_pipe *pipe);
void mu_reader_feed(mu_pipe *pipe, const unsigned char *bytes, size_t size);
void mu_writer_flush(mu_pipe *pipe);

/* Stops writing to the memory of a call that has completed. */
void mu_reader_forget(mu_pipe *pipe, const mu_call *call);

/* Stops reading a request's memory. False if it had not been begun. */
bool mu_writer_abort(mu_pipe *pipe, const mu_outgoing *request);

/* Owes the other end a PING, PONG, READY or FAREWELL. */
void mu_writer_signal(mu_pipe *pipe, mu_frame_type type);

#endif
