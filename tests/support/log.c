#include "tests/support/log.h"

#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

typedef struct entry {
    struct entry *previous;
    int index;
    muster_log_level level;
    char line[];
} entry;

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static entry *latest;

static void record(muster_log_level level, const char *line, void *context) {
    require(*line && !strchr(line, '\n'));
    size_t size = strlen(line) + 1;
    entry *added = malloc(sizeof *added + size);
    require(added);
    added->index = (int)(intptr_t)context;
    added->level = level;
    memcpy(added->line, line, size);
    fprintf(stderr, "  log of %d: %s\n", added->index, line);

    pthread_mutex_lock(&lock);
    added->previous = latest;
    latest = added;
    pthread_mutex_unlock(&lock);
}

void log_capture(muster_options *options, int index) {
    options->log_callback = record;
    /* NOLINTNEXTLINE(performance-no-int-to-ptr): it carries a number and is never dereferenced */
    options->log_context = (void *)(intptr_t)index;
}

static int count_lines(int index, muster_log_level level, const char *phrase) {
    int count = 0;
    pthread_mutex_lock(&lock);
    for (entry *each = latest; each; each = each->previous)
        count += each->index == index && (level == MUSTER_LOG_UNSET || each->level == level) &&
                 strstr(each->line, phrase);
    pthread_mutex_unlock(&lock);
    return count;
}

bool log_holds(int index, const char *phrase) {
    return count_lines(index, MUSTER_LOG_UNSET, phrase) > 0;
}

int log_count(int index, muster_log_level level) {
    return count_lines(index, level, "");
}

void log_clear(void) {
    pthread_mutex_lock(&lock);
    while (latest) {
        entry *previous = latest->previous;
        free(latest);
        latest = previous;
    }
    pthread_mutex_unlock(&lock);
}
