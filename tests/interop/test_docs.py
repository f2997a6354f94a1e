"""The programs in the manual really run."""

import re
import shlex
import subprocess
import sys

import manual
import pytest

OUTPUTS = {
    "README.md": ["120\nstopped\n"],
    "docs/interop.md": [
        "['user 1', 'user 2']\n",
        "True\n",
        "[50000005000000, 50000005000000]\n5050\n",
        "hello\n",
    ],
    "docs/plugins.md": ["full\nstopped\n['still\\tusable'] 0\n"],
    "docs/cancellation.md": ["True\n"],
    "docs/embedding.md": ["done\n"],
    "docs/binding.md": ["the cleanup waited\n"],
}


@pytest.mark.parametrize("page", OUTPUTS)
def test_each_program_prints_what_it_should(page):
    for program, output in zip(manual.blocks(page, "python"), OUTPUTS[page], strict=True):
        command = [sys.executable, "-c", program]
        result = subprocess.run(command, capture_output=True, text=True, timeout=60)
        assert (result.returncode, result.stderr, result.stdout) == (0, "", output)


def test_every_code_block_has_a_test_that_runs_it():
    found = {(page, language) for page in manual.pages() for language, _ in manual.fences(page)}
    assert found == manual.RUN_BY.keys()
    for (page, _), test in manual.RUN_BY.items():
        assert page.removeprefix("docs/") in (manual.PROJECT / test).read_text()


def test_the_files_that_the_architecture_names_exist():
    text = (manual.PROJECT / "docs/architecture.md").read_text()
    names = re.findall(r"`((?:[\w.]+/)+\w+\.(?:[ch]|py))`", text)
    trees = (manual.PROJECT, manual.PROJECT / "csrc", manual.PROJECT / "bindings/python")
    assert names
    assert [name for name in names if not any((tree / name).exists() for tree in trees)] == []


def test_the_benchmark_commands_each_choose_some_workloads():
    """They take an idle machine and a long time, so this stops where the measuring would begin."""
    (block,) = manual.blocks("docs/performance.md", "sh")
    count = "import run; print(len(run.make_plan(run.parse_arguments())))"
    for line in block.splitlines():
        given = re.fullmatch(r"make bench(?: ARGS=(.*))?", " ".join(shlex.split(line, True)))
        command = [sys.executable, "-c", count, *shlex.split(given[1] or "")]
        assert int(subprocess.check_output(command, cwd=manual.PROJECT / "bench", timeout=60)) > 0
