/* The graph of one search for cycles: what refers to what, in Python, in channels and in Lua.
 *
 * cycles.c runs the search, survey.c fills the graph, and heap.c adds another state's heap. A
 * reference that the graph lacks must count as a use, so filling it may stop anywhere. */
#ifndef WKPL_GRAPH_H
#define WKPL_GRAPH_H

#include "interpreter.h"

typedef enum wkpl_node_kind {
    WKPL_PYTHON,
    WKPL_CHANNEL, /* a wk_channel, which the graph retains */
    WKPL_HOLDER,  /* a userdata that holds one of those two; its first edge leads there */
    WKPL_LUA      /* any other object of another state */
} wkpl_node_kind;

/* Nodes and edges are numbered from 1. Adding one may move them all. */
typedef struct wkpl_node {
    void *address;
    uint32_t met; /* of a counted object: its references that have an edge */
    uint32_t first_out, first_in, next_pending;
    uint8_t kind;
    bool is_entered; /* of a channel or Lua's object: what it holds has edges, or is about to */
    bool is_used;
    bool is_mirrored; /* unused, and leads to a Reference of the searching state */
} wkpl_node;

typedef struct wkpl_edge {
    uint32_t from, to, next_out, next_in;
} wkpl_edge;

typedef struct wkpl_graph {
    wkpl_node *nodes;
    wkpl_edge *edges;
    uint32_t *index; /* a hash table of nodes, with twice their capacity */
    uint32_t node_count, node_capacity, edge_count, edge_capacity;
} wkpl_graph;

/* graph.c */

/* Makes room for two nodes and an edge. False if memory is short. */
bool wkpl_make_room(wkpl_graph *self);

/* The node at this address. If there is none, the first returns 0 and the second adds it. */
uint32_t wkpl_find_node(const wkpl_graph *self, const void *address);
uint32_t wkpl_add_node(wkpl_graph *self, const void *address, wkpl_node_kind kind);

void wkpl_add_edge(wkpl_graph *self, uint32_t from, uint32_t to);

/* Marks the node and all that it leads to as used. */
void wkpl_mark_used(wkpl_graph *self, uint32_t number);

/* Marks the node and all that leads to it as mirrored. */
void wkpl_mark_mirrored(wkpl_graph *self, uint32_t number);

/* The Lua reference in the node, if it is a Reference of `interpreter` and unused; or NULL. */
const wk_value *wkpl_unused_reference(const wkpl_node *node, wkpl_interpreter *interpreter);

/* Releases the channels too, which may run Python code. */
void wkpl_free_graph(wkpl_graph *self);

/* survey.c */

/* Another state, whose holders are among the nodes from `first` up to `end`. */
typedef struct wkpl_neighbour {
    wkpl_interpreter *interpreter; /* borrowed while the world is stopped */
    uint32_t first, end;
    bool is_settled;     /* its holders are marked as used, or have all their edges */
    PyObject *collector; /* owned; set if the searching state decides the fate of some of them */
} wkpl_neighbour;

typedef struct wkpl_survey {
    wkpl_graph graph;
    wkpl_interpreter *interpreter; /* the searching state */
    size_t effort;                 /* how many more references it may follow */
    size_t effort_abroad;          /* the same, for the holders of other states */
    uint32_t next;                 /* the first node that has not been walked */
    uint32_t current;              /* the node whose references are being followed; or 0 */
    uint32_t ready;                /* the list of channels that can be entered */
    wkpl_neighbour *neighbours;
    size_t neighbour_count;
} wkpl_survey;

/* Adds the node of a holder. */
void wkpl_meet_holder(wkpl_survey *self, const wkpl_holder *holder);

/* Follows references from those, and from the channels in `L`, and marks the nodes. The world must
 * be stopped. */
void wkpl_survey_state(wkpl_survey *self, lua_State *L);

/* heap.c: these need the world stopped, and may be called on any thread. */

/* Whether no thread is inside the state. None can enter it before the world goes on. */
bool wkpl_is_idle(const wkpl_interpreter *interpreter);

/* Gives the neighbour's holders edges from the unused References that lead to them, and marks
 * those as used that anything else does. */
void wkpl_walk_heap(wkpl_graph *graph, const wkpl_neighbour *neighbour);

#endif
