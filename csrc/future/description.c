#include "future/description.h"

#include <inttypes.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>

/* Keeps a future that contains itself, as a torn copy of one may, from running off the stack. */
enum { MOST_DEPTH = 64 };

/* The length of the UTF-8 character at `text`, or 0 if there is none. */
static size_t character_length(const unsigned char *text) {
    static const uint32_t least[] = {0, 0, 0x80, 0x800, 0x10000};
    if (text[0] < 0x80) {
        return 1;
    }
    size_t length = 0;
    while (text[0] & 0x80U >> length) {
        length++;
    }
    if (length < 2 || length > 4) {
        return 0;
    }
    uint32_t code = text[0] & 0x7FU >> length;
    for (size_t index = 1; index < length; index++) {
        if ((text[index] & 0xC0) != 0x80) {
            return 0;
        }
        code = code << 6 | (text[index] & 0x3FU);
    }
    bool is_surrogate = code >= 0xD800 && code <= 0xDFFF;
    return code >= least[length] && code <= 0x10FFFF && !is_surrogate ? length : 0;
}

size_t wk__copy_text(char *into, size_t capacity, const char *text) {
    static const char replacement[] = "\xEF\xBF\xBD";
    size_t used = 0;
    while (text && *text) {
        size_t length = character_length((const unsigned char *)text);
        size_t added = length ? length : sizeof replacement - 1;
        if (used + added >= capacity) {
            break;
        }
        memcpy(into + used, length ? text : replacement, added);
        used += added;
        text += length ? length : 1;
    }
    into[used] = '\0';
    return used;
}

const char *wk__format_duration(uint64_t duration, char text[WK__DURATION_SIZE]) {
    uint64_t milliseconds = duration / WK_MILLISECOND;
    if (duration < WK_SECOND) {
        (void)snprintf(text, WK__DURATION_SIZE, "%" PRIu64 " ms", milliseconds);
    } else {
        (void)snprintf(text, WK__DURATION_SIZE, "%" PRIu64 ".%" PRIu64 " s", milliseconds / 1000,
                       milliseconds % 1000 / 100);
    }
    return text;
}

void wk__record_add(wk_description *out, wk__record_kind kind, uint64_t number, const char *text,
                    const char *second) {
    if (!out) {
        return;
    }
    enum { ALIGNMENT = _Alignof(wk__record) };
    enum { LARGEST = sizeof(wk__record) + 2 * (size_t)(WK__LONGEST_TEXT + 1) + ALIGNMENT };
    if (out->brief || out->status != WK_OK) {
        return;
    }
    if (out->log.capacity - out->log.end < LARGEST) {
        if (out->flush) {
            out->flush(out);
        } else if ((out->status = wk__buffer_reserve(&out->log, LARGEST)) != WK_OK) {
            return;
        }
    }
    wk__record *record = (wk__record *)(out->log.memory + out->log.end);
    memset(record, 0, sizeof *record);
    size_t used = wk__copy_text(record->text, WK__LONGEST_TEXT + 1, text) + 1;
    record->second = (uint16_t)used;
    used += wk__copy_text(record->text + used, WK__LONGEST_TEXT + 1, second) + 1;
    while ((offsetof(wk__record, text) + used) % ALIGNMENT != 0) {
        record->text[used++] = '\0';
    }
    record->number = number;
    record->size = (uint16_t)(offsetof(wk__record, text) + used);
    record->kind = (uint8_t)kind;
    out->log.end += record->size;
}

bool wk__describe_in_place(wk_description *out, wk_future future) {
    const wk_future_vtable *vtable = future.vtable;
    if (!vtable || vtable->size < offsetof(wk_future_vtable, describe) + sizeof vtable->describe ||
        !vtable->describe) {
        return false;
    }
    vtable->describe(future.state, out);
    return true;
}

void wk_describe_future(wk_description *out, wk_future future) {
    if (!out || !future.vtable || out->brief || out->depth >= MOST_DEPTH) {
        return;
    }
    out->depth++;
    if (!wk__describe_in_place(out, future)) {
        wk_describe_wait(out, future.vtable->name, NULL);
    }
    out->depth--;
}

void wk_describe_wait(wk_description *out, const char *kind, const char *format, ...) {
    if (!out) {
        return;
    }
    char detail[WK__LONGEST_TEXT + 1] = "";
    if (format && !out->brief) {
        va_list arguments;
        va_start(arguments, format);
        (void)vsnprintf(detail, sizeof detail, format, arguments);
        va_end(arguments);
    }
    wk__record_add(out, WK__RECORD_WAIT, 0, kind ? kind : "a future", detail);
}

void wk_describe_deadline(wk_description *out, const char *kind, uint64_t remaining) {
    char text[WK__DURATION_SIZE];
    if (remaining == WK_FOREVER) {
        wk_describe_wait(out, kind, "no deadline");
    } else {
        wk_describe_wait(out, kind, "due in %s", wk__format_duration(remaining, text));
    }
}

void wk_describe_lock(wk_description *out, const char *kind, uint64_t holder) {
    wk__record_add(out, WK__RECORD_WAIT, holder, kind, NULL);
}

void wk_describe_task(wk_description *out, uint64_t key) {
    wk__record_add(out, WK__RECORD_AWAITS, key, NULL, NULL);
}

void wk_describe_waited(wk_description *out, uint64_t time) {
    wk__record_add(out, WK__RECORD_WAITED, time, NULL, NULL);
}

void wk_describe_frame(wk_description *out, const char *file, int32_t line, const char *function) {
    wk__record_add(out, WK__RECORD_FRAME, line > 0 ? (uint64_t)line : 0, file, function);
}

void wk_describe_label(wk_description *out, uint32_t label, const char *text) {
    if (!out || !text || label > WK_LABEL_SITE) {
        return;
    }
    if (!out->brief) {
        wk__record_add(out, (wk__record_kind)label, 0, text, NULL);
    } else if (label == WK_LABEL_NAME) {
        wk__copy_text(out->brief->name, sizeof out->brief->name, text);
    } else if (label == WK_LABEL_OWNER) {
        wk__copy_text(out->brief->owner, sizeof out->brief->owner, text);
    }
}

void wk_describe_alias(wk_description *out, uint64_t key) {
    wk__record_add(out, WK__RECORD_ALIAS, key, NULL, NULL);
}

void wk_describe_proxy(wk_description *out) {
    if (out && out->depth == 0 && out->may_be_proxy) {
        wk__record_add(out, WK__RECORD_PROXY, 0, NULL, NULL);
    }
}

bool wk_description_is_brief(const wk_description *out) {
    return out && out->brief != NULL;
}
