#include "model.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "fail.h"

/* A compiler may not reorder one sum of floats, but it can keep this many separate sums in vector
 * registers. Rows are padded with zeros to a multiple of it. */
#define LANES 16

static float dot(const float *a, const float *b, size_t length) {
    float sums[LANES] = {0}, total = 0;
    for (const float *end = a + length; a < end; a += LANES, b += LANES)
        for (size_t lane = 0; lane < LANES; lane++)
            sums[lane] += a[lane] * b[lane];
    for (size_t lane = 0; lane < LANES; lane++)
        total += sums[lane];
    return total;
}

static void add_scaled(float *restrict sum, const float *restrict values, float factor,
                       size_t length) {
    for (size_t i = 0; i < length; i++)
        sum[i] += factor * values[i];
}

bool model_init(struct model *model, const struct dataset *dataset) {
    size_t width = (dataset->pixels / LANES + 1) * LANES;
    *model = (struct model){
        .dataset = dataset,
        .width = width,
        .length = dataset->classes * width,
        .weights = calloc(dataset->classes, width * sizeof(float)),
        .gradient = calloc(dataset->classes, width * sizeof(float)),
        .features = calloc(width, sizeof(float)),
        .scores = calloc(dataset->classes, sizeof(float)),
    };
    if (!model->weights || !model->gradient || !model->features || !model->scores)
        return fail("out of memory for %zu classes of %zu pixels", dataset->classes,
                    dataset->pixels);
    model->features[dataset->pixels] = 1; /* meets the bias */
    return true;
}

void model_free(struct model *model) {
    free(model->weights);
    free(model->gradient);
    free(model->features);
    free(model->scores);
}

/* Fills in the features and the scores, and returns the class that scores highest. */
static int predict(struct model *model, const struct split *split, size_t example) {
    dataset_pixels(model->dataset, split, example, model->features);
    size_t best = 0;
    for (size_t row = 0; row < model->dataset->classes; row++) {
        model->scores[row] =
            dot(model->weights + row * model->width, model->features, model->width);
        if (model->scores[row] > model->scores[best])
            best = row;
    }
    return (int)best;
}

double model_differentiate(struct model *model, const int32_t *examples, size_t count) {
    const struct split *train = &model->dataset->train;
    size_t classes = model->dataset->classes;
    float *scores = model->scores;
    double loss = 0;

    memset(model->gradient, 0, model->length * sizeof *model->gradient);
    for (size_t i = 0; i < count; i++) {
        size_t truth = (size_t)train->classes[examples[i]];
        float top = scores[predict(model, train, (size_t)examples[i])], total = 0;
        loss += top - scores[truth];
        for (size_t row = 0; row < classes; row++) {
            /* Less the top score, nothing overflows; the floor keeps slow subnormals out. */
            scores[row] = expf(fmaxf(scores[row] - top, -30));
            total += scores[row];
        }
        loss += logf(total);
        for (size_t row = 0; row < classes; row++) {
            float error = scores[row] / total - (row == truth ? 1.0f : 0.0f);
            add_scaled(model->gradient + row * model->width, model->features, error / (float)count,
                       model->width);
        }
    }
    return loss / (double)count;
}

void model_descend(float *weights, const float *gradient, size_t length, float rate) {
    add_scaled(weights, gradient, -rate, length);
}

double model_test(struct model *model) {
    const struct split *test = &model->dataset->test;
    size_t right = 0;
    for (size_t i = 0; i < test->count; i++)
        right += predict(model, test, i) == test->classes[i];
    return (double)right / (double)test->count;
}
