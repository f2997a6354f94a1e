"""What every pytest suite here needs."""

import signal
import sys

import pytest
import windows_gaps

# A shell starts a background job with SIGINT ignored, and children inherit that. The tests that
# press Ctrl-C need it as a user's terminal has it.
signal.signal(signal.SIGINT, signal.default_int_handler)

if sys.platform == "win32":
    collect_ignore_glob = windows_gaps.WHOLE_FILES

    def pytest_collection_modifyitems(items):
        for item in items:
            if need := windows_gaps.need_of(item.path.name, item.name):
                item.add_marker(pytest.mark.skip(reason=f"it needs {need}"))
