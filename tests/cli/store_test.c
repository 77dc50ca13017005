/* `muster store serve`, and which store a launched job uses. */
#include "scratch.h"

/* Its output is then the URL. */
static struct command *serve(const char *line) {
    struct command *server = command_start("%s", line);
    command_await(server, "\n");
    assert_mentions(server, "tcp://127.0.0.1:", 1);
    assert_mentions(server, ":0\n", 0);
    server->output[--server->size] = '\0';
    return server;
}

static void a_served_store_runs_jobs_until_it_is_signalled(void **state) {
    static const char *const lines[] = {
        "exec muster store serve --listen tcp://127.0.0.1:0",
        "exec muster store serve tcp://127.0.0.1:0",
        "MUSTER_STORE=tcp://127.0.0.1:0 exec muster store serve",
    };
    for (size_t i = 0; i < sizeof lines / sizeof *lines; i++) {
        struct command *server = serve(lines[i]);
        assert_mentions(command_run(0, "muster run -n 3 --store %s $WORKER", server->output),
                        " of 3\n", 3);
        command_signal(server, i ? SIGTERM : SIGINT);
        command_finish(server, 0);
    }
}

static void a_taken_port_is_refused_to_whoever_must_host(void **state) {
    const char *url = command_store();
    assert_mentions(command_run(1, "muster store serve %s", url), "the port is in use", 1);
    assert_mentions(command_run(1, "MUSTER_STORE_HOST=yes muster run -n 2 --store %s true", url),
                    "the port is in use", 1);
}

static void the_launcher_hosts_a_store_when_given_none(void **state) {
    assert_prints(0, "worker0 of 3\nworker1 of 3\nworker2 of 3\n",
                  "muster run -n 3 $WORKER | sort");
}

static void the_flag_wins_over_the_variable(void **state) {
    assert_mentions(command_run(0,
                                "MUSTER_STORE=bad muster run -n 1 --store %s printenv MUSTER_STORE",
                                command_store()),
                    command_store(), 1);
}

static void a_free_local_address_is_hosted_unless_that_is_forbidden(void **state) {
    assert_prints(0, "worker0 of 2\nworker1 of 2\n",
                  "MUSTER_STORE=tcp://127.0.0.1:0 muster run -n 2 $WORKER | sort");
    assert_prints(0, "tcp://127.0.0.1:0\n",
                  "MUSTER_STORE_HOST=' No' muster run -n 1 --store tcp://127.0.0.1:0 printenv "
                  "MUSTER_STORE");
}

static void rank_zero_hosts_a_store_that_is_found_through_a_file(void **state) {
    assert_mentions(command_run(0, "muster run -n 3 --store file://$PWD/store $WORKER"), " of 3\n",
                    3);
}

static void the_host_stays_for_another_job_on_its_store(void **state) {
    struct command *host = serve("exec muster run -n 1 --store tcp://127.0.0.1:0 sh -c '" AWAIT
                                 "echo $MUSTER_STORE; await joined'");
    /* A progress line shows that rank 0 has its session. */
    struct command *guest = command_start("muster run -n 2 --store %s sh -c '" AWAIT
                                          "[ $MUSTER_RANK = 0 ] || await go; exec $WORKER'",
                                          host->output);
    command_await(guest, "1 of 2");
    command_run(0, "touch joined");
    command_await(host, "others use the store");
    command_run(0, "touch go");
    assert_mentions(command_finish(guest, 0), "worker1 of 2\n", 1);
    command_finish(host, 0);
}

static void a_redis_store_is_not_hosted_and_its_password_is_not_printed(void **state) {
    /* The workers are scripts, so nothing dials this. */
    struct command *run = command_run(
        3, "export URL=redis://me:s3@cret@127.0.0.1:1/2; MUSTER_STORE=$URL MUSTER_STORE_HOST=yes "
           "muster run -n 2 --on-failure continue sh -c '[ $MUSTER_STORE = $URL ] || exit; "
           "[ $RANK = 1 ] && exit 3; until grep -q replace log; do sleep 0.01; done' 2>log; "
           "status=$?; cat log; exit $status");
    assert_mentions(run, "--store redis://me:PASSWORD@127.0.0.1:1/2 ", 1);
    assert_mentions(run, "cret", 0);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        scratch_test(a_served_store_runs_jobs_until_it_is_signalled),
        scratch_test(a_taken_port_is_refused_to_whoever_must_host),
        scratch_test(the_launcher_hosts_a_store_when_given_none),
        scratch_test(the_flag_wins_over_the_variable),
        scratch_test(a_free_local_address_is_hosted_unless_that_is_forbidden),
        scratch_test(rank_zero_hosts_a_store_that_is_found_through_a_file),
        scratch_test(the_host_stays_for_another_job_on_its_store),
        scratch_test(a_redis_store_is_not_hosted_and_its_password_is_not_printed),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
