#include "sys/windows/console.h"

enum { CONTROL_Z = 0x1A, CHUNK = 4096, LONGEST_CHARACTER = 4 };

DWORD wk__console_read(HANDLE console, char line[WK__CONSOLE_LINE], size_t *length) {
    wchar_t wide[CHUNK + 1];
    DWORD count = 0;
    DWORD extra = 0;
    if (!ReadConsoleW(console, wide, CHUNK, &count, NULL) ||
        (count > 0 && IS_HIGH_SURROGATE(wide[count - 1]) &&
         !ReadConsoleW(console, wide + count, 1, &extra, NULL))) {
        return GetLastError();
    }
    count += extra;
    if (count > 0 && wide[0] == CONTROL_Z) {
        return ERROR_HANDLE_EOF;
    }
    if (count >= 2 && wide[count - 2] == L'\r' && wide[count - 1] == L'\n') {
        wide[--count - 1] = L'\n';
    }
    /* Ctrl-C ends the read with no text, and the next read begins anew. */
    *length = (size_t)wk__win_narrow(wide, (int)count, line, WK__CONSOLE_LINE);
    return 0;
}

/* The bytes at the end that begin a character and do not finish it. */
static size_t count_unfinished(const char *text, size_t length) {
    for (size_t count = 1; count < LONGEST_CHARACTER && count <= length; count++) {
        unsigned char byte = (unsigned char)text[length - count];
        if ((byte & 0xC0) != 0x80) {
            size_t whole = byte >= 0xF0 ? 4 : byte >= 0xE0 ? 3 : byte >= 0xC0 ? 2 : 1;
            return whole > count ? count : 0;
        }
    }
    return 0;
}

DWORD wk__console_write(HANDLE console, wk__console_tail *tail, const char *bytes, size_t length) {
    while (length > 0) {
        char text[CHUNK];
        wchar_t wide[CHUNK];
        size_t taken = length < CHUNK - tail->length ? length : CHUNK - tail->length;
        size_t size = tail->length + taken;
        memcpy(text, tail->bytes, tail->length);
        memcpy(text + tail->length, bytes, taken);
        bytes += taken;
        length -= taken;
        tail->length = count_unfinished(text, size);
        size -= tail->length;
        memcpy(tail->bytes, text + size, tail->length);
        DWORD count = (DWORD)MultiByteToWideChar(CP_UTF8, 0, text, (int)size, wide, CHUNK);
        for (DWORD done = 0, more = 0; done < count; done += more) {
            if (!WriteConsoleW(console, wide + done, count - done, &more, NULL)) {
                return GetLastError();
            }
        }
    }
    return 0;
}
