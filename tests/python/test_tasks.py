"""The native Task and Future, and spawn, sleep, yield_now and timeout."""

import asyncio
import contextvars
import gc
import math
import sys
import types
import weakref

import pytest

import wakeful

variable = contextvars.ContextVar("variable", default="unset")

either_task = pytest.mark.parametrize("task_class", [wakeful.Task, asyncio.Task])


async def value(result):
    return result


def test_run_gives_the_result_of_any_awaitable_or_raises_its_error():
    class Awaitable:
        def __await__(self):
            yield from wakeful.yield_now().__await__()
            return "custom"

    async def fail():
        raise LookupError("from the task")

    assert wakeful.run(value((1, 2))) == (1, 2)
    assert wakeful.run(wakeful.sleep(0.001, "slept")) == "slept"
    assert wakeful.run(Awaitable()) == "custom"
    with pytest.raises(LookupError, match="from the task"):
        wakeful.run(fail())


def test_run_cancels_what_is_left_and_lets_it_clean_up():
    events = []

    async def linger():
        try:
            await wakeful.sleep(1000)
        finally:
            await wakeful.sleep(0.001)
            events.append(asyncio.get_event_loop().is_closed())

    async def main():
        wakeful.spawn(linger())
        await wakeful.yield_now()
        return asyncio.get_running_loop()

    assert wakeful.run(main()).is_closed()
    assert events == [False]


def test_run_refuses_nesting_and_what_is_not_awaitable():
    async def nest():
        with pytest.raises(RuntimeError, match="from a running event loop"):
            wakeful.run(asyncio.get_running_loop().create_future())

    wakeful.run(nest())
    with pytest.raises(TypeError, match="call it first"):
        wakeful.run(nest)


def test_the_loop_makes_native_subclasses_of_asyncios_classes(loop):
    task = loop.create_task(value(1))
    future = loop.create_future()
    assert (type(task), type(future)) == (wakeful.Task, wakeful.Future)
    assert isinstance(task, asyncio.Task)
    assert isinstance(future, asyncio.Future)
    assert loop.run_until_complete(task) == 1


def test_a_stock_task_gets_the_futures_that_it_awaits_fastest(loop):
    async def make():
        return type(loop.create_future())

    assert loop.run_until_complete(asyncio.Task(make(), loop=loop)) is asyncio.Future
    assert loop.run_until_complete(make()) is wakeful.Future


def test_nothing_is_inherited_that_reads_the_empty_base():
    harmless = {"get_stack", "print_stack", "_asyncio_awaited_by"}
    for ours, base in [(wakeful.Future, asyncio.Future), (wakeful.Task, asyncio.Task)]:
        inherited = set(dir(base)) - set(vars(ours)) - set(dir(object)) - harmless
        assert inherited <= {"__class_getitem__", "__dict__", "__module__"}


def test_libraries_find_the_private_names_that_they_read(run):
    async def wait(future):
        await future

    async def main():
        loop = asyncio.get_running_loop()
        future = loop.create_future()
        coroutine = wait(future)
        task = loop.create_task(coroutine)
        await asyncio.sleep(0)

        assert (task._coro, task._loop, task._fut_waiter) == (coroutine, loop, future)
        assert (task._state, task._must_cancel) == ("PENDING", False)
        assert bool(task._source_traceback) == loop.get_debug()
        [(wakeup, context)] = future._callbacks
        assert wakeup.__self__ is task
        assert isinstance(context, contextvars.Context)
        assert task.get_stack()[0].f_code is wait.__code__
        if sys.version_info >= (3, 14):
            assert future._asyncio_awaited_by == {task}
        task._log_destroy_pending = False
        task.note = future.note = "has a __dict__"
        assert weakref.ref(task)() is task
        assert task in asyncio.all_tasks()

        task.cancel("why")
        assert (future._state, future._cancel_message) == ("CANCELLED", "why")
        assert future._make_cancelled_error().args == ("why",)
        await asyncio.wait([task])
        assert (task._result, task._exception, task._fut_waiter) == (None, None, None)
        assert task not in asyncio.all_tasks()

        root_callbacks = [callback for callback, _ in asyncio.current_task()._callbacks]
        assert asyncio.base_events._run_until_complete_cb in root_callbacks

    run(main())


def test_current_task_is_none_in_callbacks_between_steps(run):
    async def main():
        seen = []
        for _ in range(3):
            asyncio.get_running_loop().call_soon(lambda: seen.append(asyncio.current_task()))
            await asyncio.sleep(0)
            seen.append(asyncio.current_task())
        assert seen == [None, asyncio.current_task()] * 3

    run(main())


def test_spawn_takes_any_awaitable_and_a_name(run):
    async def main():
        future = asyncio.get_running_loop().create_future()
        tasks = [wakeful.spawn(value(1), name="one"), wakeful.spawn(future)]
        tasks.append(wakeful.spawn(wakeful.sleep(0.001, 3)))
        future.set_result(2)
        assert tasks[0].get_name() == "one"
        with pytest.raises(TypeError, match="an awaitable was expected"):
            wakeful.spawn(4)
        return await asyncio.gather(*tasks)

    assert run(main()) == [1, 2, 3]


@pytest.mark.parametrize("make", [lambda: wakeful.sleep(0.001), wakeful.yield_now])
def test_asyncio_takes_native_awaitables_for_coroutines(run, make):
    async def main():
        task = asyncio.create_task(make())
        assert "pending" in repr(task)
        assert isinstance(task.get_stack(), list)
        return await asyncio.gather(task, make(), asyncio.wait_for(make(), 1000))

    assert run(main()) == [None] * 3


def test_calls_that_need_a_loop_say_so_outside_one():
    for call in (
        lambda: wakeful.spawn(wakeful.yield_now()),
        lambda: wakeful.sleep(1).send(None),
        lambda: wakeful.timeout(1),
    ):
        with pytest.raises(RuntimeError, match="no running event loop"):
            call()


@pytest.mark.parametrize("call", [wakeful.sleep, wakeful.timeout])
@pytest.mark.parametrize(("delay", "error"), [(math.nan, ValueError), ("1", TypeError)])
def test_a_bad_delay_is_refused(run, call, delay, error):
    async def main():
        with pytest.raises(error):
            call(delay)

    run(main())


def test_a_sleep_warns_if_it_is_never_awaited_and_cannot_be_shared_or_reused(loop):
    async def main():
        sleep = wakeful.sleep(1000)
        first = wakeful.spawn(sleep)
        await wakeful.yield_now()
        with pytest.raises(RuntimeError, match="being awaited already"):
            await sleep
        first.cancel()
        await asyncio.wait([first])
        with pytest.raises(RuntimeError, match="cannot reuse"):
            await sleep

    loop.run_until_complete(main())
    with pytest.warns(RuntimeWarning, match="'sleep' was never awaited"):
        wakeful.sleep(1)


@either_task
def test_any_task_can_await_a_native_sleep_and_be_cancelled_in_it(loop, task_class):
    events = []

    async def sleeper():
        events.append(await wakeful.sleep(0.001, "woke"))
        awake.set_result(None)
        try:
            await wakeful.sleep(math.inf)
        except asyncio.CancelledError as error:
            events.append(error.args)

    awake = loop.create_future()
    task = task_class(sleeper(), loop=loop)
    loop.run_until_complete(awake)
    gc.collect()
    task.cancel("why")
    loop.run_until_complete(task)
    assert events == ["woke", ("why",)]


def test_a_task_that_cancels_itself_does_not_sleep(loop):
    async def main():
        asyncio.current_task().cancel()
        await wakeful.sleep(math.inf)

    with pytest.raises(asyncio.CancelledError):
        loop.run_until_complete(main())


@either_task
def test_timeout_cancels_its_block_and_leaves_the_task_uncancelled(loop, task_class):
    async def main():
        with pytest.raises(TimeoutError) as caught:
            async with wakeful.timeout(1000) as outer, wakeful.timeout(0.001) as inner:
                await wakeful.sleep(math.inf)
        assert isinstance(caught.value.__cause__, asyncio.CancelledError)
        return outer.expired(), inner.expired(), asyncio.current_task().cancelling()

    assert loop.run_until_complete(task_class(main(), loop=loop)) == (False, True, 0)


@either_task
def test_timeout_keeps_a_task_alive_that_nobody_refers_to(loop, task_class):
    timed_out = loop.create_future()

    async def wait_for_nothing():
        try:
            async with wakeful.timeout(0.001):
                loop.call_soon(gc.collect)
                await loop.create_future()
        except TimeoutError:
            timed_out.set_result(True)

    task_class(wait_for_nothing(), loop=loop)
    assert loop.run_until_complete(timed_out)


def test_a_sleep_that_was_begun_by_hand_can_go_on_in_another_task(loop):
    @types.coroutine
    def go_on(sleep, first_yield):
        yield first_yield
        return (yield from sleep)

    async def main():
        sleep = wakeful.sleep(0.05, "woke")
        try:
            first_yield = sleep.send(None)
        except StopIteration as overdue:
            return overdue.value
        return await wakeful.spawn(go_on(sleep, first_yield))

    assert loop.run_until_complete(main()) == "woke"


def test_timeout_lets_another_cancellation_through(run):
    async def main():
        async with wakeful.timeout(0):
            asyncio.get_running_loop().call_soon(asyncio.current_task().cancel)
            await wakeful.sleep(1000)

    with pytest.raises(asyncio.CancelledError):
        run(main())


def test_a_task_group_cancels_the_rest_when_one_fails(run):
    async def fail():
        await wakeful.yield_now()
        raise LookupError

    async def main():
        with pytest.raises(ExceptionGroup) as caught:
            async with asyncio.TaskGroup() as group:
                sleeper = group.create_task(wakeful.sleep(1000))
                group.create_task(fail())
        return sleeper.cancelled(), [type(error) for error in caught.value.exceptions]

    assert run(main()) == (True, [LookupError])


def test_a_task_has_its_own_copy_of_the_context(run):
    async def child():
        inherited = variable.get()
        variable.set("child")
        await wakeful.sleep(0.001)
        return inherited, variable.get()

    async def main():
        variable.set("parent")
        return await wakeful.spawn(child()), variable.get()

    assert run(main()) == (("parent", "child"), "parent")


def test_what_is_set_in_an_empty_context_stays_with_its_task_or_callback(run):
    seen = []

    async def child(name):
        seen.append(variable.get())
        await asyncio.sleep(0.001)
        token = variable.set(name)
        await asyncio.sleep(0.001)
        seen.append(variable.get() == name)
        variable.reset(token)

    def callback():
        seen.append(variable.get())
        variable.set("callback")

    async def main():
        for _ in range(2):
            asyncio.get_running_loop().call_soon(callback)
        await asyncio.gather(child("a"), child("b"))

    contextvars.Context().run(run, main())
    assert seen == ["unset"] * 4 + [True] * 2


def test_a_task_factory_makes_every_task(run):
    made = []

    def factory(loop, coroutine, **keywords):
        made.append(asyncio.Task(coroutine, loop=loop, **keywords))
        return made[-1]

    async def main():
        asyncio.get_running_loop().set_task_factory(factory)
        tasks = [asyncio.create_task(value(1), name="a"), wakeful.spawn(value(2), name="b")]
        assert made == tasks
        return [task.get_name() for task in tasks], await asyncio.gather(*tasks)

    assert run(main()) == (["a", "b"], [1, 2])


def test_an_eager_task_runs_its_first_step_inside_the_call(loop):
    events = []

    async def child(pause):
        events.append(asyncio.current_task())
        await pause
        return "resumed"

    async def main():
        parent = asyncio.current_task()
        assert loop.create_task(value(1), eager_start=True).result() == 1
        for pause in (wakeful.yield_now(), wakeful.sleep(0.001), asyncio.sleep(0.001)):
            task = loop.create_task(child(pause), eager_start=True)
            assert events.pop() is task
            assert asyncio.current_task() is parent
            assert await task == "resumed"

    loop.run_until_complete(main())


@pytest.mark.skipif(sys.version_info < (3, 12), reason="asyncio has eager tasks from 3.12")
def test_a_stock_eager_task_inside_ours_has_its_own_waits_and_timeouts(loop):
    async def child():
        with pytest.raises(TimeoutError):
            async with wakeful.timeout(0.001):
                await wakeful.sleep(math.inf)
        return "timed out"

    async def main():
        return await asyncio.Task(child(), loop=loop, eager_start=True)

    assert loop.run_until_complete(main()) == "timed out"


@pytest.mark.skipif(sys.version_info < (3, 12), reason="asyncio has eager tasks from 3.12")
def test_asyncios_eager_factory_makes_native_tasks(loop):
    async def main():
        loop.set_task_factory(asyncio.eager_task_factory)
        tasks = [asyncio.create_task(value(1)), wakeful.spawn(value(2))]
        return [(type(task), task.result()) for task in tasks]

    assert loop.run_until_complete(main()) == [(wakeful.Task, 1), (wakeful.Task, 2)]


@pytest.mark.skipif(sys.version_info < (3, 14), reason="asyncio has call graphs from 3.14")
def test_the_call_graph_shows_who_awaits_a_task(run):
    async def child():
        return asyncio.format_call_graph()

    async def main():
        asyncio.current_task().set_name("parent")
        return await wakeful.spawn(child(), name="child")

    graph = run(main())
    assert graph.index("name='child'") < graph.index("Awaited by") < graph.index("name='parent'")


def test_a_pending_task_that_nobody_refers_to_is_not_collected(loop):
    async def wait():
        await loop.create_future()

    reference = weakref.ref(loop.create_task(wait()))
    loop.run_until_complete(wakeful.yield_now())
    gc.collect()
    assert reference().cancel()
    loop.run_until_complete(asyncio.wait([reference()]))


def test_lost_tasks_and_lost_exceptions_are_reported(loop_factory):
    async def fail():
        raise LookupError

    messages = []
    loop = loop_factory()
    loop.set_exception_handler(lambda _, context: messages.append(context["message"]))
    loop.create_task(fail())
    loop.create_task(asyncio.sleep(1000))
    loop.run_until_complete(asyncio.sleep(0))
    loop.close()
    gc.collect()
    assert sorted(messages) == [
        "Task exception was never retrieved",
        "Task was destroyed but it is pending!",
    ]


def test_tasks_that_await_each_other_fail_to_cancel_without_a_crash():
    async def wait_for(index):
        await tasks[index]

    loop = wakeful.new_event_loop()
    loop.set_exception_handler(lambda *_: None)
    tasks = [loop.create_task(wait_for(1)), loop.create_task(wait_for(0))]
    loop.run_until_complete(wakeful.yield_now())
    with pytest.raises(RecursionError):
        tasks[0].cancel()
    loop.close()


def test_a_long_chain_of_futures_is_freed_without_a_crash(loop):
    first = last = loop.create_future()
    reference = weakref.ref(first)
    first.set_result(None)
    for _ in range(100_000):
        last, previous = loop.create_future(), last
        last.set_result(previous)
    del first, last, previous
    assert reference() is None


@pytest.mark.parametrize("cls", [wakeful.Future, wakeful.Task])
def test_an_object_that_was_never_initialized_only_raises(cls):
    blank = cls.__new__(cls)
    for name in dir(blank):
        try:
            attribute = getattr(blank, name)
            if callable(attribute) and not name.startswith("__"):
                attribute()
        except (RuntimeError, TypeError, AttributeError, asyncio.InvalidStateError):
            pass
    with pytest.raises(RuntimeError, match="not initialized"):
        blank.get_loop()
