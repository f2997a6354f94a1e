#include "safe/match.h"

#if WKL_CAN_PREEMPT

#include <ctype.h>
#include <string.h>

/* Where Lua's own matcher finds a pattern too complex. */
enum { MOST_CHOICES = 199 };

/* What to try, or to undo, when the rest of the pattern fails. */
typedef enum choice_kind { TAKE_FEWER, TAKE_MORE, TAKE_NONE, UNDO_OPEN, UNDO_CLOSE } choice_kind;

typedef struct choice {
    choice_kind kind;
    int capture;      /* UNDO_CLOSE */
    const char *at;   /* where the rest of the pattern was last tried */
    const char *rest; /* of the pattern */
    union {
        const char *fewest; /* TAKE_FEWER: the earliest `at` */
        const char *item;   /* TAKE_MORE: the class that repeats */
    };
} choice;

typedef struct search {
    wkl_matcher *matcher;
    const char *at;   /* in the subject */
    const char *item; /* in the pattern */
    choice *choices;
    int depth;
} search;

static inline bool is_in_class(int byte, int letter) {
    const int lower_case_bit = 'a' - 'A';
    bool is_member;
    switch (letter | lower_case_bit) {
    case 'a':
        is_member = isalpha(byte);
        break;
    case 'c':
        is_member = iscntrl(byte);
        break;
    case 'd':
        is_member = isdigit(byte);
        break;
    case 'g':
        is_member = isgraph(byte);
        break;
    case 'l':
        is_member = islower(byte);
        break;
    case 'p':
        is_member = ispunct(byte);
        break;
    case 's':
        is_member = isspace(byte);
        break;
    case 'u':
        is_member = isupper(byte);
        break;
    case 'w':
        is_member = isalnum(byte);
        break;
    case 'x':
        is_member = isxdigit(byte);
        break;
    case 'z':
        is_member = byte == 0;
        break;
    default:
        return byte == letter;
    }
    return is_member == ((letter & lower_case_bit) != 0);
}

/* `set` is at the opening bracket, and `end` just past the closing one. */
static bool is_in_set(int byte, const char *set, const char *end) {
    const unsigned char *member = (const unsigned char *)set + 1;
    const unsigned char *last = (const unsigned char *)end - 1;
    bool is_negated = *member == '^';
    bool is_found = false;
    for (member += is_negated; member < last && !is_found;) {
        if (member[0] == '%') {
            is_found = is_in_class(byte, member[1]);
            member += 2;
        } else if (member[1] == '-' && member + 2 < last) {
            is_found = byte >= member[0] && byte <= member[2];
            member += 3;
        } else {
            is_found = byte == *member++;
        }
    }
    return is_found != is_negated;
}

/* The first member of a set may be a closing bracket. */
static const char *skip_set(const wkl_matcher *matcher, const char *set) {
    const char *first = set + 1 + (set[1] == '^');
    for (const char *member = first; member < matcher->pattern_end; member++) {
        if (*member == ']' && member != first) {
            return member + 1;
        }
        member += *member == '%' && member + 1 < matcher->pattern_end;
    }
    luaL_error(matcher->pace.L, "malformed pattern (missing ']')");
    return matcher->pattern_end;
}

static inline const char *skip_class(const wkl_matcher *matcher, const char *item) {
    if (*item == '[') {
        return skip_set(matcher, item);
    }
    if (*item == '%' && item + 1 == matcher->pattern_end) {
        luaL_error(matcher->pace.L, "malformed pattern (ends with '%%')");
    }
    return item + (*item == '%' ? 2 : 1);
}

/* Whether the class from `item` to `end` accepts the subject's byte at `at`. */
static inline bool accepts(wkl_matcher *matcher, const char *item, const char *end,
                           const char *at) {
    wkl_add_work(&matcher->pace, (size_t)(end - item));
    if (at == matcher->subject_end) {
        return false;
    }
    if (*item == '%') {
        return is_in_class((unsigned char)*at, (unsigned char)item[1]);
    }
    return *item == '[' ? is_in_set((unsigned char)*at, item, end) : *item == '.' || *item == *at;
}

static inline choice *add_choice(search *self, choice_kind kind) {
    if (self->depth == MOST_CHOICES) {
        luaL_error(self->matcher->pace.L, "pattern too complex");
    }
    choice *added = &self->choices[self->depth++];
    added->kind = kind;
    added->at = self->at;
    added->rest = self->item;
    return added;
}

/* Each of these takes one item of the pattern, and returns false if that does not match. */

static inline bool take_class(search *self) {
    wkl_matcher *matcher = self->matcher;
    const char *item = self->item;
    const char *end = skip_class(matcher, item);
    bool may_be_empty = *end == '*' || *end == '-' || *end == '?';
    self->item = end + (may_be_empty || *end == '+');
    if (!accepts(matcher, item, end, self->at)) {
        return may_be_empty;
    }
    if (*end == '-') {
        add_choice(self, TAKE_MORE)->item = item;
    } else if (*end == '*' || *end == '+') {
        const char *fewest = self->at + (*end == '+');
        self->at = *item == '.' ? matcher->subject_end : self->at + 1;
        while (accepts(matcher, item, end, self->at)) {
            self->at++;
        }
        add_choice(self, TAKE_FEWER)->fewest = fewest;
    } else {
        if (*end == '?') {
            add_choice(self, TAKE_NONE);
        }
        self->at++;
    }
    return true;
}

static inline bool open_capture(search *self) {
    wkl_matcher *matcher = self->matcher;
    bool is_position = self->item[1] == ')';
    if (matcher->capture_count == WKL_MOST_CAPTURES) {
        luaL_error(matcher->pace.L, "too many captures");
    }
    matcher->captures[matcher->capture_count++] =
        (wkl_capture){self->at, is_position ? WKL_POSITION : WKL_STILL_OPEN};
    self->item += 1 + is_position;
    add_choice(self, UNDO_OPEN);
    return true;
}

static inline bool close_capture(search *self) {
    wkl_matcher *matcher = self->matcher;
    int index = matcher->capture_count - 1;
    while (index >= 0 && matcher->captures[index].length != WKL_STILL_OPEN) {
        index--;
    }
    if (index < 0) {
        return luaL_error(matcher->pace.L, "invalid pattern capture");
    }
    matcher->captures[index].length = self->at - matcher->captures[index].start;
    self->item++;
    add_choice(self, UNDO_CLOSE)->capture = index;
    return true;
}

static inline bool take_balanced(search *self) {
    wkl_matcher *matcher = self->matcher;
    if (matcher->pattern_end - self->item < 4) {
        return luaL_error(matcher->pace.L, "malformed pattern (missing arguments to '%%b')");
    }
    char opening = self->item[2];
    char closing = self->item[3];
    self->item += 4;
    if (self->at == matcher->subject_end || *self->at++ != opening) {
        return false;
    }
    size_t unclosed = 1;
    for (; unclosed > 0 && self->at < matcher->subject_end; self->at++) {
        wkl_add_work(&matcher->pace, 1);
        unclosed = *self->at == closing ? unclosed - 1 : unclosed + (*self->at == opening);
    }
    return unclosed == 0;
}

static inline bool take_frontier(search *self) {
    wkl_matcher *matcher = self->matcher;
    const char *set = self->item + 2;
    if (*set != '[') {
        return luaL_error(matcher->pace.L, "missing '[' after '%%f' in pattern");
    }
    self->item = skip_set(matcher, set);
    wkl_add_work(&matcher->pace, (size_t)(self->item - set));
    int before = self->at > matcher->subject ? (unsigned char)self->at[-1] : 0;
    return is_in_set((unsigned char)*self->at, set, self->item) &&
           !is_in_set(before, set, self->item);
}

static inline bool take_back_reference(search *self) {
    wkl_matcher *matcher = self->matcher;
    int number = self->item[1] - '0';
    if (number == 0 || number > matcher->capture_count ||
        matcher->captures[number - 1].length == WKL_STILL_OPEN) {
        return luaL_error(matcher->pace.L, "invalid capture index %%%d", number);
    }
    wkl_capture capture = matcher->captures[number - 1];
    if (capture.length == WKL_POSITION || capture.length > matcher->subject_end - self->at) {
        return false;
    }
    wkl_add_work(&matcher->pace, 1 + (size_t)capture.length / WKL_BYTES_PER_WORK);
    self->item += 2;
    self->at += capture.length;
    return memcmp(self->at - capture.length, capture.start, (size_t)capture.length) == 0;
}

static inline bool take_item(search *self) {
    const char *item = self->item;
    if (*item == '(') {
        return open_capture(self);
    }
    if (*item == ')') {
        return close_capture(self);
    }
    if (*item == '$' && item + 1 == self->matcher->pattern_end) {
        self->item++;
        return self->at == self->matcher->subject_end;
    }
    if (*item == '%') {
        if (item[1] == 'b') {
            return take_balanced(self);
        }
        if (item[1] == 'f') {
            return take_frontier(self);
        }
        if (item[1] >= '0' && item[1] <= '9') {
            return take_back_reference(self);
        }
    }
    return take_class(self);
}

/* Goes back to the latest choice that has something left to try. False if none has. */
static inline bool backtrack(search *self) {
    wkl_matcher *matcher = self->matcher;
    for (; self->depth > 0; self->depth--) {
        choice *last = &self->choices[self->depth - 1];
        wkl_add_work(&matcher->pace, 1);
        if (last->kind == TAKE_FEWER && last->at > last->fewest) {
            last->at--;
        } else if (last->kind == TAKE_MORE &&
                   accepts(matcher, last->item, last->rest - 1, last->at)) {
            last->at++;
        } else if (last->kind == TAKE_NONE) {
            self->depth--;
        } else {
            matcher->capture_count -= last->kind == UNDO_OPEN;
            if (last->kind == UNDO_CLOSE) {
                matcher->captures[last->capture].length = WKL_STILL_OPEN;
            }
            continue;
        }
        self->at = last->at;
        self->item = last->rest;
        return true;
    }
    return false;
}

const char *wkl_match(wkl_matcher *matcher, const char *start) {
    choice choices[MOST_CHOICES];
    search self = {matcher, start, matcher->pattern, choices, 0};
    matcher->capture_count = 0;
    wkl_add_work(&matcher->pace, 1);
    while (self.item != matcher->pattern_end) {
        if (!take_item(&self) && !backtrack(&self)) {
            return NULL;
        }
    }
    return self.at;
}

#endif
