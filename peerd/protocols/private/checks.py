"""The sites' consent, and the checks for late data and mixed grains, as bits that do not tell which sites set them."""

from collections.abc import Sequence
from typing import NamedTuple, NoReturn

from peerd.errors import BadMessageError, Code, PeerdError, RoundError
from peerd.kernels.arrays import I64
from peerd.mining.window import DAY
from peerd.protocols.core.consent import Votes
from peerd.protocols.core.grains import MAJORITY_PERCENT, Overlap, grains_error
from peerd.protocols.core.lateness import behind_error, is_behind
from peerd.protocols.core.messages import Kind, Message, Receive, Send, Steps
from peerd.protocols.core.participant import DeclaredGrain, Participant
from peerd.protocols.private.comparison import at_all_sites, at_some_site, passes
from peerd.protocols.private.masked_sums import MaskedSums
from peerd.protocols.private.seeds import Terms

_UNNAMED = "(undisclosed)"
_SEE_DATASETS = "Each operator sees how their own site's are read in `peerd datasets`"


def refuse(sums: MaskedSums, error: PeerdError) -> Steps[NoReturn]:
    """Ends a round that every site knows must end. Only the starter raises, and only once all the others are here."""
    participant, step = sums.participant, sums.step + 1
    if participant.me == participant.starter:
        participant.read_each((yield Receive(participant.others, Kind.VERDICT, step)), lambda *_: None)
        raise error
    yield Send([participant.starter], Message(Kind.VERDICT, step, b""))
    yield Receive([participant.starter], Kind.VERDICT, step)
    raise BadMessageError("it goes on with a round that has been refused")


def check_consent(sums: MaskedSums, terms: Terms) -> Steps[bool]:
    """Returns whether some site is behind. No basket is read before this is over, since that takes a telling time."""
    participant = sums.participant
    own = vars(participant.consent.vote(terms.least_group, terms.cohorts)).copy()
    same_baskets = own.pop("same_baskets")
    flags = [not is_behind(participant, participant.extent, precision=DAY), *own.values(), *same_baskets]
    on_time, *joint = (yield from passes(sums, [at_all_sites(flags, len(participant.sites))])).tolist()
    if not on_time and not participant.query.allow_behind:
        cause = "some site's data ends over a day before the time window does, or before now if that is earlier"
        advice = "Each operator sees their own site's latest time in `peerd status`"
        yield from refuse(sums, behind_error(_UNNAMED, f"{cause}. {advice}"))
    if error := participant.consent.settle(Votes(joint[len(own) :], **dict(zip(own, joint, strict=False)))):
        yield from refuse(sums, error)
    return not on_time


class GrainFlags(NamedTuple):
    """One site's, or whether each is set at some site."""

    lacks_listed_items: bool
    differs: bool
    """Whether it declares another grain than the starter."""
    beside_roll_up: bool
    """Whether just one of those two is a roll-up."""
    between_roll_ups: bool

    @staticmethod
    def of(participant: Participant, floor: int) -> "GrainFlags":
        differs = participant.declares_another_grain
        if floor:
            # Not even on whether it has baskets may this depend, or the asker could probe for that day by day.
            is_other = participant.grain.digest not in (0, participant.starter_grain)
            differs = is_other and not participant.query.allow_mixed_grains
        roll_ups = DeclaredGrain.roll_ups_between(participant.grain.digest, participant.starter_grain) if differs else 0
        return GrainFlags(participant.lacks_listed_items(), differs, roll_ups == 1, roll_ups == 2)


def check_declared_grains(sums: MaskedSums, flags: GrainFlags, floor: int) -> Steps[None]:
    """Under a floor the items are not compared: a member who pads could learn from that whether every site has one."""
    if flags.differs and floor:
        cause = "the sites read their items from columns of different names, so they may be of different kinds"
        yield from refuse(sums, grains_error(_UNNAMED, f"{cause}. {_SEE_DATASETS}"))
    if flags.lacks_listed_items:
        cause = "some site has almost none of its items in the product table"
        advice = "Check --product-key, or ask with --allow-mixed-grains."
        yield from refuse(sums, RoundError(_UNNAMED, f"{cause}. {advice}", Code.GRAINS_DIFFER))


def check_grains(sums: MaskedSums, flags: GrainFlags, baskets: int, names: Sequence[str], totals: I64) -> Steps[None]:
    overlap = Overlap.of(sums.participant, baskets, names, totals)
    apart = overlap.is_apart(flags.between_roll_ups and sums.participant.grain.rolled_up)
    # Nobody can compare groups of sites here, and with two sites of each grain none stands quite apart.
    apart |= flags.beside_roll_up and overlap.percent < MAJORITY_PERCENT
    if (yield from passes(sums, [at_some_site([apart])]))[0]:
        cause = "the sites read their items from different columns, and some site has few of the others' items"
        yield from refuse(sums, grains_error(_UNNAMED, f"{cause}. {_SEE_DATASETS}"))
