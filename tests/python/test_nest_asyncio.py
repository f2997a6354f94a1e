"""nest_asyncio patches asyncio for good, so each test has a process of its own."""

import subprocess
import sys

import pytest

PROGRAM = """
import asyncio, sys
import nest_asyncio

def apply_if(moment):
    if sys.argv[1] == moment:
        nest_asyncio.apply(*([loop] if moment == "to the loop" else []))

apply_if("before the import")
import wakeful
apply_if("before the run")

async def main():
    apply_if("inside the run")
    async with asyncio.timeout(30), asyncio.TaskGroup() as group:
        child = group.create_task(wakeful.sleep(0.001, "child"))
        others = await asyncio.gather(asyncio.to_thread(str, 1), asyncio.sleep(0.001, "2"))
    for nest in (asyncio.get_running_loop().run_until_complete, asyncio.run, wakeful.run):
        inner = asyncio.sleep(0)
        try:
            nest(inner)
        except ValueError as error:
            assert "nest_asyncio" in str(error)
        else:
            raise AssertionError(nest)
        await asyncio.sleep(0)
        inner.close()
    return [child.result(), *others]

loop = wakeful.new_event_loop()
apply_if("to the loop")
assert loop.run_until_complete(main()) == ["child", "1", "2"]
loop.call_later(0.001, loop.stop)
loop.run_forever()
loop.close()
assert wakeful.run(main()) == ["child", "1", "2"]
with wakeful.Runtime() as runtime:
    assert runtime.block_on(main()) == ["child", "1", "2"]
"""


@pytest.mark.parametrize(
    "moment", ["before the import", "before the run", "to the loop", "inside the run"]
)
def test_a_plain_run_works_and_a_nested_one_raises_value_error(moment):
    subprocess.run([sys.executable, "-c", PROGRAM, moment], check=True, timeout=60)


def test_without_it_the_loop_does_not_look_patched(loop):
    async def nest():
        with pytest.raises(RuntimeError, match="already running") as caught:
            loop.run_forever()
        return caught.type

    assert not hasattr(loop, "_nest_patched")
    assert loop.run_until_complete(nest()) is RuntimeError
