/* The arithmetic of reductions, with and without the processor's wider vectors. */
#include <math.h>
#include <setjmp.h>
#include <stdarg.h>
#include <string.h>

#include "rpc/collective/combine.h"

#include <cmocka.h>

static void both_versions_give_the_same_bits_at_any_length_and_alignment(void **state) {
    const muster_dtype dtypes[] = {MUSTER_FLOAT32, MUSTER_FLOAT64, MUSTER_INT32, MUSTER_INT64};
    unsigned char inputs[2][200];
    for (size_t i = 0; i < sizeof inputs; i++) /* no byte makes a NaN */
        inputs[i % 2][i / 2] = (unsigned char)((i * i * 37 + i * 11) & 0xbf);
    for (int way = 0; way < 16; way++) {
        for (size_t size = 0; size <= 160; size += 8) {
            unsigned char outputs[2][200] = {{0}};
            size_t skew = size % 7;
            mu_combine(dtypes[way / 4], MUSTER_SUM + way % 4, 3, outputs[0] + skew, inputs[0] + 1,
                       inputs[1] + skew, size);
            mu_combine_portably(dtypes[way / 4], MUSTER_SUM + way % 4, 3, outputs[1] + skew,
                                inputs[0] + 1, inputs[1] + skew, size);
            assert_memory_equal(outputs[0], outputs[1], sizeof *outputs);
            assert_int_equal(outputs[0][skew + size], 0);
        }
    }
}

static void a_nan_wins_from_either_side(void **state) {
    for (muster_reduction reduction = MUSTER_MIN; reduction <= MUSTER_MAX; reduction++) {
        float result[2];
        mu_combine(MUSTER_FLOAT32, reduction, 1, result, (float[]){NAN, 1}, (float[]){1, NAN},
                   sizeof result);
        assert_true(isnan(result[0]) && isnan(result[1]));
    }
}

static void integer_sums_wrap_and_means_round_towards_zero(void **state) {
    int32_t result[2];
    mu_combine(MUSTER_INT32, MUSTER_SUM, 1, result, (int32_t[]){INT32_MAX}, (int32_t[]){1}, 4);
    assert_true(result[0] == INT32_MIN);
    mu_combine(MUSTER_INT32, MUSTER_MEAN, 2, result, (int32_t[]){3, -3}, (int32_t[]){4, -4}, 8);
    assert_true(result[0] == 3 && result[1] == -3);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(both_versions_give_the_same_bits_at_any_length_and_alignment),
        cmocka_unit_test(a_nan_wins_from_either_side),
        cmocka_unit_test(integer_sums_wrap_and_means_round_towards_zero),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
