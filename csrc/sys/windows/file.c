/* Calls on an open file.
 *
 * A read or a write at an offset moves the file's position, and has to put it back. So whatever
 * uses the position holds one of `position_locks`. */
#include "sys/windows/win32.h"

enum { LOCK_COUNT = 64, LONGEST_TRANSFER = 1 << 30, STAT_BLOCK = 512 };

#define AT_POSITION INT64_C(-1)

/* Windows counts in 100 ns from 1601. */
#define TICKS_PER_SECOND INT64_C(10000000)
#define TICKS_TO_1970 INT64_C(116444736000000000)

static SRWLOCK position_locks[LOCK_COUNT];

static SRWLOCK *lock_of(int fd) {
    return &position_locks[(unsigned)fd / 4 % LOCK_COUNT];
}

static ssize_t transfer(HANDLE handle, bool writes, void *bytes, size_t length, OVERLAPPED *at) {
    DWORD wanted = length < LONGEST_TRANSFER ? (DWORD)length : LONGEST_TRANSFER;
    DWORD count = 0;
    if (writes ? WriteFile(handle, bytes, wanted, &count, at)
               : ReadFile(handle, bytes, wanted, &count, at)) {
        return count;
    }
    DWORD error = GetLastError();
    if (!writes && (error == ERROR_HANDLE_EOF || error == ERROR_BROKEN_PIPE)) {
        return 0;
    }
    return error == ERROR_ACCESS_DENIED ? wk__win_refuse(EBADF) : wk__win_fail(error);
}

static ssize_t transfer_at(int fd, bool writes, void *bytes, size_t length, off_t offset) {
    HANDLE handle = wk__win_handle(fd);
    if (GetFileType(handle) != FILE_TYPE_DISK) {
        return offset == AT_POSITION ? transfer(handle, writes, bytes, length, NULL)
                                     : wk__win_refuse(ESPIPE);
    }
    OVERLAPPED at = {.Offset = (DWORD)offset, .OffsetHigh = (DWORD)(offset >> 32)};
    LARGE_INTEGER position;
    AcquireSRWLockExclusive(lock_of(fd));
    bool is_saved = offset != AT_POSITION &&
                    SetFilePointerEx(handle, (LARGE_INTEGER){0}, &position, FILE_CURRENT);
    ssize_t count = transfer(handle, writes, bytes, length, offset == AT_POSITION ? NULL : &at);
    if (is_saved) {
        SetFilePointerEx(handle, position, NULL, FILE_BEGIN);
    }
    ReleaseSRWLockExclusive(lock_of(fd));
    return count;
}

ssize_t wk__win_read(int fd, void *bytes, size_t length) {
    return transfer_at(fd, false, bytes, length, AT_POSITION);
}

ssize_t wk__win_write(int fd, const void *bytes, size_t length) {
    return transfer_at(fd, true, (void *)bytes, length, AT_POSITION);
}

ssize_t pread(int fd, void *bytes, size_t length, off_t offset) {
    return transfer_at(fd, false, bytes, length, offset);
}

ssize_t pwrite(int fd, const void *bytes, size_t length, off_t offset) {
    return transfer_at(fd, true, (void *)bytes, length, offset);
}

off_t lseek(int fd, off_t offset, int whence) {
    _Static_assert(SEEK_SET == FILE_BEGIN && SEEK_CUR == FILE_CURRENT && SEEK_END == FILE_END,
                   "whence is passed on as it is");
    HANDLE handle = wk__win_handle(fd);
    if (whence > SEEK_END || GetFileType(handle) == FILE_TYPE_PIPE) {
        return wk__win_refuse(whence > SEEK_END ? EINVAL : ESPIPE);
    }
    LARGE_INTEGER position;
    AcquireSRWLockExclusive(lock_of(fd));
    int result = wk__win_check(
        SetFilePointerEx(handle, (LARGE_INTEGER){.QuadPart = offset}, &position, (DWORD)whence));
    ReleaseSRWLockExclusive(lock_of(fd));
    return result == 0 ? position.QuadPart : -1;
}

static int set_length(HANDLE handle, off_t length) {
    FILE_END_OF_FILE_INFO end = {.EndOfFile.QuadPart = length};
    return wk__win_check(SetFileInformationByHandle(handle, FileEndOfFileInfo, &end, sizeof end));
}

/* A handle that appends has no right to do anything else. */
int ftruncate(int fd, off_t length) {
    int result = set_length(wk__win_handle(fd), length);
    if (result == 0 || errno != EACCES || fcntl(fd, F_GETFL) == O_RDONLY) {
        return result;
    }
    HANDLE writer = ReOpenFile(wk__win_handle(fd), GENERIC_WRITE, FILE_SHARE_VALID_FLAGS, 0);
    if (writer == INVALID_HANDLE_VALUE) {
        return wk__win_check(false);
    }
    result = set_length(writer, length);
    CloseHandle(writer);
    return result;
}

/* Windows refuses a handle that cannot write, which has nothing of its own to flush. */
int fsync(int fd) {
    return fcntl(fd, F_GETFL) == O_RDONLY ? 0 : wk__win_check(FlushFileBuffers(wk__win_handle(fd)));
}

int fchmod(int fd, mode_t permissions) {
    HANDLE handle = wk__win_handle(fd);
    BY_HANDLE_FILE_INFORMATION file;
    if (!GetFileInformationByHandle(handle, &file)) {
        return wk__win_check(false);
    }
    DWORD others =
        file.dwFileAttributes & ~(DWORD)(FILE_ATTRIBUTE_READONLY | FILE_ATTRIBUTE_NORMAL);
    DWORD wanted = permissions & S_IWUSR ? others : others | FILE_ATTRIBUTE_READONLY;
    FILE_BASIC_INFO change = {.FileAttributes = wanted ? wanted : FILE_ATTRIBUTE_NORMAL};
    return wk__win_check(SetFileInformationByHandle(handle, FileBasicInfo, &change, sizeof change));
}

/* Windows' locks keep readers out too, so this one is on a byte that no file has. */
int flock(int fd, int operation) {
    OVERLAPPED at = {.OffsetHigh = INT32_MAX};
    HANDLE handle = wk__win_handle(fd);
    if (operation & LOCK_UN) {
        return wk__win_check(UnlockFileEx(handle, 0, 1, 0, &at));
    }
    if (LockFileEx(handle, LOCKFILE_EXCLUSIVE_LOCK | LOCKFILE_FAIL_IMMEDIATELY, 0, 1, 0, &at)) {
        return 0;
    }
    return GetLastError() == ERROR_LOCK_VIOLATION ? wk__win_refuse(EWOULDBLOCK)
                                                  : wk__win_check(false);
}

static struct timespec since_1970(LARGE_INTEGER time) {
    int64_t ticks = time.QuadPart - TICKS_TO_1970;
    return (struct timespec){ticks / TICKS_PER_SECOND, (long)(ticks % TICKS_PER_SECOND * 100)};
}

/* It agrees with libuv's description of a path. */
static int describe_file(HANDLE handle, struct stat *facts) {
    BY_HANDLE_FILE_INFORMATION file;
    FILE_BASIC_INFO times;
    if (!GetFileInformationByHandle(handle, &file) ||
        !GetFileInformationByHandleEx(handle, FileBasicInfo, &times, sizeof times)) {
        return wk__win_check(false);
    }
    bool is_directory = file.dwFileAttributes & FILE_ATTRIBUTE_DIRECTORY;
    off_t size = is_directory ? 0 : (off_t)file.nFileSizeHigh << 32 | file.nFileSizeLow;
    *facts = (struct stat){
        .st_dev = file.dwVolumeSerialNumber,
        .st_ino = (ino_t)file.nFileIndexHigh << 32 | file.nFileIndexLow,
        .st_mode = (mode_t)((is_directory ? S_IFDIR : S_IFREG) |
                            (file.dwFileAttributes & FILE_ATTRIBUTE_READONLY ? 0444 : 0666)),
        .st_nlink = file.nNumberOfLinks,
        .st_size = size,
        .st_blocks = size / STAT_BLOCK + 1,
        .st_atim = since_1970(times.LastAccessTime),
        .st_mtim = since_1970(times.LastWriteTime),
        .st_ctim = since_1970(times.ChangeTime),
    };
    return 0;
}

int fstat(int fd, struct stat *facts) {
    wk__win_kind kind = wk__win_kind_of(fd);
    if (kind == WK__WIN_FILE) {
        return describe_file(wk__win_handle(fd), facts);
    }
    *facts = (struct stat){.st_mode = kind == WK__WIN_SOCKET ? S_IFSOCK
                                      : kind == WK__WIN_PIPE ? S_IFIFO
                                                             : S_IFCHR};
    return kind == WK__WIN_INVALID ? wk__win_refuse(EBADF) : 0;
}
