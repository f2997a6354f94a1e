import os
import shutil

import pytest


@pytest.fixture
def neovim(start, build, examples, require, tmp_path):
    modules = build / "tests/hosts"
    is_there = shutil.which("nvim") and (modules / "wakeful.so").exists()
    require(is_there, "Neovim", "neovim and libluajit-5.1-dev")

    def run(source):
        script = tmp_path / "script.lua"
        script.write_text(source)
        return start(
            *("nvim", "--headless", "--clean", "-n", "-c", f"luafile {script}"),
            LUA_CPATH=modules / "?.so",
            LUA_PATH=examples / "neovim/?.lua",
            XDG_CACHE_HOME=tmp_path,
            XDG_STATE_HOME=tmp_path,
        ).finish()

    def run_task(body):
        return run(f"""
            local wk = require "wakeful"
            local tick, ticks = wk.tick, 0
            wk.tick = function(...) ticks = ticks + 1; return tick(...) end
            require "guest"
            wk.spawn(function()
              local _, outcome = pcall(function() {body} end)
              io.write(tostring(outcome), "\\n")
              vim.schedule(function() vim.cmd "quitall!" end)
            end)
            """)

    run.task = run_task
    return run


def test_tasks_run_beside_neovims_own_timers_jobs_and_sockets(neovim):
    assert neovim('require "demo"') == [
        "Wakeful's child said hello",
        "Neovim's job ended with 3",
        "Neovim's timer fired",
        "Wakeful's timer fired",
        "Neovim's socket sent ping",
        "cleanup ran as Neovim quit",
    ]


def test_neovim_sees_its_job_end_after_wakeful_has_had_children_and_signals(neovim):
    body = """
        local job = vim.fn.jobstart { "sh", "-c", "read line; exit 5" }
        local watch = wk.signal.watch "SIGCHLD"
        assert(wk.process.run({ "true" }).code == 0)
        watch:close()
        vim.fn.chansend(job, "\\n")
        return vim.fn.jobwait({ job })[1]
        """
    assert neovim.task(body) == ["5"]


def test_an_idle_editor_does_not_tick(neovim):
    body = """
        local before, event = ticks, wk.event()
        vim.defer_fn(function() event:set() end, 200)
        event:wait()
        return ticks - before
        """
    assert neovim.task(body) in (["1"], ["2"], ["3"])


def test_a_result_from_another_thread_wakes_the_editor(neovim, tmp_path):
    fifo = tmp_path / "fifo"
    os.mkfifo(fifo)
    body = f"""
        vim.fn.jobstart {{ "sh", "-c", 'sleep 0.1; printf late > "$0"', "{fifo}" }}
        return wk.fs.read "{fifo}"
        """
    assert neovim.task(body) == ["late"]


def test_tasks_that_are_always_ready_leave_the_editor_its_timers(neovim):
    body = """
        local fired = 0
        vim.fn.timer_start(1, function() fired = fired + 1 end, { ["repeat"] = 5 })
        while fired < 5 do wk.yield() end
        return fired
        """
    assert neovim.task(body) == ["5"]


def test_a_tick_inside_a_modal_wait_is_refused_and_tasks_go_on(neovim):
    body = """
        local other, refusal = wk.spawn(function() return "went on" end)
        vim.defer_fn(function() refusal = select(2, pcall(wk.tick)) end, 1)
        vim.wait(60000, function() return refusal ~= nil end, 1)
        assert(not other:done())
        return refusal .. "\\n" .. other:join()
        """
    refusal, rest = neovim.task(body)
    assert "called inside a task" in refusal
    assert rest == "went on"
