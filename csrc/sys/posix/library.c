#include "sys/library.h"

#include <dlfcn.h>
#include <stdio.h>
#include <string.h>

bool wk__library_load(const char *file, const wk__symbol *symbols, size_t count,
                      char reason[WK__LIBRARY_REASON_SIZE]) {
    void *library = dlopen(file, RTLD_LAZY | RTLD_LOCAL);
    void *address = library;
    for (size_t index = 0; address && index < count; index++) {
        address = dlsym(library, symbols[index].name);
        memcpy(symbols[index].pointer, &address, sizeof address);
    }
    if (!address) {
        const char *error = dlerror();
        (void)snprintf(reason, WK__LIBRARY_REASON_SIZE, "%s", error ? error : file);
    }
    return address != NULL;
}
