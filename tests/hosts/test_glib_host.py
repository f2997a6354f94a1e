import time


def test_the_loop_wakes_for_each_kind_of_event_and_sleeps_in_between(start, build, require):
    host = build / "examples/hosts/glib_host"
    require(host.exists(), "GLib", "libglib2.0-dev")
    program = start(host)
    program.read_until("a dialog closed")
    for word in ("one", "two"):
        time.sleep(0.1)  # a loop that spun or polled would tick meanwhile
        print(word, file=program.process.stdin, flush=True)
        program.read_until(f"you said {word}")
    *events, ticks = program.finish()
    assert events == [
        "a timer fired",
        "a thread said 42",
        "a dialog closed",
        "you said one",
        "you said two",
    ]
    assert int(ticks.split()[0]) <= 15
