/* A game loop at 60 Hz that gives Lua scripts 4 ms of each frame.
 *
 *     game guard.lua scout.lua
 *
 * Each script is an entity. Save one while the game runs to reload it. The game ends when all have
 * ended, or at Ctrl-C. */
#include "entity.h"
#include "workers.h"

#include <signal.h>
#include <stdio.h>

enum { MAX_ENTITIES = 64 };

#define FRAME (WK_SECOND / 60)
#define SCRIPT_BUDGET (4 * WK_MILLISECOND)

static volatile sig_atomic_t wants_to_quit;

static void on_interrupt(int number) {
    wants_to_quit = number;
}

static void sleep_until(uint64_t deadline) {
    struct timespec time = {(time_t)(deadline / WK_SECOND), (long)(deadline % WK_SECOND)};
    clock_nanosleep(CLOCK_MONOTONIC, TIMER_ABSTIME, &time, NULL);
}

static bool update_entities(entity *entities, int count) {
    bool has_any = false;
    for (int index = 0; index < count; index++) {
        if (wants_to_quit) {
            entity_stop(&entities[index]);
        } else {
            entity_reload_if_changed(&entities[index]);
        }
        has_any |= entity_update(&entities[index]);
    }
    return has_any;
}

/* A host that ticks every frame needs neither the runtime's fd nor its timeout. */
static void play(wk_runtime *runtime, wk_notify *new_frame, entity *entities, int count) {
    uint64_t frames = 0;
    for (uint64_t start = wk_now(NULL); update_entities(entities, count); frames++) {
        wk_notify_all(new_frame);
        wk_tick_report report = {.size = sizeof report};
        if (wk_runtime_tick(runtime, SCRIPT_BUDGET, &report) == WK_OK && report.overrun > FRAME) {
            printf("a frame was lost to %s\n", report.overrun_name);
        }
        /* A real game draws here. */
        sleep_until(start + (frames + 1) * FRAME);
    }
    printf("game over after %llu frames\n", (unsigned long long)frames);
}

int main(int argc, char **argv) {
    int count = argc - 1;
    if (count < 1 || count > MAX_ENTITIES) {
        fprintf(stderr, "usage: game SCRIPT... (%d at most)\n", MAX_ENTITIES);
        return 2;
    }
    setvbuf(stdout, NULL, _IOLBF, 0);
    sigaction(SIGINT, &(struct sigaction){.sa_handler = on_interrupt}, NULL);

    wk_runtime *runtime = NULL;
    wk_local_set *set = NULL;
    wk_notify *new_frame = NULL;
    wk_status status = wk_runtime_new(NULL, &runtime);
    status = status ? status : wk_local_set_new(NULL, &set);
    status = status ? status : wk_local_set_attach(set, wk_runtime_handle(runtime));
    status = status ? status : wk_notify_new(&new_frame);
    status = status ? status : workers_start();
    if (status == WK_OK) {
        entity entities[MAX_ENTITIES];
        for (int index = 0; index < count; index++) {
            entities[index] =
                (entity){.script_path = argv[index + 1], .set = set, .new_frame = new_frame};
        }
        play(runtime, new_frame, entities, count);
    } else {
        fprintf(stderr, "%s\n", wk_status_message(status));
    }
    wk_local_set_free(set);
    wk_runtime_free(runtime);
    wk_notify_release(new_frame);
    workers_stop();
    return status != WK_OK;
}
