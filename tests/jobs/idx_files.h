/* Writes small data sets as IDX files. Each class lights up its own pixels above some noise, so a
 * model that has learnt anything scores 1. */
#ifndef TESTS_JOBS_IDX_FILES_H
#define TESTS_JOBS_IDX_FILES_H

#include "command.h"

enum idx_type {
    IDX_UINT8 = 0x08,
    IDX_INT8 = 0x09,
    IDX_INT16 = 0x0b,
    IDX_INT32 = 0x0c,
    IDX_FLOAT32 = 0x0d,
    IDX_FLOAT64 = 0x0e,
};

struct idx_set {
    enum idx_type type; /* of pixels and labels alike */
    int rows;
    int columns;
    int classes;
    int first_label;
};

/* A name that ends in ".gz" is gzipped. */
void idx_write_images(const char *path, const struct idx_set *set, int count);
void idx_write_labels(const char *path, const struct idx_set *set, int count);

/* Names each file PREFIX, train or TEST, -images or -labels, SEPARATOR, idxN-ubyte, SUFFIX. */
void idx_write_set(const struct idx_set *set, const char *prefix, const char *test,
                   const char *separator, const char *suffix);

/* Under MNIST's names. */
extern const struct idx_set idx_plain;
void idx_write_plain_set(void);

/* Checks the accuracy in a job's last line. */
void idx_assert_learnt(const struct command *job);

/* A command_test that runs in a fresh folder. */
#define folder_test(name) cmocka_unit_test_setup_teardown(name, folder_enter, folder_remove)
int folder_enter(void **state);
int folder_remove(void **state);

#endif
