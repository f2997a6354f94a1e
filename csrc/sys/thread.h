/* Threads of the library's own. */
#ifndef WK_SYS_THREAD_H
#define WK_SYS_THREAD_H

#include <pthread.h>
#include <wakeful/base.h>

/* The new thread takes none of the host's signals. */
wk_status wk__thread_start(pthread_t *thread, void *(*body)(void *data), void *data);

#endif
