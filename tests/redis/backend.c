/* Redis, for the store's conformance tests. */
#include "rpc/transport/tcp.h"
#include "store/redis/module.h"
#include "tests/redis/server.h"
#include "tests/store/fixture.h"
#include "tests/store/loops.h"

void backend_start(void) {
    redis_start();
    loops_start();
}

void backend_stop(void) {
    redis_kill();
}

void backend_finish(void) {
    redis_finish();
    loops_finish();
}

mu_store *backend_open(const char *job, mu_time liveness_timeout) {
    static const mu_redis_login login;
    mu_error error;
    int result = 0;
    mu_loop *loop = loop_for(liveness_timeout);
    mu_redis_options options = {
        .client = opening_options(&loop->agenda, job, liveness_timeout, &result),
        .loop = loop,
        .login = &login,
        .longest_outage = MU_SECOND,
    };
    mu_random(options.client.nonce, sizeof options.client.nonce);
    assert_true(
        mu_address_from_endpoint(&options.address, &(mu_endpoint){"127.0.0.1", redis_port()}));
    const mu_redis_module *module = mu_redis_load(&error);
    mu_link *link = mu_tcp_dial(loop, &options.address, &error);
    assert_true(module && link);
    return await_opening(module->open(link, &options), &result);
}
