/* Counts the heap allocations of every thread and library in this process. */
#ifndef TESTS_COST_HEAP_H
#define TESTS_COST_HEAP_H

#include <stddef.h>

size_t heap_allocations(void);

#endif
