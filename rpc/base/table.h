/* An intrusive hash table. Insertion cannot fail and an emptied table keeps its buckets, so the
 * call path neither allocates nor needs an error branch; packaged tables do one or the other. The
 * table holds hashes alone, and whoever looks an entry up compares the keys. It must not be moved.
 */
#ifndef MU_BASE_TABLE_H
#define MU_BASE_TABLE_H

#include <stddef.h>
#include <stdint.h>

typedef struct mu_table_node {
    struct mu_table_node *next;
    uint64_t hash;
} mu_table_node;

typedef struct mu_table {
    mu_table_node **buckets;
    size_t mask, count;
    mu_table_node *first_bucket; /* serves until the table first grows */
} mu_table;

/* Visits the nodes that have this hash. */
#define mu_table_each(node, table, wanted)                                                         \
    for (mu_table_node * (node) = mu_table_find(table, wanted); (node);                            \
         (node) = mu_table_match((node)->next, (node)->hash))

void mu_table_init(mu_table *table);
void mu_table_destroy(mu_table *table); /* frees the buckets, not the nodes */
void mu_table_insert(mu_table *table, mu_table_node *node, uint64_t hash);
void mu_table_remove(mu_table *table, mu_table_node *node);

/* Walks the whole table: pass NULL for the first node. Fetch the next before removing one. */
mu_table_node *mu_table_next(const mu_table *table, const mu_table_node *node);

uint64_t mu_hash(const void *bytes, size_t size);

static inline mu_table_node *mu_table_match(mu_table_node *node, uint64_t hash) {
    while (node && node->hash != hash)
        node = node->next;
    return node;
}

static inline mu_table_node *mu_table_find(const mu_table *table, uint64_t hash) {
    return mu_table_match(table->buckets[hash & table->mask], hash);
}

#endif
