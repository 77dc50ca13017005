/* Counts the blocks in use, so that a leak names its seed, with or without a sanitizer. The linker
 * sends the allocator's calls here. */
#include <sys/mman.h>

#include "tests/sim/run.h"

static long blocks;

long sim_heap_blocks(void) {
    return blocks;
}

#define WRAP(type, name, parameters, arguments, change)                                            \
    type real_##name parameters __asm__("__real_" #name);                                          \
    type wrap_##name parameters __asm__("__wrap_" #name);                                          \
    type wrap_##name parameters {                                                                  \
        type result = real_##name arguments;                                                       \
        blocks += (change);                                                                        \
        return result;                                                                             \
    }

/* clang-format off */
WRAP(void *, malloc, (size_t size), (size), result != NULL)
WRAP(void *, calloc, (size_t count, size_t size), (count, size), result != NULL)
WRAP(void *, realloc, (void *old, size_t size), (old, size), result && !old)
WRAP(void *, aligned_alloc, (size_t alignment, size_t size), (alignment, size), result != NULL)
WRAP(char *, strdup, (const char *text), (text), result != NULL)
WRAP(void *, mmap, (void *at, size_t size, int access, int flags, int file, off_t offset),
     (at, size, access, flags, file, offset), result != MAP_FAILED)
WRAP(int, munmap, (void *at, size_t size), (at, size), -1)
/* clang-format on */

void real_free(void *bytes) __asm__("__real_free");
void wrap_free(void *bytes) __asm__("__wrap_free");

void wrap_free(void *bytes) {
    blocks -= bytes != NULL;
    real_free(bytes);
}
