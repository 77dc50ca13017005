#include "rpc/core/function.h"

#include <stdlib.h>
#include <string.h>

#include "rpc/core/references.h"

static mu_function *function_of(mu_table_node *node) {
    return mu_container(node, mu_function, node);
}

static mu_function *find(mu_core *core, const char *name, size_t size) {
    mu_table_each (node, &core->functions, mu_hash(name, size)) {
        mu_function *function = function_of(node);
        if (memcmp(function->name, name, size) == 0 && !function->name[size])
            return function;
    }
    return NULL;
}

muster_status mu_function_add(mu_core *core, const char *name, muster_handler handler,
                              void *context, const muster_handler_options *options,
                              mu_error *error) {
    if (mu_name_check("function", name, error) != MUSTER_OK)
        return error->status;
    if (!handler)
        return mu_error_set(error, MUSTER_INVALID, "the handler of \"%s\" is NULL", name);
    if ((unsigned)options->mode > MUSTER_INLINE)
        return mu_error_set(error, MUSTER_INVALID,
                            "\"%s\" has the mode %d; use MUSTER_ORDINARY, MUSTER_SERIAL or "
                            "MUSTER_INLINE",
                            name, (int)options->mode);
    if (find(core, name, strlen(name)))
        return mu_error_set(error, MUSTER_CONFLICT, "\"%s\" is registered already", name);
    mu_function *function = malloc(sizeof *function);
    if (!function)
        return mu_error_no_memory(error);
    *function = (mu_function){
        .handler = handler, .place = options->place, .context = context, .mode = options->mode};
    mu_name_copy(function->name, name);
    mu_strand_init(&function->strand);
    mu_table_insert(&core->functions, &function->node, mu_hash(name, strlen(name)));
    return MUSTER_OK;
}

muster_status mu_function_add_immediate(mu_core *core, const char *name, muster_handler handler,
                                        void *context, mu_error *error) {
    static const muster_handler_options options = {.mode = MUSTER_INLINE};
    if (mu_function_add(core, name, handler, context, &options, error) != MUSTER_OK)
        return error->status;
    find(core, name, strlen(name))->immediate = true;
    return MUSTER_OK;
}

void mu_function_withdraw(mu_core *core, const void *context) {
    mu_table_node *node = mu_table_next(&core->functions, NULL);
    while (node && function_of(node)->context != context)
        node = mu_table_next(&core->functions, node);
    if (!node)
        return;
    mu_table_remove(&core->functions, node);
    free(function_of(node));
}

static void explain_absence(mu_core *core, const char *name, size_t size, mu_error *error) {
    mu_name wanted = {0};
    memcpy(wanted, name, size);
    mu_suggestion suggestion = {.wanted = wanted};
    for (mu_table_node *node = NULL; (node = mu_table_next(&core->functions, node));) {
        const char *candidate = function_of(node)->name;
        if (!mu_name_is_reserved(candidate, strlen(candidate)))
            mu_suggestion_offer(&suggestion, candidate);
    }
    if (suggestion.best)
        mu_error_set(error, MUSTER_NO_FUNCTION, "no such function there (did you mean \"%s\"?)",
                     suggestion.best);
    else
        mu_error_set(error, MUSTER_NO_FUNCTION,
                     "no such function there; a worker should register before it joins");
}

mu_function *mu_function_find(mu_core *core, const char *name, size_t size, bool outside,
                              mu_error *error) {
    if (outside && mu_name_is_reserved(name, size)) {
        mu_error_set(error, MUSTER_DENIED,
                     "functions whose names start with \"" MU_RESERVED_PREFIX
                     "\" are for the job alone");
        return NULL;
    }
    mu_function *function = find(core, name, size);
    if (function)
        return function;
    size_t prefix = strlen(MU_REFERENCE_PREFIX);
    if (size > prefix && memcmp(name, MU_REFERENCE_PREFIX, prefix) == 0 &&
        mu_core_need_references(core, error) != MUSTER_OK)
        return NULL;
    function = find(core, name, size);
    if (!function)
        explain_absence(core, name, size, error);
    return function;
}

void mu_function_destroy_all(mu_core *core) {
    for (mu_table_node *node = mu_table_next(&core->functions, NULL), *next; node; node = next) {
        next = mu_table_next(&core->functions, node);
        free(function_of(node));
    }
    mu_table_destroy(&core->functions);
}
