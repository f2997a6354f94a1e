/* A description is a log of records. BEGIN names a task, and the records after it are about that
 * task. The log holds no pointers, so it can be sent out of a copy of the process.
 *
 * Each text in it is valid UTF-8 and ends with a zero byte. */
#ifndef WK_FUTURE_DESCRIPTION_H
#define WK_FUTURE_DESCRIPTION_H

#include "base/buffer.h"

#include <wakeful/describe.h>

typedef enum wk__record_kind {
    /* clang-format off */
    /*                                     number       text        second text */
    WK__RECORD_NAME = WK_LABEL_NAME,    /*              the label */
    WK__RECORD_OWNER = WK_LABEL_OWNER,
    WK__RECORD_SITE = WK_LABEL_SITE,
    WK__RECORD_THREAD,                  /*              of the tasks that begin after it */
    WK__RECORD_BEGIN,                   /* key          the name of its future */
    WK__RECORD_ALIAS,                   /* key */
    WK__RECORD_STATE,                   /* WK_TASK_ */
    WK__RECORD_WAITED,                  /* time */
    WK__RECORD_PROXY,
    WK__RECORD_FRAME,                   /* line         file        function */
    WK__RECORD_WAIT,                    /* holder       kind        detail */
    WK__RECORD_FD,                      /* fd           kind; only from a copy, which has no fds */
    WK__RECORD_AWAITS,                  /* key */
    WK__RECORD_END                      /* running key; ends what a runtime has added */
    /* clang-format on */
} wk__record_kind;

enum { WK__LONGEST_TEXT = 1000 };

typedef struct wk__record {
    uint64_t number;
    uint16_t size;   /* of the whole record: a multiple of its alignment */
    uint16_t second; /* where in `text` the second one begins */
    uint8_t kind;
    char text[];
} wk__record;

/* What a brief description keeps. */
typedef struct wk__labels {
    char name[200];
    char owner[100];
} wk__labels;

/* Zeroed, it is an empty log on the heap. */
struct wk_description {
    wk__buffer log;
    wk_status status;                   /* the first failure, after which nothing is added */
    void (*flush)(wk_description *out); /* if set, `log` is fixed, and this empties it */
    wk__labels *brief;                  /* if set, there is no log */
    uint32_t depth;                     /* of futures inside the task's own */
    bool may_be_proxy;                  /* the task has neither a name nor a site */
};

/* Either text may be NULL. */
void wk__record_add(wk_description *out, wk__record_kind kind, uint64_t number, const char *text,
                    const char *second);

/* Calls the future's slot as if it were the caller's own. False if it has none. */
bool wk__describe_in_place(wk_description *out, wk_future future);

/* Copies as many whole characters as fit, with U+FFFD for each byte that is not UTF-8. Returns the
 * length, without the zero byte. */
size_t wk__copy_text(char *into, size_t capacity, const char *text);

/* Writes a time as people read it, such as "12 ms" or "3.4 s". Returns `text`. */
enum { WK__DURATION_SIZE = 32 };
const char *wk__format_duration(uint64_t duration, char text[WK__DURATION_SIZE]);

#endif
