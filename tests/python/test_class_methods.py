"""What is taken from the classes asyncio.Task and asyncio.Future acts on any task or future."""

import asyncio
import contextvars
import gc
import subprocess
import sys

import pytest

import wakeful

Future, Task = asyncio.Future, asyncio.Task


async def wait_for_ever():
    await asyncio.get_running_loop().create_future()


def test_cancel_and_its_counts(run):
    async def main():
        tasks = [asyncio.create_task(wait()) for wait in (wait_for_ever, lambda: wakeful.sleep(99))]
        await asyncio.sleep(0)
        assert list(map(Task.cancel, tasks)) == [True, True]
        assert Task.cancel(tasks[0], msg="again")
        assert Task.cancelling(tasks[0]) == tasks[0].cancelling() == 2
        assert Task.uncancel(tasks[0]) == tasks[0].cancelling() == 1
        await asyncio.wait(tasks)
        for cls in (Task, Future):
            assert all(map(cls.cancelled, tasks))
            assert all(map(cls.done, tasks))
            assert not any(map(cls.cancel, tasks))

    run(main())


@pytest.mark.parametrize("cls", [Task, Future])
def test_outcome_and_callbacks_of_a_task(run, cls):
    async def fail():
        raise KeyError

    async def main():
        called = []
        good = asyncio.create_task(asyncio.sleep(0, "good"))
        bad = asyncio.create_task(fail())
        cls.add_done_callback(good, called.append, context=contextvars.Context())
        cls.add_done_callback(bad, called.append)
        assert cls.remove_done_callback(bad, called.append) == 1
        assert cls.get_loop(good) is asyncio.get_running_loop()
        with pytest.raises(asyncio.InvalidStateError):
            cls.result(good)
        await asyncio.wait([good, bad])
        assert (cls.result(good), cls.exception(good), called) == ("good", None, [good])
        assert isinstance(cls.exception(bad), KeyError)

    run(main())


def test_name_coroutine_context_and_repr(run):
    async def main():
        context, coroutine = contextvars.Context(), asyncio.sleep(0)
        task = asyncio.create_task(coroutine, name="first", context=context)
        assert Task.get_name(task) == "first"
        Task.set_name(task, "second")
        assert task.get_name() == "second"
        assert Task.get_coro(task) is coroutine
        assert Task.get_stack(task) == [coroutine.cr_frame]
        assert Task.__repr__(task) == repr(task)
        if sys.version_info >= (3, 12):
            assert Task.get_context(task) is context
        with pytest.raises(RuntimeError, match="does not support"):
            Task.set_result(task, 1)
        await task

    run(main())


@pytest.mark.parametrize("special", ["__await__", "__iter__"])
def test_a_future_is_ended_and_awaited(run, special):
    class Wrapper:
        def __init__(self, cls, future):
            self.iterator = getattr(cls, special)(future)

        def __await__(self):
            return self.iterator

    async def main():
        loop = asyncio.get_running_loop()
        good, bad, cancelled = (loop.create_future() for _ in range(3))
        loop.call_soon(Future.set_result, good, 1)
        assert await Wrapper(Future, good) == 1
        loop.call_soon(Future.set_exception, bad, KeyError())
        with pytest.raises(KeyError):
            await Wrapper(Future, bad)
        loop.call_soon(Future.cancel, cancelled, "why")
        with pytest.raises(asyncio.CancelledError, match="why"):
            await Wrapper(Future, cancelled)
        assert await Wrapper(Task, asyncio.create_task(asyncio.sleep(0, 2))) == 2

    run(main())


def test_every_attribute_reads_the_same_through_the_class(run):
    def compare(future):
        for cls in (Future, Task) if isinstance(future, Task) else (Future,):
            for name, descriptor in vars(cls).items():
                if type(descriptor).__name__ == "getset_descriptor" and name != "_callbacks":
                    assert descriptor.__get__(future) == getattr(future, name), name

    async def main():
        future = asyncio.get_running_loop().create_future()
        task = asyncio.create_task(asyncio.wait_for(future, None))
        await asyncio.sleep(0)
        assert len(Future._callbacks.__get__(future)) == 1
        Future._cancel_message.__set__(future, "message")
        assert future._cancel_message == "message"
        compare(future), compare(task)
        future.set_result(1)
        await task
        compare(future), compare(task)

    run(main())


def test_a_subclass_may_call_the_base_by_name(loop):
    class Counting(wakeful.Task):
        cancels = 0

        def __init__(self, coroutine, **options):
            Task.__init__(self, coroutine, **options)

        def cancel(self, msg=None):
            self.cancels += 1
            return Task.cancel(self, msg)

    task = Counting(wait_for_ever(), loop=loop)
    loop.call_soon(task.cancel)
    with pytest.raises(asyncio.CancelledError):
        loop.run_until_complete(task)
    assert task.cancels == 1


def test_a_method_of_future_ends_a_task_at_once():
    with wakeful.Runtime() as runtime:
        task = runtime.loop.create_task(wait_for_ever())
        runtime.tick()
        Future.set_result(task, "early")
        runtime.tick()
        assert task.result() == "early"
        assert runtime.metrics().live_tasks == 0


def test_a_task_that_ends_itself_keeps_that_outcome_and_is_reported(loop):
    async def end_early():
        Future.set_result(asyncio.current_task(), "early")
        return "late"

    reports = []
    loop.set_exception_handler(lambda _, context: reports.append(context["exception"]))
    assert loop.run_until_complete(end_early()) == "early"
    assert list(map(type, reports)) == [asyncio.InvalidStateError]


def test_a_method_that_was_taken_before_the_import():
    program = """if True:
        import asyncio
        cancel = asyncio.Task.cancel
        import wakeful

        async def main():
            tasks = [asyncio.create_task(asyncio.sleep(99)) for _ in range(200)]
            for task in tasks:  # often enough for the interpreter to specialize the call
                cancel(task)
            await asyncio.wait(tasks, timeout=5)
            assert all(task.cancelled() for task in tasks)

        wakeful.run(main())
    """
    subprocess.run([sys.executable, "-c", program], check=True, timeout=60)


def test_all_tasks_does_not_look_at_finished_tasks(loop):
    asked = []

    class Watched(wakeful.Task):
        def done(self):
            asked.append(self)
            return super().done()

    async def nothing():
        pass

    async def main():
        tasks = [Watched(nothing(), eager_start=is_eager) for is_eager in (False, True)]
        await asyncio.sleep(0)
        gc.collect()
        assert asyncio.all_tasks() == {asyncio.current_task()}
        assert asked == []
        assert all(task.done() for task in tasks)

    loop.run_until_complete(main())
