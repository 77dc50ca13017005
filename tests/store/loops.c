#include "tests/store/loops.h"

#include "tests/store/fixture.h"

static mu_loop steady, freezable;
static bool is_frozen;

void loops_start(void) {
    mu_error error;
    assert_int_equal(mu_loop_init(&steady, &error), MUSTER_OK);
    assert_int_equal(mu_loop_init(&freezable, &error), MUSTER_OK);
    is_frozen = false;
}

void loops_finish(void) {
    mu_loop_destroy(&steady);
    mu_loop_destroy(&freezable);
}

mu_loop *loop_for(mu_time liveness_timeout) {
    return liveness_timeout == MU_NEVER ? &steady : &freezable;
}

void backend_turn(void) {
    bool happened = mu_loop_turn(&steady);
    if (!is_frozen)
        happened |= mu_loop_turn(&freezable);
    if (!happened && mu_loop_rest(&steady))
        mu_loop_sleep(&steady, mu_clock() + MU_MILLISECOND);
}

mu_time backend_now(void) {
    return mu_clock();
}

void backend_freeze(bool frozen) {
    is_frozen = frozen;
}
