/* Answers to guests, and the waits that stand for answers still owed. The service's thread only. */
#include <stdlib.h>

#include "store/state.h"

void mu_guest_answer(mu_guest *guest, uint64_t id, mu_wire_answer *answer) {
    if (guest->state != MU_GUEST_OPEN)
        return;
    mu_wire_answer success = MU__STORE__ANSWER__INIT;
    if (!answer)
        answer = &success;
    answer->id = id;
    muster_status status = mu_channel_send(&guest->channel, &answer->base, NULL);
    if (status == MUSTER_TOO_LARGE) {
        mu_error error;
        mu_error_set(&error, status,
                     "the answer is past the store's limit of %d MiB; ask for less at a time",
                     MU_STORE_MAX_MESSAGE >> 20);
        mu_guest_tell(guest, id, error.status, error.text);
    } else if (status != MUSTER_OK) {
        guest->state = MU_GUEST_DOOMED;
        guest->doom = status;
        mu_action_post(guest->service->options.agenda, &guest->dispose);
    }
}

void mu_guest_tell(mu_guest *guest, uint64_t id, muster_status status, const char *text) {
    mu_wire_answer answer = MU__STORE__ANSWER__INIT;
    answer.status = status;
    answer.text = (char *)text;
    mu_guest_answer(guest, id, &answer);
}

mu_wait *mu_wait_new(mu_guest *guest, const mu_wire_request *request, mu_error *error) {
    mu_wait *wait = malloc(sizeof *wait);
    if (!wait) {
        mu_error_no_memory(error);
        return NULL;
    }
    *wait = (mu_wait){.guest = guest, .kind = request->kind};
    mu_list_init(&wait->node);
    mu_table_insert(&guest->waits, &wait->by_id, request->id);
    return wait;
}

muster_status mu_wait_on_topic(mu_guest *guest, const mu_wire_request *request, mu_table *topics,
                               const char *topic, mu_error *error) {
    mu_wait *wait = mu_wait_new(guest, request, error);
    if (wait && mu_topic_subscribe(topics, topic, &wait->subscription))
        return MUSTER_OK;
    mu_wait_free(wait);
    return mu_error_no_memory(error);
}

mu_wait *mu_wait_find(const mu_guest *guest, uint64_t id) {
    mu_table_node *node = mu_table_find(&guest->waits, id);
    return node ? mu_container(node, mu_wait, by_id) : NULL;
}

void mu_wait_free(mu_wait *wait) {
    if (!wait)
        return;
    mu_table_remove(&wait->guest->waits, &wait->by_id);
    mu_topic_unsubscribe(&wait->subscription);
    mu_list_remove(&wait->node);
    free(wait);
}

void mu_wait_finish(mu_wait *wait, mu_wire_answer *answer) {
    mu_guest_answer(wait->guest, wait->by_id.hash, answer);
    mu_wait_free(wait);
}

void mu_waits_finish(mu_list *waits, muster_status status, const char *text, int64_t number) {
    mu_wire_answer answer = MU__STORE__ANSWER__INIT;
    answer.status = status;
    answer.text = (char *)text;
    answer.number = number;
    for (mu_list *node; (node = mu_list_pop(waits));)
        mu_wait_finish(mu_container(node, mu_wait, node), &answer);
}

void mu_guest_fail_waits(mu_guest *guest, muster_status status, const char *text) {
    for (mu_table_node *node = mu_table_next(&guest->waits, NULL), *next; node; node = next) {
        next = mu_table_next(&guest->waits, node);
        mu_guest_tell(guest, node->hash, status, text);
        mu_wait_free(mu_container(node, mu_wait, by_id));
    }
}
