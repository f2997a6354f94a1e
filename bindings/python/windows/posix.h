/* The part of POSIX that the extensions use, on Windows. The build includes this first in every
 * source, and answers the headers of sockets with sockets.h.
 *
 * MinGW's C runtime need not be Python's, so neither errno nor an fd of the C runtime ever passes
 * between the two. What is about to be raised holds the number that Python's errno module has. */
#ifndef WKPY_WINDOWS_POSIX_H
#define WKPY_WINDOWS_POSIX_H

#define PY_SSIZE_T_CLEAN
#include <Python.h>

/* The declarations have to come before the macros. */
#include <pthread.h>
#include <signal.h>
#include <time.h>
#include <wakeful/base.h>

/* Errors. */

int32_t wkpy_status_to_errno(wk_status status);
wk_status wkpy_status_from_errno(int32_t number);
PyObject *wkpy_raise_errno(PyObject *type, PyObject *filename);

#define wk_status_to_errno wkpy_status_to_errno
#define wk_status_from_errno wkpy_status_from_errno
#define PyErr_SetFromErrno(type) wkpy_raise_errno(type, NULL)
#define PyErr_SetFromErrnoWithFilenameObject wkpy_raise_errno

/* Threads. Windows runs a key's destructor under a lock that every thread needs to start or end, so
 * one that waited for the GIL could deadlock. No key takes a value, and so a pool thread has a new
 * Python state for each call. */

#define pthread_key_create(key, destructor) ((void)(key), (void)(destructor), 0)
#define pthread_setspecific(key, value) ENOTSUP

#undef pthread_atfork
#define pthread_atfork(prepare, parent, child) ((void)(child), 0)

/* Signals. No thread has a mask, and none is interrupted: a wait for a lock gives up early instead,
 * so that its caller looks for Ctrl-C. */

#undef pthread_sigmask
#define sigset_t int
#define pthread_sigmask(how, mask, previous) ((void)(mask), (void)(previous))

#define WKPY_LONGEST_WAIT_MICROSECONDS 50000
#define PyThread_acquire_lock_timed(lock, microseconds, is_interruptible)                          \
    PyThread_acquire_lock_timed(lock, Py_MIN(microseconds, WKPY_LONGEST_WAIT_MICROSECONDS), 0)

/* Text. */

#define memmem wkpy_memmem

void *memmem(const void *text, size_t length, const void *wanted, size_t wanted_length);

/* Clocks. */

int wkpy_clock_gettime(clockid_t clock, struct timespec *now);

#define CLOCK_MONOTONIC_COARSE (-1)
#define clock_gettime wkpy_clock_gettime

/* A thread's CPU time moves in steps of 15.6 ms, and most of Lua's collections take far less. */
#define WKPL_COLLECTOR_CLOCK CLOCK_MONOTONIC

#endif
