/* What reflection asks of a schema. */
#include <setjmp.h>
#include <stdarg.h>
#include <string.h>

#include "rpc/base/list.h"
#include "rpc/service/schema.h"
#include "test/garden.schema.h"
#include "test/tree.schema.h"

#include <cmocka.h>

static int read_schema(void **state) {
    mu_error error;
    *state = mu_schema_new(&test_garden_schema, &error);
    return !*state;
}

static int free_schema(void **state) {
    mu_schema_free(*state);
    return 0;
}

static void a_file_comes_with_its_imports(void **state) {
    const mu_schema_file *file = mu_schema_find_file(*state, "test/garden.proto");
    assert_int_equal(file->import_count, 1);
    file = mu_schema_find_file(*state, file->imports[0]);
    assert_string_equal(file->name, "test/tree.proto");
    const uint8_t *end = (const uint8_t *)test_tree_schema.bytes + test_tree_schema.size;
    assert_int_equal(file->size, test_tree_schema.size - 3); /* less a tag and a length */
    assert_memory_equal(file->bytes, end - file->size, file->size);
    assert_null(mu_schema_find_file(*state, "tree.proto"));
    assert_null(mu_schema_find_file(NULL, "test/tree.proto"));
}

static void every_kind_of_symbol_leads_to_its_file(void **state) {
    static const char *const cases[][2] = {
        {"test.Garden", "test/garden.proto"},
        {"test.Hose.Pour", "test/garden.proto"},
        {"test.shapes.Tree", "test/tree.proto"},
        {"test.shapes.Tree.tip", "test/tree.proto"},
        {"test.shapes.Tree.Leaf.weight", "test/tree.proto"},
        {"test.shapes.Tree.Colour", "test/tree.proto"},
        {"test.shapes.Tree.RED", "test/tree.proto"},
        {"test.shapes.Tree.GraftsEntry", "test/tree.proto"},
        {"", "none"},
        {"test", "none"},
        {"Garden", "none"},
        {"test.Gardens", "none"},
        {"test.Garden.", "none"},
        {"test.Garden.Pour", "none"},
        {"test.shapes.Tree.Leaf.Leaf", "none"},
    };
    for (size_t i = 0; i < mu_countof(cases); i++) {
        const mu_schema_file *file = mu_schema_find_symbol(*state, cases[i][0]);
        assert_string_equal(file ? file->name : "none", cases[i][1]);
    }
}

/* protoc puts an import before the file that needs it. */
static void a_schema_without_its_imports_is_refused(void **state) {
    muster_schema alone = {.bytes = (const char *)test_garden_schema.bytes + test_tree_schema.size,
                           .size = test_garden_schema.size - test_tree_schema.size};
    mu_error error;
    assert_null(mu_schema_new(&alone, &error));
    assert_non_null(strstr(error.text, "lacks \"test/tree.proto\""));
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_file_comes_with_its_imports),
        cmocka_unit_test(every_kind_of_symbol_leads_to_its_file),
        cmocka_unit_test(a_schema_without_its_imports_is_refused),
    };
    return cmocka_run_group_tests(tests, read_schema, free_schema);
}
