/* Opening fds that are closed on exec, and above 2. Each call gives -1 and sets errno if it fails.
 */
#ifndef WK_SYS_FD_H
#define WK_SYS_FD_H

#include <stdbool.h>

/* These give a non-blocking socket. */
int wk__fd_socket(int family, int type);
int wk__fd_accept(int listener);

/* These give 0. The pair is of Unix stream sockets. */
int wk__fd_pipe(int ends[2], bool blocks);
int wk__fd_socket_pair(int ends[2], bool blocks);

#endif
