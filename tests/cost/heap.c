#include "tests/cost/heap.h"

#include <errno.h>
#include <stdatomic.h>
#include <stdlib.h>

#define EXPORTED __attribute__((visibility("default")))

static atomic_size_t allocations;

size_t heap_allocations(void) {
    return allocations;
}

static void *counted(void *block) {
    atomic_fetch_add_explicit(&allocations, 1, memory_order_relaxed);
    return block;
}

/* NOLINTBEGIN: the names are the C library's and the sanitizers' own. */
#if defined __SANITIZE_ADDRESS__ || defined __SANITIZE_THREAD__

/* A sanitizer owns the allocator, and calls this if the program defines it. */
EXPORTED void __sanitizer_malloc_hook(void *block, size_t size);

void __sanitizer_malloc_hook(void *block, size_t size) {
    counted(block);
}

#else

void *__libc_malloc(size_t size);
void *__libc_calloc(size_t count, size_t size);
void *__libc_realloc(void *block, size_t size);
void *__libc_memalign(size_t alignment, size_t size);

EXPORTED void *malloc(size_t size) {
    return counted(__libc_malloc(size));
}

EXPORTED void *calloc(size_t count, size_t size) {
    return counted(__libc_calloc(count, size));
}

EXPORTED void *realloc(void *block, size_t size) {
    return counted(__libc_realloc(block, size));
}

EXPORTED void *aligned_alloc(size_t alignment, size_t size) {
    return counted(__libc_memalign(alignment, size));
}

EXPORTED int posix_memalign(void **block, size_t alignment, size_t size) {
    *block = aligned_alloc(alignment, size);
    return *block ? 0 : ENOMEM;
}

#endif
/* NOLINTEND */
