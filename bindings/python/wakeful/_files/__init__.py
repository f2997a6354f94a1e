"""wakeful.open.

A file is the standard library's own stack of text, buffer and raw objects, so decoding, newlines,
positions and exceptions are those of `open`. Only the raw object is ours. A call on the stack runs
on the loop's thread when it cannot block there, and on the blocking pool otherwise:

- `raw` serves reads from bytes that were fetched before, and keeps writes to be sent after.
- `lookahead` tells whether what was fetched is enough for a read.
- `access` takes calls in turn, and fetches, sends or uses the pool for each.
- `file` has the methods of aiofiles' files.
- `opening` checks the arguments, opens the file and builds the stack.
"""

from wakeful._files.file import BinaryFile, TextFile
from wakeful._files.opening import open

__all__ = ["BinaryFile", "TextFile", "open"]
