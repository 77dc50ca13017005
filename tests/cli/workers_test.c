/* What a worker starts with. */
#include "scratch.h"

static void workers_learn_who_they_are(void **state) {
    assert_prints(0, "0 2 demo no unset kept\n1 2 demo no unset kept\n",
                  "MUSTER_NAME=x MUSTER_RANK=7 MUSTER_WORLD_SIZE=9 MUSTER_STORE_HOST=yes "
                  "MUSTER_JOB=other MUSTER_RANKS=kept muster run -n 2 --job demo sh -c 'echo "
                  "$MUSTER_RANK $MUSTER_WORLD_SIZE $MUSTER_JOB $MUSTER_STORE_HOST "
                  "${MUSTER_NAME-unset} $MUSTER_RANKS' | sort");
    assert_mentions(command_run(0, "MUSTER_RANK=7 muster run -n 1 env"), "MUSTER_RANK=", 1);
}

static void the_job_is_named_by_the_variable_or_afresh(void **state) {
    assert_prints(0, "mine\n", "MUSTER_JOB=' mine ' muster run -n 1 printenv MUSTER_JOB");
    assert_prints(0, "2\n",
                  "for i in 1 2; do MUSTER_JOB= muster run -n 3 printenv MUSTER_JOB; done | "
                  "sort -u | wc -l");
}

static void rank_zero_alone_gets_standard_input(void **state) {
    assert_prints(0, "[worker0] in\n", "echo in | muster run -n 4 --label always cat");
}

static void workers_get_inherited_descriptors_and_none_of_the_launchers(void **state) {
    assert_prints(0, "",
                  "exec 7</dev/null; ls /proc/self/fd >plain; "
                  "muster run -n 20 ls /proc/self/fd | sort -u | diff plain -");
}

static void closed_standard_descriptors_do_no_harm(void **state) {
    assert_prints(0, "", "muster run -n 2 $WORKER <&- >&- 2>&-");
}

static void workers_start_with_no_signal_blocked(void **state) {
    assert_prints(0, "SigBlk:\t0000000000000000\n",
                  "muster run -n 1 grep SigBlk /proc/self/status");
    assert_prints(0, "y\n", "muster run -n 1 sh -c 'yes | head -n 1'");
}

static void workers_get_the_descriptor_limit_that_the_job_could_need(void **state) {
    assert_prints(0, "200\n", "ulimit -Sn 200; muster run -n 2 sh -c 'ulimit -Sn' | uniq");
    assert_prints(0, "154\n", "ulimit -Sn 64; muster run -n 80 sh -c 'ulimit -Sn' | uniq");
}

static void a_hard_limit_that_is_too_low_is_refused_with_the_arithmetic(void **state) {
    struct command *run = command_run(1, "ulimit -n 256; muster run -n 100 echo started");
    assert_mentions(run, "100 x 3", 1);
    assert_mentions(run, "hard limit is 256", 1);
    assert_mentions(run, "started", 0);
}

static void the_largest_job_that_is_accepted_fits(void **state) {
    assert_mentions(command_run(0, "ulimit -n 96; n=32; until muster run -n $n true 2>/dev/null; "
                                   "do n=$((n - 1)); done; muster run -n $n $WORKER"),
                    "worker15 of ", 1);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        scratch_test(workers_learn_who_they_are),
        scratch_test(the_job_is_named_by_the_variable_or_afresh),
        scratch_test(rank_zero_alone_gets_standard_input),
        scratch_test(workers_get_inherited_descriptors_and_none_of_the_launchers),
        scratch_test(closed_standard_descriptors_do_no_harm),
        scratch_test(workers_start_with_no_signal_blocked),
        scratch_test(workers_get_the_descriptor_limit_that_the_job_could_need),
        scratch_test(a_hard_limit_that_is_too_low_is_refused_with_the_arithmetic),
        scratch_test(the_largest_job_that_is_accepted_fits),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
