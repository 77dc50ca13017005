#include "rpc/base/table.h"

#include <stdlib.h>

void mu_table_init(mu_table *table) {
    *table = (mu_table){.buckets = &table->first_bucket};
}

void mu_table_destroy(mu_table *table) {
    if (table->buckets != &table->first_bucket)
        free(table->buckets);
    mu_table_init(table);
}

static void push(mu_table_node **bucket, mu_table_node *node) {
    node->next = *bucket;
    *bucket = node;
}

/* Without memory the chains just get longer. */
static void grow(mu_table *table) {
    size_t size = (table->mask + 1) * 4;
    mu_table_node **buckets = calloc(size, sizeof(mu_table_node *));
    if (!buckets)
        return;
    for (size_t i = 0; i <= table->mask; i++) {
        for (mu_table_node *node = table->buckets[i], *next; node; node = next) {
            next = node->next;
            push(&buckets[node->hash & (size - 1)], node);
        }
    }
    if (table->buckets != &table->first_bucket)
        free(table->buckets);
    table->buckets = buckets;
    table->mask = size - 1;
}

void mu_table_insert(mu_table *table, mu_table_node *node, uint64_t hash) {
    if (table->count++ > table->mask)
        grow(table);
    node->hash = hash;
    push(&table->buckets[hash & table->mask], node);
}

void mu_table_remove(mu_table *table, mu_table_node *node) {
    mu_table_node **slot = &table->buckets[node->hash & table->mask];
    while (*slot != node)
        slot = &(*slot)->next;
    *slot = node->next;
    table->count--;
}

mu_table_node *mu_table_next(const mu_table *table, const mu_table_node *node) {
    if (node && node->next)
        return node->next;
    for (size_t i = node ? (node->hash & table->mask) + 1 : 0; i <= table->mask; i++)
        if (table->buckets[i])
            return table->buckets[i];
    return NULL;
}

/* FNV-1a, with the high half folded in because buckets are chosen by the low bits. */
uint64_t mu_hash(const void *bytes, size_t size) {
    uint64_t hash = 0xcbf29ce484222325;
    for (size_t i = 0; i < size; i++)
        hash = (hash ^ ((const unsigned char *)bytes)[i]) * 0x100000001b3;
    return hash ^ hash >> 32;
}
