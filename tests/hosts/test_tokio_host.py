import pytest


@pytest.mark.timeout(600)
def test_tokio_drives_a_local_set_with_wakers_crossing_both_ways(start, tokio_host):
    assert start(tokio_host).finish() == [
        "1000 local tasks finished",
        f"Tokio's workers added their squares up to {sum(n * n for n in range(1, 1001))}",
    ]
