#include "io/numeral.h"

#include <string.h>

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

size_t wk__scan_numeral(const char *bytes, size_t length, bool *is_valid) {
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
