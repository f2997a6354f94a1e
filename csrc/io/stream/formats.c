/* Several buffered reads as one. The parts are copied out as they are found, and leave the stream's
 * buffer together at the end, so a read that is dropped or refused halfway loses nothing. */
#include "base/alloc.h"
#include "io/items.h"
#include "io/stream/stream.h"

typedef struct reading {
    wk__operation operation;
    int64_t *formats;
    size_t count;
    wk__items parts;
    size_t offset;  /* in the buffer, of what the parts so far have not used */
    size_t scanned; /* bytes from there that hold no "\n" */
    bool has_ended; /* the stream */
} reading;

typedef struct part {
    bool is_complete;
    bool is_nil;
    size_t length;  /* until it is complete, the least that it can be */
    size_t skipped; /* bytes after it that are used with it */
} part;

static part find_line(reading *self, const char *bytes, size_t length, bool keep) {
    const char *end = memchr(bytes + self->scanned, '\n', length - self->scanned);
    if (end) {
        return (part){true, false, (size_t)(end - bytes) + keep, !keep};
    }
    self->scanned = length;
    return (part){self->has_ended, length == 0, length, 0};
}

enum { LONGEST_NUMERAL = 200 };

static const char decimal[] = "0123456789";
static const char hexadecimal[] = "0123456789abcdefABCDEF";

typedef struct scanner {
    const char *bytes;
    size_t length;
    size_t taken;
} scanner;

static bool take_one(scanner *self, const char *set) {
    bool fits = self->taken < self->length && self->bytes[self->taken] != '\0' &&
                strchr(set, self->bytes[self->taken]);
    self->taken += fits;
    return fits;
}

static bool take_all(scanner *self, const char *set) {
    size_t start = self->taken;
    while (take_one(self, set)) {
    }
    return self->taken > start;
}

/* Returns how many of the bytes Lua 5.4's read("n") takes for a numeral, and whether they are one.
 * If that is all of them, further bytes may belong to it too. */
static size_t scan_numeral(const char *bytes, size_t length, bool *is_valid) {
    scanner self = {bytes, length <= LONGEST_NUMERAL ? length : LONGEST_NUMERAL + 1, 0};
    take_one(&self, "+-");
    bool has_zero = take_one(&self, "0");
    bool is_hexadecimal = has_zero && take_one(&self, "xX");
    const char *digits = is_hexadecimal ? hexadecimal : decimal;
    bool has_digits = take_all(&self, digits) || (has_zero && !is_hexadecimal);
    if (take_one(&self, ".") && take_all(&self, digits)) {
        has_digits = true;
    }
    if (has_digits && take_one(&self, is_hexadecimal ? "pP" : "eE")) {
        take_one(&self, "+-");
        has_digits = take_all(&self, decimal);
    }
    *is_valid = has_digits && self.taken <= LONGEST_NUMERAL;
    return self.taken <= LONGEST_NUMERAL ? self.taken : LONGEST_NUMERAL;
}

static part find_numeral(reading *self, const char *bytes, size_t length) {
    for (; length > 0 && (*bytes == ' ' || (*bytes >= '\t' && *bytes <= '\r')); bytes++, length--) {
        self->offset++;
    }
    bool is_valid = false;
    size_t taken = scan_numeral(bytes, length, &is_valid);
    return (part){taken < length || self->has_ended, !is_valid, taken, 0};
}

static part find_part(reading *self, const wk__buffer *input) {
    const char *bytes = wk__buffer_bytes(input) + self->offset;
    size_t length = wk__buffer_length(input) - self->offset;
    int64_t format = self->formats[self->parts.count];
    if (format == WK_READ_NUMERAL) {
        return find_numeral(self, bytes, length);
    }
    if (format == WK_READ_ALL) {
        return (part){self->has_ended, false, length, 0};
    }
    if (format < 0) {
        return find_line(self, bytes, length, format == WK_READ_WHOLE_LINE);
    }
    size_t wanted = (uint64_t)format < SIZE_MAX ? (size_t)format : SIZE_MAX;
    bool is_there = length > 0 && length >= wanted;
    return (part){is_there || self->has_ended, length == 0,
                  is_there || !self->has_ended ? wanted : length, 0};
}

static void add_part(reading *self, const wk__buffer *input, part found) {
    if (found.is_nil) {
        wk__items_add(&self->parts, wk_nil());
    } else {
        wk__items_add_bytes(&self->parts, wk__buffer_bytes(input) + self->offset, found.length);
    }
    self->offset += found.length + found.skipped;
    self->scanned = 0;
}

static wk_status attempt_read(void *state, wk_context *cx, wk_value *out) {
    reading *self = state;
    wk_stream *stream = self->operation.resource;
    size_t limit = wk__load(&stream->limit);

    while (self->parts.count < self->count && self->parts.status == WK_OK) {
        part found = find_part(self, &stream->input);
        if (found.length > limit || self->offset > limit - found.length) {
            return wk__stream_refuse(limit, out);
        }
        if (found.is_complete) {
            add_part(self, &stream->input, found);
            if (found.is_nil) {
                break;
            }
            continue;
        }
        size_t count = 0;
        wk_status status =
            wk_coop_proceed(cx) ? wk__stream_read_ahead(stream, cx, &count) : WK_E_AGAIN;
        if (status != WK_OK) {
            return wk__stream_explain(stream, status, out);
        }
        wk_coop_spend(cx);
        self->has_ended = count == 0;
    }
    wk_status status = wk__items_list(&self->parts, out);
    self->parts = (wk__items){0};
    if (status == WK_OK) {
        wk__buffer_consume(&stream->input, self->offset);
    }
    return status;
}

static void drop_reading(void *state) {
    reading *self = state;
    wk__items_drop(&self->parts);
    wk_free(self->formats, self->count * sizeof *self->formats);
}

static const wk__operation_type read_type = {
    WK__OPERATION_VTABLE("read"), sizeof(reading), WK_READABLE, attempt_read, drop_reading,
};

wk_future wk_stream_read_formats(wk_stream *stream, const int64_t *formats, size_t count) {
    bool is_valid = formats && count > 0;
    for (size_t i = 0; is_valid && i < count; i++) {
        is_valid = formats[i] >= WK_READ_NUMERAL;
    }
    int64_t *copy = is_valid ? wk_alloc(count * sizeof *formats) : NULL;
    if (!copy) {
        return wk_fail(is_valid ? WK_E_NO_MEMORY : WK_E_INVALID);
    }
    memcpy(copy, formats, count * sizeof *formats);
    return wk__operation_new(&read_type, stream, &(reading){.formats = copy, .count = count});
}
