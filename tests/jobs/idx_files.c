#include "idx_files.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>
#include <zlib.h>

const struct idx_set idx_plain = {IDX_UINT8, .rows = 5, .columns = 7, .classes = 3};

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

void idx_write_set(const struct idx_set *set, const char *prefix, const char *test,
                   const char *separator, const char *suffix) {
    for (int train = 0; train < 2; train++) {
        char path[128];
        const char *split = train ? "train" : test;
        snprintf(path, sizeof path, "%s%s-images%sidx3-ubyte%s", prefix, split, separator, suffix);
        idx_write_images(path, set, train ? 500 : 100);
        snprintf(path, sizeof path, "%s%s-labels%sidx1-ubyte%s", prefix, split, separator, suffix);
        idx_write_labels(path, set, train ? 500 : 100);
    }
}

void idx_write_plain_set(void) {
    idx_write_set(&idx_plain, "", "t10k", "-", "");
}

void idx_assert_learnt(const struct command *job) {
    assert_float_equal(command_figure(job, "test accuracy "), 1, 0.02);
}

int folder_enter(void **state) {
    char *folder = *state = strdup("/tmp/muster-idx-XXXXXX");
    return folder && mkdtemp(folder) ? chdir(folder) : -1;
}

int folder_remove(void **state) {
    command_teardown(state);
    assert_return_code(chdir("/"), 0);
    command_run(0, "rm -r %s", (char *)*state);
    free(*state);
    return command_teardown(state);
}
