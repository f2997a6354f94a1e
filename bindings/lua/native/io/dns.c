/* wk.dns. */
#include "io/net.h"

static int dns_resolve(lua_State *L) {
    static const char *const families[] = {
        [WK_FAMILY_ANY] = "any", [WK_FAMILY_IPV4] = "ipv4", [WK_FAMILY_IPV6] = "ipv6", NULL};
    const char *host = wkl_check_text(L, 1);
    uint32_t family = wkl_choose(L, "the family", wkl_optional_text(L, 2, NULL), families);
    return wkl_await(L, wk_dns_resolve(wkl_handle(L), host, family), wkl_finish_value);
}

static int dns_reverse(lua_State *L) {
    const char *address = wkl_check_text(L, 1);
    return wkl_await(L, wk_dns_reverse(wkl_handle(L), address), wkl_finish_value);
}

static int dns_canonical(lua_State *L) {
    const char *host = wkl_check_text(L, 1);
    return wkl_await(L, wk_dns_canonical_name(wkl_handle(L), host), wkl_finish_value);
}

static int dns_port(lua_State *L) {
    const char *service = wkl_check_text(L, 1);
    return wkl_await(L, wk_dns_service_port(wkl_handle(L), service), wkl_finish_value);
}

static int dns_service(lua_State *L) {
    uint16_t port = wkl_check_port(L, 1);
    return wkl_await(L, wk_dns_service_name(wkl_handle(L), port), wkl_finish_value);
}

static int dns_hostname(lua_State *L) {
    wk_value *name = wkl_new_opaque(L); /* owns it, in case pushing it raises */
    wk_status status = wk_host_name(name);
    return status == WK_OK ? wkl_finish_value(L, status, name) : wkl_fail_status(L, status);
}

void wkl_open_dns(lua_State *L) {
    static const wkl_function functions[] = {
        {"resolve", dns_resolve, true},
        {"reverse", dns_reverse, true},
        {"canonical", dns_canonical, true},
        {"port", dns_port, true},
        {"service", dns_service, true},
        {"hostname", dns_hostname, false},
        {0},
    };
    wkl_add_module(L, "dns", "", functions);
}
