"""wakeful.abi: the C interface from Python."""

import asyncio
import subprocess
import threading
from pathlib import Path

import pytest

import wakeful
from wakeful import abi
from wakeful.abi import ffi, lib


def test_every_exported_symbol_is_there():
    library = wakeful.get_library()
    listing = subprocess.check_output(["nm", "-D", "--defined-only", library], text=True)
    symbols = (line.split()[1:] for line in listing.splitlines())
    exported = {name.partition("@")[0] for kind, name in symbols if kind != "A"}
    assert "wk_spawn" in exported
    assert {name for name in dir(lib) if name.startswith("wk_")} == exported


def test_the_process_has_one_copy_of_the_library():
    maps = Path("/proc/self/maps").read_text().splitlines()
    copies = {Path(line.split(maxsplit=5)[-1]) for line in maps if "/libwakeful.so" in line}
    assert copies == {Path(wakeful.get_library()).resolve()}


def test_constants_and_structs_are_the_headers():
    assert lib.wk_version() == lib.WK_VERSION
    assert (lib.WK_E_CANCELLED, lib.WK_FOREVER, lib.WK_SEND) == (-2, 2**64 - 1, 1)
    assert getattr(lib.wk_integer(7), "as").integer == 7


def test_a_c_runtime_can_be_driven_from_python():
    runtime, out = ffi.new("wk_runtime **"), ffi.new("wk_value *")
    assert lib.wk_runtime_new(ffi.NULL, runtime) == lib.WK_OK
    future = lib.wk_ready(abi.to_value({"a": [1, b"\xff"]}))
    assert lib.wk_runtime_block_on(runtime[0], future, out) == lib.WK_OK
    assert abi.from_value(out) == {"a": [1, b"\xff"]}
    lib.wk_value_drop(out)
    lib.wk_runtime_free(runtime[0])


async def test_python_awaits_a_c_future():
    start = lib.wk_now(abi.handle())
    assert await abi.awaitable(lib.wk_sleep(abi.handle(), 2 * lib.WK_MILLISECOND)) is None
    assert lib.wk_now(abi.handle()) - start >= 2 * lib.WK_MILLISECOND
    assert await abi.awaitable(lib.wk_ready(lib.wk_integer(7))) == 7
    with pytest.raises(ConnectionRefusedError):
        await abi.awaitable(lib.wk_fail(lib.WK_E_CONNREFUSED))


async def test_lua_awaits_a_c_future(lua):
    assert await lua.run("return (...)()", lambda: abi.awaitable(lib.wk_ready(lib.wk_bool(True))))


async def test_c_awaits_python_and_its_timeout_waits_for_the_cleanup():
    events = []

    async def hang():
        try:
            await asyncio.Event().wait()
        finally:
            await asyncio.sleep(0.001)
            events.append("cleanup")

    assert await abi.awaitable(abi.future(asyncio.sleep(0, [1]))) == [1]
    with pytest.raises(TimeoutError):
        limit = 50 * lib.WK_MILLISECOND
        await abi.awaitable(lib.wk_timeout(abi.handle(), limit, abi.future(hang())))
    assert events == ["cleanup"]


async def test_a_python_exception_passes_through_c_as_itself():
    error = LookupError()

    async def fail():
        raise error

    with pytest.raises(LookupError) as caught:
        await abi.awaitable(abi.future(fail()))
    assert caught.value is error


async def test_a_future_written_with_cffi_is_woken_from_another_thread():
    events = []
    slot = ffi.new("wk_atomic_waker *")

    def complete():
        events.append("complete")
        lib.wk_atomic_waker_wake(slot)

    thread = threading.Thread(target=complete)

    @ffi.callback("wk_poll(void *, wk_context *, wk_value *)")
    def poll(_state, context, out):
        lib.wk_atomic_waker_register(slot, context.waker)
        if thread.ident is None:
            thread.start()
        elif events:
            out[0] = lib.wk_integer(42)
            return lib.WK_READY
        return lib.WK_PENDING

    @ffi.callback("void(void *)")
    def drop(_state):
        thread.join()
        lib.wk_atomic_waker_clear(slot)
        events.append("drop")

    fields = {"size": ffi.sizeof("wk_future_vtable"), "poll": poll, "drop": drop}
    vtable = ffi.new("wk_future_vtable *", fields)
    assert await abi.awaitable(ffi.new("wk_future *", {"vtable": vtable})) == 42
    assert events == ["complete", "drop"]


async def test_a_future_is_taken_only_once():
    future = lib.wk_ready(lib.wk_nil())
    await abi.awaitable(future)
    with pytest.raises(ValueError, match="taken"):
        abi.awaitable(future)


@pytest.mark.parametrize("wrong", [None, 7, lib.wk_nil(), ffi.cast("wk_future *", 0)])
def test_what_is_no_future_or_awaitable_is_refused(wrong):
    with pytest.raises(TypeError, match="wk_future"):
        abi.awaitable(wrong)
    with pytest.raises(TypeError, match="awaitable"):
        abi.future(wrong)


def test_get_include_has_the_headers_for_plugins():
    for header in ("wakeful.h", "python.h", "lua.h"):
        assert Path(wakeful.get_include(), "wakeful", header).is_file()
