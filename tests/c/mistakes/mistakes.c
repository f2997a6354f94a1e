/* Usage: mistakes NAME. Makes a mistake that a memory checker has to report. */
#include <string.h>
#include <wakeful/wakeful.h>

enum { SIZE = 20 };

int main(int count, char **arguments) {
    const char *name = count > 1 ? arguments[1] : "";
    wk_runtime *runtime = NULL;
    if (strcmp(name, "use_after_free") == 0) {
        wk_set_allocator(NULL); /* which must not bring the recycling of blocks back */
    }
    if (wk_runtime_new(NULL, &runtime) != WK_OK) {
        return 1;
    }
    volatile char *block = wk_alloc(SIZE);
    if (strcmp(name, "overflow") == 0) {
        block[SIZE] = 0;
    }
    wk_free((void *)block, SIZE);
    if (strcmp(name, "use_after_free") == 0) {
        block[SIZE - 1] = 0;
    }
    wk_future future = wk_ready(wk_nil());
    wk_runtime_block_on(runtime, future, NULL);
    if (strcmp(name, "double_free") == 0) {
        wk_future_drop(&future);
    }
    wk_runtime_free(runtime);
    return 0;
}
