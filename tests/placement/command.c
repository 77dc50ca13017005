/* `muster plan`: its flags and its two outputs. */
#include "tests/cli/scratch.h"

static void json_has_an_object_for_each_worker(void **state) {
    assert_prints(0,
                  "[\n"
                  "{\"replica\":0,\"name\":\"x0\",\"rank\":0,\"host\":\"a\",\"local_rank\":0,"
                  "\"gpus\":[\"0\",\"1\"]},\n"
                  "{\"replica\":0,\"name\":\"worker0\",\"rank\":1,\"host\":\"a\",\"local_rank\":1,"
                  "\"gpus\":[]},\n"
                  "{\"replica\":1,\"name\":\"x0\",\"rank\":0,\"host\":\"b\",\"local_rank\":0,"
                  "\"gpus\":[\"0\",\"1\"]},\n"
                  "{\"replica\":1,\"name\":\"worker0\",\"rank\":1,\"host\":\"b\",\"local_rank\":1,"
                  "\"gpus\":[]}\n"
                  "]\n",
                  "muster plan --json -H a:2:2,b:2:2 --replicas 2 --role x:1,gpus=2 -n 1");
}

static void the_table_has_the_columns_that_matter(void **state) {
    assert_prints(0,
                  "NAME     RANK  HOST       LOCAL_RANK  CPUS\n"
                  "worker0  0     localhost  0           1\n",
                  "muster plan -n 1");
    assert_prints(0,
                  "REPLICA  NAME    RANK  HOST  LOCAL_RANK  CPUS  GPUS  SHARE\n"
                  "0        élève0  0     a     0           0.5   0     0.25\n"
                  "0        y0      1     a     1           1     -     -\n"
                  "1        élève0  0     a     0           0.5   0     0.25\n"
                  "1        y0      1     a     1           1     -     -\n",
                  "muster plan -H a:3:1 --replicas 2 --role élève:1,cpus=.5,gpus=.25 --role y:1");
}

static void names_stay_text(void **state) {
    struct command *plan =
        command_run(0, "muster plan --json -H 007:2 --role 1e:1 --role '\"\\:1'");
    assert_mentions(plan, "\"host\":\"007\"", 2);
    assert_mentions(plan, "\"name\":\"1e0\"", 1);
    assert_mentions(plan, "\"name\":\"\\\"\\\\0\"", 1);
}

static void the_same_request_gives_the_same_plan(void **state) {
    assert_prints(0, "",
                  "for f in one two; do muster plan -H a:16:2,b:16:3,c:32 --replicas 3 "
                  "--role x:5,gpus=0.3 --role y:9 >$f || exit; done; cmp one two");
}

static void a_run_command_line_is_planned_and_not_run(void **state) {
    struct command *plan =
        command_run(0, "muster plan -n 2 --job j --label never --grace 1s --on-failure stop "
                       "--world-size 8 --first-rank 5 --command 'worker=touch ran' "
                       "-- touch ran -n 3 && [ ! -e ran ]");
    assert_mentions(plan, "localhost", 2);
    assert_mentions(plan, "worker6  6 ", 1);
    assert_mentions(command_run(0, "muster plan --role x:1 --first-rank 5"), "x0    5 ", 1);
}

static void help_has_an_example_that_works(void **state) {
    assert_mentions(command_run(0, "$(muster plan --help | tail -n 1)"), "learner", 8);
}

static void what_cannot_fit_prints_no_plan(void **state) {
    assert_prints(2,
                  "muster: not enough CPUs: 5 worker x 1 = 5 CPUs, but the hosts have 4; add hosts "
                  "or slots, or ask for fewer workers or a smaller cpus=\n",
                  "muster plan --json -n 5 -H a:2,b:2");
}

static void a_plan_that_cannot_be_written_is_a_failure(void **state) {
    assert_mentions(command_run(1, "muster plan -n 1 >/dev/full"), "cannot write the output", 1);
}

static void bad_flags_exit_2_with_the_cause(void **state) {
    static const char *const cases[][2] = {
        {"", "number of workers is missing"},
        {"-n 1 --colour", "unknown flag --colour"},
        {"-n 0", "-n: \"0\" is not valid"},
        {"-n 1 --replicas 0", "--replicas: \"0\""},
        {"-n 1048576 --replicas 1048576", "1099511627776 workers in all"},
        {"-n 1 --policy tight", "use pack or spread"},
        {"-n 1 -H a --hostfile f", "given twice"},
        {"-n 1 --max-restarts often", "muster plan: --max-restarts: \"often\" is not valid"},
        {"-n 1 --grace soon", "\"soon\" is not a duration"},
        {"-n 1 --replicas 2 --elastic", "goes without --elastic"},
        {"-n 2 --first-rank 3 --world-size 4", "rank 4 does not fit"},
        {"-n 2 -H a,b --host c", "\"c\" is not among the hosts"},
        {"-n 1 --role worker:2", "given before"},
        {"--role actor", "count is missing"},
        {"--role actor:-1", "count \"-1\""},
        {"--role :1", "name is not valid"},
        {"--role 'a b:1'", "name is not valid"},
        {"--role ../a:1", "name is not valid"},
        {"--role $(printf 'a\\377:1')", "name is not valid"},
        {"--role $(printf '%0121d:1' 0)", "name is not valid"},
        {"--role a:11 --role a1:1", "both have a worker \"a10\""},
        {"--role a:1,gpu=1", "\"gpu\" is not understood"},
        {"--role a:1,gpus", "\"gpus\" is not understood"},
        {"--role a:1,gpus=0,5", "\"5\" is not understood"},
        {"--role a:1,gpus=1,gpus=2", "gpus= is given twice"},
        {"--role a:1,gpus=1.5", "must be whole"},
        {"--role a:1,gpus=0.00005", "steps of 0.0001"},
        {"--role a:1,gpus=nan", "steps of 0.0001"},
        {"--role a:1,cpus=-1", "steps of 0.0001"},
        {"--role a:1,cpus=99999999999999999999999", "from 0 to 1048576"},
        {"--role a:1,avoid=b", "no role \"b\""},
        {"--role a:1,gpus=1,avoid=gpu-hosts", "cannot avoid"},
        {"--role a:1 --command b=true", "no role \"b\""},
        {"--role a:1 --command 'a= '", "write ROLE=LINE"},
        {"--role a:1 --command a=x --command a=y", "has one already"},
        {"$(seq -f '--role r%g_:1' 65)", "at most 64 roles"},
    };
    for (size_t i = 0; i < sizeof cases / sizeof *cases; i++)
        assert_mentions(command_run(2, "muster plan %s >/dev/null", cases[i][0]), cases[i][1], 1);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        scratch_test(json_has_an_object_for_each_worker),
        scratch_test(the_table_has_the_columns_that_matter),
        scratch_test(names_stay_text),
        scratch_test(the_same_request_gives_the_same_plan),
        scratch_test(a_run_command_line_is_planned_and_not_run),
        scratch_test(help_has_an_example_that_works),
        scratch_test(what_cannot_fit_prints_no_plan),
        scratch_test(a_plan_that_cannot_be_written_is_a_failure),
        scratch_test(bad_flags_exit_2_with_the_cause),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
