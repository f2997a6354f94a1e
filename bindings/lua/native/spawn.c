/* Spawning a task, and giving it a coroutine when it first runs. */
#include "module.h"
#include "task.h"

#include <string.h>

enum { LABEL_SIZE = 2 * LUA_IDSIZE + 16 };

static char *append(char *end, const char *text) {
    size_t length = strnlen(text, LUA_IDSIZE);
    return (char *)memcpy(end, text, length) + length;
}

/* Writes "file:line" or "name (file:line)". snprintf would cost as much as the rest of a spawn. */
static const char *write_label(lua_State *L, const char *name, char label[LABEL_SIZE]) {
    lua_Debug frame;
    if (!wkl_find_caller(L, &frame)) {
        return name;
    }
    char digits[12] = {0};
    char *first = &digits[sizeof digits - 1];
    for (int line = frame.currentline; line > 0; line /= 10) {
        *--first = (char)('0' + line % 10);
    }
    *--first = ':';
    char *end = name != NULL ? append(append(label, name), " (") : label;
    end = append(append(end, frame.short_src), first);
    if (name != NULL) {
        *end++ = ')';
    }
    *end = '\0';
    return label;
}

static wk_status start(wkl_task *task, const char *label, uint32_t flags) {
    wk_spawn_options options = {.size = sizeof options, .flags = flags, .name = label};
    wk_join *join = NULL;
    wkl_task_object *object = task->object;
    wk_status status =
        wk_local_set_spawn(task->state->set, (wk_future){task, &wkl_task_vtable}, &options, &join);
    if (object->task != NULL) {
        /* The runtime keeps its task alive for as long as it keeps ours. */
        task->runtime_task = wk_join_task(join);
    } else if (status == WK_OK) {
        status = WK_E_CLOSED;
    }
    wk_join_detach(join);
    return status;
}

void wkl_pack(lua_State *L, int count) {
    int table = lua_gettop(L) - count + 1;
    lua_createtable(L, count, 0);
    lua_insert(L, table);
    for (int position = count; position > 0; position--) {
        lua_rawseti(L, table, position);
    }
}

wkl_task *wkl_spawn(wkl_state *state, lua_State *L, int index, const char *name, uint32_t flags) {
    wk_status status = wkl_state_start(state);
    if (status != WK_OK) {
        wkl_raise_status(L, status);
    }
    char buffer[LABEL_SIZE];
    const char *label = write_label(L, name, buffer);
    int count = lua_gettop(L) - index + 1;
    int slots = count > WKL_START_SLOTS ? 1 : count;
    if (count > WKL_START_SLOTS) {
        wkl_pack(L, count);
    }
    wkl_task_object *object = wkl_new(L, &wkl_task_class);
    wkl_anchors_reserve(&state->anchors, L, slots + 1);
    wkl_task *task = wk_alloc(sizeof *task);
    if (task == NULL) {
        wkl_raise_status(L, WK_E_NO_MEMORY);
        return NULL;
    }

    /* Nothing raises from here until the runtime has the task. */
    memset(task, 0, offsetof(wkl_task, scratch));
    lua_insert(L, index);
    for (int slot = slots - 1; slot >= 0; slot--) {
        if (lua_isnil(L, -1)) {
            lua_pop(L, 1);
        } else {
            task->start_values[slot] = wkl_anchor_new(&state->anchors, L);
        }
    }
    lua_pushvalue(L, index);
    task->object_anchor = wkl_anchor_new(&state->anchors, L);
    task->state = state;
    task->arguments = count + 1;
    task->object = object;
    object->task = task;
    wkl_list_init(&task->joiners);
    wkl_list_append(&state->tasks, &task->in_state);
    wkl_block_push(task, &task->root, WKL_BLOCK_TASK);
    if (state->running != NULL && state->running->context.kind != WK_NIL) {
        (void)wk_value_clone(&state->running->context, &task->context);
    }
    status = start(task, label, flags);
    if (status != WK_OK) {
        wkl_raise_status(L, status);
    }
    return task;
}

/* Makes a coroutine with room for the task's values. */
static int make_coroutine(lua_State *L) {
    wkl_task *task = lua_touserdata(L, 1);
    lua_State *coroutine = lua_newthread(L);
    if (task->arguments > LUA_MINSTACK / 2 && !lua_checkstack(coroutine, task->arguments + 3)) {
        return luaL_error(L, "too many arguments");
    }
    task->coroutine_anchor = wkl_anchor_new(&task->state->anchors, L);
    task->coroutine = coroutine;
    wkl_watch_coroutine(task->state, coroutine);
    return 0;
}

static void push_start_values(wkl_task *task) {
    lua_State *L = task->coroutine;
    int count = task->arguments - 1;
    if (count <= WKL_START_SLOTS) {
        for (int slot = 0; slot < count; slot++) {
            if (task->start_values[slot] == 0) {
                lua_pushnil(L);
            } else {
                wkl_push_anchored(&task->state->anchors, L, task->start_values[slot]);
            }
        }
        return;
    }
    wkl_push_anchored(&task->state->anchors, L, task->start_values[0]);
    int table = lua_gettop(L);
    for (int position = 1; position <= count; position++) {
        lua_rawgeti(L, table, position);
    }
    lua_remove(L, table);
}

void wkl_forget_start_values(wkl_task *task) {
    for (int slot = 0; slot < WKL_START_SLOTS; slot++) {
        if (task->start_values[slot] != 0) {
            wkl_anchor_free(&task->state->anchors, &task->start_values[slot]);
        }
    }
}

bool wkl_launch(wkl_task *task) {
    wkl_state *state = task->state;
    if (wkl_protected(state->helper, make_coroutine, task, 0, 0) != LUA_OK) {
        lua_pop(state->helper, 1);
        return false;
    }
    wkl_push_kept(state, task->coroutine, WKL_KEPT_TASK_BODY);
    /* The body in C takes the message handler first, and the one in Lua the block's id. */
    if (WKL_HAS_CONTINUATIONS) {
        wkl_push_kept(state, task->coroutine, WKL_KEPT_NOTE_ERROR);
    } else {
        wkl_push_integer(task->coroutine, (int64_t)task->root.id);
    }
    push_start_values(task);
    wkl_forget_start_values(task);
    return true;
}
