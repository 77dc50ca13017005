/* `muster run` and `muster store serve` under TLS. */
#include <signal.h>

#include "tests/jobs/command.h"
#include "tests/tls/certificates.h"

#define AS(name)                                                                                   \
    "export MUSTER_TLS_CERTIFICATE='" PEM(name) "' MUSTER_TLS_KEY='" KEY(                          \
        name) "' "                                                                                 \
              "MUSTER_TLS_AUTHORITY='" PEM("authority") "' MUSTER_TLS_MUTUAL=on; "

static void the_launcher_hosts_under_tls_when_the_job_asks_for_it(void **state) {
    struct command *job =
        command_run(0, AS("worker") "muster run -n 2 -- sh -c 'echo $MUSTER_STORE; exec hello'");
    command_await(job, "grpcs://127.0.0.1:");
    command_await(job, "hello worker0, this is worker1\n");
    command_await(job, "hello worker1, this is worker0\n");
}

static void an_elastic_launcher_invites_workers_under_tls(void **state) {
    struct command *job = command_run(0, AS("worker") "muster run --elastic -n 1 -- true");
    command_await(job, "muster run --elastic --store grpcs://127.0.0.1:");
    command_await(job, "start the job with --store grpcs://");
}

static void the_launcher_starts_nothing_with_bad_tls(void **state) {
    command_await(command_run(1, AS("expired") "muster run -n 2 -- hello"), "expired on 2020");
    command_await(command_run(2, AS("worker") "muster run --store tcp://127.0.0.1:0 -n 2 -- hello"),
                  "in the clear");
}

static void a_store_on_its_own_serves_under_tls_until_it_is_stopped(void **state) {
    struct command *store =
        command_start(AS("worker") "exec muster store serve --listen grpcs://127.0.0.1:0");
    command_await(store, "\n");
    command_await(command_run(0, AS("worker") "muster run -n 2 --store %.*s -- hello",
                              (int)store->size - 1, store->output),
                  "hello worker1, this is worker0\n");
    command_signal(store, SIGTERM);
    command_finish(store, 0);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        command_test(the_launcher_hosts_under_tls_when_the_job_asks_for_it),
        command_test(an_elastic_launcher_invites_workers_under_tls),
        command_test(the_launcher_starts_nothing_with_bad_tls),
        command_test(a_store_on_its_own_serves_under_tls_until_it_is_stopped),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
