#include "task/annex.h"
#include "task/task.h"

const wkl_annex wkl_blank_annex = {
    .joiners = {(wkl_link *)&wkl_blank_annex.joiners, (wkl_link *)&wkl_blank_annex.joiners}};

wkl_annex *wkl_try_annex(wkl_task *task) {
    if (wkl_has_annex(task)) {
        return wkl_own_annex(task);
    }
    wkl_annex *annex = wk_alloc(sizeof *annex);
    if (annex != NULL) {
        *annex = wkl_blank_annex;
        annex->task = task;
        wkl_list_init(&annex->joiners);
        task->annex = annex;
    }
    return annex;
}

wkl_annex *wkl_need_annex(lua_State *L, wkl_task *task) {
    wkl_annex *annex = wkl_try_annex(task);
    if (annex == NULL) {
        wkl_raise_status(L, WK_E_NO_MEMORY);
        __builtin_unreachable();
    }
    return annex;
}

void wkl_retire_annex(wkl_task *task) {
    wkl_annex *annex = wkl_own_annex(task);
    wkl_drop_value(&annex->context);
    if (wkl_unlikely(annex->unwinding != NULL)) {
        wkl_end_unwinding(task);
    }
    wkl_anchor_free(&task->state->anchors, &annex->locals);
    wkl_anchor_free(&task->state->anchors, &annex->rethrown);
}

void wkl_free_annex(wkl_task *task) {
    wk_free(wkl_own_annex(task), sizeof(wkl_annex));
}
