/* Hints to the compiler. */
#ifndef WK_SYS_COMPILER_H
#define WK_SYS_COMPILER_H

#define WK__INLINE inline __attribute__((always_inline))

#define wk__likely(condition) __builtin_expect(!!(condition), 1)
#define wk__unlikely(condition) __builtin_expect(!!(condition), 0)

/* For a common path, so that its caller's fast path saves fewer registers. */
#define WK__NOINLINE __attribute__((noinline))

/* Keeps a rare path out of its hot caller. */
#define WK__COLD __attribute__((noinline, cold))

#endif
