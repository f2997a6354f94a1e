#include "graph.h"

enum { FIRST_CAPACITY = 256, MOST_CAPACITY = 1 << 30 };

static uint32_t *place_of(const wkpl_graph *self, const void *address) {
    size_t mask = 2 * (size_t)self->node_capacity - 1;
    size_t place = (size_t)((uintptr_t)address * UINT64_C(0x9E3779B97F4A7C15) >> 32) & mask;
    while (self->index[place] != 0 && self->nodes[self->index[place]].address != address) {
        place = (place + 1) & mask;
    }
    return &self->index[place];
}

static void *doubled(void *items, uint32_t *capacity, size_t size) {
    *capacity = *capacity ? 2 * *capacity : FIRST_CAPACITY;
    bool fits = *capacity <= MOST_CAPACITY && *capacity <= SIZE_MAX / size;
    return fits ? PyMem_Realloc(items, *capacity * size) : NULL;
}

bool wkpl_make_room(wkpl_graph *self) {
    if (self->edge_count + 1 >= self->edge_capacity) {
        uint32_t capacity = self->edge_capacity;
        wkpl_edge *edges = doubled(self->edges, &capacity, sizeof *edges);
        if (!edges) {
            return false;
        }
        self->edges = edges;
        self->edge_capacity = capacity;
    }
    if (self->node_count + 2 < self->node_capacity) {
        return true;
    }
    uint32_t capacity = self->node_capacity;
    wkpl_node *nodes = doubled(self->nodes, &capacity, sizeof *nodes);
    uint32_t *index = nodes ? PyMem_Calloc(2 * (size_t)capacity, sizeof *index) : NULL;
    self->nodes = nodes ? nodes : self->nodes;
    if (!index) {
        return false;
    }
    PyMem_Free(self->index);
    self->index = index;
    self->node_capacity = capacity;
    for (uint32_t number = 1; number <= self->node_count; number++) {
        *place_of(self, nodes[number].address) = number;
    }
    return true;
}

uint32_t wkpl_find_node(const wkpl_graph *self, const void *address) {
    return self->index ? *place_of(self, address) : 0;
}

uint32_t wkpl_add_node(wkpl_graph *self, const void *address, wkpl_node_kind kind) {
    uint32_t *place = place_of(self, address);
    if (*place == 0) {
        *place = ++self->node_count;
        self->nodes[*place] = (wkpl_node){.address = (void *)address, .kind = (uint8_t)kind};
        if (kind == WKPL_CHANNEL) {
            wk_channel_retain(self->nodes[*place].address);
        }
    }
    return *place;
}

void wkpl_add_edge(wkpl_graph *self, uint32_t from, uint32_t to) {
    uint32_t number = ++self->edge_count;
    self->edges[number] =
        (wkpl_edge){from, to, self->nodes[from].first_out, self->nodes[to].first_in};
    self->nodes[from].first_out = self->nodes[to].first_in = number;
}

/* Sets `flag`, which is the node's, and adds the node to the list that `pending` begins. */
static void reach(wkpl_graph *self, uint32_t number, bool *flag, uint32_t *pending) {
    if (!*flag) {
        *flag = true;
        self->nodes[number].next_pending = *pending;
        *pending = number;
    }
}

void wkpl_mark_used(wkpl_graph *self, uint32_t number) {
    wkpl_node *nodes = self->nodes;
    uint32_t pending = 0;
    reach(self, number, &nodes[number].is_used, &pending);
    while (pending != 0) {
        uint32_t out = nodes[pending].first_out;
        pending = nodes[pending].next_pending;
        for (; out != 0; out = self->edges[out].next_out) {
            uint32_t to = self->edges[out].to;
            reach(self, to, &nodes[to].is_used, &pending);
        }
    }
}

void wkpl_mark_mirrored(wkpl_graph *self, uint32_t number) {
    wkpl_node *nodes = self->nodes;
    uint32_t pending = 0;
    reach(self, number, &nodes[number].is_mirrored, &pending);
    while (pending != 0) {
        uint32_t in = nodes[pending].first_in;
        pending = nodes[pending].next_pending;
        for (; in != 0; in = self->edges[in].next_in) {
            uint32_t from = self->edges[in].from;
            reach(self, from, &nodes[from].is_mirrored, &pending);
        }
    }
}

const wk_value *wkpl_unused_reference(const wkpl_node *node, wkpl_interpreter *interpreter) {
    bool may_be = node->kind == WKPL_PYTHON && !node->is_used;
    return may_be ? wkpl_reference_value(interpreter, node->address) : NULL;
}

void wkpl_free_graph(wkpl_graph *self) {
    for (uint32_t number = 1; number <= self->node_count; number++) {
        if (self->nodes[number].kind == WKPL_CHANNEL) {
            wk_channel_release(self->nodes[number].address);
        }
    }
    PyMem_Free(self->nodes);
    PyMem_Free(self->edges);
    PyMem_Free(self->index);
}
