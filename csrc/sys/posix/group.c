/* The BSDs and macOS do not signal a zombie, so a group of those counts as gone. */
#include "sys/child.h"

bool wk__group_has_live_member(pid_t group) {
    return kill(-group, 0) == 0;
}
