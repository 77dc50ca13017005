/* Output through pipes and files. */
#include "scratch.h"

static void piped_output_is_unlabelled_and_errors_are_labelled(void **state) {
    static const char *const cases[][2] = {{"auto", "out\n[worker0] err\n"},
                                           {"always", "[worker0] out\n[worker0] err\n"},
                                           {"never", "out\nerr\n"}};
    for (size_t i = 0; i < sizeof cases / sizeof *cases; i++)
        assert_prints(0, cases[i][1],
                      "muster run -n 1 --label %s sh -c 'echo out; echo err >&2' >o 2>e; cat o e",
                      cases[i][0]);
}

static void lines_written_in_pieces_stay_whole(void **state) {
    assert_prints(0, "0-0\n1-1\n2-2\n",
                  "muster run -n 3 sh -c '" AWAIT "r=$MUSTER_RANK; printf $r-; touch $r; "
                  "await 0 1 2; echo $r' | sort");
}

static void very_long_lines_stay_whole(void **state) {
    assert_prints(0, "[worker0] 0\n[worker1] 1\n[worker2] 2\n12000066\n",
                  "muster run -n 3 --label always sh -c 'head -c 2000000 /dev/zero | "
                  "tr \"\\0\" $MUSTER_RANK >$$; echo >>$$; cat $$ $$' >out; "
                  "tr -s 012 <out | sort -u; wc -c <out");
}

static void a_stalled_long_line_does_not_block_the_job(void **state) {
    assert_prints(0, "1000000\n300000\n",
                  "muster run -n 2 sh -c '" AWAIT "if [ $MUSTER_RANK = 0 ]; then "
                  "head -c 300000 /dev/zero; touch held; await done; else await held; "
                  "yes | head -n 1000000; touch done; fi' >out; "
                  "grep -acx y out; tr -cd '\\0' <out | wc -c");
}

static void a_last_line_needs_no_newline(void **state) {
    assert_prints(0, "end", "muster run -n 1 printf end");
    assert_prints(0, "end\nend\nend", "muster run -n 3 printf end");
    assert_prints(0, "[worker0] end\n", "muster run -n 1 --label always printf end");
}

static void binary_output_passes_unchanged(void **state) {
    assert_prints(0, "",
                  "{ cat $WORKER; head -c 500000 /dev/zero; cat $WORKER; } >in; "
                  "muster run -n 3 cat <in | cmp in -");
}

static void lines_keep_their_order_and_none_is_lost(void **state) {
    assert_prints(0, "",
                  "seq 100000 >lines; muster run -n 4 --label always cat lines | cat >out; "
                  "for r in 0 1 2 3; do sed -n \"s/^.worker$r. //p\" out | cmp lines -; done");
}

static void a_stopped_reader_slows_the_workers_and_loses_nothing(void **state) {
    /* The worker fills every buffer on the way with writes that fail rather than block. */
    assert_prints(0, "",
                  AWAIT "muster run -n 1 sh -c 'for i in $(seq 100); do dd if=/dev/zero bs=4096 "
                        "count=256 oflag=nonblock 2>&3; done 3>log; touch full' | "
                        "{ await full; wc -c >got; }; "
                        "sent=$(($(sed -n 's/+0 records out/ +/p' log) 0)); "
                        "[ $sent -lt 256 ] && [ $((sent * 4096)) = $(cat got) ] || echo $sent");
}

static void a_closed_output_stops_the_job_quietly(void **state) {
    assert_prints(0, "y\n141\n",
                  "{ muster run -n 3 sh -c '" AWAIT "echo $$ >>pids; touch $MUSTER_RANK; "
                  "await 0 1 2; exec yes'; echo $? >status; } | head -n 1; cat status");
    assert_all_gone(3);
}

static void a_failed_write_is_reported(void **state) {
    assert_prints(1, "muster: cannot write the job's output: No space left on device\n",
                  "muster run -n 2 yes >/dev/full");
}

static void a_stopped_reader_does_not_keep_signals_from_working(void **state) {
    struct command *run = command_start("exec muster run -n 2 yes");
    command_await(run, "y\n");
    command_signal(run, SIGTERM);
    command_run(0, "until grep -q '^State:.Z' /proc/%d/status; do sleep 0.05; done", run->pid);
    command_finish(run, 128 + SIGTERM);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        scratch_test(piped_output_is_unlabelled_and_errors_are_labelled),
        scratch_test(lines_written_in_pieces_stay_whole),
        scratch_test(very_long_lines_stay_whole),
        scratch_test(a_stalled_long_line_does_not_block_the_job),
        scratch_test(a_last_line_needs_no_newline),
        scratch_test(binary_output_passes_unchanged),
        scratch_test(lines_keep_their_order_and_none_is_lost),
        scratch_test(a_stopped_reader_slows_the_workers_and_loses_nothing),
        scratch_test(a_closed_output_stops_the_job_quietly),
        scratch_test(a_failed_write_is_reported),
        scratch_test(a_stopped_reader_does_not_keep_signals_from_working),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
