#include "tests/allocation/heap.h"

#include <errno.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stddef.h>
#include <sys/mman.h>

static long first_refused, last_refused;
static atomic_long attempts, live_blocks;

void heap_refuse(long first, long last) {
    first_refused = first;
    last_refused = last;
}

long heap_attempts(void) {
    return attempts;
}

long heap_live_blocks(void) {
    return live_blocks;
}

/* Relaxed, or the counts would order the library's threads and hide their races from a sanitizer.
 */
static long add(atomic_long *count, long amount) {
    return atomic_fetch_add_explicit(count, amount, memory_order_relaxed) + amount;
}

static bool refused(void) {
    long number = add(&attempts, 1);
    if (number < first_refused || number > last_refused)
        return false;
    errno = ENOMEM;
    return true;
}

static void *counted(void *block) {
    add(&live_blocks, block != NULL);
    return block;
}

/* NOLINTBEGIN(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp): the linker's names */
#define WRAP(type, name, ...)                                                                      \
    type __real_##name(__VA_ARGS__);                                                               \
    type __wrap_##name(__VA_ARGS__);                                                               \
    type __wrap_##name(__VA_ARGS__)

WRAP(void *, malloc, size_t size) {
    return refused() ? NULL : counted(__real_malloc(size));
}

WRAP(void *, calloc, size_t count, size_t size) {
    return refused() ? NULL : counted(__real_calloc(count, size));
}

WRAP(void *, aligned_alloc, size_t alignment, size_t size) {
    return refused() ? NULL : counted(__real_aligned_alloc(alignment, size));
}

WRAP(char *, strdup, const char *text) {
    return refused() ? NULL : counted(__real_strdup(text));
}

WRAP(void *, realloc, void *block, size_t size) {
    if (refused())
        return NULL;
    return block ? __real_realloc(block, size) : counted(__real_realloc(NULL, size));
}

WRAP(void, free, void *block) {
    add(&live_blocks, -(block != NULL));
    __real_free(block);
}

WRAP(void *, mmap, void *address, size_t size, int access, int flags, int file, off_t offset) {
    void *pages = refused() ? MAP_FAILED : __real_mmap(address, size, access, flags, file, offset);
    add(&live_blocks, pages != MAP_FAILED);
    return pages;
}

WRAP(int, munmap, void *pages, size_t size) {
    add(&live_blocks, -1);
    return __real_munmap(pages, size);
}
/* NOLINTEND(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp) */
