/* How a future tells a dump what it waits on: the functions for its `describe` slot.
 *
 * The slot only reads. It takes no lock, allocates nothing and runs no script, because a dump of a
 * blocked runtime calls it in a copy of the process. It may be called while the future's own poll
 * is further up the stack. It never shows a user's values, which may be secrets.
 *
 * Every function here borrows its arguments, and copies up to 1,000 bytes of each text.
 * One thread at a time. A `kind` is what equal waits have in common, such as "read". */
#ifndef WAKEFUL_DESCRIBE_H
#define WAKEFUL_DESCRIBE_H

#include <wakeful/channel.h>
#include <wakeful/timer.h>

WK_BEGIN_DECLS

/* A dump knows a task by its key: its wk_task_id, or this for an object that stands for a task. */
#define WK_OBJECT_KEY(object) ((uint64_t)(uintptr_t)(object) | UINT64_C(1) << 63)

/* Describes a future that yours waits for, by its slot or else by its name. It may be empty. */
WK_API void wk_describe_future(wk_description *out, wk_future future);

/* Adds a wait. `format` is printf's, for what sets this wait apart, and may be NULL. */
WK_API void wk_describe_wait(wk_description *out, const char *kind, const char *format, ...);

/* Add a wait that ends after `remaining`, or at the timer's deadline. */
WK_API void wk_describe_deadline(wk_description *out, const char *kind, uint64_t remaining);
WK_API void wk_describe_timer(wk_description *out, const char *kind, wk_timer *timer);

/* Adds a wait on an fd, with a socket's peer or else its own address. */
WK_API void wk_describe_fd(wk_description *out, const char *kind, wk_fd fd);

/* Adds a wait on a channel, with its fill. */
WK_API void wk_describe_channel(wk_description *out, const char *kind, wk_channel *channel);

/* Adds a wait for a lock. `holder` is the key of the task that has it, or 0 if that is unknown. */
WK_API void wk_describe_lock(wk_description *out, const char *kind, uint64_t holder);

/* Adds a wait for the task with this key, which the tree then shows below this one. */
WK_API void wk_describe_task(wk_description *out, uint64_t key);

/* Says how long the wait has lasted, where the time since the task's last poll would be wrong. */
WK_API void wk_describe_waited(wk_description *out, uint64_t time);

/* The rest is for the future that is a language's task. */

/* Adds a frame, outermost first. `function` may be NULL, and `line` 0. */
WK_API void wk_describe_frame(wk_description *out, const char *file, int32_t line,
                              const char *function);

/* The labels of wk_describe_label. */
enum {
    WK_LABEL_NAME,  /* in place of the name in the spawn options */
    WK_LABEL_OWNER, /* the name of the task's interpreter */
    WK_LABEL_SITE   /* where it was spawned */
};

/* Sets one of the task's labels, unless `text` is NULL. */
WK_API void wk_describe_label(wk_description *out, uint32_t label, const char *text);

/* Gives the task a second key. */
WK_API void wk_describe_alias(wk_description *out, uint64_t key);

/* Says that the future only stands for the tasks that it waits for. An unnamed task that is nothing
 * but this future is left out, and whoever waits for it is shown to wait for those. */
WK_API void wk_describe_proxy(wk_description *out);

/* True if only the name and the owner are wanted, as by a trace. The call then comes just before a
 * poll, on the polling thread, and may do what a poll may to find them. */
WK_API bool wk_description_is_brief(const wk_description *out);

WK_END_DECLS

#endif
