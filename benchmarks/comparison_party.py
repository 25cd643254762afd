"""One of three parties on loopback that open which sums of their vectors reach a threshold. private_cost.py runs it.

    python benchmarks/comparison_party.py peerd|mpyc SIZE RUNS PARTY PORT PORT PORT

It prints the bytes that it sends in a run, then the wall and CPU seconds of each run. Connecting is not timed.
"""

import asyncio
import struct
import sys
import time
from contextlib import suppress
from functools import partial

import numpy as np

PARTIES = 3
HOST = "127.0.0.1"
THRESHOLD = 1000
WIDTH = 12
"""The bits of a sum of three values up to the threshold, less the threshold, with its sign."""
HEAD = struct.Struct("<B8sII")
"""A message's sender, kind, step and size."""


def values_of(party, size):
    return np.random.default_rng(party).integers(THRESHOLD * 2 // 3, size=size, dtype=np.uint32)


async def report(compare, bytes_sent, size, runs):
    """The first run is not counted."""
    right, times = sum(values_of(party, size) for party in range(PARTIES)) >= THRESHOLD, []
    for _ in range(1 + runs):
        before, wall, cpu = bytes_sent(), time.perf_counter(), time.process_time()
        passed = await compare()
        times.append((time.perf_counter() - wall, time.process_time() - cpu))
        if not np.array_equal(passed, right):
            sys.exit("a wrong answer")
    print(bytes_sent() - before, *np.ravel(times[1:]))


def run_mpyc(size, runs, party, ports):
    # MPyC reads its options on import.
    sys.argv[1:] = ["--no-log", f"-I{party}", *(f"-P{HOST}:{port}" for port in ports)]
    from mpyc.runtime import mpc

    secint, mine = mpc.SecInt(WIDTH), values_of(party, size).astype(np.int64)

    async def compare():
        first, second, third = mpc.input(secint.array(mine))
        return await mpc.output(mpc.np_sgn(first + second + third - THRESHOLD, LT=True)) == 0

    def bytes_sent():
        return sum(peer.protocol.nbytes_sent for peer in mpc.parties if peer.pid != party)

    async def main():
        loop = asyncio.get_running_loop()
        loop.create_server = partial(loop.create_server, host=HOST)
        async with mpc:
            await report(compare, bytes_sent, size, runs)

    mpc.run(main())


class Links:
    """Drives a protocol's steps over plain TCP, which is what MPyC uses."""

    def __init__(self, party):
        self.party, self.bytes_sent = party, 0
        self._writers, self._inbox = {}, {}

    async def connect(self, ports):
        self._server = await asyncio.start_server(self._read, HOST, ports[self.party], limit=1 << 26)
        for other in set(range(PARTIES)) - {self.party}:
            while other not in self._writers:
                try:
                    self._writers[other] = (await asyncio.open_connection(HOST, ports[other]))[1]
                except ConnectionRefusedError:
                    await asyncio.sleep(0.05)

    async def close(self):
        for writer in self._writers.values():
            writer.close()
            await writer.wait_closed()

    async def run(self, steps):
        received = None
        while True:
            try:
                step, received = steps.send(received), None
            except StopIteration as finished:
                return finished.value
            if hasattr(step, "senders"):
                received = {sender: await self._slot(sender, step.kind.name, step.step) for sender in step.senders}
            else:
                self._send(step.to, step.message)

    def _send(self, receivers, message):
        label = self.party, message.kind.name, message.step
        head = HEAD.pack(self.party, message.kind.name.encode().ljust(8), message.step, len(message.payload))
        for other in receivers:
            if other == self.party:
                self._slot(*label).set_result(message.payload)
            else:
                self._writers[other].write(head + message.payload)
                self.bytes_sent += len(head) + len(message.payload)

    def _slot(self, *label):
        return self._inbox.setdefault(label, asyncio.get_running_loop().create_future())

    async def _read(self, reader, _):
        with suppress(asyncio.IncompleteReadError, asyncio.CancelledError):
            while True:
                sender, kind, step, size = HEAD.unpack(await reader.readexactly(HEAD.size))
                self._slot(sender, kind.decode().strip(), step).set_result(await reader.readexactly(size))


def run_peerd(size, runs, party, ports):
    from peerd.mining.query import Query
    from peerd.mining.thresholds import Threshold
    from peerd.protocols.core.participant import Participant
    from peerd.protocols.private.comparison import SumTest, passes
    from peerd.protocols.private.masked_sums import MaskedSums
    from peerd.protocols.private.seeds import exchange_seeds

    participant, links = Participant("abc", party, 0, Query(Threshold(THRESHOLD)), None), Links(party)
    test = SumTest(values_of(party, size), THRESHOLD, THRESHOLD)
    assert test.width(PARTIES * THRESHOLD) == WIDTH

    async def main():
        await links.connect(ports)
        sums = MaskedSums(participant, (await links.run(exchange_seeds(participant)))[0])
        await report(lambda: links.run(passes(sums, [test])), lambda: links.bytes_sent, size, runs)
        await links.close()

    asyncio.run(main())


if __name__ == "__main__":
    size, runs, party, *ports = map(int, sys.argv[2:])
    {"peerd": run_peerd, "mpyc": run_mpyc}[sys.argv[1]](size, runs, party, ports)
