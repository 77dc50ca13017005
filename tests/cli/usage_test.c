/* Help, bad usage, and programs that cannot be run. */
#include "scratch.h"

#include <muster/agent.h>

static void help_has_an_example_of_each_command(void **state) {
    struct command *help = command_run(0, "muster --help 2>/dev/null");
    assert_mentions(help, "\n  muster run -n ", 1);
    assert_mentions(help, "\n  muster store serve --listen ", 1);
    assert_mentions(command_run(0, "muster run --help"), "Example:\n  muster run ", 1);
    assert_mentions(command_run(0, "muster store serve -h"), "Example:\n  muster store serve ", 1);
}

static void the_version_is_that_of_the_library(void **state) {
    assert_prints(0, "", "[ \"$(muster --version)\" = 'muster %s' ]", muster_version());
}

static void bad_usage_exits_2_with_the_cause(void **state) {
    static const char *const cases[][2] = {
        {"muster", "no command"},
        {"muster walk", "unknown command \"walk\""},
        {"muster store burn", "unknown command \"store burn\""},
        {"muster store serve tcp://127.0.0.1:0 more", "\"more\" is one argument too many"},
        {"muster store serve --listen nowhere", "\"nowhere\" has no scheme"},
        {"muster run true", "number of workers is missing"},
        {"muster run -n 2", "program to run is missing"},
        {"muster run -n", "-n needs a value"},
        {"muster run -n 0 true", "\"0\" is not valid"},
        {"muster run -n 2x true", "\"2x\" is not valid"},
        {"muster run -n 99999999999999999999 true", "from 1 to 1048576"},
        {"muster run -n 1 --colour true", "unknown flag --colour"},
        {"muster run -n 1 --stroe=redis://:secret@127.0.0.1 true", "unknown flag --stroe\n"},
        {"muster run -n 1 --elastic=on true", "--elastic takes no value"},
        {"muster run -n 2 --first-rank 3 true", "rank 4 does not fit in a world size of 2"},
        {"muster run -n 1 -z true", "unknown flag -z"},
        {"muster run -n 1 --label often true", "always, never or auto"},
        {"muster run -n 1 --grace soon true", "\"soon\" is not a duration"},
        {"muster run -n 1 --on-failure retry true", "stop or continue"},
        {"muster run -n 1 --elastic --world-size 2 true", "not both"},
        {"muster run -n 1 --first-rank '' true", "from 0 to 1048575"},
        {"muster run -n 2 --first-rank 3 --world-size 4 true", "rank 4 does not fit"},
        {"muster run -n 2 --world-size 4 true", "give --store and --job"},
        {"MUSTER_ELASTIC=maybe muster run -n 1 true", "MUSTER_ELASTIC: \"maybe\""},
        {"muster run -n 9 --job 'a b' true", "job name \"a b\""},
        {"muster run -n 9 --job $(printf 'a\\377') true", "bytes of UTF-8"},
        {"muster run -n 9 --store ftp://127.0.0.1:1 true", "unknown scheme"},
        {"muster run -n 1 --elastic --store redis:// true", "muster: --store: "},
        {"MUSTER_STORE=redis:// muster run -n 1 --elastic true", "muster: MUSTER_STORE: "},
        {"MUSTER_STORE=redis:// muster run -n 2 -H a:1,b:1 --host a true", ": MUSTER_STORE: "},
        {"muster status --store nonsense", "muster: --store: \"nonsense\" has no scheme"},
        {"muster status --store tcp://127.0.0.1:1 --job 'a b'", "muster: --job: "},
        {"muster run -n 9 --store tcp://127.0.0.1 true", "has no port"},
        {"muster run --role a:1 --role b:1 --command a=true", "role b has no --command"},
        {"muster run --role a:1 --command a=true false", "no worker would run \"false\""},
        {"muster run -n 1 --max-restarts -1 true", "from 0 to"},
        {"muster run -n 1 --log-dir '' true", "name is empty"},
        {"muster run -n 1 --replicas 2 --elastic true", "goes without --elastic"},
        {"muster run -n 2 -H a:1,b:1 true", "say which it is with --host"},
        {"muster run -n 2 -H a:1,b:1 --host c true", "\"c\" is not among the hosts"},
        {"muster run -n 2 -H a:1,b:1 --host-rank 2 true", "past the last host"},
        {"muster run -n 2 -H a:1,b:1 --host a --store file:///x true", "cannot meet at it"},
        {"muster run -n 2 -H a:1,b:1 --host a --store tcp://127.0.0.1:0 true", "store a port"},
        {"RANK=0 WORLD_SIZE=3 muster run -n 2 -H a:1,b:1 true", "3 processes for 2 hosts"},
        {"MUSTER_STORE_HOST=maybe muster run -n 1 --store tcp://127.0.0.1:0 true", "\"maybe\""},
    };
    for (size_t i = 0; i < sizeof cases / sizeof *cases; i++)
        assert_mentions(command_run(2, "%s >/dev/null", cases[i][0]), cases[i][1], 1);
}

static void flags_after_the_program_are_its_own(void **state) {
    assert_prints(0, "--help -n 3\n", "muster run -n 1 printf '%%s %%s %%s\\n' --help -n 3");
}

static void a_missing_program_is_one_message(void **state) {
    assert_prints(127, "muster: cannot run \"absent\": not found in PATH\n",
                  "muster run -n 8 absent");
    assert_prints(127, "muster: cannot run \"./absent\": no such file\n",
                  "muster run -n 8 ./absent");
    assert_prints(127, "muster: cannot run \"./a\": its interpreter or loader was not found\n",
                  "echo '#!/absent' >a; chmod +x a; muster run -n 8 ./a");
    assert_mentions(command_run(127, "muster run -n 8 a"), "put ./ before it", 1);
}

static void a_program_that_cannot_be_executed_is_one_message(void **state) {
    assert_mentions(command_run(126, "echo true >a; muster run -n 8 ./a"), "chmod +x", 1);
    assert_mentions(command_run(126, "PATH=$PATH:$PWD muster run -n 8 a"), "chmod +x", 1);
    assert_mentions(command_run(126, "chmod +x a; muster run -n 8 ./a"), "starts with #!", 1);
    assert_mentions(command_run(126, "muster run -n 8 /"), "Is a directory", 1);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        scratch_test(help_has_an_example_of_each_command),
        scratch_test(the_version_is_that_of_the_library),
        scratch_test(bad_usage_exits_2_with_the_cause),
        scratch_test(flags_after_the_program_are_its_own),
        scratch_test(a_missing_program_is_one_message),
        scratch_test(a_program_that_cannot_be_executed_is_one_message),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
