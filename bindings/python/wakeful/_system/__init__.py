"""All that the package does in one way on POSIX and in another on Windows."""

import sys

if sys.platform == "win32":
    from wakeful._system import windows as system
else:
    from wakeful._system import posix as system

__all__ = ["system"]
