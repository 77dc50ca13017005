/* Reading IDX files, the format of MNIST and its relatives, gzipped or not. */
#ifndef IDX_H
#define IDX_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* An array whose first dimension counts items, such as images or labels. */
struct idx {
    char *path;
    int type;
    size_t items;
    size_t item_length; /* in elements */
    char shape[64];     /* of one item, such as "28x28" */
    uint8_t *data;      /* big-endian, as in the file */
};

/* Reads the whole of `idx->path`, or says what is wrong with it. */
bool idx_read(struct idx *idx);

/* Frees the path and the data. */
void idx_free(struct idx *idx);

double idx_element(const struct idx *idx, size_t index);

/* Converts one item's `item_length` elements. */
void idx_item(const struct idx *idx, size_t item, float *restrict values);

#endif
