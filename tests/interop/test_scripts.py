"""Script files and modules."""

import codecs
import traceback

import pytest

from wakeful.lua import LuaError, State

SCRIPT = 'local text = [[caf\u00e9\nau lait]]\nreturn text, select(2, pcall(error, "x", 2))\n'
FORMS = {
    "clean": b"--\n" + SCRIPT.encode(),
    "bom": codecs.BOM_UTF8 + b"--\n" + SCRIPT.encode(),
    "crlf": b"--\r\n" + SCRIPT.replace("\n", "\r\n").encode(),
    "shebang": b"#!/usr/bin/env lua\n" + SCRIPT.encode(),
    "all": codecs.BOM_UTF8 + b"#!/usr/bin/env lua\r\n" + SCRIPT.replace("\n", "\r\n").encode(),
}


@pytest.mark.parametrize("content", FORMS.values(), ids=FORMS)
async def test_a_script_runs_the_same_however_it_was_saved(tmp_path, content):
    file = tmp_path / "saved.lua"
    file.write_bytes(content)
    async with State(path=[tmp_path]) as lua:
        for text, error in (await lua.run_file(file), await lua.run(content.decode())):
            assert text == "caf\u00e9\nau lait"
            assert error.endswith(":4: x")
        assert await lua.run("return (require 'saved')") == "caf\u00e9\nau lait"


async def test_a_traceback_quotes_a_file_with_a_long_name(lua, tmp_path):
    file = tmp_path / ("long" * 20) / "plugin.lua"
    file.parent.mkdir()
    file.write_text("\nerror('quoted')\n")
    with pytest.raises(LuaError) as caught:
        await lua.run_file(file)
    frame = traceback.extract_tb(caught.value.__traceback__)[-1]
    assert (frame.filename, frame.line) == (str(file), "error('quoted')")


async def test_a_missing_file_is_an_os_error(lua, tmp_path):
    with pytest.raises(FileNotFoundError):
        await lua.run_file(tmp_path / "absent.lua")
    with pytest.raises(TypeError, match="run_file"):
        await lua.run(tmp_path / "absent.lua")


@pytest.mark.parametrize("libs", ["safe", "all"])
async def test_modules_are_found_on_the_path_and_run_once(tmp_path, libs):
    (tmp_path / "shop").mkdir()
    (tmp_path / "shop/init.lua").write_text("runs = (runs or 0) + 1; return {require 'shop.tax'}")
    (tmp_path / "shop/tax.lua").write_text("return 20")
    async with State(libs=libs, path=[tmp_path]) as lua:
        assert await lua.run("require 'shop'; return require('shop')[1], runs") == (20, 1)
        with pytest.raises(LuaError, match=r"no file '.*absent\.lua'"):
            await lua.run("require 'absent'")


async def test_require_reads_nothing_outside_the_path(tmp_path):
    (tmp_path / "plugins").mkdir()
    (tmp_path / "outside.lua").write_text("return 1")
    async with State(path=[tmp_path / "plugins"]) as lua:
        for name in ("../outside", str(tmp_path / "outside"), ".outside"):
            with pytest.raises(LuaError, match="not found"):
                await lua.run("require(...)", name)


async def test_a_broken_module_names_its_file(tmp_path):
    (tmp_path / "broken.lua").write_text("return +")
    async with State(path=[tmp_path]) as lua:
        with pytest.raises(LuaError, match=r"broken\.lua:1:"):
            await lua.run("require 'broken'")


async def test_python_provides_a_module(lua):
    lua.modules["text"] = {"upper": str.upper}
    assert await lua.run("return require('text').upper('a')") == "A"
