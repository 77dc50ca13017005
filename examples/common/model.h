/* Softmax regression. A model belongs to one thread at a time. */
#ifndef MODEL_H
#define MODEL_H

#include "dataset.h"

struct model {
    const struct dataset *dataset;
    size_t width;  /* of a row: a weight for each pixel, the bias, and padding */
    size_t length; /* of the weights and of the gradient: a row for each class */
    float *weights;
    float *gradient;
    float *features; /* of the example in hand */
    float *scores;
};

/* Starts from zero weights. Free the model even if this fails. */
bool model_init(struct model *model, const struct dataset *dataset);
void model_free(struct model *model);

/* Sets the gradient to its mean over these training examples, and returns their mean loss. */
double model_differentiate(struct model *model, const int32_t *examples, size_t count);

/* Moves some or all of the weights against their gradient. */
void model_descend(float *weights, const float *gradient, size_t length, float rate);

/* The share of the test set that the model classifies rightly. */
double model_test(struct model *model);

#endif
