/* Checks of arguments and of tables of options. Unlike Lua's own, they blame the script's line and
 * never that of a wrapper in between. Text is a string with no zero byte. */
#ifndef WKL_BASE_ARGUMENTS_H
#define WKL_BASE_ARGUMENTS_H

#include "base/error.h"

void wkl_check_that(lua_State *L, bool condition, int index, const char *message);
void wkl_check_callable(lua_State *L, int index);
int64_t wkl_check_integer(lua_State *L, int index, int64_t least, int64_t most);
const char *wkl_check_text(lua_State *L, int index);
const char *wkl_optional_text(lua_State *L, int index, const char *fallback);

/* Takes a string or a number. */
const char *wkl_check_bytes(lua_State *L, int index, size_t *length);

/* Convert between seconds in Lua and nanoseconds in C. NaN is refused. */
uint64_t wkl_check_duration(lua_State *L, int index);
void wkl_push_seconds(lua_State *L, uint64_t time);

/* Checks that `index` is absent, nil or a table whose string keys are all among `names`, which are
 * separated by spaces. Afterwards it is the top of the stack. */
void wkl_check_options(lua_State *L, int index, const char *names);

/* One option, or the default if it is nil. */
bool wkl_option_flag(lua_State *L, int index, const char *name, bool fallback);
int64_t wkl_option_integer(lua_State *L, int index, const char *name, int64_t most,
                           int64_t fallback);

/* Pushes the option, and says whether it is set. Raises if it is not of `type`. */
bool wkl_option_push(lua_State *L, int index, const char *name, int type);

/* A text option, or NULL. It stays on the stack, to keep it alive. */
const char *wkl_option_text(lua_State *L, int index, const char *name);

/* The list at `index` as an array that ends with NULL. Pushes two values that keep it alive. */
const char *const *wkl_string_array(lua_State *L, int index, const char *what);

/* The position of `word` in `words`, which ends with NULL; or raises. Returns 0 for NULL. */
uint32_t wkl_choose(lua_State *L, const char *what, const char *word, const char *const *words);

#endif
