/* As much of cat, echo, sleep, true and yes as the specs use. TOOL is the one to be. */
#include <fcntl.h>
#include <io.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <windows.h>

int main(int count, char **arguments) {
    _setmode(0, _O_BINARY);
    _setmode(1, _O_BINARY);
    if (strcmp(TOOL, "cat") == 0) {
        char bytes[4096];
        int fd = count > 1 ? _open(arguments[1], _O_RDONLY | _O_BINARY) : 0;
        for (int length; (length = _read(fd, bytes, sizeof bytes)) != 0;) {
            if (length < 0 || _write(1, bytes, (unsigned)length) != length) {
                return 1;
            }
        }
    } else if (strcmp(TOOL, "echo") == 0) {
        for (int index = 1; index < count; index++) {
            printf("%s%s", index > 1 ? " " : "", arguments[index]);
        }
        puts("");
    } else if (strcmp(TOOL, "sleep") == 0) {
        Sleep((DWORD)(strtod(arguments[1], NULL) * 1000));
    } else if (strcmp(TOOL, "yes") == 0) {
        while (puts("y") != EOF) {
        }
    }
    return 0;
}
