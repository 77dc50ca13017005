/* Modules: parts of Muster that need a heavy library, and are loaded only when first used.
 *
 * A module does not link libmuster. It exports one function, through which the two exchange tables
 * of functions. Any thread may load one, and it is never unloaded. */
#ifndef MU_BASE_MODULE_H
#define MU_BASE_MODULE_H

#include "rpc/base/error.h"

typedef struct mu_module {
    const char *name;   /* "grpc" is muster-grpc.so, beside libmuster */
    const char *option; /* the CMake option that builds it */
    const void *host;   /* the library's table */
    const void *table;  /* the module's, once it is loaded */
} mu_module;

/* Returns the module's table. Blocks the first time. NULL with MUSTER_INVALID if the module is
 * missing, cannot be loaded or is of another release. */
const void *mu_module_load(mu_module *module, mu_error *error);

/* What each module defines. It stores its release in `version`, and only if that is what it found
 * there does it keep `host` and return its table. This signature holds for all releases. */
__attribute__((visibility("default"))) const void *muster_module(const char **version,
                                                                 const void *host);

#endif
