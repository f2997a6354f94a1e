/* Standing between the static library and the system. Define INTERPOSED(name), which FIND_REAL
 * lets pass the call on. On Windows the linker has to be told each name: see windows.cmake. */
#ifndef TEST_INTERPOSE_H
#define TEST_INTERPOSE_H

#ifdef _WIN32
#define JOINED(prefix, name) prefix##name
#define INTERPOSED(name) JOINED(__wrap_, name)
#define FIND_REAL(pointer, name)                                                                   \
    extern __typeof__(name) JOINED(__real_, name);                                                 \
    (pointer) = JOINED(__real_, name)
#else
#include <dlfcn.h>
#define INTERPOSED(name) name
#define FIND_REAL(pointer, name) *(void **)&(pointer) = dlsym(RTLD_NEXT, #name)
#endif

#endif
