/* Lua's patterns, by backtracking over an explicit stack. A malformed part of a pattern is an error
 * only once a match reaches it, as in Lua. */
#ifndef WKL_SAFE_MATCH_H
#define WKL_SAFE_MATCH_H

#include "safe/safe.h"

enum { WKL_MOST_CAPTURES = 32, WKL_STILL_OPEN = -1, WKL_POSITION = -2 };

typedef struct wkl_capture {
    const char *start;
    ptrdiff_t length; /* or one of the marks above */
} wkl_capture;

/* Both texts are Lua strings, so a zero byte follows each. */
typedef struct wkl_matcher {
    wkl_pace pace;
    const char *subject;
    const char *subject_end;
    const char *pattern;
    const char *pattern_end;
    int capture_count;
    wkl_capture captures[WKL_MOST_CAPTURES];
} wkl_matcher;

/* Returns the end of the match that begins at `start`, or NULL. May raise. */
const char *wkl_match(wkl_matcher *matcher, const char *start);

#endif
