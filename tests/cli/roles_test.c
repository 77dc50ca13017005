/* Roles, devices, replicas and logs, on one host. */
#include "scratch.h"

#include <stdio.h>

#define DEVICES "sh -c 'echo $MUSTER_NAME ${CUDA_VISIBLE_DEVICES-unset} $MUSTER_GPU_SHARE' | sort"

static void workers_join_under_the_names_of_their_roles(void **state) {
    assert_prints(0, "ps0 of 3\ntrainer0 of 3\ntrainer1 of 3\n",
                  "muster run --role ps:1 --role trainer:2 $WORKER | sort");
}

static void workers_learn_their_place_in_both_spellings(void **state) {
    assert_prints(0,
                  "0 a 0 0 0 2 / 0 3 0 3 a 0 1 0 1\n1 b 0 1 0 1 / 1 3 1 3 b 0 2 0 1\n"
                  "2 b 1 2 0 1 / 2 3 2 3 b 1 2 0 1\n",
                  "muster run --role a:1,cpus=2 --role b:2 sh -c 'echo $MUSTER_RANK $MUSTER_ROLE "
                  "$MUSTER_ROLE_INDEX $MUSTER_LOCAL_RANK $MUSTER_REPLICA $MUSTER_CPUS / $RANK "
                  "$WORLD_SIZE $LOCAL_RANK $LOCAL_WORLD_SIZE $ROLE_NAME $ROLE_RANK "
                  "$ROLE_WORLD_SIZE $GROUP_RANK $GROUP_WORLD_SIZE' | sort");
}

static void a_role_may_have_its_own_command(void **state) {
    assert_prints(0, "[a0] own a\n[b0] shared\n",
                  "muster run --label always --role a:1 --role b:1 --command 'a=echo own "
                  "$MUSTER_ROLE' echo shared | sort");
    assert_prints(0, "alone\n", "muster run --role a:1 --command 'a=echo alone'");
}

static void a_command_that_is_one_program_is_the_worker_itself(void **state) {
    command_run(0, "echo 'kill -9 $$' >die");
    assert_mentions(command_run(128 + SIGKILL, "muster run --role a:1 --command 'a=sh die'"),
                    "was killed by SIGKILL", 1);
}

static void a_command_that_needs_its_shell_keeps_it(void **state) {
    assert_prints(0, "1\n2\n", "muster run --role a:1 --command 'a=/bin/echo 1; echo 2'");
    assert_prints(0, "/x\n", "muster run --role a:1 --command 'a=X=/x printenv X'");
    command_run(7, "muster run --role a:1 --command 'a=exit 7'");
    command_run(0, "muster run --role a:1 --command 'a=exec true'");
}

static void eight_workers_share_four_gpus_in_pairs(void **state) {
    assert_prints(0, "2 0 0.5\n2 1 0.5\n2 2 0.5\n2 3 0.5\n",
                  "unset CUDA_VISIBLE_DEVICES; muster run -H a:8:4 --role t:8,gpus=0.5 " DEVICES
                  " | cut -d' ' -f2- | sort | uniq -c | sed 's/^ *//'");
}

static void workers_get_entries_of_the_visible_list_and_never_others(void **state) {
    static const char *const lists[][2] = {{"3", "1"},
                                           {"GPU-8932f937-d72c", "GPU-1f2e3d4c-0000"},
                                           {"MIG-c7384736-a75d", "MIG-GPU-8932f937/1/0"}};
    for (size_t i = 0; i < 2 * sizeof lists / sizeof *lists; i++) {
        const char *const *list = lists[i / 2];
        char expected[128];
        snprintf(expected, sizeof expected, "ps0 0\nt0 %s 1\nt1 %s 1\n", list[0], list[1]);
        assert_prints(
            0, expected,
            "CUDA_VISIBLE_DEVICES=%s,%s muster run %s --role ps:1 --role t:2,gpus=1 " DEVICES,
            list[0], list[1], i % 2 ? "-H a:4:2" : "");
    }
    assert_prints(0, "t0 3,1 1\n",
                  "CUDA_VISIBLE_DEVICES=3,1 muster run --role t:1,gpus=2 " DEVICES);
}

static void a_listed_hosts_devices_are_the_first_of_its_visible_list(void **state) {
    const char *job = "muster run -H a:4:2 --role t:4,gpus=0.5";
    assert_prints(0, "t0 7 0.5\nt1 7 0.5\nt2 GPU-4a 0.5\nt3 GPU-4a 0.5\n",
                  "CUDA_VISIBLE_DEVICES=7,GPU-4a,0 %s " DEVICES, job);
    assert_mentions(command_run(2, "CUDA_VISIBLE_DEVICES=7,-1,0 %s true", job),
                    "listed with gpus=2, but CUDA_VISIBLE_DEVICES=\"7,-1,0\" leaves it 1;", 1);
    assert_mentions(command_run(2, "CUDA_VISIBLE_DEVICES=7,7 %s true", job), "lists \"7\" twice",
                    1);
    assert_prints(0, "a0\n", "CUDA_VISIBLE_DEVICES= muster run -H a:4:2 --role a:1 " DEVICES);
}

static void no_worker_starts_without_the_gpus_that_it_needs(void **state) {
    static const char *const hosts[] = {"", "-H a:4:2"};
    for (size_t i = 0; i < sizeof hosts / sizeof *hosts; i++) {
        assert_mentions(command_run(0,
                                    "! CUDA_VISIBLE_DEVICES= muster run %s --role t:1,gpus=1 touch "
                                    "started && [ ! -e started ] && echo refused",
                                    hosts[i]),
                        "refused\n", 1);
    }
}

static void a_job_without_gpus_leaves_the_visible_list_alone(void **state) {
    assert_prints(0, "3,1\n3,1\n", "CUDA_VISIBLE_DEVICES=3,1 muster run -n 2 " DEVICES);
    assert_prints(0, "a0 unset\n", "unset CUDA_VISIBLE_DEVICES; muster run --role a:1 " DEVICES);
}

static void an_outer_launchers_variables_do_not_reach_the_workers(void **state) {
    assert_prints(0, "OMPI_MCA_x=kept\nRANK=0\nSLURM_JOB_ID=7\n",
                  "OMPI_COMM_WORLD_RANK=5 OMPI_MCA_x=kept PMI_RANK=5 PMI_SIZE=9 SLURM_PROCID=5 "
                  "SLURM_JOB_ID=7 RANK=5 muster run -n 1 env | grep -E '^(OMPI|PMI|SLURM|RANK)' | "
                  "grep -v ^OMPI_ALLOW | sort");
}

static void replicas_are_jobs_apart_and_labels_tell_them_apart(void **state) {
    static const char *const stores[] = {"", "--store file://$PWD/store"};
    for (size_t i = 0; i < sizeof stores / sizeof *stores; i++)
        assert_prints(0,
                      "[replica0/a0] a0 of 2\n[replica0/a1] a1 of 2\n"
                      "[replica1/a0] a0 of 2\n[replica1/a1] a1 of 2\n",
                      "muster run %s --replicas 2 --role a:2 --label always $WORKER | sort",
                      stores[i]);
    assert_prints(0, "j.0 0\nj.1 1\n",
                  "muster run --replicas 2 -n 1 --job j sh -c 'echo $MUSTER_JOB $MUSTER_REPLICA' | "
                  "sort");
}

static void a_failure_stops_its_replica_and_no_other(void **state) {
    struct command *run = command_start(
        "muster run --replicas 2 -n 2 --grace 100ms sh -c '" AWAIT "case $MUSTER_REPLICA$RANK in "
        "00) await deaf; exit 7;; 01) trap \"\" TERM; : >deaf; " IDLE ";; "
        "*) await go; echo survived;; esac'");
    command_await(run, ") exited with status 7; stopping replica 0\n");
    command_await(run, "killing replica0/worker1, which did not stop\n");
    command_run(0, "touch go");
    assert_mentions(command_finish(run, 7), "survived\n", 2);
}

static void the_printed_command_replaces_a_worker_in_its_role(void **state) {
    struct command *run = command_start(
        "CUDA_VISIBLE_DEVICES=5,6 muster run --replicas 2 --role t:1,gpus=1 --job j --on-failure "
        "continue sh -c '" AWAIT "[ -e again ] && echo $MUSTER_JOB $MUSTER_NAME "
        "$CUDA_VISIBLE_DEVICES && exit; [ $MUSTER_REPLICA = 1 ] && await up && : >again && exit 3; "
        ": >up; await go'");
    assert_mentions(command_finish(command_follow(run, "to replace replica1/t0: "), 0),
                    "j.1 t0 6\n", 1);
    command_run(0, "touch go");
    command_finish(run, 3);
}

static void each_worker_can_have_a_log_of_its_own(void **state) {
    const char *job = "--log-dir deep/logs --role a:2 sh -c 'echo out $RANK; echo errors >&2'";
    for (int run = 0; run < 2; run++)
        assert_prints(0, "out 1\nerrors\n", "muster run %s; cat deep/logs/a1.log", job);
    assert_prints(0, "out 0\nerrors\n", "muster run --replicas 2 %s; cat deep/logs/replica1/a0.log",
                  job);
    assert_mentions(command_run(4, "muster run -n 1 --log-dir logs sh -c 'exit 4'"),
                    ", log logs/worker0.log) exited", 1);
}

static void logs_that_cannot_be_written_are_named(void **state) {
    assert_mentions(command_run(1, ": >file; muster run -n 2 --log-dir file true"),
                    "cannot keep logs in \"file\": Not a directory", 1);
    assert_mentions(command_run(1, "mkdir -p l/worker0.log; muster run -n 2 --log-dir l true"),
                    "cannot open the log of worker0 in \"l\"", 1);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        scratch_test(workers_join_under_the_names_of_their_roles),
        scratch_test(workers_learn_their_place_in_both_spellings),
        scratch_test(a_role_may_have_its_own_command),
        scratch_test(a_command_that_is_one_program_is_the_worker_itself),
        scratch_test(a_command_that_needs_its_shell_keeps_it),
        scratch_test(eight_workers_share_four_gpus_in_pairs),
        scratch_test(workers_get_entries_of_the_visible_list_and_never_others),
        scratch_test(a_listed_hosts_devices_are_the_first_of_its_visible_list),
        scratch_test(no_worker_starts_without_the_gpus_that_it_needs),
        scratch_test(a_job_without_gpus_leaves_the_visible_list_alone),
        scratch_test(an_outer_launchers_variables_do_not_reach_the_workers),
        scratch_test(replicas_are_jobs_apart_and_labels_tell_them_apart),
        scratch_test(a_failure_stops_its_replica_and_no_other),
        scratch_test(the_printed_command_replaces_a_worker_in_its_role),
        scratch_test(each_worker_can_have_a_log_of_its_own),
        scratch_test(logs_that_cannot_be_written_are_named),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
