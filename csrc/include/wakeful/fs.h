/* Files and directories.
 *
 * On Linux a call runs on its runtime's io_uring, if the thread that first polls it is driving that
 * runtime and the kernel allows it. Otherwise it runs on the blocking pool, with the same results.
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

/* The origins of wk_stream_seek. */
enum { WK_SEEK_START, WK_SEEK_CURRENT, WK_SEEK_END };

/* After the reads and writes before it, moves an open file's position to `offset` bytes from
 * `origin`, and resolves to it as an integer. Any other stream fails with WK_E_SPIPE. */
WK_API wk_future wk_stream_seek(wk_stream *stream, uint32_t origin, int64_t offset);

/* The next four are for an open file too. Each comes after the reads and writes before it, and
 * leaves the position where it is. The three that change something have a `cancel` slot, as
 * wk_stream_write has, and resolve to nil. */

/* Resolves to `length` bytes from `offset`: fewer if the file ends first, and nil if it has none
 * there. Any number of these run at once, and later calls do not wait for them. The stream's limit
 * applies. */
WK_API wk_future wk_stream_read_at(wk_stream *stream, uint64_t offset, size_t length);

/* Writes all of `data`, which is text or bytes and is taken. Fails with WK_E_INVALID if the file is
 * open for appending. */
WK_API wk_future wk_stream_write_at(wk_stream *stream, uint64_t offset, wk_value data);

/* Cuts the file to `size` bytes, or extends it with zeros. */
WK_API wk_future wk_stream_truncate(wk_stream *stream, uint64_t size);

/* Waits until what was written is on the disk. With `data_only`, the file's times need not be. To
 * make a new name durable, open its directory for reading and sync that. */
WK_API wk_future wk_stream_sync(wk_stream *stream, bool data_only);

/* Closes a stream as wk_stream_close does, or with `is_checked` as wk_stream_close_checked, and
 * resolves to nil. Where those block the thread while a file is flushed, this waits. A cancel does
 * not stop it, and a drop closes the stream too. */
WK_API wk_future wk_stream_close_file(wk_stream *stream, bool is_checked);

/* True for an open regular file that is known to be on a local file system. There, fstat, lseek and
 * their like on the stream's fd do not wait. Borrows `stream`. */
WK_API bool wk_stream_is_local_file(wk_stream *stream);

/* Resolves to the file's bytes. Fails with WK_E_LIMIT if there are more than `limit`. */
WK_API wk_future wk_fs_read(wk_handle *handle, const char *path, size_t limit);

/* Writes `data`, which is text or bytes and is taken, and resolves to nil. */
WK_API wk_future wk_fs_write(wk_handle *handle, const char *path, wk_value data, uint32_t how,
                             uint32_t permissions);

/* Makes `data`, which is text or bytes and is taken, the file's contents, and resolves to nil once
 * they are on the disk. A reader, or a crash, finds all of the old contents or all of the new. It
 * follows a symbolic link. A file that exists keeps its permissions, and its owner where that is
 * allowed. Fails with WK_E_INVALID for a device, a FIFO or a socket. */
WK_API wk_future wk_fs_replace(wk_handle *handle, const char *path, wk_value data,
                               uint32_t permissions);

/* Copies the regular file `from`, with its holes, and resolves to nil. `how` is WK_FILE_WRITE or
 * WK_FILE_CREATE, and a new file gets the source's permissions less the umask. Fails with
 * WK_E_INVALID if `from` is another kind of file, or if `to` is a FIFO or the same file. */
WK_API wk_future wk_fs_copy(wk_handle *handle, const char *from, const char *to, uint32_t how);

/* Resolves to a map: "type" ("file", "directory", "link", "socket", "fifo" or "device"); the
 * integers "size", "permissions", "uid", "gid", "links" and "inode"; and "modified", "accessed" and
 * "changed", in seconds since 1970. Without `follow`, it describes a symbolic link itself. */
WK_API wk_future wk_fs_stat(wk_handle *handle, const char *path, bool follow);

/* Resolves to a list of the names in a directory, in byte order, without "." and "..". */
WK_API wk_future wk_fs_list(wk_handle *handle, const char *path);

/* Makes a directory, and resolves to nil. With `parents`, missing parents are made too, and the
 * directory may exist. */
WK_API wk_future wk_fs_make_directory(wk_handle *handle, const char *path, uint32_t permissions,
                                      bool parents);

/* Removes a file, a link or an empty directory; with `recursive`, also all that a directory holds.
 * It follows no symbolic link at or below the last name of `path`, and fails with WK_E_INVALID if
 * that is "." or "..". It stops with WK_E_BUSY if a directory is moved away while it is inside. */
WK_API wk_future wk_fs_remove(wk_handle *handle, const char *path, bool recursive);

/* Renames `from`, replacing `to` if that exists, and resolves to nil. */
WK_API wk_future wk_fs_rename(wk_handle *handle, const char *from, const char *to);

/* Makes `path` a symbolic link to `target`, and resolves to nil. */
WK_API wk_future wk_fs_symlink(wk_handle *handle, const char *target, const char *path);

/* Sets the permissions of `path`, as chmod does, and resolves to nil. */
WK_API wk_future wk_fs_set_permissions(wk_handle *handle, const char *path, uint32_t permissions);

/* These resolve to a path: a link's target; the absolute path, with no link in it; and that of a
 * new private directory, which is `prefix` and six random characters. With a `prefix` of NULL it is
 * in the system's place for temporary files. */
WK_API wk_future wk_fs_read_link(wk_handle *handle, const char *path);
WK_API wk_future wk_fs_real_path(wk_handle *handle, const char *path);
WK_API wk_future wk_fs_make_temporary_directory(wk_handle *handle, const char *prefix);

WK_END_DECLS

#endif
