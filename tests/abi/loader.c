/* Usage: loader PLUGIN. A program on today's headers that lends its runtime to the old plugin. */
#include <dlfcn.h>
#include <stdio.h>
#include <wakeful/wakeful.h>

static const char *run(const char *path) {
    const char *(*check)(wk_runtime *);
    void *plugin = dlopen(path, RTLD_NOW);
    if (!plugin || !(*(void **)&check = dlsym(plugin, "plugin_check"))) {
        const char *reason = dlerror();
        return reason ? reason : "no plugin_check";
    }
    wk_runtime *runtime;
    wk_status status = wk_runtime_new(NULL, &runtime);
    if (status != WK_OK) {
        return wk_status_message(status);
    }
    const char *failure = check(runtime);
    wk_runtime_free(runtime);
    return failure;
}

int main(int argc, char **argv) {
    const char *failure = argc == 2 ? run(argv[1]) : "usage: loader PLUGIN";
    if (failure) {
        fprintf(stderr, "failed: %s\n", failure);
    }
    return failure != NULL;
}
