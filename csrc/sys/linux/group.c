/* Linux lets a signal reach a zombie, so only /proc tells whether a group still lives. */
#include "sys/child.h"

#include <dirent.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

/* The state follows the program's name, which is in parentheses and may hold any byte. */
static bool is_running(pid_t pid) {
    char text[128];
    (void)snprintf(text, sizeof text, "/proc/%d/stat", (int)pid);
    int fd = open(text, O_RDONLY | O_CLOEXEC);
    if (fd < 0) {
        return true;
    }
    ssize_t count = read(fd, text, sizeof text);
    close(fd);
    const char *end = count > 2 ? memrchr(text, ')', (size_t)count - 2) : NULL;
    return end && end[2] != 'Z' && end[2] != 'X';
}

bool wk__group_has_live_member(pid_t group) {
    DIR *processes = opendir("/proc");
    if (!processes) {
        return true;
    }
    bool is_found = false;
    for (const struct dirent *entry; !is_found && (entry = readdir(processes));) {
        pid_t pid = (pid_t)strtol(entry->d_name, NULL, 10);
        is_found = pid > 0 && getpgid(pid) == group && is_running(pid);
    }
    closedir(processes);
    return is_found;
}
