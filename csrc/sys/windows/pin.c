/* Keeps the DLL that it is linked into from being unloaded: see wakeful_keep_loaded. */
#include <windows.h>

__attribute__((constructor)) static void pin(void) {
    static const wchar_t inside;
    HMODULE library;
    GetModuleHandleExW(GET_MODULE_HANDLE_EX_FLAG_FROM_ADDRESS | GET_MODULE_HANDLE_EX_FLAG_PIN,
                       &inside, &library);
}
