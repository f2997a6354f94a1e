#include "sys/windows/command.h"

#include "sys/path.h"
#include "sys/windows/win32.h"

#include <ctype.h>
#include <wchar.h>

/* In UTF-16, with the final zero: of a command line, a path and a variable. */
enum { LONGEST_TEXT = 32767 };

static bool has_suffix(const wchar_t *path, const wchar_t *suffix) {
    const wchar_t *dot = wcsrchr(path, L'.');
    return dot && _wcsicmp(dot, suffix) == 0;
}

/* With `directories` empty, `name` is a path. */
static bool find_file(const wchar_t *directories, const char *name, wchar_t *found) {
    wchar_t *wide = wk__win_widen(name);
    if (!wide) {
        return false;
    }
    DWORD length = *directories ? SearchPathW(directories, wide, NULL, LONGEST_TEXT, found, NULL)
                                : GetFullPathNameW(wide, LONGEST_TEXT, found, NULL);
    free(wide);
    DWORD attributes =
        length > 0 && length < LONGEST_TEXT ? GetFileAttributesW(found) : INVALID_FILE_ATTRIBUTES;
    errno = attributes == INVALID_FILE_ATTRIBUTES ? ENOENT : EACCES;
    return !(attributes & FILE_ATTRIBUTE_DIRECTORY);
}

static bool find_program(const wk_command *command, wchar_t *directories, wchar_t *found) {
    const char *name = command->arguments[0];
    bool is_path = name[strcspn(name, "/\\:")] != '\0';
    if (!*name || (!is_path && !GetEnvironmentVariableW(L"PATH", directories, LONGEST_TEXT))) {
        errno = ENOENT;
        return false;
    }
    /* As on POSIX, a relative path starts from the child's directory. */
    const char *base = is_path && wk__path_root_length(name) == 0 ? command->directory : NULL;
    char path[PATH_MAX];
    int length = snprintf(path, sizeof path, "%s%s%s.exe", base ? base : "", base ? "/" : "", name);
    if (length >= (int)sizeof path) {
        errno = ENAMETOOLONG;
        return false;
    }
    if (find_file(directories, path, found)) {
        return true;
    }
    path[length - (int)strlen(".exe")] = '\0';
    return find_file(directories, path, found);
}

wchar_t *wk__command_program(const wk_command *command) {
    wchar_t *found = calloc(2 * LONGEST_TEXT, sizeof *found);
    if (found && find_program(command, found + LONGEST_TEXT, found)) {
        if (has_suffix(found, L".exe") || has_suffix(found, L".com")) {
            return found;
        }
        errno = has_suffix(found, L".bat") || has_suffix(found, L".cmd") ? ENOTSUP : ENOEXEC;
    }
    free(found);
    return NULL;
}

/* Besides spaces and quotes, some C runtimes give a meaning to wildcards and the like. */
static bool needs_quotes(const char *argument) {
    for (const unsigned char *each = (const unsigned char *)argument; *each; each++) {
        if (*each < 0x80 && !isalnum(*each) && !strchr("+,-./:=\\_", *each)) {
            return true;
        }
    }
    return !*argument;
}

/* Backslashes are plain text, except before a quote: there each needs another. */
static char *append_argument(char *end, const char *argument) {
    if (!needs_quotes(argument)) {
        return end + sprintf(end, "%s", argument);
    }
    *end++ = '"';
    for (size_t backslashes = 0;; argument++) {
        size_t added = *argument == '"' ? backslashes + 1 : *argument ? 0 : backslashes;
        end = (char *)memset(end, '\\', added) + added;
        if (!*argument) {
            *end++ = '"';
            return end;
        }
        backslashes = *argument == '\\' ? backslashes + 1 : 0;
        *end++ = *argument;
    }
}

wchar_t *wk__command_line(const wk_command *command) {
    size_t size = 1;
    for (const char *const *argument = command->arguments; *argument; argument++) {
        size += 2 * strlen(*argument) + strlen("\"\" ");
    }
    char *line = malloc(size);
    if (!line) {
        return NULL;
    }
    char *end = line;
    for (const char *const *argument = command->arguments; *argument; argument++) {
        end = append_argument(end, *argument);
        *end++ = argument[1] ? ' ' : '\0';
    }
    wchar_t *wide = wk__win_widen(line);
    free(line);
    if (wide && wcslen(wide) >= LONGEST_TEXT) {
        free(wide);
        errno = E2BIG;
        return NULL;
    }
    return wide;
}

/* A name may start with "=", as that of a drive's current directory does. */
static int name_length(const wchar_t *variable) {
    return *variable ? 1 + (int)wcscspn(variable + 1, L"=") : 0;
}

/* Names have no case. Of two with the same name, the later one in memory comes last. */
static int compare_names(const wchar_t *first, const wchar_t *second) {
    return CompareStringOrdinal(first, name_length(first), second, name_length(second), true) -
           CSTR_EQUAL;
}

static int compare_variables(const void *first_place, const void *second_place) {
    const wchar_t *first = *(const wchar_t *const *)first_place;
    const wchar_t *second = *(const wchar_t *const *)second_place;
    int order = compare_names(first, second);
    return order ? order : (first > second) - (first < second);
}

/* The inherited variables and then the changes, in the form of the result. */
static wchar_t *list_variables(const wchar_t *inherited, const char *const *changes) {
    size_t used = 0;
    while (inherited[used]) {
        used += wcslen(inherited + used) + 1;
    }
    size_t size = used + 1;
    for (const char *const *change = changes; change && *change; change++) {
        size += strlen(*change) + 1;
    }
    wchar_t *all = calloc(size, sizeof *all);
    if (all) {
        wmemcpy(all, inherited, used);
    }
    for (; all && changes && *changes; changes++) {
        int count = MultiByteToWideChar(CP_UTF8, MB_ERR_INVALID_CHARS, *changes, -1, all + used,
                                        (int)(size - used));
        if (count == 0) {
            free(all);
            errno = EILSEQ;
            return NULL;
        }
        used += count > 1 ? (size_t)count : 0;
    }
    return all;
}

/* The last mention of each name counts, and one without a value removes it. */
static wchar_t *merge_variables(const wchar_t *all) {
    size_t count = 0;
    size_t size = 0;
    for (; all[size]; count++) {
        size += wcslen(all + size) + 1;
    }
    const wchar_t **sorted = malloc((count + 1) * sizeof *sorted);
    wchar_t *block = sorted ? calloc(size + 2, sizeof *block) : NULL;
    if (block) {
        for (size_t index = 0; index < count; all += wcslen(all) + 1) {
            sorted[index++] = all;
        }
        qsort(sorted, count, sizeof *sorted, compare_variables);
        sorted[count] = L"";
        wchar_t *end = block;
        for (const wchar_t **each = sorted; each < sorted + count; each++) {
            if (compare_names(each[0], each[1]) != 0 && (*each)[name_length(*each)] == L'=') {
                end += wcslen(wcscpy(end, *each)) + 1;
            }
        }
    }
    free(sorted);
    return block;
}

wchar_t *wk__command_environment(const wk_command *command) {
    bool inherits = !(command->flags & WK_PROCESS_CLEAR_ENVIRONMENT);
    wchar_t *inherited = inherits ? GetEnvironmentStringsW() : NULL;
    if (inherits && !inherited) {
        errno = ENOMEM;
        return NULL;
    }
    wchar_t *all = list_variables(inherits ? inherited : L"", command->environment);
    wchar_t *block = all ? merge_variables(all) : NULL;
    free(all);
    if (inherited) {
        FreeEnvironmentStringsW(inherited);
    }
    return block;
}
