/* The first quarter of the soak is for warming up, so growth is counted from its end. */
#include "tests/soak/growth.h"

#include <glob.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

typedef enum measure {
    STORE_MEMORY,
    STORE_DESCRIPTORS,
    WORKER_HEAP,
    WORKER_MEMORY,
    WORKER_DESCRIPTORS,
    MEASURES
} measure;

static struct {
    const char *label;
    double allowance;
    double values[QUARTERS];
} measures[MEASURES] = {
    [STORE_MEMORY] = {"store: private memory, KiB", 256, {0}},
    [STORE_DESCRIPTORS] = {"store: descriptors", 0, {0}},
    [WORKER_HEAP] = {"mean steady worker: heap in use, KiB", 192, {0}},
    [WORKER_MEMORY] = {"mean steady worker: private memory, KiB", 1024, {0}},
    [WORKER_DESCRIPTORS] = {"mean steady worker: descriptors", 1, {0}},
};

static double private_kibibytes(pid_t pid) {
    char path[64];
    snprintf(path, sizeof path, "/proc/%d/statm", pid);
    FILE *file = fopen(path, "re");
    char resident[24], mapped[24];
    require(file && fscanf(file, "%*s %23[0-9] %23[0-9]", resident, mapped) == 2);
    fclose(file);
    double pages = strtod(resident, NULL) - strtod(mapped, NULL);
    return pages * (double)sysconf(_SC_PAGESIZE) / KIB;
}

static double descriptors(pid_t pid) {
    char pattern[64];
    snprintf(pattern, sizeof pattern, "/proc/%d/fd/*", pid);
    glob_t found = {0};
    glob(pattern, GLOB_NOSORT, NULL, &found);
    double count = (double)found.gl_pathc;
    globfree(&found);
    return count;
}

void growth_sample(int quarter, pid_t store, const pid_t *workers, const board *shared) {
    measures[STORE_MEMORY].values[quarter] = private_kibibytes(store);
    measures[STORE_DESCRIPTORS].values[quarter] = descriptors(store);
    for (int i = 0; i < STEADY_SLOTS; i++) {
        double heap = (double)shared->slots[i].heap_bytes / KIB;
        measures[WORKER_HEAP].values[quarter] += heap / STEADY_SLOTS;
        measures[WORKER_MEMORY].values[quarter] += private_kibibytes(workers[i]) / STEADY_SLOTS;
        measures[WORKER_DESCRIPTORS].values[quarter] += descriptors(workers[i]) / STEADY_SLOTS;
    }
}

bool growth_report(void) {
    bool all_flat = true;
    puts("Held at rest after each quarter, and the growth since the first:");
    for (measure which = 0; which < MEASURES; which++) {
        printf("  %-40s", measures[which].label);
        for (int quarter = 0; quarter < QUARTERS; quarter++)
            printf(" %8.1f", measures[which].values[quarter]);
        double growth = measures[which].values[QUARTERS - 1] - measures[which].values[0];
        bool flat = growth <= measures[which].allowance;
        printf("  %+8.1f, %s %g\n", growth, flat ? "within" : "MORE THAN",
               measures[which].allowance);
        all_flat &= flat;
    }
    return all_flat;
}
