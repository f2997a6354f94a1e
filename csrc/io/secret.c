#include "io/secret.h"

#include <string.h>
#include <unistd.h>

#define SPACE " \t\r\n"
#define BASE64 "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/="

/* In characters of base64: the shortest key in DER (Ed25519's), and a bare key of 128 bits. */
enum { SHORTEST_ENCODED_KEY = 64, SHORTEST_BARE_KEY = 22 };

enum { DER_INTEGER = 0x02, DER_SEQUENCE = 0x30, DER_LONG_LENGTH = 0x80 };

/* A sequence whose length takes one or two more bytes, or a short one that starts with a number. */
bool wk__is_der(const char *text) {
    const unsigned char *bytes = (const unsigned char *)text;
    return bytes[0] == DER_SEQUENCE && bytes[1] != 0 &&
           (bytes[1] == DER_LONG_LENGTH + 1 || bytes[1] == DER_LONG_LENGTH + 2 ||
            bytes[2] == DER_INTEGER);
}

/* In base64, a sequence starts with M and one of A to I, and PEM's dashes are "LS0t". */
static bool is_base64_key(const char *text) {
    text += strspn(text, SPACE);
    bool is_sequence = text[0] == 'M' && text[1] >= 'A' && text[1] <= 'I';
    return (is_sequence || strncmp(text, "LS0tLS1", strlen("LS0tLS1")) == 0) &&
           strspn(text, BASE64 SPACE) >= SHORTEST_ENCODED_KEY;
}

/* True for the text of a key or a certificate: PEM or DER, as it is or in base64. */
static bool is_key_text(const char *text) {
    return strstr(text, "-----BEGIN") || strstr(text, "-----END") || wk__is_der(text) ||
           is_base64_key(text);
}

static bool looks_like_path(const char *text) {
    for (const char *at = text; *at; at++) {
        if ((unsigned char)*at < ' ' || *at == '"') {
            return false;
        }
    }
    /* No encoding of a key has a dot. */
    return strlen(text) < SHORTEST_BARE_KEY || strchr(text, '.');
}

bool wk__may_be_key_text(const char *text) {
    return (is_key_text(text) || !looks_like_path(text)) && access(text, F_OK) != 0;
}

const char *wk__without_key_text(const char *subject) {
    return is_key_text(subject) ? "(the text of a key or a certificate, not shown)" : subject;
}
