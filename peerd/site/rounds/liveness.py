"""Notices that a round cannot finish: a site is silent or has restarted, or every site waits for another.

The starter checks on every site, and the others on the starter and on whoever they are trying to send to.
"""

import asyncio
import time
from collections.abc import Callable, Mapping

from peerd.errors import Code, RoundError
from peerd.records.rounds import RoundState
from peerd.site.context import SiteContext
from peerd.site.rpc.channels import RetryableError, UnknownRoundError

CHECK_SECONDS = 1

# Of the patience. A late check gives up its connection, and the rest is for a new one.
_ANSWER_SHARE = 0.6


async def watch_site(
    here: SiteContext,
    site: str,
    round_id: int,
    patience: float,
    due: Callable[[], bool],
    on_state: Callable[[RoundState | None], None],
) -> None:
    """Checks on the site each second that `due()` holds. Raises when the site is lost.

    On a crowded link an answer can take too long. Heartbeats and the site's own checks then show that it lives.
    """
    silent = 0.0
    while True:
        began = time.monotonic()
        timeout = max(min(_ANSWER_SHARE * patience, patience - silent), CHECK_SECONDS)
        try:
            if due():
                on_state(await here.peers.check_round(site, round_id, timeout))
            silent = 0
        except UnknownRoundError:
            raise
        except RetryableError as error:
            # If this process was itself suspended meanwhile, that time is not the other's silence.
            silent += min(time.monotonic() - began, timeout) + CHECK_SECONDS
            silent = min(silent, here.channels.silence(site) + CHECK_SECONDS)
            on_state(None)
            if silent > patience:
                raise error.final(f", and has been silent for {patience:g} s") from None
        await asyncio.sleep(CHECK_SECONDS)


async def watch_progress(here: str, patience: float, states: Callable[[], Mapping[str, RoundState] | None]) -> None:
    """Raises when nobody has computed, sent or received for `patience` seconds.

    `states` gives every site's state, or None while one is not known.
    """
    idle, received = 0, -1
    while True:
        await asyncio.sleep(CHECK_SECONDS)
        latest, before = states(), received
        received = sum(state.messages_received for state in latest.values()) if latest else -1
        if not latest or received != before or any(state.busy for state in latest.values()):
            idle = 0
        # A site that has just gone silent may look idle, and `watch_site` has more to say about it.
        elif (idle := idle + CHECK_SECONDS) > patience + 2 * CHECK_SECONDS:
            # Where sites wait in a ring, any of them may be the one.
            awaited = {name for state in latest.values() for name in state.waiting_for if name in latest} - {here}
            suspects = {name for name in awaited if not latest[name].waiting_for} or awaited or {here}
            cause = "the round is stuck on a message that it never sent"
            raise RoundError(" or ".join(sorted(suspects)), cause, Code.STUCK)
