"""In an open mesh, a member that missed a round gets its result from one that was in it."""

import asyncio
from contextlib import suppress
from dataclasses import replace
from functools import partial
from sqlite3 import Connection

from peerd.errors import BadMessageError, PeerdError, RoundError, bad_message_from
from peerd.records.rounds import Asker, ResultPiece, RoundRecord, State, round_name
from peerd.site.context import SiteContext
from peerd.site.runtime.logs import log
from peerd.site.runtime.threads import in_thread
from peerd.site.store import audit, rounds
from peerd.wire.outcomes import outcome_from_wire, outcome_to_wire

_FIND_SECONDS = 2
# Even the slowest link carries a piece well within the time.
_PIECE_BYTES = 256 << 10
_PIECE_SECONDS = 60


class SharedResults:
    """The side that has the result."""

    def __init__(self, site: SiteContext) -> None:
        self._site = site
        self._packed: tuple[int, bytes] = 0, b""
        """The result that is being fetched."""

    async def find(self, member: str, round_id: int) -> RoundRecord:
        """0 stands for the latest. Empty if there is none that the member may have."""
        with suppress(PeerdError):
            record = await self._site.read(partial(self._shared, member, round_id))
            return replace(record, sent=(), snapshot=0)
        return RoundRecord()

    def _shared(self, member: str, round_id: int, connection: Connection) -> RoundRecord:
        self._site.check_confirmed()
        policy, record = self._site.policy(), rounds.finished(connection, round_id)
        policy.check_asker(Asker(member))
        is_member = member in self._site.config.membership().sites
        # A round that was private, or that had to be approved, was for those who were in it.
        is_open = self._site.config.is_open and not (record.least_group or policy.approve_every_round)
        if not (is_member and is_open and policy.offers(record.question.dataset)):
            raise PeerdError("it does not share that result")
        return record

    async def piece(self, member: str, wanted: ResultPiece) -> ResultPiece:
        def read(connection: Connection) -> bytes:
            round_id, known = self._shared(member, wanted.round, connection).round, self._packed
            if known[0] == round_id:
                return known[1]
            self._site.make_room_for_result(rounds.outcome_bytes(connection, round_id))
            # Each site's own counts were for the starter alone.
            return outcome_to_wire(replace(rounds.outcome(connection, round_id), site_counts=None))

        packed, end = await self._site.read(read), wanted.offset + _PIECE_BYTES
        if not wanted.offset:
            await in_thread(partial(self._site.record_read, wanted.round, f"by the member {member}"))
        self._packed = (wanted.round, packed) if end < len(packed) else (0, b"")
        return replace(wanted, data=packed[wanted.offset : end], size=len(packed))


async def fetch_if_missed(site: SiteContext, round_id: int) -> None:
    """Stores that round, or for 0 the latest of the members', if this site lacks its result and has not dropped it."""
    if not site.config.is_open or site.is_restored or (round_id and not await site.read(partial(_lacks, round_id))):
        return
    others = [name for name in site.config.membership().sites if name != site.name]
    found = await asyncio.gather(*(_find(site, name, round_id) for name in others))
    own = await site.read(rounds.latest_done)
    holders = [(record, name) for record, name in zip(found, others, strict=True) if record.state is State.DONE]
    # The starter comes first, since it has every site's figures.
    holders.sort(key=lambda pair: (round_id or pair[0].started, pair[1] == pair[0].starter), reverse=True)
    for record, name in holders:
        is_wanted = record.round == round_id if round_id else own is None or record.started > own.started
        if is_wanted and await site.read(partial(_lacks, record.round)):
            await in_thread(partial(_store, site, name, record, await _download(site, name, record.round)))
            return


def _lacks(round_id: int, connection: Connection) -> bool:
    if record := rounds.find(connection, round_id):
        return record.state is State.FAILED
    return not any(entry.subject == round_name(round_id) for entry in audit.entries(connection, "kind = 'drop'"))


async def _find(site: SiteContext, member: str, round_id: int) -> RoundRecord:
    with suppress(RoundError):
        return await site.peers.find_result(member, round_id, _FIND_SECONDS)
    return RoundRecord()


async def _download(site: SiteContext, member: str, round_id: int) -> bytes:
    packed, size = bytearray(), 1
    try:
        while len(packed) < size:
            piece = await site.peers.result_piece(member, ResultPiece(round_id, len(packed)), _PIECE_SECONDS)
            if not packed:
                site.make_room_for_result(size := piece.size)
            if not piece.data:
                raise RoundError(member, "it sent less than it had announced")
            packed += piece.data
    except RoundError as error:
        cause = f"fetching round {round_name(round_id)} from {member} failed: {error.cause.removesuffix('.')}"
        raise PeerdError(f"{cause}. Try again.", code=error.code) from None
    return bytes(packed)


def _store(site: SiteContext, member: str, record: RoundRecord, sent: bytes) -> None:
    try:
        record.question.query()
        packed = rounds.pack(outcome_from_wire(sent))
    except BadMessageError as error:
        raise bad_message_from(member, error) from None
    site.database.check_room(len(packed))
    with site.database.writing() as connection:
        if _lacks(record.round, connection):
            latest = rounds.latest_done(connection)
            rounds.write(connection, replace(record, failure=None, sent=(), snapshot=0), packed)
            if latest and latest.started > record.started:
                rounds.list_first(connection, record.round)
            audit.append(connection, "read", round_name(record.round), f"fetched from the member {member}")
    log.info("result fetched", extra={"round": round_name(record.round), "from": member})
