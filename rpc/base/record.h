/* The records through which tools find the user's jobs on this host: a small file for each running
 * job, in a directory that only the user can enter. A record is a courtesy, so a failure to leave
 * one is no error. For any thread; everything here blocks on the file system. */
#ifndef MU_BASE_RECORD_H
#define MU_BASE_RECORD_H

#include <stdbool.h>

typedef struct mu_record mu_record;

/* NULL if none could be left. */
mu_record *mu_record_leave(const char *store, const char *job);

/* Frees it too. NULL is ignored. */
void mu_record_remove(mu_record *record);

/* Visits the records whose processes live, until `visit` returns false, which this then does too.
 * Removes the others. */
typedef bool (*mu_record_visitor)(const char *store, const char *job, int pid, void *context);
bool mu_records_visit(mu_record_visitor visit, void *context);

#endif
