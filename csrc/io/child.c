/* Starting a child with posix_spawn, which copies no page tables and runs no atfork handler. */
#include "io/child.h"

#include "io/compat.h"

#include <fcntl.h>
#include <signal.h>
#include <spawn.h>
#include <string.h>
#include <unistd.h>

static size_t count_strings(const char *const *strings) {
    size_t count = 0;
    while (strings && strings[count]) {
        count++;
    }
    return count;
}

static bool is_named_in(const char *variable, const char *const *changes) {
    size_t length = strcspn(variable, "=");
    for (; changes && *changes; changes++) {
        if (strncmp(*changes, variable, length) == 0 && strcspn(*changes, "=") == length) {
            return true;
        }
    }
    return false;
}

static void merge_environment(const char *const *inherited, const char *const *changes,
                              const char **merged) {
    for (; inherited && *inherited; inherited++) {
        if (!is_named_in(*inherited, changes)) {
            *merged++ = *inherited;
        }
    }
    for (; changes && *changes; changes++) {
        if (strchr(*changes, '=')) {
            *merged++ = *changes;
        }
    }
    *merged = NULL;
}

/* These three give an errno. */

static int redirect(posix_spawn_file_actions_t *actions, int fd, uint32_t where, int pipe_end) {
    switch (where) {
    case WK_STDIO_PIPE:
        return posix_spawn_file_actions_adddup2(actions, pipe_end, fd);
    case WK_STDIO_NULL:
        return posix_spawn_file_actions_addopen(actions, fd, "/dev/null", O_RDWR, 0);
    case WK_STDIO_STDOUT:
        return posix_spawn_file_actions_adddup2(actions, STDOUT_FILENO, fd);
    default:
        return 0;
    }
}

static int spawn_with(const wk_command *command, const posix_spawn_file_actions_t *actions,
                      const char **environment, pid_t *pid) {
    posix_spawnattr_t attributes;
    int error = posix_spawnattr_init(&attributes);
    if (error) {
        return error;
    }
    /* A mask and an ignored signal both survive exec, and hosts such as Python ignore these two. */
    sigset_t signals;
    sigemptyset(&signals);
    posix_spawnattr_setsigmask(&attributes, &signals);
    sigaddset(&signals, SIGPIPE);
    sigaddset(&signals, SIGXFSZ);
    posix_spawnattr_setsigdefault(&attributes, &signals);
    int group = command->flags & WK_PROCESS_GROUP ? POSIX_SPAWN_SETPGROUP : 0;
    posix_spawnattr_setflags(&attributes,
                             (short)(POSIX_SPAWN_SETSIGMASK | POSIX_SPAWN_SETSIGDEF | group));

    error = posix_spawnp(pid, command->arguments[0], actions, &attributes,
                         (char *const *)command->arguments, (char *const *)environment);
    posix_spawnattr_destroy(&attributes);
    return error;
}

static int spawn(const wk_command *command, const int pipes[WK__STDIO_COUNT],
                 const char **environment, pid_t *pid) {
    posix_spawn_file_actions_t actions;
    int error = posix_spawn_file_actions_init(&actions);
    if (error) {
        return error;
    }
    for (int fd = 0; fd < WK__STDIO_COUNT && !error; fd++) {
        error = redirect(&actions, fd, command->stdio[fd], pipes[fd]);
    }
    if (!error && command->directory) {
        error = wk__spawn_add_chdir(&actions, command->directory);
    }
    if (!error) {
        error = spawn_with(command, &actions, environment, pid);
    }
    posix_spawn_file_actions_destroy(&actions);
    return error;
}

wk_status wk__child_start(const wk_command *command, const int pipes[WK__STDIO_COUNT], pid_t *pid) {
    const char *const *inherited =
        command->flags & WK_PROCESS_CLEAR_ENVIRONMENT ? NULL : (const char *const *)WK__ENVIRONMENT;
    size_t bytes =
        (count_strings(inherited) + count_strings(command->environment) + 1) * sizeof(char *);
    const char **environment = wk_alloc(bytes);
    if (!environment) {
        return WK_E_NO_MEMORY;
    }
    merge_environment(inherited, command->environment, environment);
    int error = spawn(command, pipes, environment, pid);
    wk_free(environment, bytes);
    return error ? wk_status_from_errno(error) : WK_OK;
}
