/* Releasing the Python objects that Lua has dropped.
 *
 * To Lua's collector a holder weighs a few bytes, whatever it keeps alive, so collections are also
 * started by the number of holders. The collector is generational: most holders die young, and
 * finding those does not take a pass over the whole heap. One that grew old waits for a full
 * collection, which comes when many have, or from the timer of _collector.py.
 *
 * After each collection its kind rests for a multiple of what it cost. */
#include "interpreter.h"

#include <time.h>

enum { OBJECTS_PER_CHECK = 16, SPARE_OBJECTS = 32 };
enum { YOUNG_REST = 5, YOUNG_BURST = 3, FULL_REST = 10, FULL_BURST = 1 };

/* How many of Python's references a search for cycles follows: in any case, and for each link. */
enum { BASE_EFFORT = 2000, EFFORT_PER_LINK = 100 };

enum { WORKING_SLOTS = 4 };

#ifndef WKPL_COLLECTOR_CLOCK
#define WKPL_COLLECTOR_CLOCK CLOCK_THREAD_CPUTIME_ID
#endif

static uint64_t cpu_time(void) {
    struct timespec now;
    clock_gettime(WKPL_COLLECTOR_CLOCK, &now);
    return (uint64_t)now.tv_sec * WK_SECOND + (uint64_t)now.tv_nsec;
}

/* Not inside a finalizer, nor if a script has stopped the collector. */
static bool may_collect(lua_State *L) {
    return lua_gc(L, LUA_GCISRUNNING) == 1 && lua_checkstack(L, WORKING_SLOTS);
}

/* The step must leave Lua in debt, or it would never choose a major collection by itself. */
static void collect_young(lua_State *L) {
    lua_gc(L, LUA_GCSTEP, lua_gc(L, LUA_GCCOUNT) + 1);
}

static bool collect_cycles(wkpl_links *links, lua_State *L, size_t effort, bool goes_abroad) {
    effort += BASE_EFFORT + EFFORT_PER_LINK * (links->held + links->references);
    return links->references > 0 && links->held > 0 && wkpl_collect_cycles(L, effort, goes_abroad);
}

static void collect_all(wkpl_links *links, lua_State *L, bool goes_abroad) {
    if (!collect_cycles(links, L, 0, goes_abroad)) {
        lua_gc(L, LUA_GCCOLLECT);
    }
    links->held_then = links->held;
}

/* Time that has passed unused pays for a few collections, so that one or two dear ones, as after a
 * script has built a large table, do not hold up the cheap ones that follow. */
static uint64_t rest(uint64_t *until, uint64_t began, uint64_t factor, uint64_t burst) {
    uint64_t now = cpu_time();
    uint64_t length = factor * (now - began);
    uint64_t earliest = now > burst * length ? now - burst * length : 0;
    *until = (*until > earliest ? *until : earliest) + length;
    return now;
}

void wkpl_expect_object(lua_State *L) {
    wkpl_links *links = &wkpl_interpreter_of(L)->links;
    if (++links->fresh < OBJECTS_PER_CHECK || !may_collect(L)) {
        return;
    }
    links->fresh = 0;
    uint64_t now = cpu_time();
    if (now < links->young_rests_until) {
        return;
    }
    collect_young(L);
    now = rest(&links->young_rests_until, now, YOUNG_REST, YOUNG_BURST);
    if (links->held < links->held_then) {
        links->held_then = links->held;
    }
    if (links->held - links->held_then > SPARE_OBJECTS + links->held_then / 8 &&
        now >= links->full_rests_until) {
        PyGILState_STATE gil = PyGILState_Ensure();
        collect_all(links, L, false);
        PyGILState_Release(gil);
        rest(&links->full_rests_until, now, FULL_REST, FULL_BURST);
    }
}

/* collect(kind, effort=0), where the kind is "young", "all" or "cycles". It does nothing where that
 * would not be safe, since Python's collector may call it anywhere. */
PyObject *wkpl_collect(wkpl_interpreter *self, PyObject *args) {
    const char *kind;
    Py_ssize_t effort = 0;
    if (!PyArg_ParseTuple(args, "s|n", &kind, &effort)) {
        return NULL;
    }
    bool is_for_cycles = strcmp(kind, "cycles") == 0;
    if (self->home != PyThread_get_thread_ident()) {
        Py_RETURN_NONE;
    }
    self->links.is_collection_scheduled &= is_for_cycles;
    if (self->L && self->depth == 0 && may_collect(self->L)) {
        self->depth++;
        wkpl_release_orphans(self);
        if (is_for_cycles) {
            collect_cycles(&self->links, self->L, (size_t)effort, true);
        } else if (strcmp(kind, "all") == 0) {
            collect_all(&self->links, self->L, true);
        } else {
            collect_young(self->L);
        }
        self->depth--;
    }
    Py_RETURN_NONE;
}
