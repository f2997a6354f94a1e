#include "sys/windows/win32.h"

#include <wakeful/signals.h>

uint64_t wk_thread_self(void) {
    return GetCurrentThreadId();
}

wk_status wk_thread_pause(uint64_t thread, void (*action)(void *data), void *data) {
    if (!action || thread > MAXDWORD || thread == wk_thread_self()) {
        return WK_E_INVALID;
    }
    HANDLE handle = OpenThread(THREAD_SUSPEND_RESUME | THREAD_GET_CONTEXT, false, (DWORD)thread);
    bool is_suspended = handle && SuspendThread(handle) != (DWORD)-1;
    /* Suspending only asks. The thread has stopped once its registers can be read. */
    bool has_stopped =
        is_suspended && GetThreadContext(handle, &(CONTEXT){.ContextFlags = CONTEXT_CONTROL});
    if (has_stopped) {
        action(data);
    }
    if (is_suspended) {
        ResumeThread(handle);
    }
    if (handle) {
        CloseHandle(handle);
    }
    return has_stopped ? WK_OK : WK_E_SRCH;
}
