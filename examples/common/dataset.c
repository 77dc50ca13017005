/* Finds the four files, checks that they agree, and works out the classes and the scaling. */
#include "dataset.h"

#include <errno.h>
#include <glob.h>
#include <math.h>
#include <regex.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

#include "fail.h"

/* Images are scaled to this root-mean-square length, so that one step size suits any image size and
 * element type. */
#define IMAGE_LENGTH 8.0

/* Gives every path that starts with `location`, or that is in it if it is a folder. Folders end
 * in a slash. */
static bool list_candidates(const char *location, glob_t *paths) {
    char *pattern = malloc(2 * strlen(location) + sizeof "/*");
    if (!pattern)
        return fail("out of memory");
    char *end = pattern;
    for (const char *letter = location; *letter; letter++) {
        if (strchr("*?[\\", *letter))
            *end++ = '\\';
        *end++ = *letter;
    }

    struct stat status;
    bool folder = end > pattern && stat(location, &status) == 0 && S_ISDIR(status.st_mode);
    if (folder && end[-1] != '/')
        *end++ = '/';
    memcpy(end, "*", sizeof "*");
    int error = glob(pattern, GLOB_MARK | GLOB_ERR, NULL, paths);
    free(pattern);
    if (error == GLOB_NOSPACE)
        return fail("out of memory");
    if (error == GLOB_ABORTED || (error == GLOB_NOMATCH && !folder))
        return fail("%s: %s", location,
                    strerror(error == GLOB_ABORTED && errno == EACCES ? EACCES : ENOENT));
    return true;
}

/* Picks the file named like [PREFIX]SPLIT-CONTENT-idx3-ubyte[.gz]. Of several spellings the first
 * in order wins, which puts a plain file before its gzipped copy. */
static bool find_file(const glob_t *paths, const char *location, bool train, const char *content,
                      struct idx *idx) {
    char pattern[128];
    snprintf(pattern, sizeof pattern, "(%s)[-_.]%s([-_.]idx[0-9]*([-_.][a-z0-9]+)?)?(\\.gz)?$",
             train ? "train|training" : "t10k|test", content);
    regex_t name;
    if (regcomp(&name, pattern, REG_EXTENDED | REG_ICASE))
        return fail("out of memory");

    const char *found = NULL, *rival = NULL;
    regoff_t prefix_length = 0;
    for (size_t i = 0; i < paths->gl_pathc; i++) {
        const char *path = paths->gl_pathv[i];
        regmatch_t match;
        if (regexec(&name, path, 1, &match, 0))
            continue;
        if (!found) {
            found = path;
            prefix_length = match.rm_so;
        } else if (match.rm_so != prefix_length ||
                   strncmp(path, found, (size_t)prefix_length) != 0) {
            rival = path;
        }
    }
    regfree(&name);

    if (!found)
        return fail("%s: the %s %s are missing: expected a file such as %s-%s-idx%d-ubyte, gzipped "
                    "or not",
                    location, train ? "training" : "test", content, train ? "train" : "t10k",
                    content, strcmp(content, "images") ? 1 : 3);
    if (rival)
        return fail("%s and %s belong to different data sets: choose one by its prefix, as in "
                    "--data %.*s",
                    found, rival, (int)prefix_length, found);
    return (idx->path = strdup(found)) || fail("out of memory");
}

static bool find_files(struct dataset *dataset, const char *location) {
    glob_t paths = {0};
    bool ok = list_candidates(location, &paths) &&
              find_file(&paths, location, true, "images", &dataset->train.images) &&
              find_file(&paths, location, true, "labels", &dataset->train.labels) &&
              find_file(&paths, location, false, "images", &dataset->test.images) &&
              find_file(&paths, location, false, "labels", &dataset->test.labels);
    globfree(&paths);
    return ok;
}

static bool read_split(struct split *split) {
    const struct idx *images = &split->images, *labels = &split->labels;
    if (!idx_read(&split->images) || !idx_read(&split->labels))
        return false;
    if (!*images->shape)
        return fail("%s holds no images: it has only one dimension", images->path);
    if (labels->item_length != 1)
        return fail("%s holds no labels: each of its items is %s", labels->path, labels->shape);
    if (images->items != labels->items)
        return fail("%s holds %zu images, but %s holds %zu labels", images->path, images->items,
                    labels->path, labels->items);

    split->count = images->items;
    for (size_t i = 0; i < split->count; i++) {
        double label = idx_element(labels, i);
        if (!isfinite(label) || label != floor(label))
            return fail("%s: label %zu is %g, not a whole number", labels->path, i, label);
    }
    return true;
}

static int compare_labels(const void *left, const void *right) {
    double a = *(const double *)left, b = *(const double *)right;
    return (a > b) - (a < b);
}

static bool classify(struct split *split, const double *labels, size_t classes) {
    if (!(split->classes = calloc(split->count, sizeof *split->classes)))
        return fail("out of memory");
    for (size_t i = 0; i < split->count; i++) {
        double label = idx_element(&split->labels, i);
        const double *found = bsearch(&label, labels, classes, sizeof label, compare_labels);
        split->classes[i] = found ? (int)(found - labels) : -1;
    }
    return true;
}

/* Each distinct training label is a class, whether the labels start at 0, at 1 or elsewhere. */
static bool find_classes(struct dataset *dataset) {
    size_t count = dataset->train.count;
    double *labels = calloc(count, sizeof *labels);
    if (!labels)
        return fail("out of memory");
    for (size_t i = 0; i < count; i++)
        labels[i] = idx_element(&dataset->train.labels, i);
    qsort(labels, count, sizeof *labels, compare_labels);
    for (size_t i = 0; i < count; i++)
        if (i == 0 || labels[i] != labels[dataset->classes - 1])
            labels[dataset->classes++] = labels[i];

    bool ok = classify(&dataset->train, labels, dataset->classes) &&
              classify(&dataset->test, labels, dataset->classes);
    free(labels);
    return ok;
}

/* Sets each pixel's mean, and gives the sum of their variances. */
static bool measure(const struct idx *images, float *mean, double *variance) {
    size_t pixels = images->item_length;
    double *sums = calloc(pixels, 2 * sizeof *sums);
    if (!sums)
        return fail("out of memory");
    double *squares = sums + pixels;
    float *image = mean; /* free until the sums are in */
    for (size_t item = 0; item < images->items; item++) {
        idx_item(images, item, image);
        for (size_t i = 0; i < pixels; i++) {
            sums[i] += image[i];
            squares[i] += (double)image[i] * image[i];
        }
    }

    *variance = 0;
    for (size_t i = 0; i < pixels; i++) {
        double average = sums[i] / (double)images->items;
        mean[i] = (float)average;
        *variance += squares[i] / (double)images->items - average * average;
    }
    free(sums);
    return isfinite(*variance) || fail("%s holds a pixel that is not finite", images->path);
}

bool dataset_load(struct dataset *dataset, const char *location) {
    *dataset = (struct dataset){0};
    if (!find_files(dataset, location) || !read_split(&dataset->train) ||
        !read_split(&dataset->test))
        return false;

    const struct idx *train = &dataset->train.images, *test = &dataset->test.images;
    if (strcmp(train->shape, test->shape) != 0 || train->item_length != test->item_length)
        return fail("%s holds images of %s, but %s holds images of %s", train->path, train->shape,
                    test->path, test->shape);
    dataset->pixels = train->item_length;
    if (!(dataset->mean = calloc(dataset->pixels, sizeof *dataset->mean)))
        return fail("out of memory");

    /* The test images are measured only to check them: the training set's figures replace theirs.
     */
    double variance;
    if (!measure(test, dataset->mean, &variance) || !measure(train, dataset->mean, &variance))
        return false;
    dataset->scale = variance > 0 ? (float)(IMAGE_LENGTH / sqrt(variance)) : 1;
    return find_classes(dataset);
}

static void free_split(struct split *split) {
    idx_free(&split->images);
    idx_free(&split->labels);
    free(split->classes);
}

void dataset_free(struct dataset *dataset) {
    free_split(&dataset->train);
    free_split(&dataset->test);
    free(dataset->mean);
}

void dataset_pixels(const struct dataset *dataset, const struct split *split, size_t example,
                    float *restrict pixels) {
    idx_item(&split->images, example, pixels);
    for (size_t i = 0; i < dataset->pixels; i++)
        pixels[i] = (pixels[i] - dataset->mean[i]) * dataset->scale;
}
