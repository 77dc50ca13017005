/* Joins the parts to a core. */
#include "rpc/reference/references.h"

#include <stdlib.h>

#include "rpc/reference/cargo.h"
#include "rpc/reference/holder.h"
#include "rpc/reference/object.h"

static void stop(mu_core *core) {
    mu_cargo_stop_all(core);
    mu_reference_stop_all(core);
}

/* A worker is expelled in the midst of whatever its threads are doing, so the objects that it holds
 * itself stay for as long as the core. */
static void on_peer_end(mu_observer *observer, const mu_peer *peer, const mu_error *why) {
    if (why->status != MUSTER_EXPELLED || strcmp(peer->name, peer->core->name) != 0)
        mu_object_drop_all(peer);
}

static void destroy(mu_core *core) {
    mu_peer_each (peer, core) {
        mu_request_destroy_all(peer);
        mu_object_drop_all(peer);
    }
    mu_list_remove(&core->references->observer.node);
    mu_table_destroy(&core->references->objects);
    mu_table_destroy(&core->references->holdings);
    mu_table_destroy(&core->references->held);
    free(core->references);
    core->references = NULL;
}

/* The request has waited for its subject by now. */
static void serve_wait(muster_request *request, void *context) {
}

static muster_status add_functions(mu_core *core, muster_handler fetch, void *context,
                                   mu_error *error) {
    static const struct {
        const char *name;
        muster_handler handler;
    } own[] = {{MU_REFERENCE_HOLD, mu_object_serve_hold},
               {MU_REFERENCE_DROP, mu_object_serve_drop},
               {MU_REFERENCE_FAIL, mu_object_serve_fail},
               {MU_REFERENCE_CONFIRM, mu_reference_serve_confirm},
               {MU_REFERENCE_WAIT, serve_wait}};
    muster_status status = mu_function_add(core, MU_REFERENCE_FETCH, fetch, context,
                                           &(muster_handler_options){0}, error);
    for (size_t i = 0; i < mu_countof(own) && status == MUSTER_OK; i++)
        status = mu_function_add_immediate(core, own[i].name, own[i].handler, context, error);
    for (size_t i = 0; i < mu_countof(own) && status != MUSTER_OK; i++)
        mu_function_withdraw(core, context);
    return status;
}

muster_status mu_references_open(mu_core *core, muster_handler fetch, mu_error *error) {
    static const mu_reference_ops ops = {.pack = mu_cargo_pack,
                                         .unpack = mu_cargo_unpack,
                                         .call_started = mu_reference_call_started,
                                         .call_retired = mu_reference_call_retired,
                                         .bind = mu_object_bind,
                                         .detain = mu_object_detain,
                                         .keep = mu_object_keep_reply,
                                         .conclude = mu_object_conclude,
                                         .unbind = mu_object_unbind,
                                         .stop = stop,
                                         .release_abandoned = mu_object_release_abandoned,
                                         .destroy = destroy};
    mu_references *references = malloc(sizeof *references);
    if (!references)
        return mu_error_no_memory(error);
    if (add_functions(core, fetch, references, error) != MUSTER_OK) {
        free(references);
        return error->status;
    }
    references->passable = 0;
    references->mark = mu_mark_derive(core->host.token, core->host.settings->job);
    mu_table_init(&references->objects);
    mu_table_init(&references->holdings);
    mu_table_init(&references->held);
    mu_list_init(&references->handovers);
    references->observer.on_peer_end = on_peer_end;
    mu_list_append(&core->observers, &references->observer.node);
    core->references = references;
    core->reference_ops = &ops;
    return MUSTER_OK;
}
