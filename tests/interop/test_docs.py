"""The programs in the manual really run."""

import re
import subprocess
import sys
from pathlib import Path

import pytest

DOCS = Path(__file__).parents[2] / "docs"
OUTPUTS = {
    "../README.md": ["120\nstopped\n"],
    "interop.md": [
        "['user 1', 'user 2']\n",
        "[50000005000000, 50000005000000]\n5050\n",
        "hello\n",
    ],
    "embedding.md": ["done\n"],
    "binding.md": ["the cleanup waited\n"],
}


@pytest.mark.parametrize("page", OUTPUTS)
def test_each_program_prints_what_it_should(page):
    programs = re.findall(r"^```python\n(.*?)^```", (DOCS / page).read_text(), re.M | re.S)
    for program, output in zip(programs, OUTPUTS[page], strict=True):
        command = [sys.executable, "-c", program]
        result = subprocess.run(command, capture_output=True, text=True, timeout=60)
        assert (result.returncode, result.stderr, result.stdout) == (0, "", output)
