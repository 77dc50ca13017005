/* A muster_schema, copied and indexed for reflection. Once made it is only read, by any thread. */
#ifndef MU_SERVICE_SCHEMA_H
#define MU_SERVICE_SCHEMA_H

#include <muster/service.h>

#include "rpc/base/error.h"

typedef struct mu_schema mu_schema;

/* It lives as long as its schema, which holds the files that it imports too. */
typedef struct mu_schema_file {
    const char *name;     /* such as "google/protobuf/empty.proto" */
    const uint8_t *bytes; /* a packed FileDescriptorProto */
    size_t size;
    char *const *imports; /* names of files */
    size_t import_count;
} mu_schema_file;

/* NULL on failure. */
mu_schema *mu_schema_new(const muster_schema *source, mu_error *error);

/* NULL is ignored. */
void mu_schema_free(mu_schema *schema);

/* Both give NULL if there is none, or `schema` is NULL. A symbol is the full name of anything that
 * a file declares, such as "package.Service.Method" or "package.Outer.Inner". */
const mu_schema_file *mu_schema_find_file(const mu_schema *schema, const char *name);
const mu_schema_file *mu_schema_find_symbol(const mu_schema *schema, const char *symbol);

/* Refuses a method that the schema lacks, or that streams. */
muster_status mu_schema_check_method(const mu_schema *schema, const char *service,
                                     const char *method, mu_error *error);

#endif
