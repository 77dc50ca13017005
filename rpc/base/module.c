#include "rpc/base/module.h"

#include <dlfcn.h>
#include <limits.h>
#include <pthread.h>
#include <stdbool.h>
#include <stdio.h>
#include <unistd.h>

static pthread_mutex_t loading = PTHREAD_MUTEX_INITIALIZER;

#ifdef MU_STATIC
/* The static library lies in no directory of its own, so it leaves the search to the dynamic
 * linker. Without one, dlopen() would give the module a second C library, with a heap of its own.
 */
static bool locate(const mu_module *module, char path[PATH_MAX], mu_error *error) {
    Dl_info info;
    snprintf(path, PATH_MAX, "muster-%s.so", module->name);
    if (dladdr(&loading, &info))
        return true;
    mu_error_set(error, MUSTER_INVALID,
                 "the %s module cannot be loaded into a program that was linked with -static; link "
                 "the C library dynamically",
                 module->name);
    return false;
}

#define REMEDY                                                                                     \
    "with the static library, put the module's directory in the program's rpath or in "            \
    "LD_LIBRARY_PATH, and install the libraries that it needs"
#else
static void find_directory(char directory[PATH_MAX]) {
#ifdef MU_MODULE_DIRECTORY
    snprintf(directory, PATH_MAX, "%s", MU_MODULE_DIRECTORY);
#else
    Dl_info info;
    void *library;
    if (!dladdr1(&loading, &info, &library, RTLD_DL_LINKMAP) ||
        dlinfo(library, RTLD_DI_ORIGIN, directory) != 0)
        *directory = '\0';
#endif
}

static bool locate(const mu_module *module, char path[PATH_MAX], mu_error *error) {
    char directory[PATH_MAX];
    find_directory(directory);
    snprintf(path, PATH_MAX, "%s/muster-%s.so", directory, module->name);
    if (access(path, F_OK) == 0)
        return true;
    mu_error_set(error, MUSTER_INVALID,
                 "the %s module is missing: there is no %s; install the muster-%s .deb, or "
                 "build Muster with -D%s=ON and keep the module beside libmuster",
                 module->name, path, module->name, module->option);
    return false;
}

#define REMEDY "install the libraries that it needs, or build it again"
#endif

static void load(mu_module *module, mu_error *error) {
    char path[PATH_MAX];
    if (!locate(module, path, error))
        return;
    void *handle = dlopen(path, RTLD_NOW | RTLD_LOCAL);
    const void *(*enter)(const char **, const void *) = NULL;
    if (handle)
        *(void **)&enter = dlsym(handle, "muster_module");
    if (!enter) {
        mu_error_set(error, MUSTER_INVALID, "the %s module cannot be loaded: %s; " REMEDY,
                     module->name, dlerror());
        return;
    }
    const char *version = MU_VERSION;
    module->table = enter(&version, module->host);
    if (!module->table)
        mu_error_set(error, MUSTER_INVALID,
                     "%s is of Muster %s, and the library is " MU_VERSION "; install them together",
                     path, version);
}

const void *mu_module_load(mu_module *module, mu_error *error) {
    pthread_mutex_lock(&loading);
    if (!module->table)
        load(module, error);
    const void *table = module->table;
    pthread_mutex_unlock(&loading);
    return table;
}
