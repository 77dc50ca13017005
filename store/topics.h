/* An index from a text to those who care about it, such as the waiters for one key. Joining and
 * leaving cost the same however many share the topic. */
#ifndef MU_STORE_TOPICS_H
#define MU_STORE_TOPICS_H

#include "rpc/base/list.h"
#include "rpc/base/table.h"

/* Zero is "not subscribed". */
typedef struct mu_subscription {
    mu_list node;
    struct mu_topic *topic;
} mu_subscription;

/* False for lack of memory. */
bool mu_topic_subscribe(mu_table *topics, const char *text, mu_subscription *subscription);

/* Harmless if not subscribed. A topic goes with its last subscription. */
void mu_topic_unsubscribe(mu_subscription *subscription);

/* In order of subscription, and then NULL. */
mu_subscription *mu_topic_first(const mu_table *topics, const char *text, size_t length);
mu_subscription *mu_topic_next(const mu_subscription *subscription);

/* The body may end `each`, and no other subscription to this topic. */
#define mu_topic_each(each, topics, text, length)                                                  \
    for (mu_subscription * (each) = mu_topic_first(topics, text, length), *each##_next;            \
         (each) && (each##_next = mu_topic_next(each), true); (each) = each##_next)

#endif
