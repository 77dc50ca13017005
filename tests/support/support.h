/* Everything that a test of the public API needs. */
#ifndef TESTS_SUPPORT_H
#define TESTS_SUPPORT_H

#include <signal.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "tests/support/check.h"
#include "tests/support/child.h"
#include "tests/support/job.h"
#include "tests/support/latch.h"
#include "tests/support/log.h"
#include "tests/support/process.h"
#include "tests/support/services.h"
#include "tests/support/socket.h"
#include "tests/support/suite.h"
#include "tests/support/task.h"

#endif
