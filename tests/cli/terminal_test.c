/* The launcher on a terminal, which script(1) provides. */
#include "scratch.h"

/* `keys` is a script whose output is typed. It can await the file "done", made at the end. */
static struct command *on_terminal(const char *keys, const char *line) {
    return command_start(AWAIT
                         "cat >line <<'END'\n%s\nEND\n"
                         "{ %s; await done; } | { SHELL=/bin/sh script -qec '. ./line' /dev/null; "
                         "status=$?; touch done; exit $status; }",
                         line, keys);
}

static void both_streams_are_labelled(void **state) {
    struct command *run =
        command_finish(on_terminal(":", "muster run -n 2 sh -c 'echo out; echo err >&2'"), 0);
    assert_mentions(run, "[worker0] out\r\n", 1);
    assert_mentions(run, "[worker1] out\r\n", 1);
    assert_mentions(run, "[worker1] err\r\n", 1);
}

static void labels_can_be_turned_off(void **state) {
    assert_string_equal(
        command_finish(on_terminal(":", "muster run -n 2 --label never echo out"), 0)->output,
        "out\r\nout\r\n");
}

static void rank_zero_reads_the_terminal_and_its_stdio_lines_show_at_once(void **state) {
    struct command *run =
        on_terminal("echo typed; await seen; printf '\\4'", "muster run -n 2 tr a-z A-Z");
    command_await(run, "[worker0] TYPED\r\n");
    command_run(0, "touch seen");
    command_finish(run, 0);
}

static void the_prompt_of_a_single_worker_shows(void **state) {
    struct command *run = on_terminal(
        "await seen; echo Ada", "muster run -n 1 sh -c 'printf name:; read -r n; echo hello $n'");
    command_await(run, "[worker0] name:");
    command_run(0, "touch seen");
    assert_mentions(command_finish(run, 0), "hello Ada", 1);
}

static void ctrl_c_reaches_each_worker_once(void **state) {
    struct command *run =
        on_terminal("await 0 1; printf '\\3'",
                    "exec muster run -n 2 sh -c 'trap \"echo caught; : >c$MUSTER_RANK\" INT; "
                    ": >$MUSTER_RANK; " AWAIT "await c0 c1'");
    assert_mentions(command_finish(run, 0), "caught", 2);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        scratch_test(both_streams_are_labelled),
        scratch_test(labels_can_be_turned_off),
        scratch_test(rank_zero_reads_the_terminal_and_its_stdio_lines_show_at_once),
        scratch_test(the_prompt_of_a_single_worker_shows),
        scratch_test(ctrl_c_reaches_each_worker_once),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
