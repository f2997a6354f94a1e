/* The console's events as signals. Windows calls the newest of a process's handlers first, on a new
 * thread, and goes on to the older ones for as long as each declines. */
#include "sys/windows/win32.h"

static SRWLOCK lock = SRWLOCK_INIT;
static struct sigaction actions[NSIG];

/* The thread that is handling an event, and whether its handler has raised the signal again. */
static volatile DWORD handling_thread;
static volatile bool is_declined;

static struct sigaction action_for(int number) {
    AcquireSRWLockShared(&lock);
    struct sigaction action = actions[number];
    ReleaseSRWLockShared(&lock);
    return action;
}

/* False if the signal is left to the host. */
static bool deliver(int number) {
    struct sigaction action = action_for(number);
    if (action.sa_flags & SA_SIGINFO) {
        action.sa_sigaction(number, NULL, NULL);
    } else if (action.sa_handler != SIG_DFL && action.sa_handler != SIG_IGN) {
        action.sa_handler(number);
    }
    return action.sa_handler != SIG_DFL;
}

static BOOL WINAPI on_event(DWORD event) {
    static SRWLOCK one_at_a_time = SRWLOCK_INIT;
    static const int numbers[] = {
        [CTRL_C_EVENT] = SIGINT, [CTRL_BREAK_EVENT] = SIGBREAK, [CTRL_CLOSE_EVENT] = SIGHUP};
    if (event > CTRL_CLOSE_EVENT) {
        return false;
    }
    AcquireSRWLockExclusive(&one_at_a_time);
    handling_thread = GetCurrentThreadId();
    is_declined = false;
    bool is_handled = deliver(numbers[event]) && !is_declined;
    handling_thread = 0;
    ReleaseSRWLockExclusive(&one_at_a_time);
    if (is_handled && event == CTRL_CLOSE_EVENT) {
        Sleep(INFINITE); /* Windows ends the process on return, or else after five seconds */
    }
    return is_handled;
}

int sigaction(int number, const struct sigaction *action, struct sigaction *previous) {
    if (number != SIGINT && number != SIGBREAK && number != SIGHUP) {
        return wk__win_refuse(number == SIGKILL || number == SIGSTOP ? EINVAL : ENOTSUP);
    }
    AcquireSRWLockExclusive(&lock);
    struct sigaction old = actions[number];
    actions[number] = action ? *action : old;
    ReleaseSRWLockExclusive(&lock);
    if (previous) {
        *previous = old;
    }
    if (action && action->sa_handler != SIG_DFL && old.sa_handler == SIG_DFL) {
        /* Set anew, to come before a handler that the host has added since. */
        SetConsoleCtrlHandler(on_event, false);
        return wk__win_check(SetConsoleCtrlHandler(on_event, true));
    }
    return 0;
}

#undef raise

int wk__posix_raise(int number) {
    if (handling_thread == GetCurrentThreadId()) {
        is_declined = true;
        return 0;
    }
    return number > 0 && number < NSIG && deliver(number) ? 0 : raise(number);
}
