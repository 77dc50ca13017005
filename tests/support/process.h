/* What this process holds, by the kernel's count. */
#ifndef TESTS_SUPPORT_PROCESS_H
#define TESTS_SUPPORT_PROCESS_H

#include <stddef.h>

/* A sanitizer keeps freed memory for a while and slows copying down. */
#if defined(__SANITIZE_ADDRESS__) || defined(__SANITIZE_THREAD__)
#define SANITIZED 1
#elif defined(__has_feature)
#define SANITIZED (__has_feature(address_sanitizer) || __has_feature(thread_sanitizer))
#else
#define SANITIZED 0
#endif

int process_descriptors(void);
int process_sockets(void);
int process_threads(void);
int process_shared_mappings(void);
size_t process_resident_bytes(void);

/* How often its threads have gone to sleep. */
long process_sleeps(void);

#endif
