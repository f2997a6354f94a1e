import hashlib
import sys
import textwrap

import pytest

HARNESS = """
import asyncio, tkinter, wakeful
from guest import Guest

class CountingRuntime(wakeful.Runtime):
    ticks = 0

    def tick(self, budget_s=None):
        self.ticks += 1
        return super().tick(budget_s)

async def main():
{body}

root = tkinter.Tk()
with CountingRuntime() as runtime:
    guest = Guest(root, runtime)
    task = runtime.loop.create_task(main())
    task.add_done_callback(lambda _: root.quit())
    root.mainloop()
    guest.stop()
print(task.result())
"""


@pytest.fixture
def run_task(start, display, examples):
    def run_task(body):
        source = HARNESS.format(body=textwrap.indent(textwrap.dedent(body), "    "))
        return start(sys.executable, "-c", source, DISPLAY=display, PYTHONPATH=examples / "tk")

    return lambda body: run_task(body).finish()


def test_tasks_update_widgets(start, display, examples):
    key = hashlib.pbkdf2_hmac("sha256", b"pass", b"salt", 100_000).hex()[:8]
    program = start(sys.executable, examples / "tk/progress.py", DISPLAY=display)
    assert program.finish() == [f"key {key} 100% 100% 100%"]


def test_an_idle_window_does_not_tick_until_a_button_wakes_a_task(run_task):
    body = """
        before, clicked = runtime.ticks, asyncio.Event()
        root.after(200, tkinter.Button(root, command=clicked.set).invoke)
        await clicked.wait()
        return runtime.ticks - before
        """
    assert run_task(body) in (["1"], ["2"], ["3"])


def test_a_timer_that_a_widget_sets_between_ticks_fires(run_task):
    body = """
        fired = runtime.loop.create_future()
        root.after(20, runtime.loop.call_later, 0.01, fired.set_result, "fired")
        return await fired
        """
    assert run_task(body) == ["fired"]


def test_a_task_that_is_always_ready_leaves_tk_its_layout_and_its_timers(run_task):
    body = """
        label, fired = tkinter.Label(root, text="wide " * 20), []
        label.pack()
        root.after(10, fired.append, True)
        while not fired or not label.winfo_viewable():
            await wakeful.yield_now()
        return "drawn"
        """
    assert run_task(body) == ["drawn"]


def test_a_tick_inside_a_modal_dialog_is_refused_and_tasks_go_on(run_task):
    body = """
        def tick_and_close():
            try:
                runtime.tick()
            except RuntimeError as refusal:
                print(refusal)
            dialog.destroy()

        dialog, other = tkinter.Toplevel(root), wakeful.spawn(wakeful.sleep(0, "went on"))
        dialog.after(20, tick_and_close)
        dialog.wait_window()
        assert not other.done()
        return await other
        """
    refusal, rest = run_task(body)
    assert "inside a task" in refusal
    assert rest == "went on"
