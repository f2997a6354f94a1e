#include "task/describe.h"
#include "task/task.h"

#include <stdio.h>
#include <string.h>

/* Of a deeper stack only the innermost are shown. Lua finds each in linear time. */
enum { MOST_FRAMES = 100 };

enum { LABEL_SIZE = 256, MOST_COROUTINES = 32 };

/* The task's own coroutine, and those that it has resumed in turn. On Lua 5.1 each protected call
 * is one. */
typedef struct chain {
    lua_State *coroutines[MOST_COROUTINES];
    int length;
} chain;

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

/* Lua keeps spare slots above every stack, so the push needs no allocation. */
static lua_State *local_coroutine(lua_State *coroutine, int level, int number) {
    lua_Debug frame;
    if (!lua_getstack(coroutine, level, &frame) || !lua_getinfo(coroutine, "S", &frame) ||
        is_scripts_frame(&frame) || lua_getlocal(coroutine, &frame, number) == NULL) {
        return NULL;
    }
    lua_State *found = lua_tothread(coroutine, -1);
    lua_pop(coroutine, 1);
    return found;
}

/* It is the first argument of api/coroutine.c's resume, or else wakeful/settle.lua has it. */
static lua_State *resumed_by(lua_State *coroutine) {
    lua_State *inner = local_coroutine(coroutine, 0, 1);
    /* That is its second local, or the third where Lua 5.1 adds the hidden `arg`. */
    for (int number = 2; !WKL_HAS_CONTINUATIONS && inner == NULL && number <= 3; number++) {
        inner = local_coroutine(coroutine, 1, number);
    }
    return inner;
}

static chain find_chain(const wkl_task *task) {
    bool is_running = task == task->state->running;
    lua_State *innermost = is_running ? task->state->coroutines.current : wkl_waiter(task);
    chain found = {.length = 0};
    lua_State *each = task->coroutine;
    innermost = innermost != NULL ? innermost : each;
    for (; each != NULL && each != innermost && found.length < MOST_COROUTINES - 1;
         each = resumed_by(each)) {
        found.coroutines[found.length++] = each;
    }
    if (innermost != NULL) {
        found.coroutines[found.length++] = innermost;
    }
    return found;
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
static bool find_entry(const wkl_task *task, const chain *stacks, lua_Debug *frame) {
    for (int index = 0; index < stacks->length; index++) {
        lua_State *coroutine = stacks->coroutines[index];
        for (int level = count_levels(coroutine) - 1; level >= 0; level--) {
            lua_getstack(coroutine, level, frame);
            lua_getinfo(coroutine, "S", frame);
            if (is_scripts_frame(frame)) {
                return true;
            }
        }
    }
    if (task->life.has_begun) {
        return false;
    }
    /* The helper has room for this without an allocation, unless a call is using it. */
    lua_State *helper = task->state->helper;
    int top = lua_gettop(helper);
    if (top > LUA_MINSTACK / 2) {
        return false;
    }
    if (task->coroutine != NULL) {
        lua_pushvalue(task->coroutine, WKL_FUNCTION_INDEX);
        lua_xmove(task->coroutine, helper, 1);
    } else if (task->wait.start_values[0] != 0) {
        wkl_push_anchored(&task->state->anchors, helper, task->wait.start_values[0]);
    } else {
        return false; /* it is being retired */
    }
    if (task->life.arguments - 1 > WKL_START_SLOTS) {
        lua_rawgeti(helper, -1, 1);
    }
    bool is_found = lua_isfunction(helper, -1) && lua_getinfo(helper, ">S", frame);
    lua_settop(helper, top);
    return is_found && is_scripts_frame(frame);
}

/* The runtime has them in one label: "name (site)", "site" or "name". */
static void describe_labels(wk_description *out, const wkl_task *task, const chain *stacks) {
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
    } else if ((label == NULL || site == 0) && find_entry(task, stacks, &entry)) {
        const char *script = script_of(&entry);
        const char *slash = strrchr(script, '/');
        (void)snprintf(text, sizeof text, entry.linedefined > 0 ? "%s:%d" : "%s",
                       slash != NULL ? slash + 1 : script, entry.linedefined);
        wk_describe_label(out, WK_LABEL_NAME, text);
    }
}

static void describe_waits(wk_description *out, const wkl_task *task) {
    if (task->life.is_metered && task->metered->preemption.in_held.after != NULL) {
        wk_describe_wait(out, "its turn in a busy Lua state", NULL);
        wkl_describe_awaited(out, task->state->slice.preempted);
    } else {
        wk_describe_future(out, wkl_awaited(task));
    }
    if (task->blocks.innermost->is_cancelled) {
        wk_describe_wait(out, "its cancellation", NULL);
    }
    for (const wkl_block *block = task->blocks.innermost; block != NULL; block = block->outer) {
        if (block->timer != NULL) {
            wk_describe_timer(out, block->is_cancelled ? "the end of its grace" : "timeout",
                              block->timer);
        }
    }
}

void wkl_describe_task(void *data, wk_description *out) {
    const wkl_task *task = data;
    if (task->state == NULL) {
        wk_describe_proxy(out);
        return;
    }
    chain stacks = find_chain(task);
    describe_labels(out, task, &stacks);
    wk_describe_label(out, WK_LABEL_OWNER, task->state->config.name);
    if (wk_description_is_brief(out)) {
        return;
    }
    bool is_running = task == task->state->running;
    for (int index = 0; index < stacks.length; index++) {
        describe_frames(out, stacks.coroutines[index], is_running && index == stacks.length - 1);
    }
    if (!is_running) {
        describe_waits(out, task);
    }
}
