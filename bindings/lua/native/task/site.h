/* The label that the runtime knows a task by: "name (file:line)", "file:line" or "name".
 *
 * Most tasks have no name, and come from a few lines. Those of one line share their label. */
#ifndef WKL_TASK_SITE_H
#define WKL_TASK_SITE_H

#include "task/types.h"

#include <wakeful/task.h>

enum { WKL_LABEL_SIZE = 2 * LUA_IDSIZE + 16, WKL_RECENT_SITES = 16 };

typedef struct wkl_site {
    wk_value label; /* nil if there is none yet */
    int line;
    size_t script_length;
} wkl_site;

/* A state's, by their line. */
typedef struct wkl_sites {
    wkl_site recent[WKL_RECENT_SITES];
} wkl_sites;

/* Names `options` after `name`, which may be NULL, and the script at `level` of `L` or beyond. That
 * borrows `buffer` or from `sites`, so spawn before any Lua runs. Returns where the site begins in
 * the label, plus 1; or 0 if it has none. Raises nothing. */
uint8_t wkl_label(wkl_sites *sites, lua_State *L, int level, const char *name,
                  char buffer[WKL_LABEL_SIZE], wk_spawn_options *options);

void wkl_drop_sites(wkl_sites *sites);

#endif
