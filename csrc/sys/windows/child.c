/* Children. Not libuv's, which belong to a loop, end with their parent and inherit every handle.
 *
 * A process id is not reused while a handle to the process is open. So each child has a record with
 * such a handle, until it is reaped or abandoned. A group is a job object. Windows has no signals
 * to send: those that end a process by default terminate it, and are reported as its outcome. */
#include "sys/child.h"

#include "sys/fd.h"
#include "sys/status.h"
#include "sys/windows/command.h"
#include "sys/windows/win32.h"

/* The exit code of a child that a signal ends is this plus its number, as in a shell. */
enum { SIGNALLED = 128 };

typedef struct record {
    struct record *next;
    pid_t pid;
    HANDLE process;
    HANDLE group; /* or NULL */
    int signal;   /* the first that was sent, or 0 */
} record;

static SRWLOCK lock = SRWLOCK_INIT; /* of the list; its callers keep each record to themselves */
static record *children;

static record *find(pid_t pid, bool takes) {
    AcquireSRWLockExclusive(&lock);
    record **place = &children;
    while (*place && (*place)->pid != pid) {
        place = &(*place)->next;
    }
    record *found = *place;
    if (found && takes) {
        *place = found->next;
    }
    ReleaseSRWLockExclusive(&lock);
    return found;
}

static void add(record *child) {
    AcquireSRWLockExclusive(&lock);
    child->next = children;
    children = child;
    ReleaseSRWLockExclusive(&lock);
}

static void close_if_open(HANDLE handle) {
    if (handle) {
        CloseHandle(handle);
    }
}

static void free_record(record *child) {
    if (child) {
        close_if_open(child->process);
        close_if_open(child->group);
        free(child);
    }
}

static wk_status open_fd(const record *child, int *fd) {
    *fd = fcntl(HandleToLong(child->process), F_DUPFD_CLOEXEC, 0);
    return *fd >= 0 ? WK_OK : wk__errno_status();
}

static int copy_for_child(int fd, HANDLE *copy) {
    /* Programs read and write their standard streams in a way that fails on our sockets. */
    if (fd > STDERR_FILENO && wk__win_kind_of(fd) == WK__WIN_SOCKET) {
        return wk__win_refuse(ENOTSUP);
    }
    *copy = wk__win_duplicate(wk__win_handle(fd), true);
    return *copy ? 0 : -1;
}

static int open_null_for_child(HANDLE *handle) {
    int fd = open("NUL", O_RDWR);
    if (fd < 0) {
        return -1;
    }
    int result = copy_for_child(fd, handle);
    close(fd);
    return result;
}

static int open_streams(const wk_command *command, const int pipes[], HANDLE streams[]) {
    int result = 0;
    for (int fd = 0; fd < WK__STDIO_COUNT && result == 0; fd++) {
        uint32_t where = command->stdio[fd];
        int source = where == WK_STDIO_PIPE     ? pipes[fd]
                     : where == WK_STDIO_STDOUT ? HandleToLong(streams[STDOUT_FILENO])
                                                : fd;
        /* A program with windows has no standard streams to pass on. */
        bool is_null = where == WK_STDIO_NULL || wk__win_kind_of(source) == WK__WIN_INVALID;
        result = is_null ? open_null_for_child(&streams[fd]) : copy_for_child(source, &streams[fd]);
    }
    return result;
}

/* The child inherits its three streams, and no other handle of the host's. */
static LPPROC_THREAD_ATTRIBUTE_LIST list_inherited(HANDLE streams[WK__STDIO_COUNT]) {
    SIZE_T size = 0;
    InitializeProcThreadAttributeList(NULL, 1, 0, &size);
    LPPROC_THREAD_ATTRIBUTE_LIST list = malloc(size);
    if (list && wk__win_check(InitializeProcThreadAttributeList(list, 1, 0, &size) &&
                              UpdateProcThreadAttribute(list, 0, PROC_THREAD_ATTRIBUTE_HANDLE_LIST,
                                                        streams, WK__STDIO_COUNT * sizeof *streams,
                                                        NULL, NULL)) != 0) {
        free(list);
        return NULL;
    }
    return list;
}

/* The child is suspended, so that it joins its group before it can start others. */
static int create(const wk_command *command, HANDLE streams[], PROCESS_INFORMATION *created) {
    STARTUPINFOEXW startup = {.StartupInfo = {.cb = sizeof startup,
                                              .dwFlags = STARTF_USESTDHANDLES,
                                              .hStdInput = streams[STDIN_FILENO],
                                              .hStdOutput = streams[STDOUT_FILENO],
                                              .hStdError = streams[STDERR_FILENO]}};
    /* A host without a console would see one open for each child. */
    DWORD flags = CREATE_SUSPENDED | CREATE_UNICODE_ENVIRONMENT | EXTENDED_STARTUPINFO_PRESENT |
                  (command->flags & WK_PROCESS_GROUP ? CREATE_NEW_PROCESS_GROUP : 0) |
                  (GetConsoleCP() == 0 ? CREATE_NO_WINDOW : 0);
    wchar_t *program = NULL;
    wchar_t *line = NULL;
    wchar_t *variables = NULL;
    wchar_t *directory = NULL;
    int result = -1;
    if ((program = wk__command_program(command)) && (line = wk__command_line(command)) &&
        (variables = wk__command_environment(command)) &&
        (!command->directory || (access(command->directory, F_OK) == 0 &&
                                 (directory = wk__win_widen(command->directory)))) &&
        (startup.lpAttributeList = list_inherited(streams))) {
        result = wk__win_check(CreateProcessW(program, line, NULL, NULL, true, flags, variables,
                                              directory, &startup.StartupInfo, created));
        DeleteProcThreadAttributeList(startup.lpAttributeList);
    }
    free(startup.lpAttributeList);
    free(directory);
    free(variables);
    free(line);
    free(program);
    return result;
}

static int launch(const wk_command *command, HANDLE streams[], record *child) {
    PROCESS_INFORMATION created;
    if (create(command, streams, &created) != 0) {
        return -1;
    }
    child->process = created.hProcess;
    child->pid = created.dwProcessId;
    int result = 0;
    if (command->flags & WK_PROCESS_GROUP) {
        child->group = CreateJobObjectW(NULL, NULL);
        result =
            wk__win_check(child->group && AssignProcessToJobObject(child->group, child->process));
    }
    if (result == 0) {
        ResumeThread(created.hThread);
    } else {
        TerminateProcess(child->process, 1);
    }
    CloseHandle(created.hThread);
    return result;
}

/* Variables are merged here, since their names have no case. */
wk_status wk__child_start(const wk_command *command, const int pipes[WK__STDIO_COUNT],
                          const char **environment, wk__child *child) {
    (void)environment;
    *child = (wk__child){.fd = -1};
    HANDLE streams[WK__STDIO_COUNT] = {0};
    record *started = calloc(1, sizeof *started);
    bool has_started = started && open_streams(command, pipes, streams) == 0 &&
                       launch(command, streams, started) == 0;
    wk_status status = has_started ? WK_OK : wk__errno_status();
    for (int fd = 0; fd < WK__STDIO_COUNT; fd++) {
        close_if_open(streams[fd]);
    }
    if (!has_started) {
        free_record(started);
        return status;
    }
    add(started);
    child->pid = started->pid;
    return open_fd(started, &child->fd);
}

wk_status wk__child_open_fd(pid_t pid, int *fd) {
    record *child = calloc(1, sizeof *child);
    if (!child) {
        return WK_E_NO_MEMORY;
    }
    child->pid = pid;
    child->process = OpenProcess(
        SYNCHRONIZE | PROCESS_QUERY_LIMITED_INFORMATION | PROCESS_TERMINATE, false, (DWORD)pid);
    wk_status status = child->process ? open_fd(child, fd) : WK_E_SRCH;
    if (status == WK_OK) {
        add(child);
    } else {
        free_record(child);
    }
    return status;
}

static bool has_ended(const record *child) {
    return WaitForSingleObject(child->process, 0) != WAIT_TIMEOUT;
}

bool wk__child_has_ended(wk__child child) {
    const record *found = find(child.pid, false);
    return !found || has_ended(found);
}

wk_status wk__child_reap(wk__child child, int *outcome) {
    if (!wk__child_has_ended(child)) {
        return WK_E_AGAIN;
    }
    record *ended = find(child.pid, true);
    DWORD code = 0;
    bool is_known = ended && GetExitCodeProcess(ended->process, &code);
    *outcome = code == (DWORD)STATUS_CONTROL_C_EXIT ? -SIGINT : (int)code;
    if (is_known && ended->signal && code == (DWORD)(SIGNALLED + ended->signal)) {
        *outcome = -ended->signal;
    }
    free_record(ended);
    return is_known ? WK_OK : WK_E_CHILD;
}

wk_status wk__child_kill(wk__child child, bool leads_group, int number) {
    record *found = find(child.pid, false);
    if (number < 0 || number >= NSIG) {
        return WK_E_INVALID;
    }
    if (!found || number == 0) {
        return WK_OK;
    }
    if (number != SIGKILL && number != SIGTERM && number != SIGINT && number != SIGQUIT) {
        return WK_E_UNSUPPORTED;
    }
    found->signal = found->signal ? found->signal : number;
    UINT code = (UINT)(SIGNALLED + found->signal);
    /* Windows denies access to a process that is ending already. */
    bool is_done = leads_group ? TerminateJobObject(found->group, code)
                               : TerminateProcess(found->process, code) ||
                                     GetLastError() == ERROR_ACCESS_DENIED;
    return wk__win_check(is_done) == 0 ? WK_OK : wk__errno_status();
}

bool wk__group_has_live_member(pid_t group) {
    const record *leader = find(group, false);
    JOBOBJECT_BASIC_ACCOUNTING_INFORMATION members;
    return leader && (!QueryInformationJobObject(leader->group, JobObjectBasicAccountingInformation,
                                                 &members, sizeof members, NULL) ||
                      members.ActiveProcesses > 0);
}

void wk__child_abandon(pid_t pid) {
    free_record(find(pid, true));
}
