/* A group whose members are workers of the test's job. For the main thread. */
#ifndef TESTS_COLLECTIVE_MEMBERS_H
#define TESTS_COLLECTIVE_MEMBERS_H

#include "tests/support/support.h"

enum {
    MOST_MEMBERS = 16
};

/* By the worker's index. */
extern muster_group *groups[MOST_MEMBERS];

/* Has the first `count` workers form a group. */
void form(const char *name, int count, const muster_group_options *options);
void disband(int count);

/* Starts a job whose workers all form the group "world". */
void start_world(int count);

/* Numbers whose sums are exact, and that differ with the rank and the index. */
int element(int rank, size_t index);

/* A tensor on the heap, which holds that rank's elements. */
muster_tensor tensor_new(muster_dtype dtype, size_t count, int rank);
double tensor_at(const muster_tensor *tensor, size_t index);

/* Starts a sum in place. */
muster_future *start_sum(int index, const muster_tensor *tensor, double timeout);

/* Whether the tensor holds the sum of ranks 0 to `members` - 1. */
bool holds_sum(const muster_tensor *tensor, int members);

/* Checks that the group of the first `count` workers works. */
void check_a_sum(int count);

#endif
