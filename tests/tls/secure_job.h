/* A store over gRPC for the job of tests/support/job.h. Main thread only. */
#ifndef TESTS_TLS_SECURE_JOB_H
#define TESTS_TLS_SECURE_JOB_H

#include "tests/support/support.h"
#include "tests/tls/certificates.h"

#define ANY_PORT(scheme) scheme "://127.0.0.1:0"

/* As SUITE(), for a program that has only GRPC_TEST()s and so runs them unasked. */
#define GRPC_SUITE(...)                                                                            \
    int main(int count, char **arguments) {                                                        \
        static const suite_entry entries[] = {__VA_ARGS__};                                        \
        static char *all[] = {(char *)"*/grpc"};                                                   \
        return suite_run(entries, countof(entries), count > 1 ? arguments + 1 : all);              \
    }

/* Hosts a store with these options, and makes it that of job_options. Gives its port. */
int secure_store_start(const char *url, muster_options options);

/* Frees the workers, and then the store. */
void secure_job_abandon(void);

/* That store's URL with another scheme; valid until the next use. */
const char *secure_store_url(const char *scheme);

/* Joins a worker of an elastic job at that store, which waits for nobody. */
muster_status secure_join(int rank, muster_options options);

#endif
