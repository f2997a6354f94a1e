/* Chooses between the Linux-only files and their POSIX fallbacks. */
#ifndef WK_SYS_PLATFORM_H
#define WK_SYS_PLATFORM_H

#if defined(__linux__) && !defined(WK_PORTABLE)
#define WK__LINUX 1
#else
#define WK__LINUX 0
#endif

#define WK__INLINE inline __attribute__((always_inline))

#define wk__likely(condition) __builtin_expect(!!(condition), 1)
#define wk__unlikely(condition) __builtin_expect(!!(condition), 0)

/* Keeps a path that is no rarity out of a caller whose other paths need fewer registers. */
#define WK__APART __attribute__((noinline))

/* Keeps a rare path out of its hot caller. */
#define WK__COLD __attribute__((noinline, cold))

#endif
