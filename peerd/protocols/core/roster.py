"""How a round opens: each site tells the starter its size, snapshot and latest time, and the starter tells everyone."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property, partial

from peerd import limits
from peerd.errors import BadMessageError, LimitError
from peerd.kernels.arrays import I64
from peerd.mining.thresholds import Threshold
from peerd.protocols.coding.payload import Reader, pack_numbers
from peerd.protocols.core.grains import check_grains
from peerd.protocols.core.lateness import late_sites
from peerd.protocols.core.messages import Kind, Message, Receive, Send, Steps
from peerd.protocols.core.participant import DeclaredGrain, Extent, Participant

# In a larger round only the starter has the times, so that a site's cost does not grow with the number of sites.
MAX_SITES_TOLD_TIMES = 16

_SECOND = 1_000_000
_TIME_BYTES = 5
_EPOCH = 2**38
_MAX_COLUMN_CHARACTERS = 100


@dataclass(frozen=True)
class Roster:
    """What every site knows before it mines. A protocol that hides the sites' sizes has nothing by site."""

    threshold: Threshold
    baskets: int
    sizes: Sequence[int] = ()
    snapshots: Sequence[int] = ()
    latest: Mapping[int, int] = field(default_factory=dict)
    behind: Collection[int] = ()
    any_behind: bool = False
    grains_differ: bool = False
    """Whether the sites declare different grains."""
    declared: Mapping[int, DeclaredGrain] = field(default_factory=dict)
    """Only at the starter."""
    least_group: int = 0
    """k, the floor of a private round, or 0."""

    def __post_init__(self) -> None:
        if self.baskets > limits.MAX_BASKETS:
            raise LimitError(
                f"the sites hold {self.baskets:,} baskets, and a round takes at most {limits.MAX_BASKETS:,}. "
                "Mine fewer sites, or if the baskets have times, a shorter time window (--since and --until)."
            )

    @cached_property
    def min_count(self) -> int:
        """σ, the global threshold."""
        return self.threshold.overall(self.baskets)

    @cached_property
    def local_min_counts(self) -> list[int]:
        """t_i, each site's own threshold."""
        by_size = {size: self.threshold.local(size, self.baskets) for size in set(self.sizes)}
        return [by_size[size] for size in self.sizes]

    def check_grains(self, participant: Participant, names: Sequence[str], totals: I64) -> Steps[None]:
        """Takes the most frequent items, if `grains_differ`."""
        return check_grains(participant, self.declared, self.baskets, names, totals)


@dataclass(frozen=True)
class _Entry:
    size: int
    snapshot: int
    extent: Extent
    grain: DeclaredGrain | None
    """None if it is the starter's."""


def exchange_roster(participant: Participant) -> Steps[Roster]:
    """Times and grains follow only where there are any to tell, so that other rounds pay nothing for them."""
    yield Send([participant.starter], Message(Kind.ROSTER, 0, _pack_entry(participant)))
    if participant.me != participant.starter:
        return (yield from participant.receive(participant.starter, Kind.ROSTER, 1, partial(_read_roster, participant)))
    payloads = yield Receive(participant.everyone, Kind.ROSTER, 0)
    roster = _roster_of(participant, list(participant.read_each(payloads, partial(_read_entry, participant)).values()))
    yield Send(participant.others, Message(Kind.ROSTER, 1, _pack_roster(roster)))
    return roster


def _roster_of(participant: Participant, entries: Sequence[_Entry]) -> Roster:
    # First, since a window that no site has reached would otherwise only be called empty.
    behind = late_sites(participant, [entry.extent for entry in entries])
    sizes = [entry.size for entry in entries]
    participant.query.selection.check_not_empty(sum(sizes), " at any site")
    declared = {site: entry.grain or participant.grain for site, entry in enumerate(entries) if entry.size}
    return Roster(
        participant.query.threshold,
        sum(sizes),
        sizes,
        [entry.snapshot for entry in entries],
        {site: entry.extent.latest for site, entry in enumerate(entries) if entry.extent.latest is not None},
        {site for site, late in enumerate(behind) if late},
        any(behind),
        len({grain.digest for grain in declared.values()}) > 1,
        declared,
    )


def _pack_entry(participant: Participant) -> bytes:
    extent, grain = participant.extent, participant.grain
    times = column = b""
    if extent.latest is not None:
        times = _pack_time(extent.latest) + (b"" if participant.query.since is None else _pack_time(extent.end))
    if participant.declares_another_grain:
        name = grain.column[:_MAX_COLUMN_CHARACTERS].encode()
        column = pack_numbers(grain.rolled_up, len(name)) + name
    sizes = pack_numbers(participant.counter.size, participant.snapshot)
    return sizes + _pack_flags(bool(times), bool(column)) + times + column


def _read_entry(participant: Participant, _: int, reader: Reader) -> _Entry:
    size, snapshot = reader.number(), reader.number()
    has_times, has_grain = _read_flags(reader, 2)
    latest = _read_time(reader)[0] if has_times else None
    end = _read_time(reader)[0] if has_times and participant.query.since is not None else latest
    grain = None
    if has_grain:
        rolled_up = bool(reader.number(1))
        grain = DeclaredGrain(
            reader.take(reader.number(4 * _MAX_COLUMN_CHARACTERS)).decode(errors="replace"), rolled_up
        )
    return _Entry(size, snapshot, Extent(latest, end), grain)


def _pack_roster(roster: Roster) -> bytes:
    sites = range(len(roster.sizes) if roster.latest and len(roster.sizes) <= MAX_SITES_TOLD_TIMES else 0)
    times = b"".join(_pack_time(roster.latest.get(site), site in roster.behind) for site in sites)
    flags = _pack_flags(bool(times), roster.grains_differ, roster.any_behind)
    return _pack_column(roster.sizes) + _pack_column(roster.snapshots) + flags + times


def _read_roster(participant: Participant, _: int, reader: Reader) -> Roster:
    sizes, snapshots = _read_column(reader, len(participant.sites)), _read_column(reader, len(participant.sites))
    if sizes[participant.me] != participant.counter.size or not 0 < sum(sizes) <= limits.MAX_BASKETS:
        raise BadMessageError("the roster misstates the sites' sizes")
    has_times, grains_differ, any_behind = _read_flags(reader, 3)
    times = {site: _read_time(reader) for site in participant.everyone} if has_times else {}
    latest = {site: time for site, (time, _) in times.items() if time is not None}
    behind = {site for site, (_, late) in times.items() if late}
    threshold = participant.query.threshold
    return Roster(threshold, sum(sizes), sizes, snapshots, latest, behind, any_behind, grains_differ)


def _pack_flags(*flags: bool) -> bytes:
    """Nothing if none is set."""
    return pack_numbers(sum(flag << bit for bit, flag in enumerate(flags))) if any(flags) else b""


def _read_flags(reader: Reader, count: int) -> list[bool]:
    if not reader.left:
        return [False] * count
    if not (flags := reader.number(2**count - 1)):
        raise BadMessageError("it has bytes past its end")
    return [bool(flags >> bit & 1) for bit in range(count)]


def _pack_time(time: int | None, flag: bool = False) -> bytes:
    """Whole seconds, or 0 for none, and a flag. The fixed width keeps a round's bytes the same on any dates."""
    seconds = 0 if time is None else min(max(time // _SECOND + _EPOCH, 1), 2 * _EPOCH - 1)
    return (2 * seconds + flag).to_bytes(_TIME_BYTES, "little")


def _read_time(reader: Reader) -> tuple[int | None, bool]:
    seconds, flag = divmod(int.from_bytes(reader.take(_TIME_BYTES), "little"), 2)
    return (seconds - _EPOCH) * _SECOND if seconds else None, bool(flag)


def _pack_column(numbers: Sequence[int]) -> bytes:
    """Frame-of-reference coding: the minimum, then each excess over it in just enough bits."""
    minimum = min(numbers)
    width = (max(numbers) - minimum).bit_length()
    excesses = sum((number - minimum) << width * site for site, number in enumerate(numbers))
    return pack_numbers(minimum, width) + excesses.to_bytes(-(-width * len(numbers) // 8), "little")


def _read_column(reader: Reader, count: int) -> list[int]:
    minimum, width = reader.number(), reader.number(64)
    excesses = int.from_bytes(reader.take(-(-width * count // 8)), "little")
    return [minimum + (excesses >> width * site) % (1 << width) for site in range(count)]
