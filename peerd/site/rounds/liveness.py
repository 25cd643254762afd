"""Notices that a round cannot finish: a site is silent or has restarted, or every site waits for another.

The starter checks on every site, and the others on the starter and on whoever they are trying to send to.
"""

import asyncio
import shlex
import time
from collections.abc import Callable, Mapping

from peerd.errors import RoundError
from peerd.site.rpc.channels import Channels, SilenceError, UnknownRoundError
from peerd.wire.v1.peer_pb2 import Pulse, RoundId

CHECK_SECONDS = 1
_ANSWER_SECONDS = 5


def way_out(site: str) -> str:
    return f"Mine again when it is back, or with --without {shlex.quote(site)}."


async def watch_site(
    channels: Channels,
    site: str,
    round_id: int,
    patience: float,
    due: Callable[[], bool],
    heard: Callable[[Pulse], None],
) -> None:
    """Checks on the site each second that `due()` holds. Raises when the site is lost."""
    request = RoundId(round=round_id).SerializeToString()
    silent = 0.0
    while True:
        began = time.monotonic()
        timeout = min(_ANSWER_SECONDS, max(patience - silent, CHECK_SECONDS))
        try:
            if due():
                heard(await channels.call(site, "CheckRound", request, Pulse, timeout))
            silent = 0
        except UnknownRoundError:
            raise
        except SilenceError as error:
            # If this process was itself suspended meanwhile, that time is not the other's silence.
            silent += min(time.monotonic() - began, timeout) + CHECK_SECONDS
            if silent > patience:
                raise RoundError(
                    site, f"{error.cause}, and has been silent for {patience:g} s. {way_out(site)}"
                ) from None
        await asyncio.sleep(CHECK_SECONDS)


async def watch_progress(here: str, patience: float, pulses: Callable[[], Mapping[str, Pulse] | None]) -> None:
    """Raises when nobody has computed, sent or received for `patience` seconds. `pulses` is None while some lack."""
    idle, received = 0, -1
    while True:
        await asyncio.sleep(CHECK_SECONDS)
        latest, before = pulses(), received
        received = sum(pulse.messages_received for pulse in latest.values()) if latest else -1
        if not latest or received != before or any(pulse.busy for pulse in latest.values()):
            idle = 0
        # A silent site's last pulse may look idle, and `watch_site` has more to say about it.
        elif (idle := idle + CHECK_SECONDS) > patience + 2 * CHECK_SECONDS:
            # Where sites wait in a ring, any of them may be the one.
            awaited = {name for pulse in latest.values() for name in pulse.waiting_for if name in latest} - {here}
            suspects = {name for name in awaited if not latest[name].waiting_for} or awaited or {here}
            raise RoundError(" or ".join(sorted(suspects)), "the round is stuck on a message that it never sent")
