#include "idx_files.h"

#include <stdlib.h>
#include <string.h>
#include <zlib.h>

#include "command.h"

static void put_big_endian(gzFile file, uint64_t bits, int size) {
    while (size--)
        assert_true(gzputc(file, (int)(bits >> 8 * size & 0xff)) >= 0);
}

static void put_element(gzFile file, enum idx_type type, int value) {
    if (type == IDX_FLOAT32) {
        uint32_t bits;
        memcpy(&bits, &(float){(float)value}, sizeof bits);
        put_big_endian(file, bits, 4);
    } else if (type == IDX_FLOAT64) {
        uint64_t bits;
        memcpy(&bits, &(double){value}, sizeof bits);
        put_big_endian(file, bits, 8);
    } else {
        put_big_endian(file, (uint64_t)value, type == IDX_INT32 ? 4 : type == IDX_INT16 ? 2 : 1);
    }
}

static gzFile start_file(const char *path, enum idx_type type, const int *extents, int dimensions) {
    gzFile file = gzopen(path, strstr(path, ".gz") ? "wb" : "wbT");
    assert_non_null(file);
    put_big_endian(file, (uint64_t)(type << 8 | (unsigned)dimensions), 4);
    for (int i = 0; i < dimensions; i++)
        put_big_endian(file, (uint64_t)extents[i], 4);
    return file;
}

void idx_write_images(const char *path, const struct idx_set *set, int count) {
    gzFile file = start_file(path, set->type, (int[]){count, set->rows, set->columns}, 3);
    unsigned seed = (unsigned)count;

    /* In a signed type the noise straddles zero, so that a lost sign would drown the pattern. */
    int darkest = set->type == IDX_UINT8 ? 0 : -20;
    for (int image = 0; image < count; image++) {
        for (int pixel = 0; pixel < set->rows * set->columns; pixel++) {
            int light = pixel % set->classes == image % set->classes ? 100 : 0;
            put_element(file, set->type, darkest + light + rand_r(&seed) % 40);
        }
    }
    assert_int_equal(gzclose(file), Z_OK);
}

void idx_write_labels(const char *path, const struct idx_set *set, int count) {
    gzFile file = start_file(path, set->type, &count, 1);
    for (int i = 0; i < count; i++)
        put_element(file, set->type, set->first_label + i % set->classes);
    assert_int_equal(gzclose(file), Z_OK);
}
