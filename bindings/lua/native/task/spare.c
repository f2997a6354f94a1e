#include "task/spare.h"
#include "task/task.h"

/* With more tasks than this, a burst of spawns would take too much memory before any has run. */
enum { MOST_TASKS_FOR_EARLY_COROUTINES = 1 << 14 };

void wkl_pin_coroutine(const wkl_state *state) {
    if (state->running != NULL) {
        state->running->life.is_pinned = true;
    }
}

static wkl_anchor move_anchor(wkl_anchor *from) {
    wkl_anchor anchor = *from;
    *from = 0;
    return anchor;
}

static bool has_reusable_coroutine(const wkl_task *task) {
    const wkl_state *state = task->state;
    const uint32_t needed = WK_LUA_SAFE | WK_LUA_REUSE_COROUTINES;
    return (state->config.flags & needed) == needed && !task->life.is_pinned &&
           lua_status(task->coroutine) == LUA_OK && wkl_has_plain_hook(state, task->coroutine);
}

void wkl_keep_spares(wkl_task *task) {
    wkl_spares *spares = &task->state->spares;
    wkl_task_object *object = task->outcome.object;
    if (object->status != WKL_RETURNED) {
        return;
    }
    if (spares->coroutine == NULL && has_reusable_coroutine(task)) {
        spares->coroutine = task->coroutine;
        spares->coroutine_anchor = move_anchor(&task->life.coroutine_anchor);
    }
    if (spares->object == NULL && task->outcome.is_unseen && object->result_count == 0) {
        spares->object = object;
        spares->object_anchor = move_anchor(&task->outcome.object_anchor);
    }
}

void wkl_make_spare_coroutine(wkl_state *state, lua_State *L) {
    if (state->spares.coroutine != NULL || state->memory.limit != 0 || state->hooks.was_used ||
        state->task_count >= MOST_TASKS_FOR_EARLY_COROUTINES) {
        return;
    }
    lua_State *coroutine = lua_newthread(L);
#if LUA_VERSION_NUM == 501
    /* It has the globals of its maker, which setfenv may have changed. */
    lua_pushvalue(state->helper, LUA_GLOBALSINDEX);
    lua_xmove(state->helper, coroutine, 1);
    lua_replace(coroutine, LUA_GLOBALSINDEX);
#endif
    if (state->spares.coroutine != NULL) { /* a finalizer has spawned too */
        lua_pop(L, 1);
        return;
    }
    state->spares.coroutine_anchor = wkl_anchor_new(&state->anchors, L);
    state->spares.coroutine = coroutine;
}

void wkl_take_spare_coroutine(wkl_task *task) {
    wkl_spares *spares = &task->state->spares;
    task->coroutine = spares->coroutine;
    task->life.coroutine_anchor = move_anchor(&spares->coroutine_anchor);
    spares->coroutine = NULL;
    if (!WKL_LUAJIT) { /* whose one hook is for all coroutines */
        wkl_restart_hook(task->state, task->coroutine);
    }
}

void wkl_take_spare_handle(wkl_task *task) {
    wkl_spares *spares = &task->state->spares;
    task->outcome.object = spares->object;
    task->outcome.object_anchor = move_anchor(&spares->object_anchor);
    *spares->object = (wkl_task_object){0};
    spares->object = NULL;
}
