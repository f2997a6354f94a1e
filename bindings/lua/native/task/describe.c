#include "task/describe.h"
#include "task/task.h"

#include <stdio.h>
#include <string.h>

/* Of a deeper stack only the innermost are shown. Lua finds each in linear time. */
enum { MOST_FRAMES = 100 };

enum { LABEL_SIZE = 256 };

void wkl_describe_awaited(wk_description *out, const wkl_task *task) {
    if (task != NULL) {
        wk_describe_task(out, wk_task_id(task->runtime_task));
    }
}

/* Lua would cut a long path, and shows a chunk that has no name by the start of its text. */
static const char *script_of(const lua_Debug *frame) {
    return frame->source[0] == '@' || frame->source[0] == '=' ? frame->source + 1 : "(a string)";
}

static bool is_scripts_frame(const lua_Debug *frame) {
    return frame->linedefined >= 0 && !wkl_is_own_frame(frame);
}

static int count_levels(lua_State *coroutine) {
    lua_Debug frame;
    int levels = 0;
    while (levels < MOST_FRAMES && lua_getstack(coroutine, levels, &frame)) {
        levels++;
    }
    return levels;
}

static void describe_frames(wk_description *out, lua_State *coroutine, bool is_running) {
    lua_Debug frame;
    for (int level = count_levels(coroutine) - 1; level >= 0; level--) {
        lua_getstack(coroutine, level, &frame);
        lua_getinfo(coroutine, "Sln", &frame);
        if (is_scripts_frame(&frame)) {
            int line = frame.currentline > 0 ? frame.currentline : frame.linedefined;
            wk_describe_frame(out, script_of(&frame), line, frame.name);
        } else if (level == 0 && is_running && frame.what[0] == 'C' && frame.name != NULL) {
            wk_describe_frame(out, "[C]", 0, frame.name);
        }
    }
}

/* Finds the function that the task was given. */
static bool find_entry(const wkl_task *task, lua_Debug *frame) {
    if (task->coroutine != NULL) {
        for (int level = count_levels(task->coroutine) - 1; level >= 0; level--) {
            lua_getstack(task->coroutine, level, frame);
            lua_getinfo(task->coroutine, "S", frame);
            if (is_scripts_frame(frame)) {
                return true;
            }
        }
        return false;
    }
    /* The helper has room for this without an allocation, unless a call is using it. */
    lua_State *helper = task->state->helper;
    int top = lua_gettop(helper);
    if (top > LUA_MINSTACK / 2) {
        return false;
    }
    wkl_push_anchored(&task->state->anchors, helper, task->life.start_values[0]);
    if (task->life.arguments - 1 > WKL_START_SLOTS) {
        lua_rawgeti(helper, -1, 1);
    }
    bool is_found = lua_isfunction(helper, -1) && lua_getinfo(helper, ">S", frame);
    lua_settop(helper, top);
    return is_found && is_scripts_frame(frame);
}

/* The runtime has them in one label: "name (site)", "site" or "name". */
static void describe_labels(wk_description *out, const wkl_task *task) {
    const char *label = wk_task_name(task->runtime_task);
    int site = task->life.site_offset - 1;
    char text[LABEL_SIZE];
    lua_Debug entry;
    if (site >= 0) {
        (void)snprintf(text, sizeof text, "%.*s", (int)strlen(label + site) - (site > 0),
                       label + site);
        wk_describe_label(out, WK_LABEL_SITE, text);
    }
    if (site > 0) {
        (void)snprintf(text, sizeof text, "%.*s", site - (int)strlen(" ("), label);
        wk_describe_label(out, WK_LABEL_NAME, text);
    } else if ((label == NULL || site == 0) && find_entry(task, &entry)) {
        const char *script = script_of(&entry);
        const char *slash = strrchr(script, '/');
        (void)snprintf(text, sizeof text, entry.linedefined > 0 ? "%s:%d" : "%s",
                       slash != NULL ? slash + 1 : script, entry.linedefined);
        wk_describe_label(out, WK_LABEL_NAME, text);
    }
}

static void describe_waits(wk_description *out, const wkl_task *task) {
    if (task->preemption.in_held.after != NULL) {
        wk_describe_wait(out, "its turn in a busy Lua state", NULL);
        wkl_describe_awaited(out, task->state->slice.preempted);
    } else {
        wk_describe_future(out, task->wait.future);
    }
    for (const wkl_block *block = task->blocks.innermost; block != NULL; block = block->outer) {
        if (block->timer != NULL) {
            wk_describe_timer(out, block->is_cancelled ? "the end of its grace" : "timeout",
                              block->timer);
        }
    }
    if (task->blocks.innermost->is_cancelled) {
        wk_describe_wait(out, "its cancellation", NULL);
    }
}

void wkl_describe_task(void *data, wk_description *out) {
    const wkl_task *task = data;
    if (task->state == NULL) {
        wk_describe_proxy(out);
        return;
    }
    describe_labels(out, task);
    wk_describe_label(out, WK_LABEL_OWNER, task->state->config.name);
    if (wk_description_is_brief(out) || task->coroutine == NULL) {
        return;
    }
    bool is_running = task == task->state->running;
    lua_State *innermost = is_running ? task->state->coroutines.current : task->wait.coroutine;
    bool is_nested = innermost != NULL && innermost != task->coroutine;
    describe_frames(out, task->coroutine, is_running && !is_nested);
    if (is_nested) {
        describe_frames(out, innermost, is_running);
    }
    if (!is_running) {
        describe_waits(out, task);
    }
}
