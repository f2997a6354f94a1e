/* Hints to the compiler. */
#ifndef WK_SYS_COMPILER_H
#define WK_SYS_COMPILER_H

#define WK__INLINE inline __attribute__((always_inline))

#define wk__likely(condition) __builtin_expect(!!(condition), 1)
#define wk__unlikely(condition) __builtin_expect(!!(condition), 0)

/* For a common path, so that its caller's fast path saves fewer registers. */
#define WK__NOINLINE __attribute__((noinline))

/* Has the arguments of a function checked against its printf format. */
#ifdef __MINGW32__
#define WK__PRINTF(string, first) __attribute__((format(gnu_printf, string, first)))
#else
#define WK__PRINTF(string, first) __attribute__((format(printf, string, first)))
#endif

/* Keeps a rare path out of its hot caller. */
#define WK__COLD __attribute__((noinline, cold))

#ifdef _WIN32
/* MinGW's thread-local variables are slow, and are freed before our destructor for the thread runs.
 * This returns the thread's one block, zeroed at first, which outlasts that. */
#define WK__THREAD_STORAGE 1
__attribute__((const)) void *wk__thread_storage(size_t size);
#endif

#endif
