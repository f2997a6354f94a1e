"""The code blocks of the manual, and the tests that run them."""

import re
from pathlib import Path

PROJECT = Path(__file__).resolve().parents[1]

# Each test runs all of that page's blocks in that language, or fails when there is one more.
RUN_BY = {
    ("CONTRIBUTING.md", "sh"): "tests/dist/test_commands.py",
    ("README.md", "c"): "examples/CMakeLists.txt",
    ("README.md", "lua"): "tests/lua/guide_spec.lua",
    ("README.md", "python"): "tests/interop/test_docs.py",
    ("README.md", "sh"): "tests/dist/test_commands.py",
    ("docs/architecture.md", "text"): "tests/interop/test_docs.py",  # a diagram
    ("docs/binding.md", "python"): "tests/interop/test_docs.py",
    ("docs/building.md", "sh"): "tests/dist/test_commands.py",
    ("docs/c.md", "c"): "examples/CMakeLists.txt",
    ("docs/cancellation.md", "python"): "tests/interop/test_docs.py",
    ("docs/cpp.md", "cpp"): "tests/cpp/CMakeLists.txt",
    ("docs/embedding-tutorial.md", "c"): "examples/CMakeLists.txt",
    ("docs/embedding.md", "c"): "examples/CMakeLists.txt",
    ("docs/embedding.md", "python"): "tests/interop/test_docs.py",
    ("docs/embedding.md", "sh"): "tests/hosts/test_host_commands.py",
    ("docs/files.md", "lua"): "tests/lua/fs_durable_spec.lua",
    ("docs/files.md", "python"): "tests/python/test_files.py",
    ("docs/futures.md", "c"): "examples/CMakeLists.txt",
    ("docs/hangs.md", "python"): "tests/hosts/test_hangs.py",
    ("docs/hangs.md", "text"): "tests/hosts/test_hangs.py",
    ("docs/interop.md", "python"): "tests/interop/test_docs.py",
    ("docs/interop.md", "sh"): "tests/dist/test_commands.py",
    ("docs/lua-io.md", "lua"): "tests/lua/io_docs_spec.lua",
    ("docs/lua-libraries.md", "lua"): "tests/hosts/test_lua_libraries.py",
    ("docs/lua-pool.md", "lua"): "tests/lua/guide_spec.lua",
    ("docs/lua-tutorial.md", "lua"): "tests/lua/tutorial_spec.lua",
    ("docs/lua.md", "lua"): "tests/lua/guide_spec.lua",
    ("docs/lua.md", "sh"): "tests/dist/test_commands.py",
    ("docs/performance.md", "sh"): "tests/interop/test_docs.py",  # short of measuring
    ("docs/python-deploy.md", "json"): "tests/hosts/test_deploy.py",
    ("docs/python-deploy.md", "python"): "tests/hosts/test_deploy.py",
    ("docs/python-deploy.md", "sh"): "tests/hosts/test_deploy.py",
    ("docs/plugins.md", "python"): "tests/interop/test_docs.py",
    ("docs/python-threads.md", "python"): "tests/python/threads/test_threads_manual.py",
    ("docs/python-tutorial.md", "console"): "tests/interop/test_tutorial.py",
    ("docs/python-tutorial.md", "python"): "tests/interop/test_tutorial.py",
    ("docs/python-tutorial.md", "text"): "tests/interop/test_tutorial.py",
    ("docs/python.md", "python"): "tests/python/test_package.py",
    ("docs/python.md", "text"): "tests/python/test_package.py",
}


def pages():
    patterns = ("*.md", "docs/**/*.md", "examples/**/*.md")
    return [
        path.relative_to(PROJECT).as_posix() for glob in patterns for path in PROJECT.glob(glob)
    ]


def fences(page):
    """The language and the text of each block."""
    return re.findall(r"^ *```(.*)\n((?s:.*?))^ *```$", (PROJECT / page).read_text(), re.M)


def blocks(page, language):
    return [text for name, text in fences(page) if name == language]
