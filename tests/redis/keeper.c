/* Linked into a program of the agent's tests, this has their jobs meet in Redis. */
#include <stdlib.h>

#include "tests/redis/server.h"
#include "tests/support/support.h"

/* Every death and every loss of the store takes a lease, so a test that has one sets
 * TEST_SHORT_LEASE. The long one outlasts any stall, and still ends within a test's patience. */
#define SHORT_LEASE 4
#define LONG_LEASE 20

static void start(muster_options *options) {
    redis_start();
    options->store = redis_url("", "");
    if (options->liveness_timeout == 0)
        options->liveness_timeout = getenv("TEST_SHORT_LEASE") ? SHORT_LEASE : LONG_LEASE;
}

static bool has(const char *name) {
    return redis_command("EVAL %s 0 %s",
                         "for _, epoch in ipairs(redis.call('KEYS', '*:epoch:*:records')) do "
                         "  if redis.call('HGET', epoch, 'name\\0' .. ARGV[1]) then return 1 end "
                         "end",
                         name);
}

static void drain(void) {
    assert_eventually(redis_is_empty());
}

__attribute__((constructor)) static void use_redis(void) {
    static const store_keeper redis = {start, redis_finish, has, drain};
    job_keeper = &redis;
}
