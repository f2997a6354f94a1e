import re
from pathlib import Path

import pytest

PAGE = (Path(__file__).parents[3] / "docs" / "python-threads.md").read_text()
BLOCKS = re.findall(r"```python\n(.*?)```", PAGE, re.DOTALL)
PROGRAMS = [block for block in BLOCKS if "pytest" not in block]


@pytest.mark.parametrize("program", PROGRAMS, ids=range(len(PROGRAMS)))
def test_each_program_prints_what_its_comments_say(run_script, program):
    assert run_script(program) == re.findall(r"print\(.*  # (.*)", program)


def test_the_example_of_a_test_passes(run_pytest):
    (suite,) = set(BLOCKS) - set(PROGRAMS)
    assert "1 passed" in run_pytest(suite)
