/* The typed example, as real processes. */
#include "tests/jobs/command.h"

static void two_workers_greet_through_their_stubs(void **state) {
    struct command *job = command_run(0, "muster run -n 2 -- greeter Ada");
    command_await(job, "hello Ada, this is worker0\n");
    command_await(job, "hello Ada, this is worker1\n");
}

static void the_example_reports_why_its_call_failed(void **state) {
    command_await(command_run(1, "greeter ''"),
                  "\"/demo.Greeter/Greet\" failed with code 3: the name is empty");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        command_test(two_workers_greet_through_their_stubs),
        command_test(the_example_reports_why_its_call_failed),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
