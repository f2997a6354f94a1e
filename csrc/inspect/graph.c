/* Sorting a dump's records by task. Everything is in one allocation, sized by a first pass. */
#include "base/alloc.h"
#include "inspect/dump.h"

/* Proxies stand for each other only a few deep, and may form a circle. */
enum { MOST_PROXIES = 4 };

/* Of a table with open addressing, which is at most half full. */
typedef struct wk__slot {
    uint64_t key;
    wk__node *node;
} wk__slot;

static const wk__record *next_record(const wk__buffer *log, const wk__record *after) {
    size_t at = after ? (size_t)((const char *)after - log->memory) + after->size : 0;
    return at < log->end ? (const wk__record *)(log->memory + at) : NULL;
}

static wk__slot *slot_for(const wk__graph *graph, uint64_t key) {
    size_t index = (size_t)(key * UINT64_C(0x9e3779b97f4a7c15) >> 24);
    for (;; index++) {
        wk__slot *slot = &graph->slots[index & (graph->slot_count - 1)];
        if (!slot->node || slot->key == key) {
            return slot;
        }
    }
}

const wk__node *wk__graph_find(const wk__graph *graph, uint64_t key) {
    return slot_for(graph, key)->node;
}

static wk__node *begin(wk__graph *graph, const wk__record *record, const char *thread) {
    wk__slot *slot = slot_for(graph, record->number);
    if (!slot->node) {
        *slot = (wk__slot){record->number, graph->nodes + graph->count++};
        bool is_object = record->number >= WK_OBJECT_KEY(NULL);
        /* NOLINTNEXTLINE(clang-analyzer-core.NullDereference): `nodes` is allocated by now */
        *slot->node = (wk__node){
            .id = is_object ? -(int64_t)graph->count : (int64_t)record->number,
            .kind = *record->text ? record->text : "task",
            .labels[WK__RECORD_THREAD] = thread,
        };
    }
    return slot->node;
}

/* Returns whether it has used `entry`. */
static bool apply(wk__graph *graph, wk__node *node, const wk__record *record, wk__entry *entry) {
    switch (record->kind) {
    case WK__RECORD_NAME:
    case WK__RECORD_OWNER:
    case WK__RECORD_SITE:
        node->labels[record->kind] = *record->text ? record->text : NULL;
        return false;
    case WK__RECORD_ALIAS:
        *slot_for(graph, record->number) = (wk__slot){record->number, node};
        return false;
    case WK__RECORD_STATE:
        node->state = (uint32_t)record->number;
        return false;
    case WK__RECORD_WAITED:
        node->has_waited = true;
        node->waited = record->number;
        return false;
    case WK__RECORD_PROXY:
        node->is_proxy = true;
        return false;
    default:
        entry->record = record;
        *(node->entries ? &node->last_entry->next : &node->entries) = entry;
        node->last_entry = entry;
        return true;
    }
}

wk_status wk__graph_build(const wk_dump *dump, wk__graph *graph) {
    const wk__buffer *log = &dump->description.log;
    size_t keys = 0;
    size_t records = 0;
    *graph = (wk__graph){.slot_count = 1};
    for (const wk__record *each = NULL; (each = next_record(log, each));) {
        keys += each->kind == WK__RECORD_BEGIN || each->kind == WK__RECORD_ALIAS;
        records++;
    }
    while (graph->slot_count <= 2 * keys) {
        graph->slot_count *= 2;
    }
    graph->bytes = graph->slot_count * sizeof(wk__slot) + keys * sizeof(wk__node) +
                   records * sizeof(wk__entry);
    if (!(graph->memory = wk__alloc_zeroed(graph->bytes))) {
        return WK_E_NO_MEMORY;
    }
    graph->slots = graph->memory;
    graph->nodes = (wk__node *)(graph->slots + graph->slot_count);
    wk__entry *entries = (wk__entry *)(graph->nodes + keys);

    const char *thread = NULL;
    wk__node *node = NULL;
    for (const wk__record *each = NULL; (each = next_record(log, each));) {
        if (each->kind == WK__RECORD_THREAD) {
            thread = *each->text ? each->text : NULL;
        } else if (each->kind == WK__RECORD_BEGIN) {
            node = begin(graph, each, thread);
        } else if (node) {
            entries += apply(graph, node, each, entries);
        }
    }
    return dump->description.status;
}

void wk__graph_free(wk__graph *graph) {
    wk_free(graph->memory, graph->bytes);
}

const wk__entry *wk__next_entry(const wk__node *node, const wk__entry *after,
                                wk__record_kind kind) {
    if (kind != WK__RECORD_FRAME && node->state != WK_TASK_WAITING && !node->is_proxy) {
        return NULL;
    }
    const wk__entry *entry = after ? after->next : node->entries;
    while (entry && entry->record->kind != kind) {
        entry = entry->next;
    }
    return entry;
}

static void each_awaited(const wk__graph *graph, const wk__node *node, int depth,
                         wk__node_visitor *visit, void *data) {
    wk__each_entry (entry, node, WK__RECORD_AWAITS) {
        const wk__node *awaited = wk__graph_find(graph, entry->record->number);
        if (awaited && !awaited->is_proxy) {
            visit(data, awaited);
        } else if (awaited && depth < MOST_PROXIES) {
            each_awaited(graph, awaited, depth + 1, visit, data);
        }
    }
}

void wk__graph_each_awaited(const wk__graph *graph, const wk__node *node, wk__node_visitor *visit,
                            void *data) {
    each_awaited(graph, node, 0, visit, data);
}

const char *wk__node_name(const wk__node *node) {
    return node->labels[WK_LABEL_NAME] ? node->labels[WK_LABEL_NAME] : node->kind;
}

const char *wk__node_state(const wk__node *node) {
    static const char *const names[] = {"waiting", "ready", "running"};
    return names[node->state];
}
