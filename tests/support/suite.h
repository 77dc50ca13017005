/* Runs a program's tests, each in a process of its own.
 *
 * So a test starts with its static variables at zero, a failure cannot leave threads behind to
 * spoil the next, and whatever the test leaks is its own. An argument such as '*deadline*' picks
 * tests. Those over gRPC run only if it ends in '/grpc'. */
#ifndef TESTS_SUPPORT_SUITE_H
#define TESTS_SUPPORT_SUITE_H

#include "tests/support/check.h"

typedef struct suite_entry {
    const char *name;
    void (*function)(void);
    const char *transport; /* as MUSTER_TRANSPORT spells it; NULL for a role */
} suite_entry;

/* clang-format off */
#define TEST(function) {#function, function, "auto"}
#define TCP_TEST(function) {#function "/tcp", function, "tcp"}
#define GRPC_TEST(function) {#function "/grpc", function, "grpc"}
#define PIPE_TEST(function) TCP_TEST(function), {#function "/shm", function, "shm"}, GRPC_TEST(function)
#define ROLE(function) {#function, function, NULL}
/* clang-format on */

#define SUITE(...)                                                                                 \
    int main(int count, char **arguments) {                                                        \
        static const suite_entry entries[] = {__VA_ARGS__};                                        \
        return suite_run(entries, countof(entries), count > 1 ? arguments + 1 : NULL);             \
    }

int suite_run(const suite_entry *entries, size_t count, char **arguments);

/* Whether the running test is over this transport. */
bool over_shm(void);
bool over_grpc(void);

#endif
