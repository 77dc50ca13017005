/* The tuned copies give what memcpy() gives, whatever the size and the alignment of each side. */
#include <string.h>

#include "rpc/transport/copy.h"
#include "tests/transport/fixture.h"

enum {
    MARGIN = 128,
    LARGEST = 64 * 1024,
    UNTOUCHED = 0xa5,
};

typedef void copy_function(unsigned char *to, const unsigned char *from, size_t size, bool bulk);

static void check_one(copy_function *copy, size_t size, size_t shift, bool bulk) {
    static unsigned char actual[LARGEST + 2 * MARGIN], expected[sizeof actual];
    const unsigned char *from = stream_bytes(size * 7 + shift / 2);
    size_t checked = size + 2 * MARGIN;
    memset(actual, UNTOUCHED, checked);
    memset(expected, UNTOUCHED, checked);
    memcpy(expected + shift, from, size);
    copy(actual + shift, from, size, bulk);
    if (memcmp(actual, expected, checked) != 0)
        fail_msg("%zu bytes shifted by %zu, bulk %d", size, shift, bulk);
}

static void check_all(copy_function *copy) {
    for (size_t shift = 0; shift < MARGIN; shift++) {
        for (size_t size = 0; size <= LARGEST; size += 1 + size / 16) {
            check_one(copy, size, shift, false);
            check_one(copy, size, shift, true);
        }
    }
}

static void a_copy_from_a_message_writes_its_bytes_and_no_others(void **state) {
    check_all(mu_copy_from_message);
}

static void a_copy_to_a_message_writes_its_bytes_and_no_others(void **state) {
    check_all(mu_copy_to_message);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_copy_from_a_message_writes_its_bytes_and_no_others),
        cmocka_unit_test(a_copy_to_a_message_writes_its_bytes_and_no_others),
    };
    return cmocka_run_group_tests(tests, NULL, NULL) != 0;
}
