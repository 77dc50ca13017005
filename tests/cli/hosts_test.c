/* One job over several hosts, which here are launchers that meet on loopback. */
#include "scratch.h"

#include <arpa/inet.h>
#include <stdio.h>
#include <unistd.h>

#define PAIR "-H a:2,b:2 -n 4 "
#define PATIENT "--grace 10m " /* a launcher that refuses stays for the hosts that come late */
#define READY "echo $$ >>pids; echo ready $RANK; "

static struct command *on(const char *host, const char *rest) {
    return command_start("exec muster run --store %s --host %s %s", command_store(), host, rest);
}

static void start_pair(struct command *pair[2], const char *rest) {
    pair[0] = on("a", rest);
    pair[1] = on("b", rest);
    for (int rank = 0; rank < 4; rank++) {
        char line[16];
        snprintf(line, sizeof line, "ready %d\n", rank);
        command_await(pair[rank / 2], line);
    }
}

static void finish_pair(struct command *pair[2], int status, const char *text) {
    for (int i = 0; i < 2; i++)
        assert_mentions(command_finish(pair[i], status), text, 1);
}

/* A port that nothing else is given while the socket lives, but that a launcher can listen on. */
static int reserve_port(int *fd) {
    struct sockaddr_in address = {.sin_family = AF_INET, .sin_addr = {htonl(INADDR_LOOPBACK)}};
    socklen_t size = sizeof address;
    assert_return_code(*fd = socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0), 0);
    assert_return_code(setsockopt(*fd, SOL_SOCKET, SO_REUSEADDR, &(int){1}, sizeof(int)), 0);
    assert_return_code(bind(*fd, (struct sockaddr *)&address, size), 0);
    assert_return_code(getsockname(*fd, (struct sockaddr *)&address, &size), 0);
    return ntohs(address.sin_port);
}

static void each_host_starts_its_own_part_with_its_own_devices(void **state) {
    const char *job = "-H a:2:2,b:2:2 --role t:4,gpus=1 sh -c 'echo $MUSTER_NAME $LOCAL_RANK "
                      "$GROUP_RANK/$GROUP_WORLD_SIZE gpu$CUDA_VISIBLE_DEVICES; exec $WORKER'";
    const char *url = command_store();
    struct command *a =
        command_start("unset CUDA_VISIBLE_DEVICES; muster run --store %s --host a %s", url, job);
    struct command *b =
        command_start("CUDA_VISIBLE_DEVICES=7,4 muster run --store %s --host-rank 1 %s", url, job);
    command_finish(a, 0);
    command_finish(b, 0);
    assert_mentions(a, "t0 0 0/2 gpu0\n", 1);
    assert_mentions(a, "t1 1 0/2 gpu1\n", 1);
    assert_mentions(b, "t2 0 1/2 gpu7\n", 1);
    assert_mentions(b, "t3 1 1/2 gpu4\n", 1);
    assert_mentions(a, " of 4\n", 2);
    assert_mentions(b, " of 4\n", 2);
}

static void a_job_can_be_run_again_at_once_on_a_store_that_a_launcher_hosts(void **state) {
    int fd;
    assert_mentions(
        command_run(0,
                    "runs() { for i in 1 2 3; do MUSTER_STORE_HOST=$2 muster run --store "
                    "tcp://127.0.0.1:%d --host $1 " PAIR "$WORKER || echo failed; done; "
                    "}; runs a yes & runs b no; wait",
                    reserve_port(&fd)),
        " of 4\n", 12);
    close(fd);
}

static void a_launcher_says_which_hosts_it_is_waiting_for(void **state) {
    const char *job = "-H a:1,b:1,c:1 -n 2 sh -c '" AWAIT "[ $RANK = 0 ] || await go'";
    struct command *a = on("a", job);
    struct command *b = on("b", job);
    /* The timeout also bounds the search for the store, which a busy machine may need longer for.
     */
    struct command *lonely =
        command_start("for t in 1 4 16 64; do MUSTER_JOIN_TIMEOUT=$t muster run --store %s --job "
                      "other$t --host b %s 2>&1 | grep 'hosts came' && exit; done",
                      command_store(), job);
    command_await(a, "; missing c\n");
    struct command *c = on("c", job);
    command_await(a, "no worker runs on this host; waiting for host b\n");
    command_run(0, "touch go");
    command_finish(a, 0);
    command_finish(b, 0);
    command_finish(c, 0);
    assert_mentions(command_finish(lonely, 0), " s: 1 of 3 hosts came; missing a, c\n", 1);
}

static void plans_that_differ_are_refused_on_all_hosts_with_both_sides(void **state) {
    struct command *all[3] = {on("a", PATIENT "-H a:2,b:2,c:2 --role t:4 touch started"),
                              on("b", PATIENT "-H a:2,b:2,c:2 --role t:5 touch started")};
    for (int i = 0; i < 2; i++)
        command_await(all[i], "host a has plan ");
    /* It hears of the refusal, or sees for itself that b differs. */
    all[2] = on("c", PATIENT "-H a:2,b:2,c:2 --role t:4 touch started");
    for (int i = 0; i < 3; i++) {
        command_finish(all[i], 2);
        assert_mentions(all[i], "host b has plan ", 1);
        assert_mentions(all[i], " --role t:4 -H a:2,b:2,c:2\n", 1);
        assert_mentions(all[i], " --role t:5 -H a:2,b:2,c:2\n", 1);
    }
    command_run(0, "[ ! -e started ]");
}

static void two_launchers_for_one_host_are_refused(void **state) {
    struct command *twins[2] = {on("a", PATIENT PAIR "true"), on("a", PATIENT PAIR "true")};
    const char *cause = "take themselves for host a";
    command_await(twins[0], cause);
    command_await(twins[1], cause);
    command_await(on("b", PAIR "true"), cause);
    finish_pair(twins, 2, cause);
}

static void a_host_that_lacks_the_program_tells_the_others(void **state) {
    finish_pair((struct command *[]){on("a", PAIR "true"), on("b", PATIENT PAIR "./absent")}, 127,
                "host b cannot run the program");
}

static void a_host_that_lacks_its_gpus_tells_the_others(void **state) {
    const char *job = PATIENT "-H a:2:2,b:2:2 --role t:4,gpus=1 touch started";
    struct command *pair[2];
    for (int i = 0; i < 2; i++)
        pair[i] = command_start("CUDA_VISIBLE_DEVICES=%s muster run --store %s --host-rank %d %s",
                                i ? "5" : "5,6", command_store(), i, job);
    finish_pair(pair, 2, "host b has fewer GPUs than are listed for it");
    command_run(0, "[ ! -e started ]");
}

static void a_failure_on_one_host_stops_all_and_each_names_it(void **state) {
    struct command *pair[2];
    start_pair(pair, PAIR "sh -c '" AWAIT READY "[ $RANK = 3 ] && await go && exit 7; " IDLE "'");
    /* With a plan of its own, it is refused even if the two have yet to say that they run. */
    command_run(0,
                "until muster run --store %s --host b -H a:2,b:2 -n 3 true 2>&1 | "
                "grep 'is running already'; do :; done",
                command_store());
    command_run(0, "touch go");
    finish_pair(pair, 7, " on host b) exited with status 7; stopping the job\n");
    assert_all_gone(4);
}

static void survivors_on_another_host_are_not_blamed(void **state) {
    finish_pair((struct command *[]){on("a", PAIR "$WORKER 3 -9"), on("b", PAIR "$WORKER 3 -9")},
                128 + SIGKILL, " on host b) was killed by SIGKILL");
}

static void an_interruption_on_one_host_reaches_all(void **state) {
    struct command *pair[2];
    start_pair(pair, PAIR "sh -c 'trap \"exit 0\" TERM; " READY IDLE "'");
    command_signal(pair[1], SIGTERM);
    finish_pair(pair, 0, "SIGTERM");
    assert_mentions(pair[0], "the launcher on host b got SIGTERM", 1);
    assert_all_gone(4);
}

static void a_killed_launcher_stops_the_job_even_if_it_hosted_the_store(void **state) {
    for (int victim = 0; victim < 2; victim++) {
        int fd;
        int port = reserve_port(&fd);
        struct command *pair[2];
        for (int i = 0; i < 2; i++)
            pair[i] =
                command_start("MUSTER_STORE_HOST=%s exec muster run --store tcp://127.0.0.1:%d "
                              "--host-rank %d " PAIR "sh -c '" READY "exec sleep 1000'",
                              i ? "no" : "yes", port, i);
        command_await(pair[0], "ready ");
        command_await(pair[1], "ready ");
        command_signal(pair[victim], SIGKILL);
        assert_mentions(command_finish(pair[!victim], 1),
                        victim ? "the launcher on host b is gone; stopping the job\n"
                               : "with it the launcher on host a; stopping the job\n",
                        1);
        close(fd);
    }
}

static void a_replica_stops_on_all_its_hosts_while_another_goes_on(void **state) {
    const char *job =
        "-H a:2,b:2 -n 2 --replicas 2 --policy spread sh -c '" AWAIT
        "case $MUSTER_REPLICA$RANK in 00) await up; exit 7;; 01) trap \"echo stopped; "
        "exit\" TERM; : >up; " IDLE ";; *) await go; echo survived;; esac'";
    struct command *pair[2] = {on("a", job), on("b", job)};
    command_await(pair[1], "stopped\n");
    command_run(0, "touch go");
    finish_pair(pair, 7, "survived\n");
}

static void a_restart_on_one_host_disturbs_no_other(void **state) {
    struct command *pair[2];
    start_pair(pair, PAIR "--max-restarts 1 sh -c '" AWAIT
                          "[ $RANK$MUSTER_RESTART_COUNT = 30 ] && exit 1; " READY "exec $WORKER'");
    assert_mentions(command_finish(pair[0], 0), " of 4\n", 2);
    assert_mentions(command_finish(pair[1], 0), "worker3 of 4\n", 1);
    assert_mentions(pair[1], "; restart 1 of 1 ", 1);
}

static void a_job_that_continues_ends_with_its_failure_on_all_hosts(void **state) {
    const char *job = PAIR "--on-failure continue sh -c '[ $RANK != 3 ]'";
    struct command *pair[2] = {on("a", job), on("b", job)};
    finish_pair(pair, 1, "with status 1");
    assert_mentions(pair[0], "the workers on host b ended with status 1\n", 1);
}

static void under_mpirun_launchers_need_no_flag_and_no_store(void **state) {
    /* Open MPI's runs race for a temporary directory that they share. */
    struct command *run = command_run(
        0, "unset MASTER_ADDR MASTER_PORT; TMPDIR=$PWD mpirun.openmpi --allow-run-as-root "
           "--oversubscribe --bind-to none -np 2 --stdin none --mca oob_tcp_if_include lo "
           "muster run -H a:2,b:2 --role ps:1 --role t:3 $WORKER");
    assert_mentions(run, " of 4\n", 4);
    assert_mentions(run, "t2 of 4\n", 1);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        scratch_test(each_host_starts_its_own_part_with_its_own_devices),
        scratch_test(a_job_can_be_run_again_at_once_on_a_store_that_a_launcher_hosts),
        scratch_test(a_launcher_says_which_hosts_it_is_waiting_for),
        scratch_test(plans_that_differ_are_refused_on_all_hosts_with_both_sides),
        scratch_test(two_launchers_for_one_host_are_refused),
        scratch_test(a_host_that_lacks_the_program_tells_the_others),
        scratch_test(a_host_that_lacks_its_gpus_tells_the_others),
        scratch_test(a_failure_on_one_host_stops_all_and_each_names_it),
        scratch_test(survivors_on_another_host_are_not_blamed),
        scratch_test(an_interruption_on_one_host_reaches_all),
        scratch_test(a_killed_launcher_stops_the_job_even_if_it_hosted_the_store),
        scratch_test(a_replica_stops_on_all_its_hosts_while_another_goes_on),
        scratch_test(a_restart_on_one_host_disturbs_no_other),
        scratch_test(a_job_that_continues_ends_with_its_failure_on_all_hosts),
        scratch_test(under_mpirun_launchers_need_no_flag_and_no_store),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
