/* Memory is committed as bytes arrive, and not because a member's header said so. */
#include <signal.h>
#include <sys/mman.h>

#include "tests/support/support.h"

#define ANNOUNCED (4096 * MIB)

static void stalling_sender(void) {
    muster_agent *agent = role_join();
    assert_ok(call(agent, "worker0", "echo", ""));
    void *zeros = mmap(NULL, ANNOUNCED, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    assert_true(zeros != MAP_FAILED);
    muster_message *message = TENSOR(zeros, ANNOUNCED);
    message->lend = true;
    assert_ok(muster_call_one_way(agent, "worker0", "name", message, NULL));
    muster_counters sent = {0};
    while (sent.bytes_sent < 32 * KIB)
        muster_counters_read(agent, &sent);
    raise(SIGSTOP);
}

static void a_message_that_stalls_costs_only_what_has_arrived(void) {
    size_t before = process_resident_bytes();
    child sender = child_start_job(OPTIONS(.world_size = 2), "stalling_sender");
    assert_eventually(counters(0).bytes_received >= 16 * KIB);
    child_stop(sender);
    size_t after = process_resident_bytes();
    size_t arrived = counters(0).bytes_received;
    assert_true(arrived < ANNOUNCED / 2);
    assert_true(after < before + (SANITIZED ? 8 : 1) * arrived + 128 * MIB);
    child_kill(sender);
    job_finish(MUSTER_DIED, "worker1");
}

SUITE(ROLE(stalling_sender), PIPE_TEST(a_message_that_stalls_costs_only_what_has_arrived))
