/* The typed services that an agent serves. One is never changed or removed, so any thread may read
 * the list without the lock until the agent is freed. */
#ifndef MU_SERVICE_SERVICE_H
#define MU_SERVICE_SERVICE_H

#include "rpc/base/name.h"
#include "rpc/service/schema.h"

typedef struct mu_service {
    struct mu_service *next;
    const char *name;  /* "package.Service" */
    mu_schema *schema; /* NULL if it was registered without one */
    ProtobufCService *implementation;
} mu_service;

/* The newest, or NULL. */
const mu_service *mu_service_first(const muster_agent *agent);

void mu_service_destroy_all(muster_agent *agent);

/* Spells "/package.Service/Method". */
muster_status mu_service_function_name(const ProtobufCServiceDescriptor *descriptor, unsigned index,
                                       mu_name name, mu_error *error);

#endif
