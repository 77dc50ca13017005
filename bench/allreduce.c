/* `muster-bench allreduce`: the whole job sums a tensor of float32, again and again, and rank 0
 * reports the time and the pipes that it took. The pipes are counted through the store. */
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

#include "commands.h"
#include "flags.h"
#include "reduction.h"

#define PIPES_KEY "pipes"

struct member {
    muster_group *group;
    muster_tensor tensor;
};

static bool sum_values(void *context) {
    struct member *member = context;
    return succeeded(
        muster_all_reduce(member->group, &member->tensor, &member->tensor, MUSTER_SUM, NULL));
}

static bool find_greatest(double *number, void *context) {
    struct member *member = context;
    muster_tensor tensor = {.data = number, .size = sizeof *number, .dtype = MUSTER_FLOAT64};
    return succeeded(muster_all_reduce(member->group, &tensor, &tensor, MUSTER_MAX, NULL));
}

/* The counters are final only after the first barrier, and their sum after the second. */
static bool count_pipes(muster_agent *agent, int64_t *pipes) {
    muster_store *store = muster_agent_store(agent);
    muster_counters counters;
    if (!succeeded(muster_barrier(agent, "reduced", NULL)))
        return false;
    muster_counters_read(agent, &counters);
    return succeeded(muster_store_add(store, PIPES_KEY, (int64_t)counters.pipes_dialled, NULL)) &&
           succeeded(muster_barrier(agent, "tallied", NULL)) &&
           (muster_rank(agent) != 0 || succeeded(muster_store_add(store, PIPES_KEY, 0, pipes)));
}

static bool run(muster_agent *agent, float *values, size_t elements, int rounds) {
    struct member member = {
        .tensor = {.data = values, .size = elements * sizeof *values, .dtype = MUSTER_FLOAT32}};
    if (!succeeded(muster_join(agent)) ||
        !succeeded(muster_group_new(agent, "bench", NULL, &member.group)))
        return false;
    struct reduction reduction = {.rank = muster_rank(agent),
                                  .workers = muster_world_size(agent),
                                  .values = values,
                                  .elements = elements,
                                  .sum_values = sum_values,
                                  .find_greatest = find_greatest,
                                  .context = &member};
    if (!rounds)
        rounds = reduction_rounds(&reduction);

    double seconds;
    int64_t pipes = 0;
    bool ok = reduction_time(&reduction, rounds, &seconds) && count_pipes(agent, &pipes) &&
              succeeded(muster_shutdown(agent));
    muster_group_free(member.group);
    if (ok && reduction.rank == 0)
        printf("{\"workers\": %d, \"elements\": %zu, \"rounds\": %d, \"pipes\": %" PRId64
               ", \"seconds\": %.9f}\n",
               reduction.workers, elements, rounds, pipes, seconds);
    return ok;
}

int allreduce_main(int argc, char **argv) {
    int elements = 0, rounds = 0;
    const struct flag flags[MAX_FLAGS] = {
        {"elements", "how many float32 values each worker brings", .number = &elements, .least = 1,
         .required = true},
        {"rounds", "how many sums the median is taken from (3 to 31, the fewer the larger)",
         .number = &rounds, .least = 1},
    };
    flags_parse(argc, argv, flags);

    float *values = calloc((size_t)elements, sizeof *values);
    insist(values, "allocate the elements");
    muster_agent *agent = muster_agent_new(NULL);
    bool ok = agent ? run(agent, values, (size_t)elements, rounds)
                    : fail("%s", muster_last_error()->message);
    muster_agent_free(agent);
    free(values);
    return ok ? EXIT_SUCCESS : EXIT_FAILURE;
}
