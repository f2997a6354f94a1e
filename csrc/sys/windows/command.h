/* A command in the forms that CreateProcess takes. The caller frees each result, which is NULL with
 * errno set on failure. */
#ifndef WK_SYS_WINDOWS_COMMAND_H
#define WK_SYS_WINDOWS_COMMAND_H

#include <wakeful/process.h>

/* The full path of the program. A bare name is looked up in PATH alone, and ".exe" may be left out.
 * A batch file fails with ENOTSUP: cmd.exe would run it, and no quoting keeps that from taking
 * arguments for commands. */
wchar_t *wk__command_program(const wk_command *command);

/* The arguments as one line, from which the C runtime and CommandLineToArgvW get the same back. */
wchar_t *wk__command_line(const wk_command *command);

/* The child's variables, sorted, each ended by a zero, and then one more zero. */
wchar_t *wk__command_environment(const wk_command *command);

#endif
