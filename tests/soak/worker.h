/* One worker of the soak. It aborts, saying why, at a wrong answer, an overdue call or an error
 * that nothing on the board accounts for. */
#ifndef TESTS_SOAK_WORKER_H
#define TESTS_SOAK_WORKER_H

#include "tests/soak/board.h"

/* The whole life of a process. */
_Noreturn void worker_run(board *common, int index, const char *store, unsigned seed);

#endif
