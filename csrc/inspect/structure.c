/* A dump as lists and maps. Values are built on a stack, and a list or a map replaces its items. */
#include "inspect/dump.h"

#include <string.h>

typedef struct builder {
    wk__graph graph;
    wk__buffer stack;
    wk_status status; /* the first failure, after which nothing is pushed */
} builder;

static size_t height(const builder *self) {
    return self->stack.end / sizeof(wk_value);
}

static void push(builder *self, wk_value value) {
    if (self->status == WK_OK) {
        self->status = wk__buffer_reserve(&self->stack, sizeof value);
    }
    if (self->status != WK_OK) {
        wk_value_drop(&value);
        return;
    }
    memcpy(self->stack.memory + self->stack.end, &value, sizeof value);
    self->stack.end += sizeof value;
}

/* Pushes nil for no text. */
static void push_text(builder *self, const char *text) {
    wk_value value = wk_nil();
    if (self->status == WK_OK && text && *text) {
        self->status = wk_text(text, strlen(text), &value);
    }
    push(self, value);
}

static void set(builder *self, const char *key, wk_value value) {
    push_text(self, key);
    push(self, value);
}

static void set_text(builder *self, const char *key, const char *text) {
    push_text(self, key);
    push_text(self, text);
}

static void gather(builder *self, size_t start, wk_status (*make)(wk_value *, size_t, wk_value *)) {
    if (self->status == WK_OK) {
        wk_value made;
        size_t count = height(self) - start;
        self->status = make(count ? (wk_value *)self->stack.memory + start : NULL, count, &made);
        self->stack.end = start * sizeof made;
        push(self, made);
    }
}

static void push_frame(builder *self, const wk__record *frame) {
    size_t start = height(self);
    set_text(self, "file", frame->text);
    set(self, "line", frame->number ? wk_integer((int64_t)frame->number) : wk_nil());
    set_text(self, "function", wk__second_text(frame));
    gather(self, start, wk_map);
}

static void push_wait(builder *self, const wk__record *wait) {
    const wk__node *holder = wait->number ? wk__graph_find(&self->graph, wait->number) : NULL;
    size_t start = height(self);
    set_text(self, "kind", wait->text);
    set_text(self, "detail", wk__second_text(wait));
    set(self, "holder", holder ? wk_integer(holder->id) : wk_nil());
    gather(self, start, wk_map);
}

static void push_id(void *self, const wk__node *node) {
    push(self, wk_integer(node->id));
}

static size_t begin_list(builder *self, const char *key) {
    push_text(self, key);
    return height(self);
}

static void push_task(builder *self, const wk__node *node) {
    bool has_waited = node->has_waited && node->state == WK_TASK_WAITING;
    size_t start = height(self);
    set(self, "id", wk_integer(node->id));
    set_text(self, "name", wk__node_name(node));
    set_text(self, "owner", node->labels[WK_LABEL_OWNER]);
    set_text(self, "thread", node->labels[WK__RECORD_THREAD]);
    set_text(self, "site", node->labels[WK_LABEL_SITE]);
    set_text(self, "state", wk__node_state(node));
    set(self, "waited", has_waited ? wk_float((double)node->waited / WK_SECOND) : wk_nil());

    size_t list = begin_list(self, "frames");
    wk__each_entry (entry, node, WK__RECORD_FRAME) {
        push_frame(self, entry->record);
    }
    gather(self, list, wk_list);

    list = begin_list(self, "waits");
    wk__each_entry (entry, node, WK__RECORD_WAIT) {
        push_wait(self, entry->record);
    }
    gather(self, list, wk_list);

    list = begin_list(self, "awaits");
    wk__graph_each_awaited(&self->graph, node, push_id, self);
    gather(self, list, wk_list);
    gather(self, start, wk_map);
}

wk_status wk_dump_tasks(const wk_dump *dump, wk_value *out) {
    if (!dump) {
        *out = wk_nil();
        return WK_E_INVALID;
    }
    builder self = {0};
    self.status = wk__graph_build(dump, &self.graph);
    for (size_t index = 0; index < self.graph.count && self.status == WK_OK; index++) {
        if (!self.graph.nodes[index].is_proxy) {
            push_task(&self, &self.graph.nodes[index]);
        }
    }
    gather(&self, 0, wk_list);
    wk_value *values = (wk_value *)self.stack.memory;
    *out = self.status == WK_OK ? values[0] : wk_nil();
    for (size_t index = 0; self.status != WK_OK && index < height(&self); index++) {
        wk_value_drop(&values[index]);
    }
    wk__buffer_clear(&self.stack);
    wk__graph_free(&self.graph);
    return self.status;
}
