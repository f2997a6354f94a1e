"""Tasks update Tk widgets, with no thread and no polling: python examples/hosts/tk/progress.py"""

import asyncio
import hashlib
import tkinter
from tkinter import ttk

from guest import Guest

import wakeful


async def fill(bar: ttk.Progressbar, pause: float) -> None:
    while bar["value"] < bar["maximum"]:
        await wakeful.sleep(pause)
        bar["value"] += 5


async def digest(label: ttk.Label) -> None:
    key = await wakeful.spawn_blocking(hashlib.pbkdf2_hmac, "sha256", b"pass", b"salt", 100_000)
    label["text"] = f"key {key.hex()[:8]}"


async def show_progress(root: tkinter.Tk) -> None:
    bars = [ttk.Progressbar(root, length=300) for _ in range(3)]
    label = ttk.Label(root, text="working")
    for widget in (*bars, label):
        widget.pack(padx=8, pady=4)
    async with asyncio.TaskGroup() as tasks:
        tasks.create_task(digest(label))
        for number, bar in enumerate(bars, start=1):
            tasks.create_task(fill(bar, 0.01 * number))
    print(label["text"], *(f"{bar['value']:.0f}%" for bar in bars))


def main() -> None:
    root = tkinter.Tk()
    # The widgets outlast the main loop, since closing the runtime runs the tasks' cleanup.
    root.protocol("WM_DELETE_WINDOW", root.quit)
    with wakeful.Runtime() as runtime:
        guest = Guest(root, runtime)
        runtime.loop.create_task(show_progress(root)).add_done_callback(lambda _: root.quit())
        root.mainloop()
        guest.stop()
    root.destroy()


if __name__ == "__main__":
    main()
