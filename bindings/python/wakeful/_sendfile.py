"""`loop.sendfile` on a socket transport.

asyncio's own version waits on the socket behind the transport's back, so it never learns that the
transport has closed. This one waits through the transport.
"""

import io
import os
import sys
from asyncio import SendfileNotAvailableError
from typing import BinaryIO

from wakeful._transport import SocketTransport

_MOST_AT_ONCE = 1 << 30  # fits a 32-bit count


async def send_file(
    transport: SocketTransport, file: BinaryIO, offset: int, count: int | None
) -> int:
    """Returns the number of bytes sent. However it ends, the file's position is after them."""
    try:
        source = file.fileno()
    except (AttributeError, io.UnsupportedOperation):
        raise SendfileNotAvailableError("not a regular file") from None
    end = sys.maxsize if count is None else offset + count
    position = offset
    with transport._lent_to_sendfile():
        try:
            while position < end:
                target = await transport._writable_fd()
                try:
                    sent = os.sendfile(target, source, position, min(end - position, _MOST_AT_ONCE))
                except BlockingIOError:
                    continue
                except OSError as error:
                    if position > offset or isinstance(error, ConnectionError):
                        raise
                    raise SendfileNotAvailableError("os.sendfile refused the file") from error
                if sent == 0:
                    break
                position += sent
        finally:
            if position > offset:
                file.seek(position)
    return position - offset
