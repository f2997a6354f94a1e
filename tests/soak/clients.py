"""The ways in which a client of the soak test behaves. Each checks every reply that it reads.

The right replies are worked out here, apart from the service's code.
"""

import asyncio
import json
import socket
import struct

PRICES = {"apple": 40, "bread": 250, "cheese": 725, "tea": 310}
MAX_REQUEST_BYTES = 64 << 10
END = None  # of the connection, in place of a reply


class SoakError(Exception):
    """The service did something wrong."""


def line(request):
    return json.dumps(request).encode() + b"\n"


class Client:
    def __init__(self, random, tally, reader, writer):
        self.random, self.tally, self.reader, self.writer = random, tally, reader, writer

    def quote(self):
        item, count = self.random.choice(list(PRICES)), self.random.randrange(10_000)
        total = PRICES[item] * count * (9 if count >= 10 else 10) // 10
        order = {"item": item, "count": count, "coupon": None}
        return line(order), order | {"total": total}

    def browse(self):
        budget = self.random.randrange(1000)
        names = [name for name in sorted(PRICES, key=PRICES.get) if PRICES[name] <= budget]
        return line({"budget": budget}), {"affordable": names}

    def long_quote(self):
        item = "".join(self.random.choices("xyz", k=20)) * 1000
        return line({"item": item, "count": 1}), {"error": f"no such item: {item}"}

    def nonsense(self):
        request = b"?" + self.random.randbytes(20).replace(b"\n", b"")
        return request + b"\n", {"error": "expected an item and a count, or a budget"}

    def send(self, make, count):
        """Sends that many requests at once, and gives their right replies."""
        requests, replies = zip(*(make() for _ in range(count)), strict=True)
        self.writer.write(b"".join(requests))
        return replies

    async def expect(self, *replies):
        for expected in replies:
            reply = await self.reader.readline()
            if expected is not END and not reply.endswith(b"\n"):
                raise ConnectionAbortedError("the service closed the connection")
            if (json.loads(reply) if reply else END) != expected:
                raise SoakError(f"the reply is {reply[:80]!r}, and should be {expected!r:.80}")
            self.tally["replies"] += bool(reply)

    async def pause(self, longest):
        await asyncio.sleep(self.random.uniform(0, longest))

    async def take_turns(self):
        for _ in range(self.random.randint(1, 8)):
            await self.expect(*self.send(self.random.choice([self.quote, self.browse]), 1))

    async def reset(self):
        self.writer.get_extra_info("socket").setsockopt(
            socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0)
        )
        if self.random.random() < 0.8:
            self.send(self.random.choice([self.browse, self.long_quote]), self.random.randint(1, 8))
            await self.pause(0.06)

    async def stall_in_a_request(self):
        request, reply = self.quote()
        cut = self.random.randrange(len(request))
        self.writer.write(request[:cut])
        await self.pause(1.5)
        self.writer.write(request[cut:])
        await self.expect(reply)

    async def stall_before_reading(self):
        self.writer.transport.pause_reading()
        replies = self.send(self.long_quote, 20)
        await self.pause(1.5)
        self.writer.transport.resume_reading()
        await self.expect(*replies)

    async def half_close(self):
        replies = self.send(self.quote, self.random.randint(1, 8))
        self.writer.write_eof()
        await self.expect(*replies, END)

    async def flood_with_requests(self):
        await self.expect(*self.send(self.nonsense, 300))

    async def flood_with_one_line(self):
        self.writer.write(b"x" * (MAX_REQUEST_BYTES + 1))
        await self.expect({"error": f"a request is at most {MAX_REQUEST_BYTES} bytes"}, END)


# With how often each is chosen.
BEHAVIOURS = {
    Client.take_turns: 8,
    Client.reset: 5,
    Client.stall_in_a_request: 2,
    Client.stall_before_reading: 1,
    Client.half_close: 4,
    Client.flood_with_requests: 1,
    Client.flood_with_one_line: 1,
}
