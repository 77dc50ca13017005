#include "rpc/base/table.h"

#include "checks.h"

enum {
    NODES = 5000,
    HASHES = 1000
};

static mu_table table;
static mu_table_node nodes[NODES];

static uint64_t hash_of(size_t index) {
    size_t key = index % HASHES;
    return mu_hash(&key, sizeof key);
}

static int fill(void **state) {
    mu_table_init(&table);
    for (size_t i = 0; i < NODES; i++)
        mu_table_insert(&table, &nodes[i], hash_of(i));
    return 0;
}

static int destroy(void **state) {
    mu_table_destroy(&table);
    return table.count != 0 || mu_table_next(&table, NULL);
}

static size_t count_with_hash_of(size_t index) {
    size_t count = 0;
    mu_table_each (node, &table, hash_of(index)) {
        assert_int_equal((size_t)(node - nodes) % HASHES, index);
        count++;
    }
    return count;
}

static void a_lookup_visits_the_nodes_with_its_hash_and_no_other(void **state) {
    assert_int_equal(table.count, NODES);
    for (size_t i = 0; i < HASHES; i++)
        assert_int_equal(count_with_hash_of(i), NODES / HASHES);
    assert_null(mu_table_find(&table, mu_hash("absent", 6)));
}

static void removing_a_node_leaves_its_neighbours(void **state) {
    for (size_t i = 0; i < HASHES; i++)
        mu_table_remove(&table, &nodes[i + i % (NODES / HASHES) * HASHES]);
    for (size_t i = 0; i < HASHES; i++)
        assert_int_equal(count_with_hash_of(i), NODES / HASHES - 1);
}

static void a_walk_can_empty_the_table_which_keeps_its_buckets(void **state) {
    size_t visited = 0;
    for (mu_table_node *node = mu_table_next(&table, NULL), *next; node; node = next) {
        next = mu_table_next(&table, node);
        mu_table_remove(&table, node);
        visited++;
    }
    assert_int_equal(visited, NODES);
    assert_int_equal(table.count, 0);
    assert_true(table.mask + 1 >= NODES);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test_setup_teardown(a_lookup_visits_the_nodes_with_its_hash_and_no_other, fill,
                                        destroy),
        cmocka_unit_test_setup_teardown(removing_a_node_leaves_its_neighbours, fill, destroy),
        cmocka_unit_test_setup_teardown(a_walk_can_empty_the_table_which_keeps_its_buckets, fill,
                                        destroy),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
