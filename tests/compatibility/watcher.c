/* store_watcher URL JOB: prints an empty line once it is watching, and then each change to the
 * launchers' keys as "KEY = VALUE", or as "KEY" for one that has gone. Runs until it is killed. */
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include <muster/muster.h>

/* What follows a value's first line is for people to read. */
static void print(const muster_entry *entry, void *context) {
    const char *value = entry->value;
    if (value)
        printf("%s = %.*s%s\n", entry->key, (int)strcspn(value, "\n"), value,
               strchr(value, '\n') ? "\\nTEXT" : "");
    else
        puts(entry->key);
}

int main(int argc, char **argv) {
    if (argc != 3)
        return 2;
    setvbuf(stdout, NULL, _IOLBF, 0);
    muster_store *store = muster_store_connect(&(muster_options){.store = argv[1], .job = argv[2]});
    if (!store || muster_store_watch(store, "muster/", print, NULL, NULL) != MUSTER_OK) {
        fprintf(stderr, "%s\n", muster_last_error()->message);
        return 1;
    }
    putchar('\n');
    for (;;)
        pause();
}
