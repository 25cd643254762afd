"""How a round opens: each site tells the starter its size and snapshot, and the starter tells everyone."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

from peerd import limits
from peerd.errors import BadMessageError, InputError, LimitError
from peerd.mining.thresholds import Threshold
from peerd.protocols.coding.payload import Reader, pack_numbers
from peerd.protocols.core.messages import Kind, Message, Receive, Send, Steps
from peerd.protocols.core.participant import Participant


@dataclass(frozen=True)
class Roster:
    """What every site knows before it mines. A protocol that hides the sites' sizes leaves both sequences empty."""

    threshold: Threshold
    baskets: int
    sizes: Sequence[int] = ()
    snapshots: Sequence[int] = ()

    def __post_init__(self) -> None:
        if not self.baskets:
            raise InputError("there are no baskets to mine at any site")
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


def exchange_roster(participant: Participant) -> Steps[Roster]:
    size = participant.counter.size
    yield Send([participant.starter], Message(Kind.ROSTER, 0, pack_numbers(size, participant.snapshot)))
    if participant.me == participant.starter:
        entries = participant.read_each((yield Receive(participant.everyone, Kind.ROSTER, 0)), _read_entry)
        sizes, snapshots = zip(*entries.values(), strict=True)
        roster = Roster(participant.query.threshold, sum(sizes), sizes, snapshots)
        yield Send(participant.others, Message(Kind.ROSTER, 1, _pack_column(sizes) + _pack_column(snapshots)))
        return roster

    def read_roster(_: int, reader: Reader) -> Roster:
        sizes, snapshots = _read_column(reader, len(participant.sites)), _read_column(reader, len(participant.sites))
        if sizes[participant.me] != size or sum(sizes) > limits.MAX_BASKETS:
            raise BadMessageError("the roster misstates the sites' sizes")
        return Roster(participant.query.threshold, sum(sizes), sizes, snapshots)

    return (yield from participant.receive(participant.starter, Kind.ROSTER, 1, read_roster))


def _read_entry(_: int, reader: Reader) -> tuple[int, int]:
    return reader.number(), reader.number()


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
