/* Stands between the library and its memory, by the linker's --wrap. Any thread may use it. */
#ifndef TESTS_ALLOCATION_HEAP_H
#define TESTS_ALLOCATION_HEAP_H

/* Makes the allocations from `first` to `last` fail. They count from 1, mappings among them. */
void heap_refuse(long first, long last);

long heap_attempts(void);
long heap_live_blocks(void);

#endif
