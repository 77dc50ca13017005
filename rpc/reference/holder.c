#include "rpc/reference/holder.h"

#include <stdlib.h>

#include "rpc/reference/object.h"

/* An exported reference, after its mark. */
enum {
    ID = sizeof(mu_mark),
    OWNER = ID + sizeof(uint64_t),
};
_Static_assert(OWNER + sizeof(mu_name) == MUSTER_REFERENCE_SIZE, "the public size is the layout's");

static void advance(mu_reference *reference);

static mu_reference *reference_of(mu_table_node *node) {
    return node ? mu_container(node, mu_reference, node) : NULL;
}

static mu_reference *find(const mu_core *core, uint64_t id) {
    return reference_of(mu_table_find(&core->references->held, id));
}

static void unlist(mu_reference *reference) {
    mu_action_cancel(&reference->advance);
    mu_table_remove(&reference->core->references->held, &reference->node);
    reference->core->references->passable -= reference->passable;
    reference->listed = false;
}

static void destroy(mu_reference *reference) {
    reference->core->calls_alive--;
    free(reference->failure_text);
    free(reference->obituary);
    free(reference);
}

static void wake(mu_reference *reference) {
    mu_action_post(reference->core->host.agenda, &reference->advance);
}

void mu_reference_release(mu_reference *reference) {
    if (--reference->uses)
        return;
    if (reference->listed)
        wake(reference);
    else
        destroy(reference);
}

/* A sender's question: "have the owners counted you?" */

/* The last is likely to be counted last, so that a long list is seldom gone through twice. */
static mu_reference *last_uncounted(const mu_request *request) {
    const muster_message *message = &request->parcel.message;
    const unsigned char *ids = message->body;
    for (size_t i = message->body_size / sizeof(uint64_t); i--;) {
        mu_reference *reference = find(request->core, mu_get64(ids + i * sizeof(uint64_t)));
        if (reference && reference->uses && reference->standing == MU_REFERENCE_UNCOUNTED)
            return reference;
    }
    return NULL;
}

/* While an owner is out of reach the sender is told to ask again, or it could never shut down. */
void mu_reference_serve_confirm(muster_request *request, void *context) {
    mu_reference *awaited = last_uncounted(request);
    if (!awaited) {
        mu_request_fail(request, MUSTER_OK, 0, "");
    } else if (awaited->missive.state == MU_MISSIVE_PAUSED) {
        mu_request_fail(request, MUSTER_UNREACHABLE, 0, "an owner cannot be reached from there");
    } else {
        request->deferred = true;
        mu_list_append(&awaited->confirms, &request->task.node);
    }
}

static void review_confirms(mu_reference *reference) {
    mu_list confirms;
    mu_list_init(&confirms);
    mu_list_splice(&confirms, &reference->confirms);
    for (mu_list *node; (node = mu_list_pop(&confirms));)
        mu_reference_serve_confirm(mu_container(node, mu_request, task.node), NULL);
}

/* Telling the owner. */

static void settle(mu_reference *reference, muster_status status, const char *text) {
    reference->standing = status == MUSTER_OK ? MU_REFERENCE_COUNTED : MU_REFERENCE_BROKEN;
    if (status != MUSTER_OK) {
        reference->failure = status;
        reference->failure_text = strdup(text);
    }
    reference->owes_drop |= status == MUSTER_OK;
    reference->note[MU_NOTE_CREATES] = false;
    mu_event_set(reference->core->host.agenda, &reference->settled);
}

static void on_told(mu_missive *missive, const muster_error *outcome) {
    advance(mu_container(missive, mu_reference, missive));
}

static void on_held(mu_missive *missive, const muster_error *outcome) {
    if (!mu_missive_active(missive))
        settle(mu_container(missive, mu_reference, missive), outcome->status, outcome->detail);
    on_told(missive, outcome);
}

static void on_failure_told(mu_missive *missive, const muster_error *outcome) {
    mu_reference *reference = mu_container(missive, mu_reference, missive);
    if (!mu_missive_active(missive)) {
        free(reference->obituary);
        reference->obituary = NULL;
    }
    advance(reference);
}

static void tell(mu_reference *reference, const char *function, const unsigned char *body,
                 size_t size, mu_missive_callback callback) {
    mu_missive *missive = &reference->missive;
    missive->function = function;
    missive->body = body;
    missive->body_size = size;
    missive->callback = callback;
    mu_missive_send(missive);
}

static void hold(mu_reference *reference) {
    mu_core *core = reference->core;
    if (!mu_reference_is_local(reference)) {
        tell(reference, MU_REFERENCE_HOLD, reference->note, sizeof reference->note, on_held);
        return;
    }
    mu_error error = {0};
    mu_peer *self = mu_peer_get(core, core->name);
    if (self)
        mu_object_hold(self, reference->id, reference->note[MU_NOTE_CREATES], &error);
    else
        mu_error_no_memory(&error);
    settle(reference, error.status, error.text);
}

/* A message may bring the reference back while the DROP is under way. It then starts afresh. */
static void drop(mu_reference *reference) {
    mu_core *core = reference->core;
    reference->owes_drop = false;
    if (reference->standing == MU_REFERENCE_COUNTED) {
        reference->standing = MU_REFERENCE_UNCOUNTED;
        reference->settled.happened = false;
    }
    if (!mu_reference_is_local(reference)) {
        tell(reference, MU_REFERENCE_DROP, reference->note, sizeof reference->note, on_told);
        return;
    }
    mu_object_drop(mu_peer_find(core, core->name), reference->id);
    wake(reference);
}

static void advance(mu_reference *reference) {
    review_confirms(reference);
    if (mu_missive_active(&reference->missive))
        return;
    if (reference->obituary) {
        tell(reference, MU_REFERENCE_FAIL, reference->obituary, reference->obituary_size,
             on_failure_told);
    } else if (reference->uses) {
        if (reference->standing == MU_REFERENCE_UNCOUNTED)
            hold(reference);
    } else if (reference->owes_drop) {
        drop(reference);
    } else {
        unlist(reference);
        destroy(reference);
    }
}

static void on_advance(mu_action *action) {
    advance(mu_container(action, mu_reference, advance));
}

/* Making references. */

static mu_reference *add(mu_core *core, uint64_t id, const char *owner, mu_error *error) {
    mu_reference *reference = malloc(sizeof *reference);
    if (!reference) {
        mu_error_no_memory(error);
        return NULL;
    }
    *reference = (mu_reference){.core = core, .id = id, .listed = true};
    mu_name_copy(reference->owner, owner);
    mu_put64(reference->note + MU_NOTE_ID, id);
    mu_list_init(&reference->confirms);
    mu_action_init(&reference->advance, on_advance);
    mu_missive_init(&reference->missive, core, reference->owner);
    mu_table_insert(&core->references->held, &reference->node, id);
    core->calls_alive++;
    return reference;
}

static muster_status prepare(mu_core *core, mu_error *error) {
    if (mu_core_check_member(core, error) != MUSTER_OK)
        return error->status;
    return mu_core_need_references(core, error);
}

/* A peer can foresee our ids, and one that it has named early must not stand for two things. */
static uint64_t fresh_id(mu_core *core) {
    for (;;) {
        uint64_t id = core->incarnation + ++core->last_id;
        if (id && !find(core, id) && !mu_object_find(core, id))
            return id;
    }
}

mu_reference *mu_reference_create(mu_core *core, const char *owner, mu_error *error) {
    if (prepare(core, error) != MUSTER_OK)
        return NULL;
    mu_reference *reference = add(core, fresh_id(core), owner, error);
    if (!reference)
        return NULL;
    reference->uses = 1;
    reference->note[MU_NOTE_CREATES] = true;
    reference->owes_drop = true; /* whatever becomes of the HOLD, the call counts as one too */
    hold(reference);
    return reference;
}

static void make_passable(mu_reference *reference) {
    reference->core->references->passable += !reference->passable;
    reference->passable = true;
}

static bool names_owner(const unsigned char *bytes, const mu_reference *reference) {
    return strncmp((const char *)bytes + OWNER, reference->owner, sizeof(mu_name)) == 0;
}

mu_reference *mu_reference_import(mu_core *core, const unsigned char *bytes, mu_error *error) {
    if (prepare(core, error) != MUSTER_OK)
        return NULL;
    const char *owner = (const char *)bytes + OWNER;
    mu_reference *reference = find(core, mu_get64(bytes + ID));
    if (memcmp(bytes, &core->references->mark, sizeof(mu_mark)) != 0 || owner[MUSTER_MAX_NAME] ||
        mu_name_check("worker", owner, error) != MUSTER_OK ||
        (reference && !names_owner(bytes, reference))) {
        mu_error_set(error, MUSTER_INVALID,
                     "these are not bytes from muster_reference_export() in this job");
        return NULL;
    }
    if (!reference && !(reference = add(core, mu_get64(bytes + ID), owner, error)))
        return NULL;
    make_passable(reference);
    reference->uses++;
    if (reference->standing == MU_REFERENCE_UNCOUNTED && !mu_missive_active(&reference->missive))
        hold(reference);
    return reference;
}

void mu_reference_encode(const mu_mark *mark, uint64_t id, const char *owner,
                         unsigned char *bytes) {
    memset(bytes, 0, MUSTER_REFERENCE_SIZE);
    memcpy(bytes, mark, sizeof *mark);
    mu_put64(bytes + ID, id);
    mu_name_copy((char *)bytes + OWNER, owner);
}

void mu_reference_export(mu_reference *reference, unsigned char *bytes) {
    make_passable(reference);
    mu_reference_encode(&reference->core->references->mark, reference->id, reference->owner, bytes);
}

mu_reference *mu_reference_recognise(const mu_core *core, const unsigned char *bytes) {
    mu_reference *reference = find(core, mu_get64(bytes + ID));
    return reference && reference->uses && names_owner(bytes, reference) ? reference : NULL;
}

muster_status mu_reference_check(const mu_reference *reference, mu_error *error) {
    if (mu_core_check_member(reference->core, error) != MUSTER_OK)
        return error->status;
    if (reference->standing != MU_REFERENCE_BROKEN)
        return MUSTER_OK;
    const char *text = reference->failure_text;
    return mu_error_set(error, reference->failure, "%s",
                        text ? text : muster_status_text(reference->failure));
}

/* Calls use their references until they retire, so that no DROP overtakes one. */

void mu_reference_call_started(mu_call *call) {
    if (call->subject)
        find(call->core, call->subject)->uses++;
    if (call->result)
        find(call->core, call->result)->uses++;
}

/* The owner may never have seen the call. Without memory for this, the DROP fails the object. */
static void report_failure(mu_reference *reference, const muster_error *outcome) {
    size_t size = strnlen(outcome->detail, MU_ERROR_SIZE);
    unsigned char *body = reference->obituary = malloc(MU_NOTE_TEXT + size);
    if (!body)
        return;
    mu_put64(body + MU_NOTE_ID, reference->id);
    body[MU_NOTE_STATUS] = (unsigned char)outcome->status;
    memcpy(body + MU_NOTE_TEXT, outcome->detail, size);
    reference->obituary_size = MU_NOTE_TEXT + size;
    wake(reference);
}

void mu_reference_call_retired(mu_call *call) {
    if (call->subject)
        mu_reference_release(find(call->core, call->subject));
    if (!call->result)
        return;
    mu_reference *result = find(call->core, call->result);
    if (call->outcome.status != MUSTER_OK && call->outcome.status != MUSTER_HANDLER_FAILED)
        report_failure(result, &call->outcome);
    else /* a HOLD that is repeated must not make a successor of the owner expect the call */
        result->note[MU_NOTE_CREATES] = false;
    mu_reference_release(result);
}

/* The owners will hear from the store. What is still in use stays, to be freed. */
void mu_reference_stop_all(mu_core *core) {
    mu_table *held = &core->references->held;
    for (mu_table_node *node = mu_table_next(held, NULL), *next; node; node = next) {
        mu_reference *reference = reference_of(node);
        next = mu_table_next(held, node);
        for (mu_list *confirm; (confirm = mu_list_pop(&reference->confirms));)
            mu_request_fail(mu_container(confirm, mu_request, task.node), MUSTER_SHUT_DOWN, 0, "");
        mu_missive_stop(&reference->missive);
        mu_event_set(core->host.agenda, &reference->settled);
        unlist(reference);
        if (!reference->uses)
            destroy(reference);
    }
}
