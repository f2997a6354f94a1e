/* A console's text as UTF-8, whatever its code page. Both calls block, and return a Windows error
 * or 0. */
#ifndef WK_SYS_WINDOWS_CONSOLE_H
#define WK_SYS_WINDOWS_CONSOLE_H

#include "sys/windows/win32.h"

enum { WK__CONSOLE_LINE = 16384 };

/* The start of a character that the last write cut short. Zero it to begin. */
typedef struct wk__console_tail {
    char bytes[3];
    size_t length;
} wk__console_tail;

/* Stores a line that ends in "\n", or a part of a long one. Ctrl-Z is ERROR_HANDLE_EOF. */
DWORD wk__console_read(HANDLE console, char line[WK__CONSOLE_LINE], size_t *length);

DWORD wk__console_write(HANDLE console, wk__console_tail *tail, const char *bytes, size_t length);

#endif
