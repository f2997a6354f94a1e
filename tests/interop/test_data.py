"""What a script leaves alone comes back as it was, and a script can say what it means."""

import dataclasses
import datetime
import enum
import functools
import os
import random
import typing

import pytest

import wakeful
from wakeful.lua import LuaError, State, Table, expose

WK = 'local wk = require "wakeful"\n'


def typed(data):
    """A form of `data` that is equal to another only if all their types are too."""
    if isinstance(data, dict):
        return {typed(key): typed(value) for key, value in data.items()}
    if isinstance(data, list | tuple):
        return (type(data), *map(typed, data))
    return type(data), data


SAMPLES = [
    {},
    [],
    (),
    [{}, [], [[]], {"a": {}}],
    {"email": None},
    [1, None, 3],
    [1, None],
    [None, None],
    {1: "a"},
    {1: None, 2: "b"},
    {"blob": b"abc", "text": "abc", "buffer": bytearray(b"abc"), "empty": b""},
    [b"a", "a", b"\xff"],
    {b"key": None, "other": 1, (1, 2): (3, None), False: None},
    [1, 1.0, True, -0.0, 2**53 + 1],
    {"upper": str.upper, "n": 1},
]


async def test_what_a_script_leaves_alone_comes_back_with_its_types(lua):
    echo = await lua.run("return function(v) return v end")
    through_python = await lua.run("return function(f, v) return f({v})[1] end")
    for data in SAMPLES:
        assert typed(await echo(data)) == typed(data)
        assert typed(echo.call_now(data)) == typed(data)
        assert typed(await through_python(lambda held: held, data)) == typed(data)


async def test_data_is_unchanged_by_channels_and_other_states(lua):
    first, second, third = (wakeful.Channel(1) for _ in range(3))
    async with State() as other:
        forward = "local from, to = ...; to:send(from:recv())"
        for data in SAMPLES:
            await first.send(data)
            await lua.run(forward, first, second)
            await other.run(forward, second, third)
            assert typed(await third.recv()) == typed(data)


def random_json(chance, depth=0):
    size = chance.choice([0, 1, 2, 5])
    kind = chance.random() if depth < 4 else 1
    if kind < 0.3:
        return [random_json(chance, depth + 1) for _ in range(size)]
    if kind < 0.6:
        keys = chance.sample(["", "1", "a", "b", "n", "\N{SNOWMAN}", "\0"], size)
        return {key: random_json(chance, depth + 1) for key in keys}
    return chance.choice([None, None, True, False, 0, 1, 1.0, -2.5, 2**62, "", "x", b"x", b""])


def stamped(data):
    if isinstance(data, dict):
        return {key: stamped(value) for key, value in data.items()} | {"seen": True}
    return list(map(stamped, data)) if isinstance(data, list) else data


async def test_random_json_is_unchanged_around_the_fields_that_a_script_adds(lua):
    stamp = await lua.run("""
        local function stamp(value, is_object)
          for key, item in pairs(value) do
            if type(item) == "table" then stamp(item, is_object) end
          end
          if is_object(value) then value.seen = true end
          return value
        end
        return stamp
    """)
    chance = random.Random(os.environ.get("WAKEFUL_SEED", "1"))
    for _ in range(int(os.environ.get("WAKEFUL_ROUNDS", "100"))):
        data = [random_json(chance)]
        assert typed(await lua.run("return ...", data)) == typed(data)
        assert typed(await stamp(data, lambda it: isinstance(it, dict))) == typed(stamped(data))


EDITS = [
    ({"a": None, "b": 1}, "t.b = 2", {"a": None, "b": 2}),
    ({"a": None}, "assert(t.a == nil and next(t) == nil); t.a = 1", {"a": 1}),
    ({"a": 1}, "assert(not getmetatable(t)); t.a = nil", {}),
    ({"a": 1}, "t.a = wk.null", {"a": None}),
    ([1], "t[1] = nil", []),
    ([1, 2, 3], "t[2] = nil", [1, None, 3]),
    ([], "t[7] = 1", {7: 1}),
    ([1, None], "assert(#t == 2); table.insert(t, 3)", [1, None, 3]),
    ([1, None], "t[2] = 2", [1, 2]),
    ([1, None], "t[1] = 0", [0, None]),
    ([1, None], "table.insert(t, 1, 0)", [0, 1, None]),
    ([None, None, 1], "for n = 2, 9 do t[#t + 1] = n end", [None, None, *range(1, 10)]),
    ([None, 2, 3, 4], "t[4] = nil; t[3] = nil", [None, 2]),
    ([1, None, None], "while #t > 0 do table.remove(t) end", []),
    ({"a": b"x", "b": "y"}, "t.b = 'x'", {"a": b"x", "b": "x"}),
    ({"a": b"x"}, "t.a, t.b = 'new', t.a", {"a": "new", "b": b"x"}),
    ([b"b", "c", b"a"], "table.sort(t)", [b"a", b"b", "c"]),
    ({}, "t.a, t.b, t.c = wk.object {}, wk.array {}, wk.bytes 'x'", {"a": {}, "b": [], "c": b"x"}),
    ([], "t = {wk.object {'a'}, wk.array {[2] = 1}, {wk.null}}", [{1: "a"}, [None, 1], [None]]),
]


async def test_a_script_changes_only_what_it_touches(lua):
    for data, edit, expected in EDITS:
        assert typed(await lua.run(f"{WK}local t = ...; {edit}; return t", data)) == typed(expected)


async def test_the_table_library_keeps_the_nones_of_a_list(lua):
    edit = await lua.run("""return function(t, position, item)
        if item then table.insert(t, position, item) else table.remove(t, position) end
        return t, #t
    end""")
    for pattern in range(1, 16):
        items = [None if pattern >> bit & 1 else bit for bit in range(4)]
        for at in range(4):
            assert edit.call_now(items, at + 1) == (items[:at] + items[at + 1 :], 3)
            assert edit.call_now(items, at + 1, 9) == ([*items[:at], 9, *items[at:]], 5)


async def test_keys_that_would_collide_are_refused(lua):
    for data in ({"a": 1, b"a": 2}, {"a": None, b"a": 2}, {"a": 1, b"a": None}):
        with pytest.raises(LuaError, match="two keys are both 'a'"):
            await lua.run("", data)


async def test_what_is_remembered_of_tables_goes_with_them(lua):
    await lua.run("collectgarbage()")
    before = lua.memory_used
    await lua.run("", [{"a": object()} for _ in range(5000)])
    await lua.run("for _ = 1, 3 do collectgarbage() end")
    assert lua.memory_used < before + 100_000


async def test_an_annotation_decides_between_bytes_and_str(lua):
    def plain(a: bytes, b: str, c, *rest: "bytes | None", key: typing.Annotated[bytes, 0] = b""):
        return repr([a, b, c, *rest, key])

    class Store:
        async def put(self, either: str | bytes, blob: bytes | None):
            return repr([either, blob])

    source = WK + r"return (...)('a', '\xff', 'c', 'd', nil, wk.keywords {key = 'k'})"
    assert await lua.run(source, plain) == repr([b"a", "\udcff", "c", b"d", None, b"k"])
    assert await lua.run("return (...)('a', 'b')", Store().put) == "['a', b'b']"
    assert await lua.run("return (...)('b')", functools.partial(Store().put, 1)) == "[1, b'b']"

    def echo(text: str):
        return text

    assert await lua.run(r"return (...)('\xff') == '\xff'", echo)


class Colour(enum.Enum):
    RED = 1


class Account:
    id, secret = 7, "hidden"

    def __str__(self):
        return "account 7"

    async def save(self, note):
        return f"saved {note}"


async def test_one_python_object_is_one_lua_value(lua):
    account, channel, log = Account(), wakeful.Channel(1), []
    add, has = await lua.run("""local set = {}
        return function(key) set[key] = true end, function(key) return set[key] or false end""")
    for read in (
        lambda: account,
        lambda: Colour.RED,
        lambda: len,
        lambda: channel,
        lambda: account.save,
        lambda: log.append,
        lambda: expose(account, "id"),
    ):
        assert not await has(read())
        await add(read())
        await lua.run("collectgarbage()")
        assert await has(read())
    made = await lua.run(WK + "made = wk.channel(1); return made")
    assert await lua.run("return rawequal(made, ...)", made)


async def test_tostring_gives_the_str(lua):
    for thing in (Account(), expose(Account()), Colour.RED, len):
        expected = "account 7" if hasattr(thing, "target") else str(thing)
        assert await lua.run("return tostring(...)", thing) == expected
    assert (await lua.run("return tostring(print)")).startswith("function: ")


async def test_only_exposed_attributes_are_visible(lua):
    account = Account()
    shown = expose(account, "id", "save")
    source = "local a = ...; return a.id, a.secret, a.__class__, a:save(1), a.save(2), a"
    assert await lua.run(source, shown) == (7, None, None, "saved 1", "saved 2", account)
    with pytest.raises(LuaError, match="read-only"):
        await lua.run("(...).id = 8", shown)


@dataclasses.dataclass
class Order:
    day: datetime.date
    parent: object = None


async def test_default_converts_what_is_not_plain_data():
    def default(thing):
        if isinstance(thing, set):
            raise TypeError("no sets")
        if isinstance(thing, Account):
            return thing
        return vars(thing) if isinstance(thing, Order) else thing.isoformat()

    order, account = Order(datetime.date(2024, 2, 29)), Account()
    async with State(default=default) as lua:
        data = {"day": "2024-02-29", "parent": None}
        assert await lua.run("return ...", [order], account) == ([data], account)
        assert await lua.run("for o in (...)() do return o end", lambda: iter([order])) == data
        with pytest.raises(TypeError, match="no sets"):
            await lua.run("", {"tags": {1}})
        order.parent = order
        with pytest.raises(ValueError, match="contains itself"):
            await lua.run("", order)


async def test_a_table_with_functions_keeps_its_state(lua):
    plugin = await lua.run("""local M = {n = 0}
        function M:hit(by) self.n = self.n + (by or 1); return self.n end
        return M""")
    assert isinstance(plugin, Table)
    assert [await plugin.method("hit"), await plugin["hit"](plugin, 2)] == [1, 3]
    plugin["n"] = 10
    assert (await plugin.method("hit"), sorted(plugin), len(plugin)) == (11, ["hit", "n"], 2)
    assert await lua.run("return {...}", plugin) == [plugin]
    del plugin["n"]
    assert "n" not in plugin
    with pytest.raises(LuaError, match="no method 'miss'"):
        await plugin.method("miss")


async def test_a_table_with_a_metatable_is_an_object_unless_the_script_says_otherwise(lua):
    source = """local Class = {kind = "point"}
        function Class:sum(options) wk.yield(); return self.x + options.y end
        local function new(t) return setmetatable(t, {__index = Class}) end
        return new(...), wk.object(new {x = 2})"""
    point, data = await lua.run(WK + source, {"x": 1})
    assert (point["kind"], dict(point), await point.method("sum", y=2)) == ("point", {"x": 1}, 3)
    assert data == {"x": 2}
    grown = await lua.run("local t = ...; function t.own() end; return t", {"given": len})
    assert isinstance(grown, Table)


async def test_keywords_pass_in_both_directions(lua):
    function = await lua.run("return function(...) return {...} end")
    assert await function(1, self=2) == function.call_now(1, self=2) == [1, {"self": 2}]

    async def fetch(url, retries=0, *, then=None):
        return url, retries, then

    lua.globals["fetch"] = fetch
    assert await lua.run(WK + "return fetch('a', wk.keywords {retries = 2})") == ("a", 2, None)
    assert await lua.run("return fetch('a', {retries = 2})") == ("a", {"retries": 2}, None)
    assert await lua.run("return fetch('a', 1, {['then'] = fetch})") == ("a", 1, fetch)
    for wrong in ("wk.keywords {}, 1", "'a', wk.keywords {1}", "'a', wk.keywords {nope = 1}"):
        with pytest.raises(TypeError):
            await lua.run(f"{WK}fetch({wrong})")


async def test_many_tables_that_are_kept_all_keep_their_shape(lua):
    lua.globals["rows"] = rows = [{} if n % 2 else {"email": None} for n in range(5000)]
    assert await lua.run("collectgarbage(); return rows") == rows
    changed = await lua.run("require('wakeful').array(rows[2]); return rows[2]")
    assert changed == []
