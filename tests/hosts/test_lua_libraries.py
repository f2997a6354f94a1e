"""The adapters beside the real LuaSocket, LuaSec and nginx, and under real libraries.

WAKEFUL_SEED and WAKEFUL_ROUNDS choose the seeds of the scripts that run on both.
"""

import os
import re
import shutil
import subprocess
from pathlib import Path

import manual
import pytest
import servers

PROJECT = Path(__file__).parents[2]
SCRIPTS = Path(__file__).parent / "libraries"
OPENRESTY = PROJECT / "tools/openresty.sh"
FIRST_SEED = int(os.environ.get("WAKEFUL_SEED", "1"))
SEEDS = range(FIRST_SEED, FIRST_SEED + int(os.environ.get("WAKEFUL_ROUNDS", "3")))

pytestmark = pytest.mark.timeout(300)


def run(folder, *command, **environment):
    result = subprocess.run(
        list(map(str, command)),
        cwd=folder,
        env=os.environ | {name: str(value) for name, value in environment.items()},
        capture_output=True,
        text=True,
        timeout=120,
        check=False,
    )
    assert result.returncode == 0, result.stdout[-2000:] + result.stderr
    return result.stdout.splitlines()


@pytest.fixture(scope="module")
def certificates(tmp_path_factory):
    folder = tmp_path_factory.mktemp("certificates")
    servers.make_certificates(folder)
    return folder


@pytest.fixture
def folder(certificates, tmp_path):
    return shutil.copytree(certificates, tmp_path / "run")


@pytest.fixture(scope="module")
def openresty(require):
    """The folder of its libraries."""
    require(shutil.which("apt-get"), "nginx", "Debian's packages")
    return run(PROJECT, OPENRESTY)[0]


class Lua:
    def __init__(self, name, module, folder):
        self.name, self.folder = name, folder
        # Debian has lua-redis for 5.1 only, but it runs on 5.4 too.
        self.path = f"{SCRIPTS}/?.lua;;/usr/share/lua/5.1/?.lua"
        self.cpath = f"{module}/?.so;;"

    def run(self, *arguments, **environment):
        paths = {"LUA_PATH": self.path, "LUA_CPATH": self.cpath}
        return run(self.folder, self.name, *arguments, **paths, **environment)

    def on_wakeful(self, script, *arguments):
        return self.run(SCRIPTS / "on_wakeful.lua", SCRIPTS / script, *arguments)


@pytest.fixture(params=["lua5.4", "luajit"])
def lua(request, build, folder, require):
    name = request.param
    module = build / ("tests/hosts" if name == "luajit" else "bindings/lua")
    require(shutil.which(name) and (module / "wakeful.so").exists(), name, "its headers")
    probe = "require 'socket' require 'ssl' require 'rex_pcre2'"
    has_libraries = subprocess.run([name, "-e", probe], capture_output=True).returncode == 0
    require(has_libraries, name, "lua-socket, lua-sec, lua-redis and lua-rex-pcre2")
    return Lua(name, module, folder)


@pytest.fixture
def resty_lua(lua, openresty):
    lua.path += f";{openresty}/?.lua"
    return lua


@pytest.fixture
def web(folder):
    with servers.serving(servers.Web, folder) as server:
        yield server


@pytest.fixture
def secure_web(folder):
    with servers.serving(servers.Web, folder, secure=True) as server:
        yield server


@pytest.fixture
def redis(folder):
    with servers.redis(folder) as port:
        yield port


@pytest.mark.parametrize("script", ["same_luasocket.lua", "same_luasec.lua"])
def test_a_script_prints_the_same_as_on_luasocket(lua, script):
    for seed in SEEDS:
        expected = lua.run(SCRIPTS / script, seed)
        assert len(expected) > 100
        assert lua.on_wakeful(script, seed) == expected, f"seed {seed}"


@pytest.mark.parametrize("script", ["same_cosocket.lua", "same_ngx.lua"])
def test_a_script_prints_the_same_as_in_nginx(lua, script, folder, openresty):
    shutil.copy(SCRIPTS / "transcript.lua", folder)
    with servers.serving(servers.Puppet, folder) as peer:
        for seed in SEEDS:
            expected = run(folder, OPENRESTY, folder, SCRIPTS / script, seed, peer.port)
            assert len(expected) > 100
            assert lua.on_wakeful(script, seed, peer.port) == expected, f"seed {seed}"


def test_socket_http_and_ssl_https_run_side_by_side(lua, web, secure_web):
    assert lua.on_wakeful("use_http.lua", web.port, secure_web.port) == ["passed"]


def test_modules_that_were_loaded_before_install_wait_too(lua, web):
    assert lua.run(SCRIPTS / "use_http_loaded_first.lua", web.port) == ["passed"]


def test_socket_smtp_delivers_a_message_from_ltn12(lua, folder):
    with servers.serving(servers.Mail, folder) as mail:
        assert lua.on_wakeful("use_smtp.lua", mail.port) == ["passed"]
    assert len(mail.seen) == 1
    assert mail.seen[0].endswith(b"\r\n\r\nfirst\r\n..second\r\n")


def test_lua_redis_runs_side_by_side(lua, redis):
    assert lua.on_wakeful("use_lua_redis.lua", redis) == ["passed"]


def test_lua_resty_redis_runs_side_by_side_with_a_pool(resty_lua, redis):
    assert resty_lua.on_wakeful("use_resty_redis.lua", redis) == ["passed"]


@pytest.mark.parametrize("lua", ["luajit"], indirect=True)  # it needs the FFI
def test_lua_resty_websocket_exchanges_frames(resty_lua, web, secure_web):
    assert resty_lua.on_wakeful("use_websocket.lua", web.port, secure_web.port) == ["passed"]


def test_the_crawler_follows_links_and_retries(lua, web):
    site = f"http://127.0.0.1:{web.port}"
    lines = lua.run(PROJECT / "examples/lua/crawler.lua", f"{site}/")
    pages = {"/": 200, "/flaky": 200, "/missing": 404, "/chunked": 200}
    assert sorted(lines) == sorted(f"{status} {site}{path}" for path, status in pages.items())
    assert sorted(web.seen) == sorted([*pages, "/flaky", "/flaky"])


def test_the_worker_does_each_job_once_and_keeps_those_that_fail(resty_lua, redis, folder):
    def ask(*command):
        return run(folder, "redis-cli", "-p", redis, *command)

    ask("lpush", "jobs", *range(1, 21), "not a number")
    resty_lua.run(PROJECT / "examples/lua/worker.lua", redis, "drain")
    assert sorted(map(int, ask("lrange", "results", 0, -1))) == [n * n for n in range(1, 21)]
    assert ask("lrange", "failed", 0, -1) == ["not a number"]
    assert ask("exists", "jobs", "running") == ["0"]


def test_the_manual_prints_what_its_comments_say(resty_lua, web, redis):
    programs = manual.blocks("docs/lua-libraries.md", "lua")
    assert len(programs) >= 2
    for program in programs:
        program = program.replace("8080", str(web.port)).replace("6379", str(redis))
        assert resty_lua.run("-e", program) == re.findall(r"--> (.*)", program)
