#include "rpc/base/error.h"

#include "checks.h"

#include <pthread.h>

static void every_status_has_a_name_and_a_text(void **state) {
#define CHECK(value, name, text)                                                                   \
    assert_string_equal(muster_status_name(value), #name);                                         \
    assert_string_equal(muster_status_text(value), text);
    MUSTER_STATUS_MAP(CHECK)
    assert_string_equal(muster_status_name((muster_status)-1), "UNKNOWN");
    assert_int_equal(mu_status_from_wire(MUSTER_DIED), MUSTER_DIED);
    assert_int_equal(mu_status_from_wire(1000), MUSTER_PROTOCOL);
}

static void wrapping_puts_the_subject_first_and_keeps_the_status(void **state) {
    mu_error error;
    mu_error_set(&error, MUSTER_DIED, "worker%d died", 3);
    assert_int_equal(mu_error_wrap(&error, "barrier \"%s\"", "epoch"), MUSTER_DIED);
    assert_int_equal(mu_report(&error), MUSTER_DIED);
    assert_string_equal(muster_last_error()->message, "barrier \"epoch\": worker3 died");
}

static void a_long_detail_is_reported_whole(void **state) {
    char trace[5 * MU_ERROR_SIZE] = "";
    memset(trace, 't', sizeof trace - 1);
    mu_report_detail(&(muster_error){MUSTER_HANDLER_FAILED, MUSTER_MAY_HAVE_RUN, 42, NULL, trace},
                     "call");
    const muster_error *last = muster_last_error();
    assert_memory_equal(last->message, "call: ttt", 9);
    assert_string_equal(last->detail, trace);
    assert_int_equal(last->code, 42);
    assert_int_equal(last->delivery, MUSTER_MAY_HAVE_RUN);
    mu_fail(MUSTER_INVALID, "short");
    assert_int_equal(muster_last_error()->code, 0);
}

static void *fail_elsewhere(void *first_status) {
    *(muster_status *)first_status = muster_last_error()->status;
    mu_fail(MUSTER_DENIED, "there");
    return NULL;
}

static void each_thread_has_its_own_last_error(void **state) {
    mu_fail(MUSTER_INVALID, "here");
    pthread_t thread;
    muster_status first_status;
    assert_int_equal(pthread_create(&thread, NULL, fail_elsewhere, &first_status), 0);
    pthread_join(thread, NULL);
    assert_int_equal(first_status, MUSTER_OK);
    assert_string_equal(muster_last_error()->message, "here");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_status_has_a_name_and_a_text),
        cmocka_unit_test(wrapping_puts_the_subject_first_and_keeps_the_status),
        cmocka_unit_test(a_long_detail_is_reported_whole),
        cmocka_unit_test(each_thread_has_its_own_last_error),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
