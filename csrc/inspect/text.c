/* A dump as text: a tree in which each task stands once, below the first task that waits for it.
 *
 * Tasks at one place in the tree whose stacks are equal form a group, and all that they wait for
 * stands below that group. `order` is a stack of the tasks that have been given a place. */
#include "base/alloc.h"
#include "inspect/dump.h"

#include <inttypes.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>

/* What lies deeper starts a tree of its own. */
enum { MOST_DEPTH = 24 };

/* A group lists only so many of its tasks, and a task of its waits. */
enum { MOST_LISTED = 5 };

typedef struct item {
    const wk__node *node;
    uint64_t stack;        /* a hash of what a group has in common */
    const wk__node *first; /* of its group */
} item;

enum { IS_AWAITED = 1, IS_PLACED = 2, HAS_NAMESAKE = 4 };

typedef struct writer {
    wk__graph graph;
    wk__buffer text;
    wk_status status;
    item *order;
    size_t placed;
    uint8_t *marks;
    size_t waits; /* of the task that is being written */
} writer;

WK__PRINTF(2, 3) static void put(writer *self, const char *format, ...) {
    enum { LONGEST = 4 * MOST_DEPTH + 64 };
    if (self->status == WK_OK &&
        (self->status = wk__buffer_reserve(&self->text, LONGEST)) == WK_OK) {
        va_list arguments;
        va_start(arguments, format);
        self->text.end +=
            (size_t)vsnprintf(self->text.memory + self->text.end, LONGEST, format, arguments);
        va_end(arguments);
    }
}

/* A name must not forge a line, or steer the terminal. */
static void put_text(writer *self, const char *before, const char *text, const char *after) {
    put(self, "%s", before);
    for (const unsigned char *at = (const unsigned char *)text; *at; at++) {
        if (at[0] == 0xC2 && at[1] < 0xA0) { /* the C1 controls */
            put(self, "\\x%02x", *++at);
        } else if (*at < ' ' || *at == 0x7F) {
            put(self, "\\x%02x", *at);
        } else if (self->status == WK_OK &&
                   (self->status = wk__buffer_reserve(&self->text, 1)) == WK_OK) {
            self->text.memory[self->text.end++] = (char)*at;
        }
    }
    put(self, "%s", after);
}

static uint64_t mix(uint64_t hash, uint64_t number, const char *text) {
    const uint64_t prime = UINT64_C(0x100000001b3);
    hash = (hash ^ number) * prime;
    for (; text && *text; text++) {
        hash = (hash ^ (unsigned char)*text) * prime;
    }
    return (hash ^ hash >> 29) * prime;
}

static uint64_t hash_stack(const wk__node *node) {
    uint64_t hash = mix(UINT64_C(0xcbf29ce484222325), node->state, node->kind);
    for (size_t label = WK_LABEL_OWNER; label <= WK__RECORD_THREAD; label++) {
        hash = mix(hash, label, node->labels[label]);
    }
    wk__each_entry (entry, node, WK__RECORD_FRAME) {
        hash = mix(mix(hash, entry->record->number, entry->record->text), 0,
                   wk__second_text(entry->record));
    }
    wk__each_entry (entry, node, WK__RECORD_WAIT) {
        hash = mix(hash, 0, entry->record->text);
    }
    return hash;
}

static uint8_t *marks_of(writer *self, const wk__node *node) {
    return &self->marks[node - self->graph.nodes];
}

static void mark_awaited(void *self, const wk__node *node) {
    *marks_of(self, node) |= IS_AWAITED;
}

static void place(void *data, const wk__node *node) {
    writer *self = data;
    if (!(*marks_of(self, node) & IS_PLACED)) {
        *marks_of(self, node) |= IS_PLACED;
        self->order[self->placed++] = (item){node, hash_stack(node), node};
    }
}

static int compare(uint64_t first, uint64_t second) {
    return (first > second) - (first < second);
}

static int by_stack(const void *left, const void *right) {
    const item *first = left;
    const item *second = right;
    return first->stack != second->stack ? compare(first->stack, second->stack)
                                         : compare((uintptr_t)first->node, (uintptr_t)second->node);
}

/* What is running comes first, and then the groups by age, each with its longest wait first. */
static int by_group(const void *left, const void *right) {
    const item *first = left;
    const item *second = right;
    int order = (second->node->state == WK_TASK_RUNNING) - (first->node->state == WK_TASK_RUNNING);
    order = order ? order : compare((uintptr_t)first->first, (uintptr_t)second->first);
    order =
        order ? order : compare(second->node->waited / WK_SECOND, first->node->waited / WK_SECOND);
    return order ? order : by_stack(left, right);
}

static void put_name(writer *self, const char *before, const wk__node *node) {
    put_text(self, before, wk__node_name(node), "");
    if (*marks_of(self, node) & HAS_NAMESAKE) {
        put(self, "#%" PRId64, node->id);
    }
    if (node->labels[WK_LABEL_OWNER]) {
        put_text(self, " [", node->labels[WK_LABEL_OWNER], "]");
    }
}

/* Returns what to write before the next wait, or NULL if enough are listed. */
static const char *count_wait(writer *self) {
    if (self->waits++ >= MOST_LISTED) {
        return NULL;
    }
    return self->waits == 1 ? " on " : ", ";
}

static void put_awaited(void *self, const wk__node *node) {
    const char *before = count_wait(self);
    if (before) {
        put_name(self, before, node);
    }
}

static void put_wait(writer *self, const wk__record *wait) {
    const char *before = count_wait(self);
    if (!before) {
        return;
    }
    put_text(self, before, wait->text, "");
    if (*wk__second_text(wait)) {
        put_text(self, " (", wk__second_text(wait), ")");
    }
    const wk__node *holder = wait->number ? wk__graph_find(&self->graph, wait->number) : NULL;
    if (holder) {
        put_name(self, " (held by ", holder);
        put(self, ")");
    } else if (wait->number) {
        put(self, " (held by a task that has ended or is not shown)");
    }
}

static void put_summary(writer *self, const wk__node *node) {
    put_name(self, "", node);
    put(self, ": %s", wk__node_state(node));
    self->waits = 0;
    wk__graph_each_awaited(&self->graph, node, put_awaited, self);
    if (self->waits == 0 && wk__next_entry(node, NULL, WK__RECORD_AWAITS)) {
        put(self, "%sa task that is not shown", count_wait(self));
    }
    wk__each_entry (entry, node, WK__RECORD_WAIT) {
        put_wait(self, entry->record);
    }
    if (self->waits > MOST_LISTED) {
        put(self, " and %zu more", self->waits - MOST_LISTED);
    }
    if (node->state == WK_TASK_WAITING && node->has_waited) {
        char time[WK__DURATION_SIZE];
        put(self, " for %s", wk__format_duration(node->waited, time));
    }
    put(self, "\n");
}

static void put_label(writer *self, int indent, const char *before, const char *label) {
    if (label) {
        put(self, "%*s", indent, "");
        put_text(self, before, label, "\n");
    }
}

static void put_group(writer *self, const item *group, size_t count, int depth) {
    int indent = 2 * depth + 4;
    const wk__node *node = group->node;
    put(self, "%*s- ", 2 * depth, "");
    if (count == 1) {
        put_summary(self, node);
    } else {
        put(self, "%zu tasks with the same stack\n", count);
        for (size_t index = 0; index < count && index < MOST_LISTED; index++) {
            put(self, "%*s", indent, "");
            put_summary(self, group[index].node);
        }
        if (count > MOST_LISTED) {
            put(self, "%*sand %zu more\n", indent, "", count - MOST_LISTED);
        }
    }
    put_label(self, indent, "on thread ", node->labels[WK__RECORD_THREAD]);
    put_label(self, indent, "spawned at ", node->labels[WK_LABEL_SITE]);
    wk__each_entry (entry, node, WK__RECORD_FRAME) {
        const wk__record *frame = entry->record;
        put(self, "%*s", indent, "");
        put_text(self, "", frame->text, "");
        if (frame->number) {
            put(self, ":%d", (int)frame->number);
        }
        put_text(self, *wk__second_text(frame) ? " in " : "", wk__second_text(frame), "\n");
    }
}

/* Writes the tasks that were placed from `start` on, and all below them. */
static void put_level(writer *self, size_t start, int depth) {
    item *items = &self->order[start];
    size_t count = self->placed - start;
    qsort(items, count, sizeof *items, by_stack);
    for (size_t index = 1; index < count; index++) {
        if (items[index].stack == items[index - 1].stack) {
            items[index].first = items[index - 1].first;
        }
    }
    qsort(items, count, sizeof *items, by_group);
    for (size_t first = 0, end = 0; first < count; first = end) {
        size_t below = self->placed;
        for (; end < count && items[end].first == items[first].first; end++) {
            if (depth < MOST_DEPTH) {
                wk__graph_each_awaited(&self->graph, items[end].node, place, self);
            }
        }
        put_group(self, &items[first], end - first, depth);
        put_level(self, below, depth + 1);
    }
}

/* Tasks that share a name are told apart by their ids. This borrows `order`, which is empty. */
static void mark_namesakes(writer *self) {
    size_t count = 0;
    for (size_t index = 0; index < self->graph.count; index++) {
        const wk__node *node = &self->graph.nodes[index];
        if (!node->is_proxy) {
            uint64_t hash = mix(mix(1, 0, wk__node_name(node)), 0, node->labels[WK_LABEL_OWNER]);
            self->order[count++] = (item){node, hash, node};
        }
    }
    qsort(self->order, count, sizeof *self->order, by_stack);
    for (size_t index = 1; index < count; index++) {
        if (self->order[index].stack == self->order[index - 1].stack) {
            *marks_of(self, self->order[index].node) |= HAS_NAMESAKE;
            *marks_of(self, self->order[index - 1].node) |= HAS_NAMESAKE;
        }
    }
}

static void put_forest(writer *self) {
    const wk__graph *graph = &self->graph;
    const wk__node *end = graph->nodes + graph->count;
    for (const wk__node *node = graph->nodes; node < end; node++) {
        if (!node->is_proxy) {
            wk__graph_each_awaited(graph, node, mark_awaited, self);
        }
    }
    for (const wk__node *node = graph->nodes; node < end; node++) {
        if (!node->is_proxy && !(*marks_of(self, node) & IS_AWAITED)) {
            place(self, node);
        }
    }
    put_level(self, 0, 0);
    /* What is left waits in a circle, or lies too deep. */
    for (const wk__node *node = graph->nodes; node < end; node++) {
        if (!node->is_proxy) {
            size_t start = self->placed;
            place(self, node);
            put_level(self, start, 0);
        }
    }
}

wk_status wk_dump_text(const wk_dump *dump, wk_value *out) {
    *out = wk_nil();
    if (!dump) {
        return WK_E_INVALID;
    }
    writer self = {0};
    self.status = wk__graph_build(dump, &self.graph);
    size_t bytes = (self.graph.count + 1) * (sizeof *self.order + sizeof *self.marks);
    if (self.status == WK_OK && !(self.order = wk__alloc_zeroed(bytes))) {
        self.status = WK_E_NO_MEMORY;
    }
    if (self.status == WK_OK) {
        self.marks = (uint8_t *)(self.order + self.graph.count);
        mark_namesakes(&self);
        put_forest(&self);
    }
    if (self.status == WK_OK) {
        self.status = wk_text(wk__buffer_bytes(&self.text), wk__buffer_length(&self.text), out);
    }
    wk_free(self.order, bytes);
    wk__buffer_clear(&self.text);
    wk__graph_free(&self.graph);
    return self.status;
}

void wk__dump_report(const wk_dump *dump, wk_status status, const char *heading, wk_reporter report,
                     void *data) {
    wk_value tree = wk_nil();
    status = status == WK_OK ? wk_dump_text(dump, &tree) : status;
    const char *body = status == WK_OK ? tree.as.string.data : wk_status_message(status);
    size_t bytes = strlen(heading) + strlen(body) + sizeof "\n\n";
    char *text = wk_alloc(bytes);
    if (text) {
        (void)snprintf(text, bytes, "%s\n%s%s", heading, body, status == WK_OK ? "" : "\n");
    }
    if (report) {
        report(data, text ? text : heading);
    } else {
        (void)fputs(text ? text : heading, stderr);
    }
    wk_free(text, bytes);
    wk_value_drop(&tree);
}
