/* What tests can do to the native service when it runs over links in memory, in virtual time. */
#ifndef TESTS_STORE_BACKEND_MEMORY_H
#define TESTS_STORE_BACKEND_MEMORY_H

#include "store/service.h"

mu_service *memory_service(void);

/* Connects a link that calls nobody back. */
mu_link *memory_dial(void);

/* The client's end of the latest connection. */
mu_link *memory_latest_link(void);

/* Moves the clock while nobody runs. */
void memory_stall(mu_time duration);

#endif
