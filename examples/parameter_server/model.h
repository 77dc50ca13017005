/* Softmax regression. A model belongs to one thread at a time. */
#ifndef MODEL_H
#define MODEL_H

#include <muster/message.h>

#include "dataset.h"

struct model {
    const struct dataset *dataset;
    size_t width;     /* of a row: a weight for each pixel, the bias, and padding */
    size_t length;    /* of the weights and of the gradient: a row for each class */
    int64_t shape[2]; /* of both, as tensors */
    float *weights;
    float *gradient;
    float *features; /* of the example in hand */
    float *scores;
};

/* Starts from zero weights. Free the model even if this fails. */
bool model_init(struct model *model, const struct dataset *dataset);
void model_free(struct model *model);

/* Describes the weights or the gradient for sending or receiving. */
muster_tensor model_tensor(const struct model *model, float *values);

/* Sets the gradient to its mean over these training examples, and returns their mean loss. */
double model_differentiate(struct model *model, const int32_t *examples, size_t count);

/* Moves the weights against a gradient. */
void model_descend(struct model *model, const float *gradient, float rate);

/* The share of the test set that the model classifies rightly. */
double model_test(struct model *model);

#endif
