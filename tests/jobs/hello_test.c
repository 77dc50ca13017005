/* The hello example. */
#include "command.h"

static void hello_alone_greets_itself(void **state) {
    assert_string_equal(command_run(0, "hello")->output, "hello worker0, this is worker0\n");
}

static void two_workers_greet_each_other(void **state) {
    struct command *job = command_run(0, "muster run -n 2 -- hello");
    command_await(job, "hello worker0, this is worker1\n");
    command_await(job, "hello worker1, this is worker0\n");
}

static void hello_reports_a_bad_setting(void **state) {
    command_await(command_run(1, "MUSTER_TRANSPORT=pigeon hello"), "pigeon");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        command_test(hello_alone_greets_itself),
        command_test(two_workers_greet_each_other),
        command_test(hello_reports_a_bad_setting),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
