/* A launcher's variables, in a test's own process. Main thread only, and before any join. */
#ifndef TESTS_LAUNCHERS_ENVIRONMENT_H
#define TESTS_LAUNCHERS_ENVIRONMENT_H

/* Replaces all launchers' variables, and the MUSTER_ ones of a worker's identity, with those in a
 * list such as "RANK=1 WORLD_SIZE=2". The last of a name counts. */
void environment_set(const char *format, ...) __attribute__((format(printf, 1, 2)));

#endif
