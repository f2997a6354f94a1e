/* An entity: a place in the world, and a Lua state that runs its script as a task. */
#ifndef EXAMPLE_ENTITY_H
#define EXAMPLE_ENTITY_H

#include <time.h>
#include <wakeful/lua.h>
#include <wakeful/wakeful.h>

/* Set the first three fields and zero the rest. */
typedef struct entity {
    const char *script_path;
    wk_local_set *set;
    wk_notify *new_frame;

    int64_t place; /* outlasts a reload */
    struct timespec script_time;
    lua_State *running;
    lua_State *compiled; /* starts once `running` is closed */
    wk_join *task;       /* the script, or the graceful close that follows it */
    bool is_closing;
} entity;

/* Once a frame. Starts the script, or replaces it if its file has changed. */
void entity_reload_if_changed(entity *self);

/* Cancels the script, and gives its cleanup a second. */
void entity_stop(entity *self);

/* Once a frame, between ticks. False once no script is left to run. */
bool entity_update(entity *self);

#endif
