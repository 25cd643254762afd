"""Every message of one small round, so that a change in a protocol shows as a diff.

To rewrite a trace: PEERD_REWRITE_TRACES=1 pytest tests/protocols/test_traces.py -k NAME
"""

import os
import zlib
from fractions import Fraction
from pathlib import Path

import pytest
from meshes import as_sites

from peerd.mesh.simulator import simulate
from peerd.mining.query import Query
from peerd.mining.thresholds import Threshold
from peerd.protocols import darci
from peerd.protocols.coding import key_lists
from peerd.protocols.core.level import ItemLevel
from peerd.protocols.core.messages import Kind
from peerd.protocols.registry import PROTOCOLS

SITES = {
    "east": ["abde", "bce", "abde", "abce", "abcde", "bcd"],
    "north": ["abe", "abe", "acf", "bde", "cf", "abd", "f", "abde"],
    "west": ["bcd", "bc", "cdg", "abe", "bcde"],
}
SUPPORT = Fraction(3, 10)


def spelled(level, keys):
    if isinstance(level, ItemLevel):
        return list(keys)
    return ["".join(sorted(level.names[rank] for rank in row)) for row in level.candidates.itemsets(keys)]


def with_counts(itemsets, counts):
    return [f"{itemset}:{count}" for itemset, count in zip(itemsets, counts, strict=True)]


@pytest.fixture
def packed(monkeypatch):
    """The last list that was packed, as (its bytes, its itemsets in words)."""
    last = [b"", []]

    def watch(name, words):
        pack = getattr(key_lists, name)

        def watched(*arguments):
            payload = pack(*arguments)
            last[:] = payload, words(*arguments)
            return payload

        monkeypatch.setattr(key_lists, name, watched)

    watch("pack_keys", spelled)
    watch("pack_supports", lambda level, supports, *_: with_counts(spelled(level, supports.keys), supports.counts))

    def closed_sets(level, pack=darci._closed_sets):
        payload, size = pack(level)
        min_count = level.local_min_count
        rows, counts = darci.closed_itemsets(level.baskets.rows(), len(level.names), min_count, 1000)
        itemsets = ["".join(sorted(level.names[rank] for rank in row)) for row in rows.tolist()]
        last[:] = payload, sorted(word for word in with_counts(itemsets, counts) if word.index(":") > 1)
        return payload, size

    monkeypatch.setattr(darci, "_closed_sets", closed_sets)
    return last


@pytest.mark.parametrize("protocol", PROTOCOLS)
def test_trace(protocol, packed):
    names = sorted(SITES)
    lines = [f"{name} holds {' '.join(baskets)}" for name, baskets in SITES.items()] + [f"support {SUPPORT}", ""]

    def note(sender, send):
        message = send.message
        route = f"{names[sender]} > {','.join(names[site] for site in send.to)}"
        words = " ".join(packed[1]) if message.payload.startswith(packed[0]) else ""
        packed[:] = b"", []
        shown = message.payload.hex()
        if message.kind in (Kind.MASKED, Kind.SHARES):
            shown = f"{len(message.payload)} bytes, CRC {zlib.crc32(message.payload):08x}"
        lines.append(f"{route:18} {message.kind.value:16} step {message.step:<2} [{shown}] {words}")

    def decided(progress):
        lines.append(f"-- level {progress.level}: {progress.frequent} of {progress.candidates} are frequent")

    run = simulate(as_sites(SITES), Query(Threshold(SUPPORT), protocol=protocol), tap=note, on_progress=decided)
    lines.append("")
    for site in run.outcome.sites:
        lines.append(
            f"{site.name} sent {site.bytes_sent} bytes, {site.messages_sent} messages, {site.counts_sent} counts"
        )
    lines.append(f"{run.round_trips} round trips")
    trace = "".join(line.rstrip() + "\n" for line in lines)
    golden = Path(__file__).with_name("traces") / f"{protocol}.txt"
    if os.environ.get("PEERD_REWRITE_TRACES"):
        golden.write_text(trace, "utf-8")
    assert trace == golden.read_text("utf-8")
