/* An IDX file holds two zero bytes, an element type, a count of dimensions, their 32-bit extents,
 * and then the elements. Every number is big-endian. */
#include "idx.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <zlib.h>

#include "fail.h"

enum {
    UINT8 = 0x08,
    INT8 = 0x09,
    INT16 = 0x0b,
    INT32 = 0x0c,
    FLOAT32 = 0x0d,
    FLOAT64 = 0x0e
};

static size_t element_size(int type) {
    static const size_t sizes[256] = {
        [UINT8] = 1, [INT8] = 1, [INT16] = 2, [INT32] = 4, [FLOAT32] = 4, [FLOAT64] = 8};
    return sizes[type];
}

static uint64_t big_endian(const uint8_t *bytes, size_t size) {
    uint64_t value = 0;
    for (size_t i = 0; i < size; i++)
        value = value << 8 | bytes[i];
    return value;
}

static bool check_stream(const struct idx *idx, gzFile file) {
    int error;
    gzerror(file, &error);
    switch (error) {
    case Z_OK:
        return true;
    case Z_ERRNO:
        return fail("%s: %s", idx->path, strerror(errno));
    case Z_MEM_ERROR:
        return fail("%s: out of memory", idx->path);
    case Z_BUF_ERROR:
        return fail("%s is truncated: its gzip stream ends early", idx->path);
    default:
        return fail("%s is corrupt: its gzip stream does not decode", idx->path);
    }
}

static bool read_header_part(const struct idx *idx, gzFile file, uint8_t word[4]) {
    if (gzfread(word, 1, 4, file) == 4)
        return true;
    return check_stream(idx, file) && fail("%s is truncated: it ends in its header", idx->path);
}

/* Gives the size of the elements in bytes. */
static bool read_header(struct idx *idx, gzFile file, size_t *size) {
    uint8_t word[4];
    if (!read_header_part(idx, file, word))
        return false;
    int dimensions = word[3];
    idx->type = word[2];
    *size = element_size(idx->type);
    if (word[0] || word[1] || !*size || !dimensions)
        return fail("%s is not an IDX file: it starts with %02x %02x %02x %02x", idx->path, word[0],
                    word[1], word[2], word[3]);

    for (int i = 0; i < dimensions; i++) {
        if (!read_header_part(idx, file, word))
            return false;
        size_t extent = big_endian(word, 4);
        if (extent == 0)
            return fail("%s is empty: its dimension %d is 0", idx->path, i);
        if (extent > INT32_MAX || __builtin_mul_overflow(*size, extent, size))
            return fail("%s is corrupt: its header gives an impossible size", idx->path);
        size_t used = strlen(idx->shape);
        if (i == 0)
            idx->items = extent;
        else
            snprintf(idx->shape + used, sizeof idx->shape - used, used ? "x%zu" : "%zu", extent);
    }
    idx->item_length = *size / element_size(idx->type) / idx->items;
    return true;
}

static bool read_elements(struct idx *idx, gzFile file, size_t size) {
    /* Memory grows with what has been read, since a damaged header can promise anything. */
    for (size_t have = 0; have < size;) {
        size_t step = have + (1 << 20) < size - have ? have + (1 << 20) : size - have;
        uint8_t *data = realloc(idx->data, have + step);
        if (!data)
            return fail("%s: out of memory for its %zu bytes", idx->path, size);
        idx->data = data;

        size_t got = gzfread(data + have, 1, step, file);
        have += got;
        if (got < step)
            return check_stream(idx, file) &&
                   fail("%s is truncated: it holds %zu of the %zu bytes that its header promises",
                        idx->path, have, size);
    }

    /* Reading past the end also makes zlib verify its checksum. */
    if (gzgetc(file) != -1)
        return fail("%s is corrupt: it holds more than the %zu bytes that its header promises",
                    idx->path, size);
    return check_stream(idx, file);
}

bool idx_read(struct idx *idx) {
    gzFile file = gzopen(idx->path, "rb"); /* passes a plain file through */
    if (!file)
        return fail("%s: %s", idx->path, strerror(errno));
    gzbuffer(file, 1 << 17);
    size_t size;
    bool ok = read_header(idx, file, &size) && read_elements(idx, file, size);
    gzclose(file);
    return ok;
}

void idx_free(struct idx *idx) {
    free(idx->path);
    free(idx->data);
}

double idx_element(const struct idx *idx, size_t index) {
    size_t size = element_size(idx->type);
    uint64_t bits = big_endian(idx->data + index * size, size);
    union {
        uint32_t bits;
        float value;
    } narrow = {(uint32_t)bits};
    union {
        uint64_t bits;
        double value;
    } wide = {bits};

    switch (idx->type) {
    case INT8:
        return (int8_t)bits;
    case INT16:
        return (int16_t)bits;
    case INT32:
        return (int32_t)bits;
    case FLOAT32:
        return narrow.value;
    case FLOAT64:
        return wide.value;
    default:
        return (uint8_t)bits;
    }
}

void idx_item(const struct idx *idx, size_t item, float *restrict values) {
    size_t length = idx->item_length, first = item * length;
    if (idx->type == UINT8) { /* the usual type gets a loop that can be vectorised */
        for (size_t i = 0; i < length; i++)
            values[i] = idx->data[first + i];
    } else {
        for (size_t i = 0; i < length; i++)
            values[i] = (float)idx_element(idx, first + i);
    }
}
