#include "tests/sim/run.h"

#include <inttypes.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "rpc/base/table.h"

typedef union keepsake {
    union keepsake *next;
    max_align_t alignment;
} keepsake;

sim_run sim;

void sim_run_begin(uint64_t seed) {
    mu_agenda_init(&sim.agenda, 0);
    sim.dice = sim_mix(seed);
    sim.digest = 0;
}

void sim_run_end(void) {
    while (sim.kept) {
        keepsake *first = sim.kept;
        sim.kept = first->next;
        free(first);
    }
}

void *sim_allocate(size_t size) {
    void *bytes = malloc(size ? size : 1);
    sim_require(bytes, "simulator", "no memory for %zu bytes", size);
    return bytes;
}

void *sim_keep(size_t size) {
    keepsake *block = sim_allocate(sizeof *block + size);
    block->next = sim.kept;
    sim.kept = block;
    return memset(block + 1, 0, size);
}

void sim_random_bytes(void *bytes, size_t size) {
    for (size_t i = 0; i < size; i++)
        ((unsigned char *)bytes)[i] = (unsigned char)sim_draw();
}

void sim_trace_line(const char *who, const char *format, ...) {
    char line[3 * MU_ERROR_SIZE];
    int size = snprintf(line, sizeof line, "%4" PRId64 ".%09" PRId64 " %-10s ",
                        sim_now() / MU_SECOND, sim_now() % MU_SECOND, who);
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(line + size, sizeof line - (size_t)size, format, arguments);
    va_end(arguments);
    sim.digest = sim_mix(sim.digest + mu_hash(line, strlen(line)));
    if (sim.tracing == SIM_PRINTED)
        puts(line);
}

void sim_fail(const char *invariant, const char *format, ...) {
    printf("FAILED %s: ", invariant);
    va_list arguments;
    va_start(arguments, format);
    vprintf(format, arguments);
    va_end(arguments);
    printf(" (at %.9f s)\n%s", mu_time_seconds(sim_now()), sim.replay);
    fflush(stdout);
    _exit(1); /* without a leak checker's list of all that the run still holds */
}
