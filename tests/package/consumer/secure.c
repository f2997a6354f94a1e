/* Prints whether OpenSSL is loaded before and after the first use of TLS, and that use's outcome.
 */
#include <stdio.h>
#include <string.h>
#include <wakeful/wakeful.h>

static const char *openssl_state(void) {
    bool is_loaded = false;
    char line[4096];
    FILE *maps = fopen("/proc/self/maps", "r");
    while (maps && fgets(line, sizeof line, maps)) {
        is_loaded = is_loaded || strstr(line, "/libcrypto");
    }
    if (maps) {
        fclose(maps);
    }
    return is_loaded ? "loaded" : "absent";
}

int main(void) {
    wk_runtime *runtime;
    if (wk_runtime_new(NULL, &runtime) != WK_OK || !wk_tls_is_supported()) {
        return 1;
    }
    const char *before = openssl_state();
    wk_tls_context *context;
    wk_value error = wk_nil();
    wk_value facts;
    wk_digest digest;
    wk_status made = wk_tls_context_new(NULL, &context, &error);
    wk_status hashed = wk_hash("sha256", "", 0, &digest);
    wk_status described = wk_tls_describe_certificate("x", 1, &facts);
    printf("%s %s %s %s %s\n", before, openssl_state(), wk_status_name(made),
           wk_status_name(hashed), wk_status_name(described));
    if (made != WK_OK) {
        puts(wk_error_message(&error));
    }
    wk_value_drop(&error);
    wk_tls_context_release(context);
    wk_runtime_free(runtime);
    return 0;
}
