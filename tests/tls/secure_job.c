#include "tests/tls/secure_job.h"

static muster_store_server *store;

int secure_store_start(const char *url, muster_options options) {
    store = muster_store_server_start(url, &options);
    if (!store)
        fail_msg("%s", muster_last_error()->message);
    job_options.store = muster_store_server_url(store);
    return job_store_port();
}

void secure_job_abandon(void) {
    job_abandon();
    muster_store_server_free(store);
    store = NULL;
}

const char *secure_store_url(const char *scheme) {
    static char url[64];
    snprintf(url, sizeof url, "%s%s", scheme, strchr(job_options.store, ':'));
    return url;
}

muster_status secure_join(int rank, muster_options options) {
    if (!options.store)
        options.store = job_options.store;
    options.rank = (muster_optional_int)MUSTER_SET(rank);
    options.elastic = MUSTER_ON;
    options.store_host = MUSTER_OFF;
    options.join_timeout = PATIENCE;
    return muster_join(job_add_with(options));
}
