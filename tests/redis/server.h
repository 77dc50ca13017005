/* One real redis-server on loopback, which ends with the test. TEST_REDIS_SERVER names another
 * program to run, such as valkey-server. Main thread only. */
#ifndef TESTS_REDIS_SERVER_H
#define TESTS_REDIS_SERVER_H

#include <stdbool.h>

/* Starts an empty one, with the default configuration but for saving. */
void redis_start(void);

/* Each may be repeated. After a kill its port stays reserved, and it may be started there again. */
void redis_kill(void);
void redis_finish(void);

void redis_signal(int number);
int redis_port(void);

/* `login` is "" or ends in @, and `database` is "" or begins with /. Valid until the next use. */
const char *redis_url(const char *login, const char *database);

/* Runs a command as redisCommand() does, in database 0, and gives its integer reply or 0. */
long long redis_command(const char *format, ...);

/* Whether INFO holds this text. */
bool redis_tells(const char *text);

/* Whether no database has a key, once those that have expired are gone. */
bool redis_is_empty(void);

#endif
