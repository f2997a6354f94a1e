#include "task/site.h"

#include <string.h>

static char *append(char *end, const char *text) {
    size_t length = strnlen(text, LUA_IDSIZE);
    return (char *)memcpy(end, text, length) + length;
}

/* snprintf would cost as much as the rest of a spawn. */
static char *append_site(char *end, const char *script, int line) {
    char digits[12] = {0};
    char *first = &digits[sizeof digits - 1];
    for (; line > 0; line /= 10) {
        *--first = (char)('0' + line % 10);
    }
    *--first = ':';
    return append(append(end, script), first);
}

/* Short of memory, the task gets a copy. */
static void share_label(wkl_sites *sites, const char *script, int line, char *buffer,
                        wk_spawn_options *options) {
    wkl_site *site = &sites->recent[line % WKL_RECENT_SITES];
    size_t length = strlen(script);
    if (site->line != line || site->script_length != length ||
        memcmp(site->label.as.string.data, script, length) != 0) {
        char *end = append_site(buffer, script, line);
        *end = '\0';
        wk_value label;
        if (wk_bytes(buffer, (size_t)(end - buffer), &label) != WK_OK) {
            return;
        }
        wk_value_drop(&site->label);
        *site = (wkl_site){label, line, length};
    }
    options->name = site->label.as.string.data;
    options->flags |= WK_SPAWN_SHARED_NAME;
}

uint8_t wkl_label(wkl_sites *sites, lua_State *L, int level, const char *name,
                  char buffer[WKL_LABEL_SIZE], wk_spawn_options *options) {
    lua_Debug frame;
    if (!wkl_find_script(L, level, &frame)) {
        options->name = name;
        return 0;
    }
    /* Lua shows a chunk that has no name by the start of its text, which may hold a secret. */
    bool has_name = frame.source[0] == '@' || frame.source[0] == '=';
    const char *script = has_name ? frame.short_src : "(a string)";
    options->name = buffer;
    if (name == NULL) {
        share_label(sites, script, frame.currentline, buffer, options);
        return 1;
    }
    char *site = append(append(buffer, name), " (");
    *append(append_site(site, script, frame.currentline), ")") = '\0';
    return (uint8_t)(site - buffer + 1);
}

void wkl_drop_sites(wkl_sites *sites) {
    for (int index = 0; index < WKL_RECENT_SITES; index++) {
        wk_value_drop(&sites->recent[index].label);
        sites->recent[index].line = 0;
    }
}
