/* Loading a shared library at run time. */
#ifndef WK_SYS_LIBRARY_H
#define WK_SYS_LIBRARY_H

#include <stdbool.h>
#include <stddef.h>

/* The name under which the loader knows that version of a library. */
#define WK__LIBRARY_FILE(name, version) "lib" name ".so." version

enum { WK__LIBRARY_REASON_SIZE = 256 };

typedef struct wk__symbol {
    const char *name;
    void *pointer; /* the function pointer that gets its address */
} wk__symbol;

/* Loads `file` for good, from where the loader would take a dependency of ours, and finds each
 * symbol in it or in the libraries that it needs. Adds no name to those that the host sees. If it
 * returns false, `reason` says why, and no pointer may be used. */
bool wk__library_load(const char *file, const wk__symbol *symbols, size_t count,
                      char reason[WK__LIBRARY_REASON_SIZE]);

#endif
