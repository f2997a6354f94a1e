/* What a program that embeds CPython does with it. test_interpreters.py builds and loads this. */
#include <Python.h>

int run_in_subinterpreter(const char *source) {
    PyThreadState *outer = PyThreadState_Get();
    PyThreadState *inner = Py_NewInterpreter();
    int status = inner != NULL ? PyRun_SimpleString(source) : -1;
    if (inner != NULL) {
        Py_EndInterpreter(inner);
    }
    PyThreadState_Swap(outer);
    return status;
}

/* Ends the process, since the interpreter that called it is gone. */
void run_after_restart(const char *source) {
    int status = Py_FinalizeEx();
    Py_Initialize();
    status |= PyRun_SimpleString(source);
    status |= Py_FinalizeEx();
    exit(status != 0);
}
