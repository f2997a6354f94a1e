"""Runs each scenario of stress.py in a process of its own, so that a crash fails only its test."""

import os
import subprocess
import sys
import sysconfig

import pytest
import stress

# With a GIL the threads hardly overlap, and a few rounds are enough.
ROUNDS = 200 if sysconfig.get_config_var("Py_GIL_DISABLED") else 20


@pytest.mark.parametrize("scenario", stress.SCENARIOS)
def test_many_threads_at_once(scenario):
    rounds = os.environ.get("WAKEFUL_ROUNDS", str(ROUNDS))
    command = [sys.executable, "-X", "faulthandler", stress.__file__, scenario, rounds]
    result = subprocess.run(command, capture_output=True, text=True, timeout=110)
    assert result.returncode == 0, result.stderr
