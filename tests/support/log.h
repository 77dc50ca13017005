/* What the workers of this process have logged. Each line also goes to standard error. */
#ifndef TESTS_SUPPORT_LOG_H
#define TESTS_SUPPORT_LOG_H

#include "tests/support/check.h"

/* Makes the options log here, as the worker with this index. */
void log_capture(muster_options *options, int index);

bool log_holds(int index, const char *phrase);
int log_count(int index, muster_log_level level);
void log_clear(void);

#define log_wait(index, phrase) assert_eventually(log_holds(index, phrase))

#endif
