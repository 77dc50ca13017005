#include "store/topics.h"

#include <stdlib.h>
#include <string.h>

typedef struct mu_topic {
    mu_table_node node;
    mu_table *table;
    mu_list subscriptions; /* never empty */
    size_t length;
    char text[];
} mu_topic;

static mu_topic *find(const mu_table *topics, const char *text, size_t length) {
    mu_table_each (node, topics, mu_hash(text, length)) {
        mu_topic *topic = mu_container(node, mu_topic, node);
        if (topic->length == length && memcmp(topic->text, text, length) == 0)
            return topic;
    }
    return NULL;
}

bool mu_topic_subscribe(mu_table *topics, const char *text, mu_subscription *subscription) {
    size_t length = strlen(text);
    mu_topic *topic = find(topics, text, length);
    if (!topic) {
        topic = malloc(sizeof *topic + length + 1);
        if (!topic)
            return false;
        *topic = (mu_topic){.table = topics, .length = length};
        memcpy(topic->text, text, length + 1);
        mu_list_init(&topic->subscriptions);
        mu_table_insert(topics, &topic->node, mu_hash(text, length));
    }
    subscription->topic = topic;
    mu_list_append(&topic->subscriptions, &subscription->node);
    return true;
}

void mu_topic_unsubscribe(mu_subscription *subscription) {
    mu_topic *topic = subscription->topic;
    if (!topic)
        return;
    subscription->topic = NULL;
    mu_list_remove(&subscription->node);
    if (mu_list_empty(&topic->subscriptions)) {
        mu_table_remove(topic->table, &topic->node);
        free(topic);
    }
}

mu_subscription *mu_topic_first(const mu_table *topics, const char *text, size_t length) {
    mu_topic *topic = topics->count ? find(topics, text, length) : NULL;
    return topic ? mu_container(topic->subscriptions.next, mu_subscription, node) : NULL;
}

mu_subscription *mu_topic_next(const mu_subscription *subscription) {
    mu_list *next = subscription->node.next;
    if (next == &subscription->topic->subscriptions)
        return NULL;
    return mu_container(next, mu_subscription, node);
}
