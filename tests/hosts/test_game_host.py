import os
import signal
import time

import pytest


@pytest.fixture
def game(build, require):
    program = build / "examples/hosts/game"
    require(program.exists(), "game", "liblua5.4-dev")
    return program


@pytest.fixture
def script(tmp_path):
    return tmp_path / "entity.lua"


def save(script, source):
    """Replaces the file in one step, with a time that differs however coarse the clock is."""
    draft = script.with_suffix(".draft")
    draft.write_text(source)
    later = script.stat().st_mtime + 1 if script.exists() else time.time()
    os.utime(draft, (later, later))
    draft.replace(script)


def interrupt(program):
    program.process.send_signal(signal.SIGINT)
    return program.finish()


def test_scripts_get_routes_from_the_workers_and_move_once_a_frame(start, game, examples):
    began = time.monotonic()
    lines = start(game, examples / "game/scout.lua").finish()
    assert "scout: reached 400" in lines
    frames = int(lines[-1].split()[-2])
    assert 10 <= frames <= (time.monotonic() - began) * 60


def test_a_reload_runs_the_old_scripts_cleanup_and_keeps_the_entity(start, game, examples, script):
    source = (examples / "game/guard.lua").read_text()
    save(script, source)
    program = start(game, script, examples / "game/scout.lua")
    program.read_until("guard: reached 100")
    save(script, source.replace("{ 100, 50 }", "{ 777 }"))
    place = program.read_until("guard: off duty").split()[-1]
    assert program.read_until("guard: on duty") == f"guard: on duty at {place}"
    program.read_until("guard: reached 777")
    assert "guard: off duty at 777" in interrupt(program)


def test_a_script_that_does_not_compile_leaves_the_old_one_running(start, game, examples, script):
    save(script, (examples / "game/guard.lua").read_text())
    program = start(game, script)
    program.read_until("guard: on duty")
    save(script, "not Lua")
    program.read_until("entity.lua:1:")
    program.read_until("guard: reached")
    assert sum("duty" in line for line in interrupt(program)) == 2


def test_a_script_that_fails_or_never_waits_stops_no_other(start, game, examples, script):
    failing = script.with_name("failing.lua")
    save(script, "while true do end")
    save(failing, "game.move(..., -1)")
    program = start(game, script, failing, examples / "game/scout.lua")
    program.read_until("scout: reached 400")
    assert any("outside the world" in line for line in interrupt(program))


def test_no_result_of_the_workers_is_lost(start, game, script):
    save(
        script,
        """
        local wk, self, goals, sum = require "wakeful", ..., {}, 0
        for goal = 1, 2000 do goals[goal] = goal end
        for goal, route in ipairs(wk.map(goals, function(goal)
          return game.plan_route(self, goal)
        end)) do
          assert(route[#route] == goal)
          sum = sum + goal
        end
        print("sum " .. sum)
        """,
    )
    assert "sum 2001000" in start(game, script).finish()


def test_results_that_come_after_a_reload_or_the_end_are_harmless(start, game, script):
    source = """
        local wk, self = require "wakeful", ...
        for _ = 1, 500 do
          wk.spawn(function() while true do game.plan_route(self, 9) end end)
        end
        game.plan_route(self, 9)
        print "busy"
        wk.event():wait()
        """
    save(script, source)
    program = start(game, script)
    for _ in range(3):
        program.read_until("busy")
        save(script, source)
    assert all(line.startswith(("busy", "a frame", "game over")) for line in interrupt(program))
