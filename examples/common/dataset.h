/* A labelled set of images in four IDX files. Read-only once loaded, so any thread may use it. */
#ifndef DATASET_H
#define DATASET_H

#include "idx.h"

struct split {
    size_t count;
    struct idx images;
    struct idx labels;
    int *classes; /* of each example; -1 for a test label that training never saw */
};

struct dataset {
    struct split train;
    struct split test;
    size_t pixels;
    size_t classes;
    float *mean; /* of each pixel in the training set */
    float scale;
};

/* `location` is a folder, or a folder and the prefix of the files' names. Says what is wrong if it
 * fails. Free the data set either way. */
bool dataset_load(struct dataset *dataset, const char *location);
void dataset_free(struct dataset *dataset);

/* Gives an example's pixels, centred and scaled. */
void dataset_pixels(const struct dataset *dataset, const struct split *split, size_t example,
                    float *restrict pixels);

#endif
