#include "sys/checker.h"

#ifdef __ELF__

#include <link.h>
#include <string.h>

/* Each is null unless that sanitizer's runtime is in the process. */
/* NOLINTBEGIN(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp) */
extern void __asan_init(void) __attribute__((weak, visibility("default")));
extern void __hwasan_init(void) __attribute__((weak, visibility("default")));
/* NOLINTEND(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp) */

/* Valgrind preloads a library that is named for its tool. Its profilers should see the program as
 * it normally runs. */
static int is_memcheck(struct dl_phdr_info *library, size_t size, void *data) {
    (void)size;
    (void)data;
    return library->dlpi_name && strstr(library->dlpi_name, "vgpreload_memcheck");
}

bool wk__has_memory_checker(void) {
    return __asan_init || __hwasan_init || dl_iterate_phdr(is_memcheck, NULL) != 0;
}

#else

#include <dlfcn.h>

bool wk__has_memory_checker(void) {
    return dlsym(RTLD_DEFAULT, "__asan_init") != 0;
}

#endif
