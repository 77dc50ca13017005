#include "rpc/wire/frame.h"

#include <stdlib.h>

static size_t size_limit(mu_frame_type type) {
    if (type == MU_FRAME_REQUEST || type == MU_FRAME_REPLY)
        return MU_MAX_DESCRIPTOR + MU_MAX_INLINE;
    return type == MU_FRAME_DATA ? MU_MAX_FRAGMENT : 0;
}

static size_t available(const unsigned char *input, const unsigned char *end, size_t wanted) {
    return (size_t)(end - input) < wanted ? (size_t)(end - input) : wanted;
}

/* The next header, in place if it is all there, or NULL until it is. */
static const unsigned char *take_header(mu_parser *parser, const unsigned char **input,
                                        const unsigned char *end) {
    const unsigned char *start = *input;
    size_t size = available(start, end, MU_HEADER_SIZE - parser->header_size);
    *input += size;
    if (size == MU_HEADER_SIZE)
        return start;
    memcpy(parser->header + parser->header_size, start, size);
    parser->header_size = (parser->header_size + size) % MU_HEADER_SIZE;
    return size && !parser->header_size ? parser->header : NULL;
}

static muster_status decode_header(const unsigned char *header, mu_frame *frame, mu_error *error) {
    *frame = (mu_frame){.size = mu_get32(header),
                        .type = header[4],
                        .flags = mu_get16(header + 5),
                        .id = mu_get64(header + 8)};
    if (frame->type < MU_FRAME_REQUEST || frame->type > MU_FRAME_FAREWELL)
        return mu_error_set(error, MUSTER_PROTOCOL, "a frame has the unknown type %u", header[4]);
    if (frame->size > size_limit(frame->type))
        return mu_error_set(error, MUSTER_PROTOCOL, "a frame of type %u claims %zu bytes",
                            header[4], frame->size);
    return MUSTER_OK;
}

/* Memory grows with what has arrived, not with what the header promised. */
static bool gather(mu_parser *parser, const unsigned char *bytes, size_t size) {
    size_t have = parser->frame.size - parser->left;
    if (!parser->gathered || have + size > parser->capacity) {
        unsigned char *grown = realloc(parser->gathered, 2 * (have + size));
        if (!grown)
            return false;
        parser->gathered = grown;
        parser->capacity = 2 * (have + size);
    }
    memcpy(parser->gathered + have, bytes, size);
    return true;
}

mu_parse_step mu_parser_next(mu_parser *parser, const unsigned char **input,
                             const unsigned char *end, mu_frame *frame, mu_error *error) {
    if (!parser->left) {
        if (parser->gathered)
            mu_parser_destroy(parser);
        const unsigned char *header = take_header(parser, input, end);
        if (!header)
            return MU_PARSE_MORE;
        if (decode_header(header, frame, error) != MUSTER_OK)
            return MU_PARSE_FAILED;
        if (frame->size <= (size_t)(end - *input)) {
            frame->bytes = *input;
            *input += frame->size;
            return MU_PARSE_FRAME;
        }
        parser->frame = *frame;
        parser->left = frame->size;
    }
    size_t size = available(*input, end, parser->left);
    if (!size)
        return MU_PARSE_MORE;
    *frame = parser->frame;
    frame->bytes = *input;
    if (frame->type == MU_FRAME_DATA) {
        frame->size = size;
    } else if (size < frame->size) {
        if (!gather(parser, *input, size)) {
            mu_error_no_memory(error);
            return MU_PARSE_FAILED;
        }
        frame->bytes = parser->gathered;
    }
    *input += size;
    parser->left -= size;
    return parser->left && frame->type != MU_FRAME_DATA ? MU_PARSE_MORE : MU_PARSE_FRAME;
}

void mu_parser_destroy(mu_parser *parser) {
    free(parser->gathered);
    parser->gathered = NULL;
    parser->capacity = 0;
}
