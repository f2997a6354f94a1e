#ifndef WK_IO_FS_REMOVE_TREE_H
#define WK_IO_FS_REMOVE_TREE_H

#include <wakeful/base.h>

/* Removes `path` and all that it holds, and blocks meanwhile. It follows no symbolic link at or
 * below the last name of `path`, and fails with WK_E_INVALID if that name is "." or "..". */
wk_status wk__remove_tree(const char *path);

#endif
