/* A dump is a description, and what is made of it: the tasks with their records, as a tree. */
#ifndef WK_INSPECT_DUMP_H
#define WK_INSPECT_DUMP_H

#include "future/description.h"

#include <wakeful/inspect.h>

struct wk_dump {
    wk_description description;
    uint64_t running;
};

/* One of a task's frames or waits, or a task that it waits for. */
typedef struct wk__entry {
    const wk__record *record;
    struct wk__entry *next;
} wk__entry;

typedef struct wk__node {
    int64_t id; /* the runtime's, or negative */
    const char *kind;
    const char *labels[WK__RECORD_THREAD + 1]; /* each may be NULL */
    uint32_t state;
    bool is_proxy;
    bool has_waited;
    uint64_t waited;
    wk__entry *entries;
    wk__entry *last_entry;
} wk__node;

/* It borrows from its dump. */
typedef struct wk__graph {
    wk__node *nodes; /* in the order in which they were added */
    size_t count;
    struct wk__slot *slots;
    size_t slot_count;
    void *memory;
    size_t bytes;
} wk__graph;

/* Free the graph even if this fails. */
wk_status wk__graph_build(const wk_dump *dump, wk__graph *graph);
void wk__graph_free(wk__graph *graph);

/* NULL if the dump has no such task. */
const wk__node *wk__graph_find(const wk__graph *graph, uint64_t key);

/* Calls `visit` for each task that `node` waits for, looking through proxies. */
typedef void wk__node_visitor(void *data, const wk__node *node);
void wk__graph_each_awaited(const wk__graph *graph, const wk__node *node, wk__node_visitor *visit,
                            void *data);

const char *wk__node_name(const wk__node *node);
const char *wk__node_state(const wk__node *node);

/* The entries of one kind. Only a task that is waiting has waits. */
const wk__entry *wk__next_entry(const wk__node *node, const wk__entry *after, wk__record_kind kind);

#define wk__each_entry(entry, node, kind)                                                          \
    for (const wk__entry *(entry) = NULL; ((entry) = wk__next_entry(node, entry, kind));)

static inline const char *wk__second_text(const wk__record *record) {
    return record->text + record->second;
}

/* Adds the name and the site of the task that another thread is running, without a copy of the
 * process. Returns its key, or 0 if none can be made out. */
uint64_t wk__glimpse_running(wk_handle *handle, wk_description *out);

/* The runtime of the handle's link at `index`, which the caller owns; or NULL. Any thread. */
wk_handle *wk__dump_linked(wk_handle *handle, size_t index);

/* Has `report` called, or writes to standard error, with `heading` and the dump's text. If `status`
 * is a failure, its message stands in for the text. */
void wk__dump_report(const wk_dump *dump, wk_status status, const char *heading, wk_reporter report,
                     void *data);

#endif
