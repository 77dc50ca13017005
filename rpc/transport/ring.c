/* Progress (a length, the cursor) and the flags are stored and loaded in sequentially consistent
 * order. Each end stores one and then loads the other, so they cannot both miss each other. */
#include "rpc/transport/ring.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

enum {
    LENGTH_SIZE = sizeof(uint32_t),
    FIRST_LINE_BYTES = MU_RING_LINE - LENGTH_SIZE,
    PREFETCHED = 4 * MU_RING_LINE,
    SEALS = F_SEAL_SHRINK | F_SEAL_GROW | F_SEAL_SEAL,
};

static size_t memory_size(uint32_t size) {
    return sizeof(mu_ring_memory) + size;
}

/* Trying would raise SIGXFSZ. */
static bool fits_file_limit(size_t size) {
    struct rlimit limit;
    return getrlimit(RLIMIT_FSIZE, &limit) != 0 || limit.rlim_cur >= size;
}

/* The pages are reserved now, so that touching them later cannot raise SIGBUS. */
static int make_memory(size_t size) {
    if (!fits_file_limit(size))
        return -EFBIG;
    int descriptor = memfd_create("muster-ring", MFD_CLOEXEC | MFD_ALLOW_SEALING);
    if (descriptor < 0)
        return -errno;
    if (fallocate(descriptor, 0, 0, (off_t)size) == 0 && fcntl(descriptor, F_ADD_SEALS, SEALS) == 0)
        return descriptor;
    int number = errno;
    close(descriptor);
    return -number;
}

int mu_ring_probe(void) {
    if (!fits_file_limit(memory_size(MU_RING_SMALL)))
        return EFBIG;
    int descriptor = make_memory(1);
    if (descriptor < 0)
        return -descriptor;
    close(descriptor);
    return 0;
}

static bool map_memory(mu_ring *ring, int descriptor, uint32_t size) {
    void *memory = mmap(NULL, memory_size(size), PROT_READ | PROT_WRITE, MAP_SHARED | MAP_POPULATE,
                        descriptor, 0);
    if (memory == MAP_FAILED)
        return false;
    madvise(memory, memory_size(size), MADV_DONTFORK); /* a child would keep it allocated */
    *ring = (mu_ring){.memory = memory, .size = size};
    return true;
}

int mu_ring_make(mu_ring *ring, uint32_t size) {
    int descriptor = make_memory(memory_size(size));
    if (descriptor < 0)
        return -1;
    if (!map_memory(ring, descriptor, size)) {
        close(descriptor);
        return -1;
    }
    mu_ring_set_flag(&ring->memory->reader_asleep, true);
    return descriptor;
}

bool mu_ring_map(mu_ring *ring, int descriptor) {
    int seals = fcntl(descriptor, F_GET_SEALS); /* first, so that the size seen is final */
    struct stat status;
    if (seals < 0 || (seals & SEALS) != SEALS || fstat(descriptor, &status) != 0)
        return false;
    off_t size = status.st_size - (off_t)sizeof(mu_ring_memory);
    return (size == MU_RING_SMALL || size == MU_RING_LARGE) &&
           map_memory(ring, descriptor, (uint32_t)size);
}

void mu_ring_unmap(mu_ring *ring) {
    if (ring->memory)
        munmap(ring->memory, memory_size(ring->size));
    ring->memory = NULL;
}

/* Both sizes are powers of two. */
static uint32_t offset_of(const mu_ring *ring, uint32_t position) {
    return position & (ring->size - 1);
}

static _Atomic uint32_t *length_at(const mu_ring *ring, uint32_t position) {
    return &ring->memory->words[offset_of(ring, position) / LENGTH_SIZE];
}

static unsigned char *bytes_at(const mu_ring *ring, uint32_t position) {
    return (unsigned char *)ring->memory + sizeof(mu_ring_memory) + offset_of(ring, position);
}

static uint32_t round_to_line(uint32_t position) {
    return (position + MU_RING_LINE - 1) / MU_RING_LINE * MU_RING_LINE;
}

/* A record never wraps around the end. */
static size_t longest_record(const mu_ring *ring) {
    return mu_size_min(MU_RING_MAX_RECORD, ring->size - offset_of(ring, ring->position)) -
           LENGTH_SIZE;
}

/* Whoever lowers the flag rings, so a sleeper is rung once. */
static bool take_flag(_Atomic uint32_t *flag) {
    return atomic_load(flag) && atomic_exchange(flag, 0);
}

/* The line of the next length is never in use. */
static uint32_t known_room(const mu_ring *ring) {
    return ring->size - MU_RING_LINE - (ring->position - ring->cursor);
}

/* A cursor stays on a line, never goes back and never passes the writer. */
static bool refresh_cursor(mu_ring *ring) {
    uint32_t cursor = atomic_load(&ring->memory->cursor);
    if (cursor % MU_RING_LINE || cursor - ring->cursor > ring->position - ring->cursor)
        return false;
    ring->cursor = cursor;
    return true;
}

bool mu_ring_has_room(const mu_ring *ring) {
    return known_room(ring) || atomic_load(&ring->memory->cursor) != ring->cursor;
}

ssize_t mu_ring_put(mu_ring *ring, mu_vectors *from, bool *bell) {
    uint32_t start = ring->position;
    size_t length = mu_size_min(from->left, longest_record(ring));
    if (LENGTH_SIZE + length > known_room(ring)) {
        if (!refresh_cursor(ring))
            return -EPROTO;
        if (!known_room(ring))
            return 0;
        length = mu_size_min(length, known_room(ring) - LENGTH_SIZE);
    }
    ring->position = round_to_line(start + LENGTH_SIZE + (uint32_t)length);

    /* The reader goes straight on to the next length, and must not find an earlier lap's bytes. */
    atomic_store_explicit(length_at(ring, ring->position), 0, memory_order_relaxed);

    /* The first line goes last and in one burst. The reader is polling it, and would otherwise pull
     * it away between the bytes and the length. */
    unsigned char first[FIRST_LINE_BYTES] = {0};
    size_t first_size = mu_size_min(length, sizeof first);
    mu_vectors_gather(from, first, first_size);
    mu_vectors_gather(from, bytes_at(ring, start + MU_RING_LINE), length - first_size);
    memcpy(bytes_at(ring, start + LENGTH_SIZE), first, sizeof first);
    atomic_store(length_at(ring, start), (uint32_t)length);

    *bell = take_flag(&ring->memory->reader_asleep);
    return (ssize_t)length;
}

bool mu_ring_has_data(const mu_ring *ring) {
    if (ring->left)
        return true;
    uint32_t length = atomic_load(length_at(ring, ring->position));
    if (!length)
        return false;
    /* The rest of a small record, and the next length, travel while the owner is being told. */
    size_t end = mu_size_min(round_to_line(LENGTH_SIZE + length), PREFETCHED);
    for (uint32_t line = MU_RING_LINE; line <= end; line += MU_RING_LINE)
        __builtin_prefetch(bytes_at(ring, ring->position + line));
    return true;
}

ssize_t mu_ring_get(mu_ring *ring, mu_vectors *to, bool *bell) {
    if (!ring->left) {
        uint32_t length = atomic_load(length_at(ring, ring->position));
        if (!length)
            return 0;
        if (length > longest_record(ring))
            return -EPROTO;
        ring->left = length;
        ring->position += LENGTH_SIZE;
    }
    uint32_t size = (uint32_t)mu_size_min(ring->left, to->left);
    mu_vectors_scatter(to, bytes_at(ring, ring->position), size);
    ring->position += size;
    ring->left -= size;
    if (ring->left)
        return size;

    /* The cursor lags by less than one full record, so a writer that is out of room has always left
     * enough unread to make it move. */
    ring->position = round_to_line(ring->position);
    if (ring->position - ring->cursor >= MU_RING_MAX_RECORD) {
        ring->cursor = ring->position;
        atomic_store(&ring->memory->cursor, ring->cursor);
        *bell = take_flag(&ring->memory->writer_waiting);
    }
    return size;
}
