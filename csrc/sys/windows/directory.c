/* Listing a directory, and opening and removing its entries through its handle, which libuv cannot.
 * A link or a junction is never followed. */
#include "sys/windows/win32.h"

#include <winternl.h>

enum { LISTING_BYTES = 16384 };

/* FILE_DISPOSITION_INFO_EX, of Windows 10 1809: the name goes at once, even of a read-only file. */
enum { DISPOSITION_EX = 21, DELETES = 1, AS_POSIX_DOES = 2, IGNORES_READ_ONLY = 16 };

#define NO_FOLLOWING (FILE_FLAG_BACKUP_SEMANTICS | FILE_FLAG_OPEN_REPARSE_POINT)

struct wk__posix_listing {
    int fd;
    const FILE_ID_BOTH_DIR_INFO *next; /* in `batch`, or NULL */
    struct dirent entry;
    _Alignas(FILE_ID_BOTH_DIR_INFO) char batch[LISTING_BYTES];
};

static HANDLE open_path(const wchar_t *path, ACCESS_MASK rights) {
    HANDLE handle =
        CreateFileW(path, rights, FILE_SHARE_VALID_FLAGS, NULL, OPEN_EXISTING, NO_FOLLOWING, NULL);
    return wk__win_check(handle != INVALID_HANDLE_VALUE) == 0 ? handle : NULL;
}

static HANDLE open_below(HANDLE directory, wchar_t *name, ACCESS_MASK rights) {
    UNICODE_STRING counted;
    RtlInitUnicodeString(&counted, name);
    OBJECT_ATTRIBUTES object = {
        .Length = sizeof object, .RootDirectory = directory, .ObjectName = &counted};
    HANDLE handle = NULL;
    NTSTATUS status = NtOpenFile(
        &handle, rights | SYNCHRONIZE, &object, &(IO_STATUS_BLOCK){0}, FILE_SHARE_VALID_FLAGS,
        FILE_OPEN_REPARSE_POINT | FILE_OPEN_FOR_BACKUP_INTENT | FILE_SYNCHRONOUS_IO_NONALERT);
    if (!NT_SUCCESS(status)) {
        wk__win_fail(RtlNtStatusToDosError(status));
        return NULL;
    }
    return handle;
}

/* The kernel knows no "..", so this goes by the path that the directory has now. */
static HANDLE open_parent(HANDLE directory, ACCESS_MASK rights) {
    DWORD size = GetFinalPathNameByHandleW(directory, NULL, 0, 0);
    wchar_t *path = size ? calloc(size + 1, sizeof *path) : NULL;
    wchar_t *last = path && GetFinalPathNameByHandleW(directory, path, size + 1, 0) <= size
                        ? wcsrchr(path, L'\\')
                        : NULL;
    HANDLE parent = NULL;
    if (last) {
        last[1] = L'\0';
        parent = open_path(path, rights);
    } else {
        errno = size && !path ? ENOMEM : EBUSY;
    }
    free(path);
    return parent;
}

/* Stores whether it is a directory, and not a link to one. NULL on failure. */
static HANDLE open_entry(int directory, const char *name, ACCESS_MASK rights, bool *is_directory) {
    wchar_t *wide = wk__win_widen(name);
    rights |= FILE_READ_ATTRIBUTES;
    HANDLE handle = !wide                     ? NULL
                    : directory == AT_FDCWD   ? open_path(wide, rights)
                    : strcmp(name, "..") == 0 ? open_parent(wk__win_handle(directory), rights)
                                              : open_below(wk__win_handle(directory), wide, rights);
    free(wide);
    FILE_ATTRIBUTE_TAG_INFO facts;
    if (handle && wk__win_check(GetFileInformationByHandleEx(handle, FileAttributeTagInfo, &facts,
                                                             sizeof facts)) != 0) {
        CloseHandle(handle);
        return NULL;
    }
    *is_directory = handle && facts.FileAttributes & FILE_ATTRIBUTE_DIRECTORY &&
                    !(facts.FileAttributes & FILE_ATTRIBUTE_REPARSE_POINT &&
                      IsReparseTagNameSurrogate(facts.ReparseTag));
    return handle;
}

int openat(int directory, const char *name, int flags) {
    (void)flags;
    bool is_directory = false;
    HANDLE handle = open_entry(directory, name, FILE_LIST_DIRECTORY | FILE_TRAVERSE, &is_directory);
    if (handle && !is_directory) {
        CloseHandle(handle);
        return wk__win_refuse(ENOTDIR);
    }
    return handle ? HandleToLong(handle) : -1;
}

static int delete_plainly(HANDLE handle) {
    FILE_DISPOSITION_INFO plain = {true};
    return wk__win_check(
        SetFileInformationByHandle(handle, FileDispositionInfo, &plain, sizeof plain));
}

static int mark_deleted(HANDLE handle) {
    ULONG flags = DELETES | AS_POSIX_DOES | IGNORES_READ_ONLY;
    if (SetFileInformationByHandle(handle, (FILE_INFO_BY_HANDLE_CLASS)DISPOSITION_EX, &flags,
                                   sizeof flags)) {
        return 0;
    }
    /* Other file systems than NTFS have only the older call. */
    return GetLastError() == ERROR_DIR_NOT_EMPTY ? wk__win_refuse(ENOTEMPTY)
                                                 : delete_plainly(handle);
}

/* The older call refuses a read-only file, and a handle from before the change. */
static bool make_writable(int directory, const char *name) {
    bool is_directory = false;
    HANDLE handle = open_entry(directory, name, FILE_WRITE_ATTRIBUTES, &is_directory);
    struct stat facts;
    bool is_changed = handle && fstat(HandleToLong(handle), &facts) == 0 &&
                      !(facts.st_mode & S_IWUSR) && fchmod(HandleToLong(handle), S_IWUSR) == 0;
    if (handle) {
        CloseHandle(handle);
    }
    errno = EACCES;
    return is_changed;
}

static int remove_entry(int directory, const char *name, bool wants_directory) {
    bool is_directory = false;
    HANDLE handle = open_entry(directory, name, DELETE, &is_directory);
    if (!handle) {
        return -1;
    }
    int result = is_directory == wants_directory ? mark_deleted(handle)
                                                 : wk__win_refuse(is_directory ? EISDIR : ENOTDIR);
    CloseHandle(handle);
    return result;
}

int unlinkat(int directory, const char *name, int flags) {
    int result = remove_entry(directory, name, flags == AT_REMOVEDIR);
    bool tries_again = result != 0 && errno == EACCES && make_writable(directory, name);
    return tries_again ? remove_entry(directory, name, flags == AT_REMOVEDIR) : result;
}

int unlink(const char *path) {
    return unlinkat(AT_FDCWD, path, 0);
}

DIR *fdopendir(int fd) {
    DIR *listing = malloc(sizeof *listing);
    if (listing) {
        listing->fd = fd;
        listing->next = NULL;
        listing->entry.d_type = DT_UNKNOWN;
    }
    return listing;
}

DIR *opendir(const char *path) {
    int fd = open(path, O_RDONLY | O_DIRECTORY);
    DIR *listing = fd < 0 ? NULL : fdopendir(fd);
    if (fd >= 0 && !listing) {
        close(fd);
    }
    return listing;
}

struct dirent *readdir(DIR *listing) {
    if (!listing->next &&
        !GetFileInformationByHandleEx(wk__win_handle(listing->fd), FileIdBothDirectoryInfo,
                                      listing->batch, sizeof listing->batch)) {
        DWORD error = GetLastError();
        if (error != ERROR_NO_MORE_FILES && error != ERROR_FILE_NOT_FOUND) {
            wk__win_fail(error);
        }
        return NULL;
    }
    const FILE_ID_BOTH_DIR_INFO *found = listing->next ? listing->next : (void *)listing->batch;
    listing->next = found->NextEntryOffset
                        ? (const void *)((const char *)found + found->NextEntryOffset)
                        : NULL;
    struct dirent *entry = &listing->entry;
    int count = (int)(found->FileNameLength / sizeof(wchar_t));
    return wk__win_narrow(found->FileName, count, entry->d_name, sizeof entry->d_name) < 0 ? NULL
                                                                                           : entry;
}

int closedir(DIR *listing) {
    int fd = listing->fd;
    free(listing);
    return close(fd);
}
