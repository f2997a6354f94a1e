/* Before Lua 5.3 a wait yields a marker, which tells it from a script's own yield. Where C
 * functions have no continuations, the function instead returns the marker and its whole stack to a
 * Lua wrapper (see wakeful/settle.lua), which yields and then hands that stack to `proceed`.
 *
 * On LuaJIT that detour would cost more than all the rest of wk.yield or a channel wait, and its
 * frames double the stack of a task in wk.sleep. So those are bare waits (see wakeful/bare.lua):
 * the C function itself yields, and keeps no stack. If the wait ends with a result that can be
 * pushed without raising, the task resumes it with that and a pass, which no script can forge.
 * Without a pass the Lua side calls `go_on`, as for any other wait. */
#include "task/wait.h"
#include "task/task.h"

enum { OWN_WAIT, RELAYED_WAIT, KINDS };

/* Where a yield cannot fail once a wait has begun, the wait itself tells it from a script's own. */
#define NEEDS_MARKER (LUA_VERSION_NUM < 503)

/* Only the addresses matter. */
static const char marker = 0;
static const char pass = 0;

static const char resumed_by_hand[] =
    "a coroutine that was waiting in wakeful was resumed by hand; to be woken by a callback, use "
    "wakeful.await";

static int suspend(lua_State *L, int kind, bool is_marked);

/* Lua 5.1 cannot say whether a yield will work, but any C function on the stack prevents it. */
static WKL_NOINLINE bool has_c_frame(lua_State *L) {
    const int levels_worth_a_look = 12;
    lua_Debug frame;
    for (int level = 1; level < levels_worth_a_look && lua_getstack(L, level, &frame); level++) {
        lua_getinfo(L, "S", &frame);
        if (frame.what[0] == 'C') {
            return true;
        }
    }
    return false;
}

static bool is_under_c_call(lua_State *L) {
    return WKL_HAS_CONTINUATIONS || WKL_KNOWS_YIELDABLE ? !wkl_may_yield(L) : has_c_frame(L);
}

inline wkl_task *wkl_task_that_can_wait(lua_State *L) {
    const wkl_state *state = wkl_state_find(L);
    wkl_task *task = state != NULL ? state->running : NULL;
    if (wkl_unlikely(task == NULL || state->coroutines.current != L || is_under_c_call(L))) {
        return NULL;
    }
    if (NEEDS_MARKER && wkl_unlikely(task->wait.phase != WKL_PHASE_NONE)) {
        wkl_wait_clear(task); /* what a refused yield, or an error in a wrapper, left behind */
    }
    return task;
}

static WKL_COLD int refuse_wait(const wkl_state *state, lua_State *L, const char *name) {
    if (state->calls_now > 0) {
        return wkl_error(L, "%s cannot wait under call_now; await the Lua function instead", name);
    }
    if (state->running == NULL) {
        return wkl_error(L, "%s called outside a task; call it inside wakeful.run or wakeful.spawn",
                         name);
    }
    if (state->coroutines.current != L && !is_under_c_call(L) &&
        wkl_may_yield(state->coroutines.current)) {
        return wkl_error(L,
                         "%s called inside a plain coroutine; create it with "
                         "wakeful.coroutine.wrap, or call wakeful.install()",
                         name);
    }
    bool is_lua_51 = !WKL_HAS_CONTINUATIONS && !WKL_LUAJIT;
    return wkl_error(L,
                     "%s cannot wait here: Lua cannot yield across a C call such as table.sort, "
                     "string.gsub, require, an error handler or a finalizer%s",
                     name, is_lua_51 ? ", nor on Lua 5.1 across pcall (use wakeful.pcall)" : "");
}

wkl_task *wkl_task_to_await(lua_State *L, wk_future future, const char *name) {
    wkl_task *task = wkl_task_that_can_wait(L);
    if (task == NULL) {
        wk_future_drop(&future);
        refuse_wait(wkl_state_of(L), L, name != NULL ? name : wkl_function_name(L));
        __builtin_unreachable();
    }
    return task;
}

wkl_task *wkl_waiting_task(lua_State *L) {
    return wkl_task_to_await(L, (wk_future){0}, NULL);
}

void wkl_make_scratch(lua_State *L, wkl_task *task, wk_future future) {
    task->scratch = wk_alloc(sizeof *task->scratch);
    if (task->scratch == NULL) {
        wk_future_drop(&future);
        wkl_raise_status(L, WK_E_NO_MEMORY);
        __builtin_unreachable();
    }
    task->scratch->task = task;
}

static void drop_future(wkl_wait *wait) {
    if (wait->future.vtable != NULL) {
        wk_future_drop(&wait->future);
    }
}

/* The copies that were made for a wait last only as long as it does. */
static void end_charge(wkl_task *task) {
    if (wkl_unlikely(task->life.is_metered)) {
        wkl_end_charge(task->state, &task->metered->charge);
    }
}

inline void wkl_wait_clear(wkl_task *task) {
    wkl_wait *wait = &task->wait;
    drop_future(wait);
    end_charge(task);
    if (wkl_unlikely(task->annex->waiter_anchor != 0)) {
        wkl_anchor_free(&task->state->anchors, &wkl_own_annex(task)->waiter_anchor);
    }
    wait->waiter = WKL_WAITER_NONE;
    wait->phase = WKL_PHASE_NONE;
    wait->flags = 0;
}

/* True if the future has ended. */
static bool poll_future(wkl_task *task) {
    wkl_wait *wait = &task->wait;
    wkl_poll *poll = task->poll;
    bool is_metered = wait->flags & WKL_WAIT_METERED;
    if (is_metered && !wk_coop_proceed(poll->cx)) {
        return false;
    }
    wkl_drop_value(&poll->result);
    poll->result = (wk_value){0};
    wk_poll outcome = wk_future_poll(wait->future, poll->cx, &poll->result);
    if (outcome == WK_PENDING) {
        return false;
    }
    if (is_metered) {
        wk_coop_spend(poll->cx);
    }
    task->wait.has_acted |= !(wait->flags & WKL_WAIT_PASSIVE);
    poll->status = outcome == WK_READY ? WK_OK : wk_error_status(&poll->result);
    drop_future(wait);
    return true;
}

static bool must_cancel(const wkl_task *task) {
    return wkl_unlikely(task->blocks.innermost->is_cancelled) &&
           !(task->wait.flags & WKL_WAIT_IMMUNE);
}

static bool drain(wkl_task *task) {
    wkl_wait *wait = &task->wait;
    if (poll_future(task)) {
        /* If it finished its work all the same, the result must not be lost. */
        wait->phase = task->poll->status == WK_E_CANCELLED ? WKL_PHASE_CANCELLED : WKL_PHASE_DONE;
    } else if (task->blocks.innermost->is_forced) {
        drop_future(wait);
        wait->phase = WKL_PHASE_CANCELLED;
    }
    return wait->phase != WKL_PHASE_DRAINING;
}

static WKL_COLD bool cancel_wait(wkl_task *task) {
    wkl_wait *wait = &task->wait;
    if (wk_future_cancel(wait->future)) {
        wait->phase = WKL_PHASE_DRAINING;
        return drain(task);
    }
    drop_future(wait);
    wait->phase = WKL_PHASE_CANCELLED;
    return true;
}

static WKL_NOINLINE bool poll_wait(wkl_task *task) {
    wkl_wait *wait = &task->wait;
    if (!WKL_KNOWS_YIELDABLE && wait->phase == WKL_PHASE_UNPOLLED) {
        wait->phase = WKL_PHASE_PENDING;
    }
    /* The future comes before the timers, so a result that came in time is not thrown away. */
    if (wait->phase == WKL_PHASE_PENDING && !must_cancel(task) && poll_future(task)) {
        wait->phase = WKL_PHASE_DONE;
    }
    if (wkl_unlikely(task->block_timers != 0)) {
        wkl_poll_timers(task, false);
    }
    switch (wait->phase) {
    case WKL_PHASE_PENDING:
        return must_cancel(task) && cancel_wait(task);
    case WKL_PHASE_DRAINING:
        return drain(task);
    case WKL_PHASE_YIELDING:
        wait->phase = must_cancel(task) ? WKL_PHASE_CANCELLED : WKL_PHASE_DONE;
        return true;
    default:
        return true;
    }
}

inline bool wkl_wait_is_over(wkl_task *task) {
    if (task->wait.phase == WKL_PHASE_YIELDING && task->block_timers == 0 && !must_cancel(task)) {
        task->wait.phase = WKL_PHASE_DONE;
        return true;
    }
    return poll_wait(task);
}

/* Pushes the pass of a bare wait, which comes after the results. */
static int add_pass(lua_State *L, int count) {
    lua_pushlightuserdata(L, (void *)&pass);
    return count + 1;
}

int wkl_skip_bare_wait(lua_State *L, int count) {
    return WKL_LUAJIT ? add_pass(L, count) : count;
}

static bool is_bare(const wkl_wait *wait) {
    return WKL_LUAJIT && (wait->flags & WKL_WAIT_BARE);
}

static int begin(lua_State *L, wkl_task *task, wkl_wait_phase phase) {
    task->wait.phase = phase;
    task->wait.waiter = L == task->coroutine ? WKL_WAITER_OWN : WKL_WAITER_INNER;
    if (!is_bare(&task->wait)) {
        return suspend(L, OWN_WAIT, NEEDS_MARKER);
    }
    if (wkl_likely(L == task->coroutine)) {
        return lua_yield(L, 0);
    }
    /* The coroutines in between pass it on as an ordinary wait. */
    task->wait.flags &= ~WKL_WAIT_BARE;
    lua_pushlightuserdata(L, (void *)&marker);
    return lua_yield(L, 1);
}

/* A script could close a coroutine in between, and so free what the future borrows. */
static int anchor_waiter(lua_State *L) {
    wkl_task *task = lua_touserdata(L, 1);
    wkl_annex *annex = wkl_need_annex(L, task);
    lua_pushthread(L);
    annex->waiter_anchor = wkl_anchor_new(&task->state->anchors, L);
    annex->waiter = L;
    return 0;
}

/* Does whatever a suspension needs that may fail, so that the future can be dropped if it does. */
static void prepare(lua_State *L, wkl_task *task) {
    if (!NEEDS_MARKER && L == task->coroutine) {
        return;
    }
    if (!lua_checkstack(L, 3)) {
        wkl_wait_clear(task);
        wkl_error(L, "stack overflow");
    }
    if (L != task->coroutine && wkl_protected(L, anchor_waiter, task, 0, 0) != LUA_OK) {
        wkl_wait_clear(task);
        lua_error(L);
    }
}

int wkl_yield(lua_State *L, wkl_task *task) {
    if (wkl_unlikely(L != task->coroutine)) {
        prepare(L, task);
    }
    task->wait.finish = NULL;
    wk_yield(task->poll->cx);
    return begin(L, task, WKL_PHASE_YIELDING);
}

/* A wait that begins in a cancelled block. Work that is under way is cancelled and waited for, and
 * may yet give its result. */
static WKL_COLD int wait_cancelled(lua_State *L, wkl_task *task, wkl_finish finish) {
    wkl_wait *wait = &task->wait;
    if (!(wait->flags & WKL_WAIT_BEGUN) || !wk_future_cancel(wait->future)) {
        drop_future(wait);
        return wkl_yield(L, task);
    }
    prepare(L, task);
    wait->finish = finish;
    wk_yield(task->poll->cx);
    return begin(L, task, WKL_PHASE_DRAINING);
}

int wkl_wait_for(lua_State *L, wkl_task *task, wk_future future, wkl_finish finish, uint8_t flags) {
    wkl_wait *wait = &task->wait;
    wait->flags = flags;
    wait->future = future;
    if (must_cancel(task)) {
        return wait_cancelled(L, task, finish);
    }
    wait->flags &= ~WKL_WAIT_BEGUN;
    if (WKL_KNOWS_YIELDABLE && poll_future(task)) {
        bool needs_pass = is_bare(wait);
        wait->flags = 0;
        end_charge(task);
        int count = finish(L, task->poll->status, &task->poll->result);
        return needs_pass ? add_pass(L, count) : count;
    }
    prepare(L, task);
    wait->finish = finish;
    return begin(L, task, WKL_KNOWS_YIELDABLE ? WKL_PHASE_PENDING : WKL_PHASE_UNPOLLED);
}

int wkl_await(lua_State *L, wk_future future, wkl_finish finish) {
    return wkl_wait_for(L, wkl_task_to_await(L, future, NULL), future, finish, 0);
}

static bool has_plain_result(const wkl_poll *poll) {
    return poll->status == WK_OK && poll->result.kind != WK_NIL && poll->result.kind <= WK_FLOAT;
}

int wkl_ready_resume(wkl_task *task) {
    wkl_wait *wait = &task->wait;
    bool has_result = wait->finish != NULL;
    if (wkl_likely(is_bare(wait) && wait->phase == WKL_PHASE_DONE &&
                   (!has_result || has_plain_result(task->poll)))) {
        wkl_wait_clear(task);
        const wk_value *result = &task->poll->result;
        if (has_result && result->kind == WK_BOOL) {
            lua_pushboolean(task->coroutine, result->as.boolean);
        } else if (has_result) {
            lua_pushnumber(task->coroutine, result->kind == WK_FLOAT
                                                ? result->as.number
                                                : (lua_Number)result->as.integer);
        }
        return add_pass(task->coroutine, has_result);
    }
    task->state->coroutines.resumed = task->coroutine;
    return 0;
}

static int end_wait(lua_State *L, wkl_task *task) {
    wkl_wait *wait = &task->wait;
    wkl_wait_phase phase = wait->phase;
    bool began_cancelled = wait->flags & WKL_WAIT_BEGUN;
    wkl_wait_clear(task);
    if (wkl_likely(phase == WKL_PHASE_DONE)) {
        if (wkl_unlikely(began_cancelled)) {
            wkl_count_cancellation(task, L); /* or a loop of such waits would never end */
        }
        return wait->finish != NULL ? wait->finish(L, task->poll->status, &task->poll->result) : 0;
    }
    if (phase == WKL_PHASE_CANCELLED) {
        wkl_count_cancellation(task, L);
        return wkl_deliver_cancellation(task, L);
    }
    return wkl_error(L, "%s", resumed_by_hand);
}

/* No code of the task may run outside its poll. So the coroutine goes back to sleep, and the task
 * is woken to raise the error. One that belongs to no task any more raises at once. */
static WKL_COLD int refuse_resume(wkl_state *state, lua_State *L, int kind) {
    for (wkl_link *link = state->tasks.after; link != &state->tasks; link = link->after) {
        wkl_task *task = WKL_ITEM(link, wkl_task, in_state);
        if (task != state->running && (task->coroutine == L || wkl_waiter(task) == L)) {
            drop_future(&task->wait);
            task->wait.phase = WKL_PHASE_DISTURBED;
            wkl_wake(task);
            return suspend(L, kind, true);
        }
    }
    return wkl_error(L, "%s", resumed_by_hand);
}

static int go_on(lua_State *L, int kind) {
    wkl_state *state = wkl_state_of(L);
    if (state->coroutines.resumed != L) {
        return refuse_resume(state, L, kind);
    }
    state->coroutines.resumed = NULL;
    if (wkl_unlikely(kind == RELAYED_WAIT)) {
        return state->upcalls->continue_relay(L);
    }
    if (wkl_unlikely(wkl_waiter(state->running) != L)) {
        return wkl_error(L, "%s", resumed_by_hand);
    }
    return end_wait(L, state->running);
}

int wkl_relay(lua_State *L) {
    return suspend(L, RELAYED_WAIT, NEEDS_MARKER);
}

bool wkl_is_marker(lua_State *L) {
    return lua_touserdata(L, -1) == &marker;
}

bool wkl_take_suspension(wkl_task *task, lua_State *coroutine) {
    bool is_unmarked = !NEEDS_MARKER || is_bare(&task->wait);
    if (wkl_likely(is_unmarked && task->wait.phase != WKL_PHASE_NONE) ||
        task->state->slice.preempted == task) {
        return true;
    }
    if (task->wait.phase == WKL_PHASE_NONE || lua_gettop(coroutine) != 1 ||
        !wkl_is_marker(coroutine)) {
        return false;
    }
    lua_pop(coroutine, 1);
    return true;
}

int wkl_finish_true(lua_State *L, wk_status status, wk_value *result) {
    if (status != WK_OK) {
        return wkl_fail(L, result);
    }
    lua_pushboolean(L, true);
    return 1;
}

static int yield_bare(lua_State *L) {
    wkl_task *task = wkl_waiting_task(L);
    task->wait.flags = WKL_WAIT_BARE;
    return wkl_yield(L, task);
}

static int go_on_bare(lua_State *L) {
    return go_on(L, OWN_WAIT);
}

static int get_pass(lua_State *L) {
    return wkl_skip_bare_wait(L, 0);
}

const wkl_function wkl_wait_primitives[] = {
    {"yield", yield_bare, false}, {"wait", go_on_bare, true}, {"get_pass", get_pass, false}, {0}};

#if WKL_HAS_CONTINUATIONS

/* The context is the stack's height, which a resume by hand may have added to, and the kind. */
static int resume_here(lua_State *L, int status, int context) {
    (void)status;
    if (wkl_unlikely(wkl_state_of(L)->coroutines.resumed != L)) {
        lua_settop(L, context / KINDS);
    }
    return go_on(L, context % KINDS);
}

WKL_CONTINUATION(continuation, resume_here)

static int suspend(lua_State *L, int kind, bool is_marked) {
    int context = lua_gettop(L) * KINDS + kind;
    if (is_marked) {
        lua_pushlightuserdata(L, (void *)&marker);
    }
    return lua_yieldk(L, is_marked, context, continuation);
}

#else

static int suspend(lua_State *L, int kind, bool is_marked) {
    (void)is_marked;
    lua_pushlightuserdata(L, (void *)&marker);
    lua_insert(L, 1);
    lua_pushinteger(L, kind);
    return lua_gettop(L);
}

static int proceed(lua_State *L) {
    int kind = (int)lua_tointeger(L, -1);
    lua_pop(L, 1);
    lua_remove(L, 1);
    return go_on(L, kind);
}

void wkl_open_settle(lua_State *L) {
    lua_pushlightuserdata(L, (void *)&marker);
    lua_pushliteral(L, "a wait"); /* for wkl_function_name */
    lua_pushcclosure(L, proceed, 1);
    lua_call(L, 2, 1);
    wkl_set_settle(L);
}

#endif
