#include "rpc/base/cache.h"

#include <stdlib.h>
#include <sys/mman.h>

#if __has_include(<sanitizer/asan_interface.h>)
#include <sanitizer/asan_interface.h>
#else
#define ASAN_POISON_MEMORY_REGION(bytes, size) ((void)0)
#define ASAN_UNPOISON_MEMORY_REGION(bytes, size) ((void)0)
#endif

#define LINE ((size_t)MU_BLOCK_ALIGNMENT)
#define LINEAR_CLASSES 16
/* So that freeing really returns the pages: malloc keeps megabytes in each thread's arena. */
#define MAPPED_FROM ((size_t)128 << 10)
#define HUGE_FROM ((size_t)1 << 20)
#define MOST_HELD ((size_t)384 << 20)
#define HELD_FOR_GOOD ((size_t)256 << 10) /* not worth a timer */
#define TRIM_INTERVAL (2 * MU_SECOND)

/* A class for each cache line up to 1 KiB, then four to each doubling: 1280, 1536, 1792, 2048 ...
 */
static size_t class_of(size_t size) {
    if (size <= LINEAR_CLASSES * LINE)
        return size ? (size - 1) / LINE : 0;
    size_t shift = (size_t)(61 - __builtin_clzll(size - 1));
    return LINEAR_CLASSES + (shift - 8) * 4 + ((size - 1) >> shift) - 4;
}

static size_t capacity_of(size_t size_class) {
    if (size_class < LINEAR_CLASSES)
        return (size_class + 1) * LINE;
    size_class -= LINEAR_CLASSES;
    return (5 + size_class % 4) << (size_class / 4 + 8);
}

static void *allocate(size_t capacity) {
    if (capacity < MAPPED_FROM)
        return aligned_alloc(MU_BLOCK_ALIGNMENT, capacity);
    void *bytes = mmap(NULL, capacity, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (bytes == MAP_FAILED)
        return NULL;
    if (capacity >= HUGE_FROM)
        madvise(bytes, capacity, MADV_HUGEPAGE);
    return bytes;
}

static void release(void *bytes, size_t capacity) {
    if (capacity < MAPPED_FROM)
        free(bytes);
    else
        munmap(bytes, capacity);
}

static void *pop(mu_cache *cache, size_t size_class) {
    void **bytes = cache->free[size_class];
    if (bytes) {
        ASAN_UNPOISON_MEMORY_REGION(bytes, capacity_of(size_class));
        cache->free[size_class] = *bytes;
        cache->held -= capacity_of(size_class);
    }
    return bytes;
}

static void empty(mu_cache *cache) {
    for (size_t size_class = 0; size_class < MU_SIZE_CLASSES; size_class++)
        for (void *bytes; (bytes = pop(cache, size_class));)
            release(bytes, capacity_of(size_class));
}

static void trim(mu_timer *timer) {
    mu_cache *cache = mu_container(timer, mu_cache, trim);
    if (cache->used)
        mu_timer_start(cache->agenda, timer, TRIM_INTERVAL);
    else
        empty(cache);
    cache->used = false;
}

void mu_cache_init(mu_cache *cache, mu_agenda *agenda) {
    *cache = (mu_cache){.agenda = agenda};
    mu_timer_init(&cache->trim, trim);
}

void mu_cache_close(mu_cache *cache) {
    if (cache->agenda)
        mu_timer_stop(cache->agenda, &cache->trim);
    cache->agenda = NULL;
    empty(cache);
}

mu_block mu_cache_take(mu_cache *cache, size_t size) {
    if (size > SIZE_MAX / 2)
        return (mu_block){0};
    size_t size_class = class_of(size);
    size_t capacity = capacity_of(size_class);
    /* Small traffic keeps small blocks, but is no reason to keep large ones. */
    cache->used |= capacity > HELD_FOR_GOOD || cache->held < 16 * HELD_FOR_GOOD;
    void *bytes = size_class < MU_SIZE_CLASSES ? pop(cache, size_class) : NULL;
    return (mu_block){bytes ? bytes : allocate(capacity), capacity};
}

void mu_cache_give(mu_cache *cache, mu_block *block) {
    void **bytes = (void **)(void *)block->bytes;
    size_t capacity = block->capacity;
    if (!bytes)
        return;
    *block = (mu_block){0};
    if (!cache->agenda || capacity > MOST_HELD) {
        release(bytes, capacity);
        return;
    }
    if (cache->held + capacity > MOST_HELD)
        empty(cache); /* the sizes in use have moved on */
    size_t size_class = class_of(capacity);
    *bytes = cache->free[size_class];
    cache->free[size_class] = bytes;
    cache->held += capacity;
    ASAN_POISON_MEMORY_REGION(bytes + 1, capacity - sizeof *bytes);
    if (cache->held > HELD_FOR_GOOD && !cache->trim.armed)
        mu_timer_start(cache->agenda, &cache->trim, TRIM_INTERVAL);
}
