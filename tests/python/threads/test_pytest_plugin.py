import asyncio
import re

import pytest

import wakeful

SUITE = """
import asyncio, time, pytest, wakeful

log = []

@pytest.fixture
async def local():
    async with wakeful.LocalSet() as local:
        yield local
    log.append("closed")

@pytest.fixture
async def task(local):
    return wakeful.spawn_local(asyncio.sleep(86_400, "slept"))

@pytest.fixture(scope="module")
async def too_wide():
    pass

@pytest.mark.wakeful
async def test_paused(task):
    assert await wakeful.spawn_local(asyncio.sleep(0, 1)) == 1
    assert await task == "slept"

def test_after_teardown():
    assert log == ["closed"]

@pytest.mark.wakeful(paused=False)
async def test_real_clock(wakeful_runtime):
    assert asyncio.get_running_loop() is wakeful_runtime.loop
    start = time.monotonic()
    await asyncio.sleep(0.05)
    assert time.monotonic() - start >= 0.05

def test_plain(wakeful_runtime):
    assert wakeful_runtime.block_on(asyncio.sleep(86_400, 1)) == 1

@pytest.mark.wakeful
class TestClass:
    @pytest.fixture
    async def prepared(self):
        self.value = 2

    @pytest.mark.parametrize("expected", [2])
    async def test_method(self, prepared, expected):
        assert self.value == expected

@pytest.mark.wakeful
async def test_fails():
    await asyncio.sleep(1)
    assert 1 == 2

@pytest.mark.wakeful
async def test_wide_fixture(too_wide):
    pass

@pytest.mark.wakeful(pause=False)
async def test_misspelt_option():
    pass
"""


def test_marked_tests_and_their_fixtures_run_on_a_runtime(run_pytest):
    output = run_pytest(SUITE)
    assert dict(re.findall(r"::(test_\w+)\S* ([A-Z]+) ", output)) == {
        "test_paused": "PASSED",
        "test_after_teardown": "PASSED",
        "test_real_clock": "PASSED",
        "test_plain": "PASSED",
        "test_method": "PASSED",
        "test_fails": "FAILED",
        "test_wide_fixture": "ERROR",
        "test_misspelt_option": "ERROR",
    }, output
    assert "assert 1 == 2" in output
    assert "needs function scope" in output
    assert "pytest.mark.wakeful takes only `paused`, and got (pause=False)" in output


BESIDE_OTHERS = """
import asyncio, pytest, wakeful

@pytest.fixture
async def loop():
    yield asyncio.get_running_loop()

@pytest.mark.wakeful
async def test_marked(loop, wakeful_runtime):
    assert asyncio.get_running_loop() is loop is wakeful_runtime.loop
    await asyncio.sleep(86_400)

async def test_unmarked(loop):
    assert asyncio.get_running_loop() is loop
    assert not isinstance(loop, wakeful.Loop)
"""


@pytest.mark.parametrize(
    "options",
    [
        "-p pytest_asyncio.plugin -o asyncio_mode=auto",
        "-p anyio.pytest_plugin -o anyio_mode=auto -k asyncio",
    ],
)
def test_the_mark_wins_over_the_auto_mode_of_another_plugin(run_pytest, options):
    output = run_pytest(BESIDE_OTHERS, *options.split(), "-W", "ignore::pytest.PytestWarning")
    assert re.search(r"= 2 passed(, \d+ deselected)? in", output), output


@pytest.mark.wakeful
async def test_the_paused_clock_waits_for_a_pool():
    loop = asyncio.get_running_loop()
    async with wakeful.LocalPool(1) as pool, asyncio.timeout(3600):
        start = loop.time()
        assert await pool.spawn_pinned(asyncio.sleep, 0.02, "slept") == "slept"
        bound = await pool.bind(list)
        await bound.call(lambda _: asyncio.sleep(0.02))
        assert loop.time() - start < 3600
    await asyncio.sleep(86_400)
