/* Every way for a task to end, at every moment, counting its polls and drops. */
#include "support/runtime.h"

#include <unistd.h>

typedef enum { COMPLETE, FAIL, CANCEL, ABORT, SHUTDOWN, ENDINGS } ending;
typedef enum { BEFORE_FIRST_POLL, DURING_POLL, WHILE_PENDING, AFTER_END, MOMENTS } moment;
typedef enum { ON_RUNTIME, ON_SET, ON_ATTACHED_SET, HOMES } home;

typedef struct scene {
    ending ending;
    moment moment;
    home home;
    bool is_joined;
    bool from_afar;
    bool is_cooperative;

    wk_runtime *runtime;
    wk_handle *handle;
    wk_local_set *set;
    wk_task *task;
    probe probe;
    tracked result;
    bool is_freed;
    pthread_t freer; /* a thread that frees the runtime waits for the poll to end */
    bool has_freer;
    atomic_int reports;
} scene;

static void *act(void *data) {
    scene *self = data;
    if (self->ending == COMPLETE || self->ending == FAIL) {
        probe_release(&self->probe);
    } else if (self->ending == CANCEL) {
        wk_task_cancel(self->task);
    } else if (self->ending == ABORT) {
        wk_task_abort(self->task);
    } else if (self->set) {
        wk_local_set_free(self->set);
    } else {
        wk_runtime_free(self->runtime);
    }
    return NULL;
}

static void perform(scene *self) {
    self->is_freed = self->ending == SHUTDOWN;
    if (!self->from_afar) {
        act(self);
    } else if (self->is_freed && !self->set && self->moment == DURING_POLL) {
        self->has_freer = true;
        self->freer = start_thread(act, self);
        while (!wk_handle_is_closed(self->handle)) {
            usleep(100);
        }
    } else {
        on_another_thread(act, self);
    }
}

static void perform_in_first_poll(probe *script, wk_context *cx) {
    (void)cx;
    scene *self = script->data;
    if (self->moment == DURING_POLL && script->polls == 0) {
        perform(self);
    }
}

static void count_report(void *data, wk_task *task, const wk_value *error) {
    (void)task;
    (void)error;
    ((scene *)data)->reports++;
}

static void drive(scene *self) {
    if (self->is_freed && !self->set) {
        return;
    }
    wk_future root = probe_future(&(probe){.yields = 3});
    wk_runtime_block_on(
        self->runtime, self->home == ON_SET ? wk_local_set_run_until(self->set, root) : root, NULL);
}

static wk_join *begin(scene *self) {
    wk_task_hooks hooks = {.size = sizeof hooks, .data = self, .on_failure = count_report};
    wk_local_set_config config = {.size = sizeof config, .task_hooks = &hooks};
    self->runtime = NEW_RUNTIME(.task_hooks = &hooks);
    self->handle = wk_handle_retain(wk_runtime_handle(self->runtime));
    if (self->home == ON_SET) {
        assert_ok(wk_local_set_new(&config, &self->set));
    } else if (self->home == ON_ATTACHED_SET) {
        self->set = new_attached_set(self->runtime);
    }
    wk_local_set_retain(self->set);

    wk_value result = tracked_value(&self->result, true);
    self->probe = (probe){
        .local = self->set != NULL,
        .cooperative = self->is_cooperative,
        .held = self->moment != AFTER_END,
        .result = self->ending == FAIL ? wk_error_new(WK_E_IO, "failed", result) : result,
        .on_poll = perform_in_first_poll,
        .data = self,
    };
    wk_join *join = self->set ? spawn_local_probe(self->set, &self->probe)
                              : spawn_probe(self->runtime, &self->probe);
    self->task = wk_task_retain(wk_join_task(join));
    return join;
}

static bool ends_by_itself(const scene *self) {
    return self->moment == AFTER_END || self->ending == COMPLETE || self->ending == FAIL;
}

static bool hears_cancel(const scene *self) {
    return !ends_by_itself(self) && self->ending == CANCEL && self->is_cooperative;
}

static int expected_polls(const scene *self) {
    if (ends_by_itself(self)) {
        return self->moment == WHILE_PENDING ? 2 : 1;
    }
    return (self->moment != BEFORE_FIRST_POLL) + hears_cancel(self);
}

static wk_status expected_status(const scene *self) {
    if (!ends_by_itself(self)) {
        return WK_E_CANCELLED;
    }
    return self->ending == FAIL ? WK_E_IO : WK_OK;
}

static void expect(const scene *self, const char *what, int actual, int expected) {
    if (actual != expected) {
        fail_msg("%s: %d, not %d (ending %d, moment %d, home %d, joined %d, afar %d, coop %d)",
                 what, actual, expected, self->ending, self->moment, self->home, self->is_joined,
                 self->from_afar, self->is_cooperative);
    }
}

static void play(scene *self) {
    wk_join *join = begin(self);
    if (!self->is_joined) {
        wk_join_detach(join);
    }
    if (self->moment != BEFORE_FIRST_POLL) {
        drive(self);
    }
    if (self->moment != DURING_POLL) {
        perform(self);
    }
    if (self->has_freer) {
        join_thread(self->freer);
    }
    drive(self);

    expect(self, "done", wk_task_is_done(self->task), true);
    expect(self, "polls", self->probe.polls, expected_polls(self));
    expect(self, "cancels", self->probe.cancels, hears_cancel(self));
    expect(self, "drops", self->probe.drops, 1);
    if (self->set) {
        expect(self, "dropped at home", pthread_equal(self->probe.drop_thread, pthread_self()), 1);
    }
    if (self->is_joined) {
        expect(self, "status", status_of(join), expected_status(self));
    }
    expect(self, "result releases", self->result.releases, 1);
    expect(self, "reports", self->reports, self->ending == FAIL && !self->is_joined);

    wk_task_release(self->task);
    if (!self->is_freed) {
        wk_local_set_free(self->set);
    }
    if (!self->is_freed || self->set) {
        wk_runtime_free(self->runtime);
    }
    wk_local_set_release(self->set);
    wk_handle_release(self->handle);
}

static void every_ending_at_every_moment_drops_once_and_gives_the_right_outcome(void **state) {
    (void)state;
    for (int index = 0; index < ENDINGS * MOMENTS * HOMES * 8; index++) {
        play(&(scene){
            .is_joined = index & 1,
            .from_afar = index & 2,
            .is_cooperative = index & 4,
            .ending = index / 8 % ENDINGS,
            .moment = index / 8 / ENDINGS % MOMENTS,
            .home = index / 8 / ENDINGS / MOMENTS,
        });
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        CHECKED_TEST(every_ending_at_every_moment_drops_once_and_gives_the_right_outcome),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
