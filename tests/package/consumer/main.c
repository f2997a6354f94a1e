/* A user's program: it succeeds if a runtime can sleep. */
#include <wakeful/wakeful.h>

int main(void) {
    wk_runtime *runtime;
    if (wk_runtime_new(NULL, &runtime) != WK_OK) {
        return 1;
    }
    wk_future nap = wk_sleep(wk_runtime_handle(runtime), WK_MILLISECOND);
    wk_status status = wk_runtime_block_on(runtime, nap, NULL);
    wk_runtime_free(runtime);
    return status != WK_OK;
}
