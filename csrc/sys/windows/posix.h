/* The part of POSIX that the library uses, on Windows. The build includes this first in every
 * source, and answers each POSIX header that Windows lacks with sockets.h or an empty one.
 *
 * - An fd is a HANDLE or a SOCKET, of which Windows uses only 32 bits, and never an fd of the C
 *   runtime. No handle has the value 0, 1 or 2, so those stand for the standard streams.
 * - Paths are UTF-8. Failures set errno.
 * - Each name is a macro for one of our own, so nothing clashes with the C runtime or the host.
 * - Only what the library needs of each call is there. */
#ifndef WK_SYS_WINDOWS_POSIX_H
#define WK_SYS_WINDOWS_POSIX_H

/* The C runtime's own declarations have to come before the macros. */
#include <direct.h>
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <pthread.h>
#include <signal.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

/* Errors. The C runtime's numbers end well before these. */

#define EDQUOT 200
#define EHOSTDOWN 201
#define EMULTIHOP 202
#define ENOTBLK 203
#define EPFNOSUPPORT 204
#define EREMOTE 205
#define ESHUTDOWN 206
#define ESOCKTNOSUPPORT 207
#define ESTALE 208
#define ETOOMANYREFS 209
#define EUSERS 210

/* Any fd. One for a pipe or a console never blocks once it is a duplicate, or has had FIONBIO. */

#define close wk__posix_close
#define read wk__posix_read
#define write wk__posix_write
#define fcntl wk__posix_fcntl
#define isatty wk__posix_isatty

#define PIPE_BUF 65536

enum { F_DUPFD_CLOEXEC, F_GETFL, F_SETFL };

int close(int fd);
ssize_t read(int fd, void *bytes, size_t length);
ssize_t write(int fd, const void *bytes, size_t length);
int fcntl(int fd, int command, ...);
int isatty(int fd);

/* Files. */

#undef PATH_MAX
#undef stat
#undef fstat
#undef lseek
#undef ftruncate

#define PATH_MAX 4096
#define off_t int64_t
#define ino_t uint64_t
#define dev_t uint64_t
#define uid_t int

#define O_CLOEXEC 0
#define O_NOCTTY 0
#define O_NONBLOCK 0
#define O_DIRECTORY 0x1000000
#define O_NOFOLLOW 0x2000000

#define S_IFLNK 0xA000
#define S_IFSOCK 0xC000
#define S_ISSOCK(mode) (((mode)&S_IFMT) == S_IFSOCK)

/* No file claims to have holes, and lseek refuses these two. */
enum { SEEK_DATA = 3, SEEK_HOLE };
enum { AT_FDCWD = -100, AT_SYMLINK_NOFOLLOW = 1, AT_REMOVEDIR };
enum { LOCK_EX = 1, LOCK_NB = 2, LOCK_UN = 4 };

#define stat wk__posix_stat
#define open wk__posix_open
#define fstat wk__posix_fstat
#define lseek wk__posix_lseek
#define pread wk__posix_pread
#define pwrite wk__posix_pwrite
#define ftruncate wk__posix_ftruncate
#define fsync wk__posix_fsync
#define fdatasync wk__posix_fsync
#define fchmod wk__posix_fchmod
#define flock wk__posix_flock

/* A file has no owner that a number could name. */
#define fchown(fd, user, group) 0

struct stat {
    dev_t st_dev;
    ino_t st_ino;
    mode_t st_mode;
    uint64_t st_nlink;
    uid_t st_uid;
    uid_t st_gid;
    off_t st_size;
    off_t st_blocks;
    struct timespec st_atim;
    struct timespec st_mtim;
    struct timespec st_ctim;
};

int open(const char *path, int flags, ...);
int fstat(int fd, struct stat *facts);
off_t lseek(int fd, off_t offset, int whence);
ssize_t pread(int fd, void *bytes, size_t length, off_t offset);
ssize_t pwrite(int fd, const void *bytes, size_t length, off_t offset);
int ftruncate(int fd, off_t length);
int fsync(int fd);
int fchmod(int fd, mode_t permissions);

/* Never waits. */
int flock(int fd, int operation);

/* Paths. */

#define fstatat wk__posix_fstatat
#define lstat(path, facts) fstatat(AT_FDCWD, path, facts, AT_SYMLINK_NOFOLLOW)
#define access wk__posix_access
#define chmod wk__posix_chmod
#define mkdir wk__posix_mkdir
#define mkdtemp wk__posix_mkdtemp
#define rename wk__posix_rename
#define symlink wk__posix_symlink
#define readlink wk__posix_readlink
#define realpath wk__posix_realpath

int stat(const char *path, struct stat *facts);
int fstatat(int only_cwd, const char *path, struct stat *facts, int flags);
int access(const char *path, int mode);
int chmod(const char *path, mode_t permissions);
int mkdir(const char *path, mode_t permissions);
char *mkdtemp(char *pattern);
int rename(const char *from, const char *to);
int symlink(const char *target, const char *path);
ssize_t readlink(const char *path, char *target, size_t size);
char *realpath(const char *path, char resolved[PATH_MAX]);

/* Directories. */

#define openat wk__posix_openat
#define unlinkat wk__posix_unlinkat
#define unlink wk__posix_unlink
#define rmdir(path) unlinkat(AT_FDCWD, path, AT_REMOVEDIR)
#define opendir wk__posix_opendir
#define fdopendir wk__posix_fdopendir
#define readdir wk__posix_readdir
#define closedir wk__posix_closedir

typedef struct wk__posix_listing DIR;

enum { DT_UNKNOWN, DT_DIR };

struct dirent {
    unsigned char d_type; /* always DT_UNKNOWN */
    char d_name[3 * 255 + 1];
};

/* Opens only directories, and follows no link. */
int openat(int directory, const char *name, int flags);
int unlinkat(int directory, const char *name, int flags);
int unlink(const char *path);
DIR *opendir(const char *path);
DIR *fdopendir(int fd);
struct dirent *readdir(DIR *listing);
int closedir(DIR *listing);

/* Signals. The console sends SIGINT, SIGBREAK and SIGHUP, each on a new thread. The others have
 * numbers so that they have names, and sigaction fails for them. */

#undef NSIG
#define NSIG 32
#define SIGHUP 1
#define SIGQUIT 3
#define SIGTRAP 5
#define SIGBUS 7
#define SIGKILL 9
#define SIGUSR1 10
#define SIGUSR2 12
#define SIGPIPE 13
#define SIGALRM 14
#define SIGTTIN 16
#define SIGCHLD 17
#define SIGCONT 18
#define SIGSTOP 19
#define SIGTSTP 20
#define SIGURG 23
#define SIGXCPU 24
#define SIGXFSZ 25
#define SIGVTALRM 26
#define SIGPROF 27
#define SIGWINCH 28
#define SIGTTOU 29
#define SIGSYS 31

enum { SA_SIGINFO = 1, SA_RESTART = 2, SA_ONSTACK = 4, SA_NOCLDWAIT = 8 };

#define sigaction wk__posix_sigaction
#define raise wk__posix_raise
#define sigemptyset(set) (void)(*(set) = 0)

typedef int sigset_t;
typedef struct wk__posix_siginfo siginfo_t;

struct sigaction {
    union {
        void (*sa_handler)(int number);
        void (*sa_sigaction)(int number, siginfo_t *info, void *context);
    };
    sigset_t sa_mask;
    int sa_flags;
};

/* SIG_DFL stands for the console handlers that the host has set, the C runtime's among them. */
int sigaction(int number, const struct sigaction *action, struct sigaction *previous);
int raise(int number);

/* The rest. */

#define pthread_detach wk__posix_pthread_detach
int pthread_detach(pthread_t thread);

#undef pthread_atfork
#define pthread_atfork(prepare, parent, child) (void)(child)
#define timegm _mkgmtime
#define memmem wk__posix_memmem

void *memmem(const void *text, size_t length, const void *wanted, size_t wanted_length);

/* No program has more rights than its caller. */
#define getuid() 0
#define geteuid() 0
#define getgid() 0
#define getegid() 0

/* The C runtime's would answer in the ANSI code page. The result lasts until this thread's next. */
#define getenv wk__posix_getenv
char *getenv(const char *name);

/* Handles have no limit to speak of. */
#define getrlimit(resource, limit) (*(limit) = (struct rlimit){UINT32_MAX, UINT32_MAX}, 0)

struct rlimit {
    uint64_t rlim_cur;
    uint64_t rlim_max;
};

#endif
