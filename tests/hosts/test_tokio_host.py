import shutil

import pytest


@pytest.mark.timeout(600)
def test_tokio_drives_a_local_set_with_wakers_crossing_both_ways(start, build, examples, require):
    require(shutil.which("cargo"), "Tokio", "cargo")
    target = build / "cargo"
    manifest = f"--manifest-path={examples}/tokio/Cargo.toml"
    start(
        "cargo", "build", manifest, CARGO_TARGET_DIR=target, WAKEFUL_LIBRARY_DIR=build / "csrc"
    ).finish()
    assert start(target / "debug/tokio_host").finish() == [
        "1000 local tasks finished",
        f"Tokio's workers added their squares up to {sum(n * n for n in range(1, 1001))}",
    ]
