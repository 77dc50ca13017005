#include "members.h"

#include <stdlib.h>

muster_group *groups[MOST_MEMBERS];

static const char *forming;
static const muster_group_options *forming_options;

static void form_one(int index) {
    require_ok(muster_group_new(worker(index), forming, forming_options, &groups[index]));
}

void form(const char *name, int count, const muster_group_options *options) {
    forming = name;
    forming_options = options;
    in_parallel(count, form_one);
}

void start_world(int count) {
    job_start(OPTIONS(.world_size = count));
    form("world", count, NULL);
}

void disband(int count) {
    for (int i = 0; i < count; i++)
        muster_group_free(groups[i]);
}

int element(int rank, size_t index) {
    return (int)((index * (size_t)(2 * rank + 3) + (size_t)rank * 577) % 2003) - 1000;
}

static size_t width_of(muster_dtype dtype) {
    return MUSTER_DTYPE_BITS(dtype) / 8;
}

muster_tensor tensor_new(muster_dtype dtype, size_t count, int rank) {
    void *data = malloc(count ? count * width_of(dtype) : 1);
    require(data);
    for (size_t i = 0; i < count; i++) {
        if (dtype == MUSTER_FLOAT32)
            ((float *)data)[i] = (float)element(rank, i);
        else if (dtype == MUSTER_FLOAT64)
            ((double *)data)[i] = element(rank, i);
        else if (dtype == MUSTER_INT32)
            ((int32_t *)data)[i] = element(rank, i);
        else
            ((int64_t *)data)[i] = element(rank, i);
    }
    return (muster_tensor){.data = data, .size = count * width_of(dtype), .dtype = dtype};
}

double tensor_at(const muster_tensor *tensor, size_t index) {
    if (tensor->dtype == MUSTER_FLOAT32)
        return ((const float *)tensor->data)[index];
    if (tensor->dtype == MUSTER_FLOAT64)
        return ((const double *)tensor->data)[index];
    if (tensor->dtype == MUSTER_INT32)
        return ((const int32_t *)tensor->data)[index];
    return (double)((const int64_t *)tensor->data)[index];
}

muster_future *start_sum(int index, const muster_tensor *tensor, double timeout) {
    muster_future *future;
    assert_ok(muster_all_reduce_async(groups[index], tensor, tensor, MUSTER_SUM,
                                      &(muster_collective_options){.timeout = timeout}, &future));
    return future;
}

bool holds_sum(const muster_tensor *tensor, int members) {
    for (size_t i = 0; i < tensor->size / width_of(tensor->dtype); i++) {
        int sum = 0;
        for (int rank = 0; rank < members; rank++)
            sum += element(rank, i);
        if (tensor_at(tensor, i) != sum)
            return false;
    }
    return true;
}

void check_a_sum(int count) {
    muster_tensor tensors[MOST_MEMBERS];
    muster_future *futures[MOST_MEMBERS];
    for (int i = 0; i < count; i++) {
        tensors[i] = tensor_new(MUSTER_FLOAT32, 30000, i);
        futures[i] = start_sum(i, &tensors[i], 0);
    }
    for (int i = 0; i < count; i++) {
        assert_ok(await_status(futures[i]));
        assert_true(holds_sum(&tensors[i], count));
        free(tensors[i].data);
    }
}
