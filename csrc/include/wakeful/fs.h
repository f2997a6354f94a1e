/* Files and directories, on the blocking pool.
 *
 * Each future here is Send and copies its paths. An error's message names the path. Paths and names
 * come back as bytes, since they need not be UTF-8. Any thread.
 *
 * A call has no effect after it has failed with WK_E_CANCELLED. One that has begun to change
 * something runs to its end, and a cancelled future resolves to its outcome. Dropping that future
 * blocks until then, unless the call has been running for over a second. A wait for a FIFO or a
 * terminal ends at the cancel or the drop. */
#ifndef WAKEFUL_FS_H
#define WAKEFUL_FS_H

#include <wakeful/stream.h>

WK_BEGIN_DECLS

/* How a file is opened. Those that write create it, with `permissions` less the umask. */
enum {
    WK_FILE_READ,
    WK_FILE_WRITE,  /* empties it first */
    WK_FILE_APPEND, /* every write goes to its end */
    WK_FILE_CREATE, /* fails with WK_E_EXIST if it is there */

    /* Add this for a stream that both reads and writes, as a "+" does in the mode of fopen. Its
     * reads and writes share one position, so they take turns with each other too. */
    WK_FILE_UPDATE = 4
};

/* Resolves to a stream that starts at `offset`: see wk_stream_take. */
WK_API wk_future wk_fs_open(wk_handle *handle, const char *path, uint32_t how, uint32_t permissions,
                            uint64_t offset);

enum { WK_SEEK_START, WK_SEEK_CURRENT, WK_SEEK_END };

/* After the reads and writes before it, moves an open file's position to `offset` bytes from
 * `origin`, and resolves to it as an integer. Any other stream fails with WK_E_SPIPE. */
WK_API wk_future wk_stream_seek(wk_stream *stream, uint32_t origin, int64_t offset);

/* Resolves to the file's bytes. Fails with WK_E_LIMIT if there are more than `limit`. */
WK_API wk_future wk_fs_read(wk_handle *handle, const char *path, size_t limit);

/* Writes `data`, which is text or bytes and is taken, and resolves to nil. */
WK_API wk_future wk_fs_write(wk_handle *handle, const char *path, wk_value data, uint32_t how,
                             uint32_t permissions);

/* Resolves to a map: "type" ("file", "directory", "link", "socket", "fifo" or "device"); the
 * integers "size", "permissions", "uid", "gid", "links" and "inode"; and "modified", "accessed" and
 * "changed", in seconds since 1970. Without `follow`, it describes a symbolic link itself. */
WK_API wk_future wk_fs_stat(wk_handle *handle, const char *path, bool follow);

/* Resolves to a list of the names in a directory, in byte order, without "." and "..". */
WK_API wk_future wk_fs_list(wk_handle *handle, const char *path);

/* These resolve to nil. With `parents`, missing parents are made too, and the directory may exist.
 */
WK_API wk_future wk_fs_make_directory(wk_handle *handle, const char *path, uint32_t permissions,
                                      bool parents);

/* Removes a file, a link or an empty directory; with `recursive`, also all that a directory holds.
 * It follows no symbolic link at or below the last name of `path`, and fails with WK_E_INVALID if
 * that is "." or "..". It stops with WK_E_BUSY if a directory is moved away while it is inside. */
WK_API wk_future wk_fs_remove(wk_handle *handle, const char *path, bool recursive);
WK_API wk_future wk_fs_rename(wk_handle *handle, const char *from, const char *to);
WK_API wk_future wk_fs_symlink(wk_handle *handle, const char *target, const char *path);
WK_API wk_future wk_fs_set_permissions(wk_handle *handle, const char *path, uint32_t permissions);

/* These resolve to a path: a link's target; the absolute path, with no link in it; and that of a
 * new private directory, which is `prefix` and six random characters. */
WK_API wk_future wk_fs_read_link(wk_handle *handle, const char *path);
WK_API wk_future wk_fs_real_path(wk_handle *handle, const char *path);
WK_API wk_future wk_fs_make_temporary_directory(wk_handle *handle, const char *prefix);

WK_END_DECLS

#endif
