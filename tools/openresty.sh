#!/usr/bin/env bash
# Usage: openresty.sh                            prints the folder that has OpenResty's Lua libraries
#        openresty.sh version                    prints the version of ngx_lua
#        openresty.sh FOLDER SCRIPT [ARGUMENT...]
# The last form runs a Lua script in a timer of nginx, which listens nowhere, keeps its files in
# FOLDER and trusts FOLDER/ca.pem.
#
# Debian's packages are unpacked in the user's cache: installing them would remove Debian's LuaJIT.
set -euo pipefail

packages=(nginx libnginx-mod-http-lua libnginx-mod-http-ndk libluajit2-5.1-2 libpcre3 lua-resty-core
    lua-resty-lrucache lua-nginx-redis lua-nginx-websocket)
cache=${XDG_CACHE_HOME:-$HOME/.cache}/wakeful/openresty
root=$cache/files
libraries=$root/usr/share/lua/5.1

unpack() {
    local work package
    work=$(mktemp --directory)
    ((EUID != 0)) || chown _apt "$work" # root's apt downloads as that user
    # The lists are our own, since the machine may have none.
    mkdir -p "$work/lists/partial"
    local apt=(apt-get -qq -o Dir::State::Lists="$work/lists" -o Dir::Cache="$work"
        -o Acquire::Languages=none -o Acquire::IndexTargets::deb::DEP-11::DefaultEnabled=false
        -o Acquire::Retries=3)
    "${apt[@]}" update
    (cd "$work" && "${apt[@]}" download "${packages[@]}")
    for package in "$work"/*.deb; do
        dpkg-deb --extract "$package" "$work/files"
    done
    dpkg-deb --field "$work"/libnginx-mod-http-lua_*.deb Version >"$work/files/version"
    rm -rf "$root.part"
    mv "$work/files" "$root.part"
    mv "$root.part" "$root"
    rm -rf "$work"
}

mkdir -p "$cache"
{
    flock 3
    [[ -d $root ]] || unpack >&2
} 3<"$cache"

case ${1:-} in
"") exec echo "$libraries" ;;
version) exec sed 's/^.*://; s/-.*//' "$root/version" ;;
esac

folder=$(realpath "$1")
arguments="[0] = [=[$2]=]"
for argument in "${@:3}"; do
    arguments+=", [=[$argument]=]"
done
cat >"$folder/nginx.conf" <<END
load_module "$root/usr/lib/nginx/modules/ndk_http_module.so";
load_module "$root/usr/lib/nginx/modules/ngx_http_lua_module.so";
daemon off;
master_process off;
pid nginx.pid;
error_log stderr crit;
events {}
http {
    access_log off;
    $(for use in client_body proxy fastcgi uwsgi scgi; do echo "${use}_temp_path .;"; done)
    lua_package_path "$libraries/?.lua;;";
    $([[ ! -f $folder/ca.pem ]] || echo "lua_ssl_trusted_certificate ca.pem;")
    init_worker_by_lua_block {
        ngx.timer.at(0, function()
            rawset(_G, "arg", {$arguments})
            local ok, problem = xpcall(function() assert(loadfile(arg[0]))() end, debug.traceback)
            io.stderr:write(ok and "" or problem .. "\n")
            os.exit(ok and 0 or 1)
        end)
    }
}
END
LD_LIBRARY_PATH=$(dirname "$root"/usr/lib/*/libluajit-5.1.so.2):$(dirname "$root"/lib/*/libpcre.so.3) \
    exec "$root/usr/sbin/nginx" -e stderr -p "$folder" -c nginx.conf
