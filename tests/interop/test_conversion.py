"""The conversion table of docs/interop.md, row by row."""

import math

import pytest

from wakeful.lua import Function, LuaError, Object, State

MAX_DEPTH = 200


def nested(depth):
    data = []
    for _ in range(depth - 1):
        data = [data]
    return data


@pytest.mark.parametrize(
    ("data", "check"),
    [
        (None, "v == nil"),
        (False, "v == false"),
        (2**63 - 1, "v == math.maxinteger"),
        (-(2**63), "v == math.mininteger"),
        (1.0, "math.type(v) == 'float'"),
        (math.inf, "v == math.huge"),
        ("tea\0 \N{TEACUP WITHOUT HANDLE}", r"v == 'tea\0 \u{1F375}'"),
        (b"\xff\0", r"v == '\xff\0'"),
        (["a", "b"], "v[1] == 'a' and v[2] == 'b' and #v == 2"),
        ({"a": [1], 5: 2.5, False: True}, "v.a[1] == 1 and v[5] == 2.5 and v[false]"),
    ],
)
async def test_data_arrives_in_lua_and_comes_back_equal(lua, data, check):
    is_right, back = await lua.run(f"local v = ...; return {check}, v", data)
    assert is_right
    assert back == data
    assert type(back) is type(data)


async def test_bytes_outside_a_container_are_told_by_their_content(lua):
    assert await lua.run("return ...", b"text", bytearray(b"\xff")) == ("text", b"\xff")


async def test_data_is_copied(lua):
    data = [1]
    assert await lua.run("local v = ...; v[1] = 2; return v", data) == [2]
    assert data == [1]


async def test_python_data_with_no_lua_form_is_refused(lua):
    cycle = []
    cycle.append(cycle)
    for data, kind in [
        (2**63, OverflowError),
        ("\ud800", UnicodeEncodeError),
        (cycle, ValueError),
        (nested(10_000), ValueError),
    ]:
        with pytest.raises(kind):
            await lua.run("", data)
        with pytest.raises(kind):
            await lua.run("(...)()", lambda data=data: data)


@pytest.mark.parametrize("key", [None, math.nan])
async def test_a_key_that_lua_does_not_allow_is_refused(lua, key):
    with pytest.raises(LuaError, match=r"nil|NaN"):
        await lua.run("", {key: 1})


@pytest.mark.parametrize(
    "make",
    ["local t = {}; t.self = t", "local t = {}; for _ = 1, 10000 do t = {t} end"],
    ids=["cycle", "deep"],
)
async def test_a_table_with_no_end_is_refused(lua, make):
    for use in ("return t", "(...)(t)"):
        with pytest.raises(LuaError, match=r"cycle|itself|deep|nest"):
            await lua.run(f"{make}; {use}", print)


async def test_a_table_as_a_key_is_refused(lua):
    with pytest.raises(TypeError, match="unhashable"):
        await lua.run("return {[{}] = 1}")


async def test_nesting_up_to_the_limit_crosses(lua):
    assert await lua.run("return ...", nested(MAX_DEPTH - 1)) == nested(MAX_DEPTH - 1)


async def test_shared_parts_are_not_copied_without_end(lua):
    data = "x" * 100_000
    for _ in range(60):
        data = [data, data]
    with pytest.raises(LuaError, match="too often"):
        await lua.run("", data)
    with pytest.raises(LuaError, match="too often"):
        await lua.run("t = ('x'):rep(100000); for _ = 1, 60 do t = {t, t} end; return t")


async def test_other_python_objects_are_opaque_and_come_back_as_themselves(lua):
    thing = {"a set"}
    kind, is_equal, back = await lua.run(
        "local a, b = ...; return type(a), a == b, {a}", thing, thing
    )
    assert (kind, is_equal) == ("userdata", True)
    assert back[0] is thing
    for use in ("return (...).pop", "(...).x = 1"):
        with pytest.raises(LuaError, match="attempt to index a Python object"):
            await lua.run(use, thing)
    with pytest.raises(TypeError, match="cannot call"):
        await lua.run("(...)()", thing)


async def test_functions_come_back_as_themselves(lua):
    assert await lua.run("return type(...), ...", len) == ("function", len)
    function = await lua.run("function f() end; return f")
    assert await lua.run("return ... == f", function)
    assert function == lua.globals["f"]
    assert len({function, lua.globals["f"], lua.globals["print"]}) == 2


async def test_other_lua_values_are_opaque_and_come_back_as_themselves(lua):
    task = await lua.run("return require('wakeful').spawn(function() return 7 end)")
    assert isinstance(task, Object)
    assert await lua.run("return (...):join()", task) == 7


@pytest.mark.parametrize("kind", [Function, Object])
def test_only_a_state_makes_references(kind):
    for make in (kind, lambda: object.__new__(kind)):
        with pytest.raises(TypeError):
            make()


async def test_a_function_of_another_state_can_be_called(lua):
    async with State() as other:
        double = await other.run("return function(n) return 2 * n end")
        assert await lua.run("return (...)(21)", double) == 42


@pytest.mark.parametrize("part", ["x" * 2**20, b"x" * 2**20], ids=["str", "bytes"])
async def test_a_string_that_is_held_many_times_counts_as_repeats(lua, part):
    assert await lua.run("return #(...)[3]", [part] * 3) == len(part)
    with pytest.raises(LuaError, match="too often"):
        await lua.run("", [part] * 200)


async def test_keys_that_python_takes_for_one_are_refused(lua):
    with pytest.raises(ValueError, match="keys"):
        await lua.run("return {[1] = 'one', [true] = 'yes'}")
