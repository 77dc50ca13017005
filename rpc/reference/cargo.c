#include "rpc/reference/cargo.h"

#include <stdlib.h>

#include "rpc/reference/holder.h"

/* The references are followed by room for their ids, as the body of a CONFIRM. */
typedef struct manifest {
    mu_cargo cargo;
    mu_missive confirm;
    mu_list node; /* among the handovers, while that is active */
    mu_name receiver;
    size_t count;
    mu_reference *references[];
} manifest;

static void release(manifest *self) {
    mu_list_remove(&self->node);
    for (size_t i = 0; i < self->count; i++)
        mu_reference_release(self->references[i]);
    free(self);
}

/* A receiver that has gone holds nothing, so any final outcome will do. */
static void on_confirmed(mu_missive *missive, const muster_error *outcome) {
    if (!mu_missive_active(missive))
        release(mu_container(missive, manifest, confirm));
}

static void drop(mu_cargo *cargo) {
    manifest *self = mu_container(cargo, manifest, cargo);
    mu_core *core = self->confirm.core;
    if (!cargo->shipped || core->state == MU_CORE_STOPPED) {
        release(self);
        return;
    }
    unsigned char *ids = (unsigned char *)(self->references + self->count);
    for (size_t i = 0; i < self->count; i++)
        mu_put64(ids + i * sizeof(uint64_t), self->references[i]->id);
    self->confirm.function = MU_REFERENCE_CONFIRM;
    self->confirm.body = ids;
    self->confirm.body_size = self->count * sizeof(uint64_t);
    self->confirm.callback = on_confirmed;
    mu_list_append(&core->references->handovers, &self->node);
    mu_missive_post(&self->confirm);
}

static manifest *manifest_new(mu_core *core, size_t room) {
    manifest *self = malloc(sizeof *self + room * (sizeof(mu_reference *) + sizeof(uint64_t)));
    if (!self)
        return NULL;
    *self = (manifest){.cargo.drop = drop};
    mu_list_init(&self->node);
    mu_missive_init(&self->confirm, core, self->receiver);
    return self;
}

static mu_cargo *unless_empty(manifest *self) {
    if (self->count)
        return &self->cargo;
    free(self);
    return NULL;
}

muster_status mu_cargo_pack(mu_core *core, const muster_message *message, mu_margins margins,
                            const char *receiver, mu_cargo **cargo, mu_error *error) {
    const mu_mark *mark = &core->references->mark;
    size_t room = core->references->passable ? mu_mark_survey(mark, message, &margins) : 0;
    if (!room)
        return MUSTER_OK;
    manifest *self = manifest_new(core, room);
    if (!self)
        return mu_error_no_memory(error);
    if (receiver)
        mu_name_copy(self->receiver, receiver);
    for (const unsigned char *at = NULL;
         self->count < room && (at = mu_mark_next(mark, message, margins, at));) {
        mu_reference *reference = mu_reference_recognise(core, at);
        if (!reference)
            continue;
        reference->uses++;
        self->references[self->count++] = reference;
    }
    *cargo = unless_empty(self);
    return MUSTER_OK;
}

/* What there is no memory for is not held, and an import then finds out whether it is too late. */
mu_cargo *mu_cargo_unpack(mu_core *core, const muster_message *message) {
    const mu_mark *mark = &core->references->mark;
    mu_margins margins = {0};
    manifest *self = manifest_new(core, mu_mark_survey(mark, message, &margins));
    if (!self)
        return NULL;
    for (const unsigned char *at = NULL; (at = mu_mark_next(mark, message, margins, at));) {
        mu_error ignored;
        mu_reference *reference = mu_reference_import(core, at, &ignored);
        if (reference)
            self->references[self->count++] = reference;
    }
    return unless_empty(self);
}

void mu_cargo_stop_all(mu_core *core) {
    mu_list_each (node, &core->references->handovers) {
        manifest *self = mu_container(node, manifest, node);
        mu_missive_stop(&self->confirm);
        release(self);
    }
}
