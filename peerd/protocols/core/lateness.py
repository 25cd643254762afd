"""Finds the sites whose data ends too early for a time window: mining on would leave their baskets out unnoticed."""

from collections.abc import Sequence

from peerd.errors import Code, RoundError
from peerd.mining.window import DAY
from peerd.protocols.core.participant import Extent, Participant
from peerd.wording import plain_time

_NAMED_SITES = 20


def is_behind(participant: Participant, extent: Extent, newest: int | None = None, precision: int = 1) -> bool:
    """Whether data ends over a day before the window does, or before `newest` or now, if either is earlier.

    That time is first rounded down to a multiple of `precision`, so that the answer shows nothing finer.
    """
    query, now = participant.query, participant.now
    if query.since is None or now is None or extent.end is None:
        return False
    # A window that begins in the future is over data with shifted dates, for which the clock means nothing.
    ends = query.until, newest, None if newest is not None and query.since > now else now
    return min(end for end in ends if end is not None) // precision * precision - extent.end > DAY


def late_sites(participant: Participant, extents: Sequence[Extent]) -> list[bool]:
    """Raises if there are any, unless the asker allows them."""
    newest = max((extent.latest for extent in extents if extent.latest is not None), default=None)
    behind = [is_behind(participant, extent, newest) for extent in extents]
    late = [(name, one.latest) for name, one, flag in zip(participant.sites, extents, behind, strict=True) if flag]
    if not late or participant.query.allow_behind:
        return behind
    until = participant.query.until
    if until is not None and newest is not None and until <= newest:
        reference = f"the time window does ({plain_time(until)})"
    else:
        reference = f"the newest site's does ({plain_time(newest)})"
    if len(late) == 1:
        cause = f"its data ends at {plain_time(late[0][1])}, over a day before {reference}"
    else:
        times = ", ".join(f"{name} at {plain_time(latest)}" for name, latest in late[:_NAMED_SITES])
        rest = f" and {len(late) - _NAMED_SITES:,} more" if len(late) > _NAMED_SITES else ""
        cause = f"their data ends over a day before {reference}: {times}{rest}"
    raise behind_error(", ".join(name for name, _ in late), cause)


def behind_error(sites: str, cause: str) -> RoundError:
    return RoundError(
        sites,
        f"{cause}. Ingest the missing baskets there, or if there are none, say so with `peerd ingest --complete-until "
        "T`. Or ask with an earlier --until, or with --allow-behind.",
        Code.DATA_BEHIND,
    )
