"""Installs Wakeful in each way that docs/install.md gives, and uses it outside the checkout.

run.sh builds the packages first. The install from Git is of HEAD, not of the work tree.
"""

import email
import os
import shlex
import shutil
import subprocess
import sys
import sysconfig
from pathlib import Path

import pytest

HERE = Path(__file__).resolve().parent
PROJECT = HERE.parents[1]
CLEAN = {"PATH": "/usr/bin:/bin"}

# Runs the demo as its own command would, and then shows where each library came from.
DEMO = "import demo; demo.main(); print(open('/proc/self/maps').read())"


def run(directory, *command, **environment):
    """Runs an installed thing, with nothing of this process's environment."""
    options = {"capture_output": True, "text": True, "timeout": 120}
    return subprocess.run(command, cwd=directory, env=CLEAN | environment, **options)


def output(result):
    assert (result.returncode, result.stderr) == (0, "")
    return result.stdout


def build(directory, *command, **environment):
    """Runs a tool, which keeps the user's settings for compilers and package indexes."""
    inherited = {name: value for name, value in os.environ.items() if name != "PYTHONPATH"}
    subprocess.run(command, cwd=directory, env=inherited | environment, check=True, timeout=900)


def package(pattern):
    (found,) = Path(os.environ["WAKEFUL_DIST"]).resolve().glob(pattern)
    return found


def loaded(maps, *names):
    """The files in a memory map whose names start with one of `names`."""
    paths = {Path(line[line.index("/") :]) for line in maps.splitlines() if " /" in line}
    return {path for path in paths if path.name.startswith(names)}


def pip_install(directory, requirement, **environment):
    """Gives the Python of a new virtual environment."""
    python = directory / "venv/bin/python"
    build(directory, sys.executable, "-m", "venv", "--without-pip", "venv")
    pip = (sys.executable, "-m", "pip", "--python", python, "--disable-pip-version-check")
    build(directory, *pip, "install", "--quiet", "--no-cache-dir", requirement, **environment)
    return python


def check_main_job(directory, python, **environment):
    service = shutil.copytree(PROJECT / "examples/service", directory / "service")
    maps = output(run(service, python, "-c", DEMO, **environment))
    assert "1000 of 1000 replies correct" in maps
    (library,) = loaded(maps, "libwakeful")
    assert library.is_relative_to(python.parents[1])
    return maps


def lua_path(prefix):
    return {"LUA_CPATH": f"{prefix}/lib/lua/5.4/?.so", "LUA_PATH": ""}


def check_lua_service(directory, prefix):
    script = shutil.copy(HERE / "service.lua", directory)
    maps = output(run(directory, "lua5.4", script, **lua_path(prefix)))
    assert maps.startswith("1000 replies correct")
    (library,) = loaded(maps, "libwakeful")
    assert library.is_relative_to(prefix)


@pytest.fixture(scope="module")
def wheel(tmp_path_factory):
    return pip_install(tmp_path_factory.mktemp("wheel"), package("*manylinux*.whl"))


@pytest.fixture(scope="module")
def rock(tmp_path_factory):
    tree = tmp_path_factory.mktemp("rock")
    install = ("luarocks", "--lua-version", "5.4", "--tree", tree, "install", package("*.src.rock"))
    build(tree, *install)
    return tree


@pytest.fixture(scope="module")
def site_packages(wheel):
    (found,) = wheel.parents[1].glob("lib/python*/site-packages")
    return found


@pytest.fixture(scope="module")
def host(tmp_path_factory, site_packages):
    directory = tmp_path_factory.mktemp("host")
    libdir, version = sysconfig.get_config_vars("LIBDIR", "LDVERSION")
    lua = subprocess.check_output(["pkg-config", "--cflags", "--libs", "lua5.4"], text=True)
    includes = (f"-I{site_packages}/wakeful/include", f"-I{sysconfig.get_path('include')}")
    python = (f"-L{libdir}", f"-Wl,-rpath,{libdir}", f"-lpython{version}")
    build(directory, "cc", HERE / "host.c", "-o", "host", *includes, *python, *shlex.split(lua))
    paths = {"PYTHONHOME": sys.base_prefix, "PYTHONPATH": str(site_packages)}
    return lambda order, tree: run(directory, "./host", order, **paths, **lua_path(tree))


def test_the_wheel_runs_the_main_job_with_no_system_libuv_or_lua(tmp_path, wheel, site_packages):
    # The loader stops at the first file with the right name, and these are empty.
    for name in ("libuv.so.1", "liburing.so.2", "liblua5.4.so.0"):
        (tmp_path / name).touch()
    hidden = {"LD_LIBRARY_PATH": str(tmp_path)}
    for name in ("libuv.so.1", "liburing.so.2", "liblua5.4.so.0"):
        load = f"import ctypes; ctypes.CDLL('{name}')"
        assert "file too short" in run(tmp_path, wheel, "-c", load, **hidden).stderr

    maps = check_main_job(tmp_path, wheel, **hidden)
    assert {path.parent for path in loaded(maps, "libuv", "liburing", "liblua")} == {
        site_packages / "wakeful.libs"
    }
    output(run(tmp_path, wheel, "-c", "import wakeful.abi", **hidden))


def test_the_wheel_loads_its_own_openssl_and_only_for_tls(tmp_path, wheel, site_packages):
    program = """if True:
        import ctypes, sys
        library = ctypes.CDLL(sys.argv[1])
        print(open("/proc/self/maps").read(), end="then")
        assert library.wk_tls_context_new(None, ctypes.byref(ctypes.c_void_p()), None) == 0
        print(open("/proc/self/maps").read())
    """
    library = site_packages / "wakeful/libwakeful.so.1"
    before, _, after = output(run(tmp_path, wheel, "-c", program, library)).partition("\nthen")
    assert not loaded(before, "libssl", "libcrypto")
    folders = [path.parent for path in loaded(after, "libssl", "libcrypto")]
    assert folders == [site_packages / "wakeful.libs"] * 2


def licences(wheel):
    """The licence that the metadata of an installed or unpacked wheel names, and each notice."""
    (info,) = wheel.glob("wakeful-*.dist-info")
    metadata = email.message_from_bytes((info / "METADATA").read_bytes())
    notices = {path.name: path.read_text() for path in (info / "licenses").iterdir()}
    assert sorted(metadata.get_all("License-File")) == sorted(notices)
    return metadata["License-Expression"], notices


def test_the_wheel_names_its_licence_and_those_of_the_libraries_in_it(site_packages):
    expression, notices = licences(site_packages)
    assert expression == "MIT AND Apache-2.0 AND BSD-2-Clause AND ISC"
    assert notices["LICENSE"] == (PROJECT / "LICENSE").read_text()
    assert "Apache License" in notices["LICENSE.Apache-2.0"]
    for library in ("libuv", "liburing", "liblua", "libssl", "libcrypto"):
        assert "Copyright" in notices[f"LICENSE.{library}"]


def test_the_notices_follow_what_is_bundled(tmp_path, site_packages):
    info = tmp_path / "wakeful-1.dist-info"
    (info / "licenses").mkdir(parents=True)
    (info / "METADATA").write_text("License-Expression: MIT\n")
    (tmp_path / "wakeful.libs").mkdir()
    (lua,) = site_packages.glob("wakeful.libs/liblua*")
    (tmp_path / "wakeful.libs" / lua.name).touch()
    command = (sys.executable, PROJECT / "tools/notices.py", tmp_path)
    output(run(tmp_path, *command))
    expression, notices = licences(tmp_path)
    assert (expression, list(notices)) == ("MIT", ["LICENSE.liblua"])

    (tmp_path / "wakeful.libs/libother-0123abcd.so.1").touch()
    refusal = run(tmp_path, *command)
    assert refusal.returncode == 1 and "libother.so.1" in refusal.stderr


def test_the_sdist_runs_the_main_job(tmp_path):
    check_main_job(tmp_path, pip_install(tmp_path, package("*.tar.gz")))


def test_an_install_from_git_runs_the_main_job(tmp_path):
    check_main_job(tmp_path, pip_install(tmp_path, f"git+{PROJECT.as_uri()}"))


def test_without_luas_headers_pip_gives_the_loop_and_names_what_is_missing(tmp_path):
    for name in ("libuv", "openssl", "libssl", "libcrypto"):
        folder = subprocess.check_output(["pkg-config", "--variable=pcfiledir", name], text=True)
        shutil.copy(f"{folder.strip()}/{name}.pc", tmp_path)
    python = pip_install(
        tmp_path, package("*.tar.gz"), PKG_CONFIG_LIBDIR=str(tmp_path), PKG_CONFIG_PATH=""
    )
    loop = "import asyncio, wakeful; print(wakeful.run(asyncio.sleep(0.001, 'awake')))"
    assert output(run(tmp_path, python, "-c", loop)) == "awake\n"
    complaint = run(tmp_path, python, "-c", "import wakeful.lua").stderr.splitlines()[-1]
    assert complaint.startswith("ImportError") and "liblua5.4-dev" in complaint


def test_the_rock_runs_a_service(tmp_path, rock):
    check_lua_service(tmp_path, rock)


def test_a_cmake_install_runs_a_service_once_its_source_is_gone(tmp_path):
    shutil.unpack_archive(package("*.tar.gz"), tmp_path)
    (source,) = tmp_path.glob("wakeful-*")
    options = shlex.split(os.environ.get("CMAKE_ARGS", ""))
    python = f"-DPython_EXECUTABLE={sys.executable}"
    build(source, "cmake", "-S", ".", "-B", "build/release", python, *options)
    build(source, "cmake", "--build", "build/release")
    build(source, "cmake", "--install", "build/release", "--prefix", tmp_path / "prefix")
    shutil.rmtree(source)
    check_lua_service(tmp_path, tmp_path / "prefix")


@pytest.mark.parametrize("order", ["python-first", "lua-first"])
def test_the_wheel_and_the_rock_share_one_library(host, rock, site_packages, order):
    maps = output(host(order, rock))
    assert maps.startswith("from Lua\n")
    (library,) = loaded(maps, "libwakeful")
    assert library.is_relative_to(rock if order == "lua-first" else site_packages)


def test_the_host_notices_two_libraries(tmp_path, host, rock):
    folder = shutil.copytree(rock / "lib/lua/5.4", tmp_path / "lib/lua/5.4")
    (folder / "libwakeful.so.1").rename(folder / "libother.so")
    build(folder, "patchelf", "--set-soname", "libother.so", "libother.so")
    build(folder, "patchelf", "--replace-needed", "libwakeful.so.1", "libother.so", "wakeful.so")
    result = host("python-first", tmp_path)
    assert result.returncode == 1 and "method 'send'" in result.stderr
