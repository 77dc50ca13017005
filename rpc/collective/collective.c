/* The public ways to start a collective: each checks its arguments and queues it in its group. */
#include <stdio.h>
#include <stdlib.h>

#include "rpc/agent/agent.h"
#include "rpc/agent/future.h"
#include "rpc/collective/combine.h"
#include "rpc/collective/group.h"

typedef struct arguments {
    const char *what;
    mu_terms terms; /* but for the type and size */
    const muster_tensor *input, *output;
    const muster_collective_options *options;
} arguments;

static muster_status check_tensor(const muster_tensor *tensor, const char *role, mu_error *error) {
    if (!tensor) {
        mu_error_set(error, MUSTER_INVALID, "its %s is NULL", role);
        return MUSTER_INVALID;
    }
    mu_descriptor descriptor = {0};
    if (mu_descriptor_measure(&descriptor, &(muster_message){.tensors = tensor, .tensor_count = 1},
                              error) != MUSTER_OK)
        return mu_error_wrap(error, "its %s cannot be used", role);
    return MUSTER_OK;
}

static muster_status check_terms(const mu_terms *terms, int members, mu_error *error) {
    if (terms->root < 0 || terms->root >= members)
        return mu_error_set(error, MUSTER_INVALID, "its root is %d, and the ranks are 0 to %d",
                            terms->root, members - 1);
    if (terms->size > SIZE_MAX / 2 / (size_t)members)
        return mu_error_set(error, MUSTER_TOO_LARGE, "its input has %zu bytes", terms->size);
    if (!mu_terms_reduce(terms))
        return MUSTER_OK;
    if (terms->reduction < MUSTER_SUM || terms->reduction > MUSTER_MAX)
        return mu_error_set(error, MUSTER_INVALID,
                            "its reduction is %d; use MUSTER_SUM, MUSTER_MEAN, MUSTER_MIN or "
                            "MUSTER_MAX",
                            (int)terms->reduction);
    if (!mu_combine_type_name(terms->dtype))
        return mu_error_set(error, MUSTER_INVALID,
                            "its input's dtype must be MUSTER_FLOAT32, MUSTER_FLOAT64, "
                            "MUSTER_INT32 or MUSTER_INT64");
    return MUSTER_OK;
}

static muster_status check_output(const muster_group *group, const mu_terms *terms,
                                  const arguments *given, mu_error *error) {
    const muster_tensor *output = given->output;
    if (check_tensor(output, "output", error) != MUSTER_OK)
        return error->status;
    size_t size = mu_terms_result_size(terms, group->size);
    if (output->size != size)
        return mu_error_set(error, MUSTER_INVALID, "its output has %zu bytes, and needs %zu",
                            output->size, size);
    if (output->dtype != MUSTER_BYTES && output->dtype != terms->dtype)
        return mu_error_set(error, MUSTER_INVALID, "its output's dtype is not its input's");
    uintptr_t from = (uintptr_t)given->input->data;
    uintptr_t to = (uintptr_t)output->data;
    uintptr_t own_part = to + (mu_terms_gather(terms) ? (size_t)group->rank * terms->size : 0);
    if (from != own_part && from < to + size && to < from + terms->size)
        return mu_error_set(error, MUSTER_INVALID,
                            "its input overlaps its output, and is not its own part of that");
    return MUSTER_OK;
}

static muster_status describe(const muster_group *group, const arguments *given,
                              mu_collective *collective, mu_error *error) {
    mu_terms *terms = &collective->terms;
    bool broadcast = given->terms.kind == MU_BROADCAST;
    if (check_tensor(given->input, broadcast ? "tensor" : "input", error) != MUSTER_OK)
        return error->status;
    *terms = given->terms;
    terms->dtype = given->input->dtype;
    terms->size = given->input->size;
    if (check_terms(terms, group->size, error) != MUSTER_OK)
        return error->status;
    bool is_root = group->rank == terms->root;
    if (broadcast && !is_root) {
        collective->output = given->input->data;
        return MUSTER_OK;
    }
    collective->input = given->input->data;
    if (mu_terms_have_root(terms) && (broadcast || !is_root))
        return MUSTER_OK;
    if (check_output(group, terms, given, error) != MUSTER_OK)
        return error->status;
    collective->output = given->output->data;
    return MUSTER_OK;
}

static muster_status check_options(const muster_collective_options *options, bool blocks,
                                   bool has_future, mu_error *error) {
    if (blocks && options->callback)
        return mu_error_set(error, MUSTER_INVALID, "only the _async functions take a callback");
    if (!has_future && !options->callback)
        return mu_error_set(error, MUSTER_INVALID, "it has neither a future nor a callback");
    return mu_reserved_check(options->reserved, mu_countof(options->reserved), error);
}

/* Returns with the lock held, unless it fails. */
static muster_status submit(muster_group *group, const arguments *given, const char *subject,
                            bool blocks, muster_future **future, mu_error *error) {
    static const muster_collective_options defaults;
    const muster_collective_options *options = given->options ? given->options : &defaults;
    muster_agent *agent = mu_agent_of(group->core);
    mu_call_plan plan = {.worker = group->name,
                         .function = subject,
                         .worker_size = strlen(group->name),
                         .function_size = strlen(subject),
                         .options =
                             &(muster_call_options){.callback = options->callback,
                                                    .callback_context = options->callback_context,
                                                    .callback_inline = options->callback_inline}};
    mu_collective *collective = calloc(1, sizeof *collective);
    if (!collective)
        return mu_error_no_memory(error);
    if (!check_options(options, blocks, future, error) &&
        !mu_timeout_read(options->timeout, agent->settings.call_timeout, &plan.timeout, error) &&
        !describe(group, given, collective, error) &&
        !mu_agent_enter(agent, given->what, blocks, error)) {
        mu_runtime_note_call(agent->runtime);
        if (mu_group_start(group, collective, &plan, future, error) == MUSTER_OK) {
            mu_group_advance(group);
            return MUSTER_OK;
        }
        mu_runtime_exit(agent->runtime);
    }
    free(collective);
    return error->status;
}

static muster_status start(muster_group *group, const arguments *given, bool blocks,
                           muster_future **future) {
    if (future)
        *future = NULL;
    if (!group)
        return mu_fail(MUSTER_INVALID, "%s was given a NULL group", given->what);
    mu_runtime *runtime = mu_agent_of(group->core)->runtime;
    char subject[2 * sizeof(mu_name)];
    mu_error error;
    char *end = stpcpy(stpcpy(subject, mu_terms_name(&given->terms)), " in group");
    if (submit(group, given, subject, blocks, future, &error) != MUSTER_OK) {
        snprintf(end, sizeof subject - (size_t)(end - subject), " \"%s\" was not started",
                 group->name);
        return mu_report_detail(&(muster_error){.status = error.status, .detail = error.text},
                                subject);
    }
    muster_status status = MUSTER_OK;
    if (blocks) {
        mu_future_await(*future, &(*future)->completed);
        status = mu_future_report(*future);
        mu_call_unref(*future);
    }
    mu_runtime_exit(runtime);
    return status;
}

static muster_status run(muster_group *group, const arguments *given) {
    muster_future *future;
    return start(group, given, true, &future);
}

muster_status muster_broadcast(muster_group *group, const muster_tensor *tensor, int root,
                               const muster_collective_options *options) {
    return run(group,
               &(arguments){__func__, {.kind = MU_BROADCAST, .root = root}, tensor, NULL, options});
}

muster_status muster_gather(muster_group *group, const muster_tensor *input,
                            const muster_tensor *output, int root,
                            const muster_collective_options *options) {
    return run(group,
               &(arguments){__func__, {.kind = MU_GATHER, .root = root}, input, output, options});
}

muster_status muster_all_gather(muster_group *group, const muster_tensor *input,
                                const muster_tensor *output,
                                const muster_collective_options *options) {
    return run(group, &(arguments){__func__, {.kind = MU_ALL_GATHER}, input, output, options});
}

muster_status muster_reduce(muster_group *group, const muster_tensor *input,
                            const muster_tensor *output, muster_reduction reduction, int root,
                            const muster_collective_options *options) {
    arguments given = {__func__,
                       {.kind = MU_REDUCE, .reduction = reduction, .root = root},
                       input,
                       output,
                       options};
    return run(group, &given);
}

muster_status muster_all_reduce(muster_group *group, const muster_tensor *input,
                                const muster_tensor *output, muster_reduction reduction,
                                const muster_collective_options *options) {
    return run(
        group,
        &(arguments){
            __func__, {.kind = MU_ALL_REDUCE, .reduction = reduction}, input, output, options});
}

muster_status muster_broadcast_async(muster_group *group, const muster_tensor *tensor, int root,
                                     const muster_collective_options *options,
                                     muster_future **future) {
    arguments given = {__func__, {.kind = MU_BROADCAST, .root = root}, tensor, NULL, options};
    return start(group, &given, false, future);
}

muster_status muster_gather_async(muster_group *group, const muster_tensor *input,
                                  const muster_tensor *output, int root,
                                  const muster_collective_options *options,
                                  muster_future **future) {
    arguments given = {__func__, {.kind = MU_GATHER, .root = root}, input, output, options};
    return start(group, &given, false, future);
}

muster_status muster_all_gather_async(muster_group *group, const muster_tensor *input,
                                      const muster_tensor *output,
                                      const muster_collective_options *options,
                                      muster_future **future) {
    arguments given = {__func__, {.kind = MU_ALL_GATHER}, input, output, options};
    return start(group, &given, false, future);
}

muster_status muster_reduce_async(muster_group *group, const muster_tensor *input,
                                  const muster_tensor *output, muster_reduction reduction, int root,
                                  const muster_collective_options *options,
                                  muster_future **future) {
    arguments given = {__func__,
                       {.kind = MU_REDUCE, .reduction = reduction, .root = root},
                       input,
                       output,
                       options};
    return start(group, &given, false, future);
}

muster_status muster_all_reduce_async(muster_group *group, const muster_tensor *input,
                                      const muster_tensor *output, muster_reduction reduction,
                                      const muster_collective_options *options,
                                      muster_future **future) {
    arguments given = {
        __func__, {.kind = MU_ALL_REDUCE, .reduction = reduction}, input, output, options};
    return start(group, &given, false, future);
}
