/* An intrusive, circular, doubly linked list. One type is both the head and a node, and a node that
 * is in no list points at itself, so removing it twice is harmless. */
#ifndef MU_BASE_LIST_H
#define MU_BASE_LIST_H

#include <stdbool.h>
#include <stddef.h>

#define mu_container(pointer, type, field)                                                         \
    ((type *)(void *)((char *)(pointer)-offsetof(type, field)))
#define mu_countof(array) (sizeof(array) / sizeof *(array))

typedef struct mu_list {
    struct mu_list *next, *previous;
} mu_list;

/* The body may remove `node`, and no other. */
#define mu_list_each(node, head)                                                                   \
    for (mu_list * (node) = (head)->next, *node##_next = (node)->next; (node) != (head);           \
         (node) = node##_next, node##_next = (node)->next)

static inline void mu_list_init(mu_list *list) {
    list->next = list->previous = list;
}

static inline bool mu_list_empty(const mu_list *head) {
    return head->next == head;
}

static inline bool mu_list_linked(const mu_list *node) {
    return node->next != node;
}

static inline void mu_list_prepend(mu_list *head, mu_list *node) {
    node->next = head->next;
    node->previous = head;
    head->next->previous = node;
    head->next = node;
}

static inline void mu_list_append(mu_list *head, mu_list *node) {
    mu_list_prepend(head->previous, node);
}

static inline void mu_list_remove(mu_list *node) {
    node->previous->next = node->next;
    node->next->previous = node->previous;
    mu_list_init(node);
}

/* Removes and returns the first node, or NULL. */
static inline mu_list *mu_list_pop(mu_list *head) {
    mu_list *node = head->next;
    if (node == head)
        return NULL;
    head->next = node->next;
    node->next->previous = head;
    mu_list_init(node);
    return node;
}

/* Moves every node of `from` to the end of `to`. */
static inline void mu_list_splice(mu_list *to, mu_list *from) {
    if (mu_list_empty(from))
        return;
    from->next->previous = to->previous;
    to->previous->next = from->next;
    from->previous->next = to;
    to->previous = from->previous;
    mu_list_init(from);
}

#endif
