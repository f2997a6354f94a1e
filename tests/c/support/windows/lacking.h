/* The POSIX that tests use and the library does not. On Windows it adds to the library's own
 * sys/windows/posix.h.
 *
 * What Windows lacks only compiles, and fails the test that reaches it: see NOT_ON_WINDOWS. */
#ifndef TEST_LACKING_H
#define TEST_LACKING_H

#include "sys/fd.h"

#define pipe(ends) wk__fd_pipe(ends, true)
#define socketpair(family, type, protocol, ends) wk__fd_socket_pair(ends, true)
#define dup(fd) fcntl(fd, F_DUPFD_CLOEXEC, 0)
#define fileno(file) (int)WK_FD_OF(_fileno(file))
#define mkstemp(path) open(_mktemp(path), O_RDWR | O_CREAT | O_EXCL, 0600)
#define setenv(name, value, replaces) _putenv_s(name, value)
#define S_ISLNK(mode) (((mode)&S_IFMT) == S_IFLNK)

/* Tests use these as any two signals that can be watched. */
#undef SIGUSR1
#undef SIGUSR2
#define SIGUSR1 SIGBREAK
#define SIGUSR2 SIGHUP
#define signal set_handler

typedef uint64_t rlim_t;

__p_sig_fn_t set_handler(int number, __p_sig_fn_t handler);
int block_nothing(const sigset_t *set, sigset_t *previous);
long nrand48(unsigned short seed[3]);
int link(const char *existing, const char *path);

int lacking(const char *name, ...);

#define fork() lacking("fork")
#define waitpid(...) lacking("waitpid", __VA_ARGS__)
#define dup2(...) lacking("dup2", __VA_ARGS__)
#define alarm(...) lacking("alarm", __VA_ARGS__)
#define mkfifo(...) lacking("mkfifo", __VA_ARGS__)
#define setrlimit(...) lacking("setrlimit", __VA_ARGS__)
#define utimensat(...) lacking("utimensat", __VA_ARGS__)
#define mkdirat(...) lacking("mkdirat", __VA_ARGS__)
#define symlinkat(...) lacking("symlinkat", __VA_ARGS__)
#define uname(...) lacking("uname", __VA_ARGS__)
#define kill(...) lacking("kill", __VA_ARGS__)
#define posix_openpt(...) lacking("posix_openpt", __VA_ARGS__)
#define grantpt(...) lacking("grantpt", __VA_ARGS__)
#define unlockpt(...) lacking("unlockpt", __VA_ARGS__)
#define ptsname(fd) (lacking("ptsname", fd), "")
#define sigaddset(...) lacking("sigaddset", __VA_ARGS__)
#define sigismember(...) lacking("sigismember", __VA_ARGS__)
#define sigpending(...) lacking("sigpending", __VA_ARGS__)
#define sigwait(...) lacking("sigwait", __VA_ARGS__)
#undef pthread_sigmask
#define pthread_sigmask(how, set, previous) block_nothing(set, previous)

#define WIFEXITED(report) (report)
#define WIFSIGNALED(report) (report)
#define WEXITSTATUS(report) (report)
#define WTERMSIG(report) (report)

enum { RLIMIT_NOFILE, RLIMIT_FSIZE, RLIMIT_CORE, WNOHANG };
enum { F_GETFD = 100, FD_CLOEXEC };

struct utsname {
    char release[1];
};

#endif
