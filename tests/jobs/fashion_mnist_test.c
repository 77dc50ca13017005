/* The parameter_server example on its real data, with the default settings. */
#include "command.h"

static void assert_accurate(const char *mode) {
    struct command *job = command_run(0, "muster run -n 5 -- parameter_server --mode %s", mode);
    command_await(job, "60000 images of 28x28 in 10 classes");
    command_await(job, ", 4 trainers\n");

    /* A linear model scores above 0.86 only on the images that it was trained on. */
    assert_in_range(command_figure(job, "test accuracy ") * 10000 + 0.5, 8300, 8600);
}

static void four_synchronous_trainers_reach_83_percent(void **state) {
    assert_accurate("sync");
}

static void four_asynchronous_trainers_reach_83_percent(void **state) {
    assert_accurate("async");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        command_test(four_synchronous_trainers_reach_83_percent),
        command_test(four_asynchronous_trainers_reach_83_percent),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
