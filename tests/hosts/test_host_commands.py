import shutil
import sys

import manual
import pytest


@pytest.mark.timeout(600)
@pytest.mark.usefixtures("tokio_host")
def test_the_manuals_commands_run_all_five_hosts(
    start, build, examples, display, require, tmp_path, monkeypatch
):
    require((build / "examples/hosts/glib_host").exists(), "GLib", "libglib2.0-dev")
    has_neovim = shutil.which("nvim") and (build / "tests/hosts/wakeful.so").exists()
    require(has_neovim, "Neovim", "neovim and libluajit-5.1-dev")
    links = {"build/test": build, "examples": examples.parent, ".venv": sys.prefix}
    (tmp_path / "build").mkdir()
    for name, target in links.items():
        (tmp_path / name).symlink_to(target)
    monkeypatch.chdir(tmp_path)

    (block,) = manual.blocks("docs/embedding.md", "sh")
    folders = {f"XDG_{kind}_HOME": tmp_path for kind in ("CACHE", "DATA", "STATE")}
    output = "\n".join(start("sh", "-ec", block, DISPLAY=display, **folders).finish())
    for words in (
        "scout: reached 400",
        "cleanup ran as Neovim quit",
        "you said hello",
        "100% 100% 100%",
        "1000 local tasks finished",
    ):
        assert words in output
