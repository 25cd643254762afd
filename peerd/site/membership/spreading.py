"""The daemon's part: it exchanges statements with the members, and speaks when its own time has come."""

import asyncio
import random
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from functools import partial

from peerd.errors import PeerdError
from peerd.records.members import News
from peerd.site.config.files import stamp
from peerd.site.config.home import Home
from peerd.site.config.live import LiveConfig
from peerd.site.identity.cards import Card, CardRole, fingerprint_of
from peerd.site.membership import approving
from peerd.site.membership.ledger import Ledger, editing
from peerd.site.membership.news import exchange, lacking, learn
from peerd.site.membership.roll import Member
from peerd.site.membership.statements import Kind, Statement
from peerd.site.rpc.errors import with_advice_to_catch_up
from peerd.site.rpc.peer_client import PeerClient
from peerd.site.runtime.logs import log
from peerd.site.runtime.threads import in_thread
from peerd.site.store.store import Store

_LOOK_SECONDS = 0.2
_FIRST_PAUSE, _LONGEST_PAUSE = 0.25, 10
_ROUTINE_SECONDS = 10
_CALL_SECONDS = 20
_CATCH_UP_SECONDS = 3


class Spreader:
    """A change's author tells every member, until each has heard. Besides, one member is asked now and then."""

    def __init__(
        self, home: Home, config: LiveConfig, store: Store, peers: PeerClient, on_change: Callable[[], None]
    ) -> None:
        self._home, self._config, self._store, self._peers, self._on_change = home, config, store, peers, on_change
        self._name = config.membership().own.name
        self._has_ingested: bool | None = None
        self._ledger: Ledger | None = None
        self._stamps: object = None
        self._reading = asyncio.Lock()
        self._told: dict[str, object] = {}
        """For each member, the `_state` at the start of the last exchange that got through."""
        self._said = 0
        self._failed: dict[str, tuple[float, float]] = {}
        """When to call a member again, and the pause before that."""
        self._calls: dict[str, asyncio.Task[None]] = {}
        self._trusts: dict[str, set[bytes]] = {}
        """The fingerprints under which each member has said that it admits this site."""
        self._logged: set[str] = set()

    async def run(self) -> None:
        routine = time.monotonic() + _ROUTINE_SECONDS
        try:
            while True:
                if await self.advance():
                    now, members = time.monotonic(), self._members()
                    if members and now >= routine:
                        routine = now + _ROUTINE_SECONDS
                        self._told.pop(random.choice(self._nearest(members)), None)
                    for name in self._untold():
                        if now >= self._failed.get(name, (0, 0))[0]:
                            self._call(name)
                await asyncio.sleep(_LOOK_SECONDS)
        finally:
            for call in self._calls.values():
                call.cancel()

    async def answer(self, caller: str, news: News) -> News:
        if not (ledger := await self._current()) or news.mesh != ledger.mesh:
            return News(trusts=self._fingerprints(caller))
        held = len(ledger.history.statements)
        if news.statements:
            ledger = await in_thread(partial(learn, self._home, ledger, news, caller))
        if news.pass_on and len(ledger.history.statements) > held:
            self._told.clear()
        # A command names none, and does not show that its daemon is back.
        if news.trusts:
            self._trusts[caller] = set(news.trusts)
            self._failed.pop(caller, None)
        ledger = await self.advance() or ledger
        statements = lacking(ledger.history, news.have)
        return News(ledger.mesh, list(ledger.history.statements), statements, self._fingerprints(caller))

    async def answer_former(self, certificate: str, news: News) -> News:
        """Takes nothing, and tells no more than shows the caller that it is out."""
        if (ledger := await self._current()) and news.mesh == ledger.mesh:
            for one in ledger.roll.former.values():
                if one.member.card.certificate == certificate:
                    return News(ledger.mesh, statements=lacking(ledger.history, news.have, one.cause.id))
        return News()

    async def reconcile(self) -> bool:
        """Leaves all members that answer with the same statements. False at a site that was set up by hand."""
        if not (before := await self._current()):
            return False
        await self._catch_up(self._members())
        if (after := await self._current()) and len(after.history.statements) > len(before.history.statements):
            await self._catch_up(name for name in self._members() if name not in self._failed)
        return True

    async def settle(self) -> None:
        """At a site that is joining: becomes ready if it can, and has told the members when it returns."""
        if self._name in self._config.membership().joining:
            self._has_ingested = bool(await in_thread(self._store.snapshots))
            await self.reconcile()

    async def before_round(self) -> None:
        """A newcomer that has just become ready must not be left out."""
        await self.settle()
        if joining := self._config.membership().joining & self._members().keys():
            await self._catch_up(name for name in joining if name not in self._failed)

    def what_is_missing(self) -> str:
        """At a site that is joining."""
        if self._ledger and not self._ledger.removal and (names := self._not_admitted_by(self._ledger)):
            return f"It waits until these are running and have admitted it, and it them: {', '.join(names)}."
        return "It needs its first `peerd ingest`."

    def warnings(self) -> Iterator[str]:
        """Whom this site waits for."""
        if not (ledger := self._ledger) or ledger.removal:
            return
        is_private = not self._config.is_open
        if (staged := ledger.me.staged) and (names := self._switch_waits_for(ledger, staged)):
            approve = ", and a site's operator must approve the key: see `peerd pending` there" * is_private
            yield f"the new key of {self._name} waits for {', '.join(names)}. Each must be running{approve}."
        if is_private and not ledger.me.is_ready:
            members, own = ledger.roll.members, ledger.me.card.certificate
            if names := [name for name in self._not_admitted_by(ledger) if not self._has(members[name], own)]:
                yield (
                    f"{self._name} is still joining, and has no approval yet from the operators of: "
                    f"{', '.join(names)}. They may have rejected it. Their sites take no call from it until they "
                    "run `peerd approve`."
                )

    def reworded(self, cause: str) -> str:
        """Of a failed call. Cards are exchanged by hand only where some member was set up by hand."""
        ledger = self._ledger
        return with_advice_to_catch_up(cause) if ledger and not any(one.by_hand for one in ledger.others) else cause

    async def advance(self) -> Ledger | None:
        """Says that this site is ready, or switches its key, if that is due."""
        ledger = await self._current()
        if not ledger or ledger.removal or self._home.restored_path.exists():
            return ledger
        try:
            if self._has_ingested is None and not ledger.me.is_ready:
                held = await in_thread(self._store.snapshots)
                self._has_ingested = self._has_ingested or bool(held)
            if not ledger.me.is_ready and self._has_ingested and not self._not_admitted_by(ledger):
                await in_thread(self._say_ready)
            if (staged := ledger.me.staged) and not self._switch_waits_for(ledger, staged):
                await in_thread(partial(self._switch, staged))
        except (PeerdError, OSError) as error:
            self._log_once("members not updated", cause=str(error))
        return await self._current()

    async def _current(self) -> Ledger | None:
        """None at a site that was set up by hand, and while its files cannot be read."""
        home = self._home
        async with self._reading:
            if (stamps := (stamp(home.ledger_path), stamp(home.settings_path))) != self._stamps:
                try:
                    self._ledger = await in_thread(self._read) if stamps[0] else None
                    self._stamps = stamps
                except (PeerdError, OSError) as error:
                    self._ledger = None
                    self._log_once("members not updated", cause=str(error))
        return self._ledger

    def _read(self) -> Ledger | None:
        with editing(self._home) as ledger:
            self._said = len(ledger.history.chains.get(ledger.own, ()))
        with suppress(PeerdError):
            self._on_change()
        for request in approving.waiting(ledger):
            self._log_once("approval needed", request=request.id, member=request.sites[0])
        if ledger.removal:
            self._log_once("removed", cause=ledger.removal)
        return ledger if ledger.mesh else None

    def _log_once(self, event: str, **about: str) -> None:
        if (line := f"{event} {about}") not in self._logged:
            self._logged.add(line)
            log.warning(event, extra=about)

    def _members(self) -> dict[str, Card]:
        return {name: card for name, card in self._config.membership().members.items() if name != self._name}

    def _nearest(self, members: dict[str, Card]) -> list[str]:
        """Those with an address answer even a site that has been removed, and hear from all others."""
        return [name for name, card in members.items() if card.address and name not in self._failed] or list(members)

    def _fingerprints(self, name: str) -> list[bytes]:
        card = self._members().get(name)
        return list(map(fingerprint_of, card.certificates)) if card else []

    def _state(self, card: Card) -> object:
        """A member is told again when this site has spoken, or has admitted a key of that member."""
        return self._said, card.certificates

    def _untold(self) -> list[str]:
        return [name for name, card in self._members().items() if self._told.get(name) != self._state(card)]

    def _call(self, name: str) -> asyncio.Task[None]:
        if name not in self._calls:
            self._calls[name] = asyncio.create_task(self._exchange(name))
            self._calls[name].add_done_callback(lambda _: self._calls.pop(name))
        return self._calls[name]

    async def _catch_up(self, names: Iterable[str]) -> None:
        """Waits only briefly, since a round or an ingest waits for this."""
        with suppress(TimeoutError):
            async with asyncio.timeout(_CATCH_UP_SECONDS):
                await asyncio.gather(*map(self._call_afresh, names))
        await self.advance()

    async def _call_afresh(self, name: str) -> None:
        # A call that is under way may have begun before the change.
        if name in self._calls:
            await asyncio.wait([self._calls[name]])
        await asyncio.wait([self._call(name)])

    async def _exchange(self, name: str) -> None:
        if not (ledger := await self._current()) or not (card := self._members().get(name)):
            return
        state, call = self._state(card), partial(self._peers.exchange, name, timeout=_CALL_SECONDS)
        try:
            answer = await exchange(ledger, name, News(trusts=self._fingerprints(name)), call)
        except (PeerdError, OSError) as error:
            pause = min(2 * self._failed[name][1], _LONGEST_PAUSE) if name in self._failed else _FIRST_PAUSE
            self._failed[name] = time.monotonic() + pause, pause
            log.debug("member not told", extra={"member": name, "cause": str(error)})
        else:
            self._told[name], self._trusts[name] = state, set(answer.trusts)
            self._failed.pop(name, None)

    def _has(self, member: Member, certificate: str) -> bool:
        return fingerprint_of(certificate) in self._trusts.get(member.card.name, ())

    def _not_admitted_by(self, ledger: Ledger) -> list[str]:
        """Among the sites that take part in rounds. One that is joining too may never come."""
        sites = [one for one in ledger.others if one.is_ready and one.card.role is CardRole.SITE]
        trusted, own = self._members(), ledger.me.card.certificate
        known = {certificate for card in trusted.values() for certificate in card.certificates}
        return [one.card.name for one in sites if one.card.certificate not in known or not self._has(one, own)]

    def _switch_waits_for(self, ledger: Ledger, staged: Statement) -> list[str]:
        trusted = self._members()
        members = [one for one in ledger.others if not one.by_hand and one.card.name in trusted]
        can_tell = any(one.card.address and self._has(one, staged.certificate) for one in members)
        untold = self._untold()

        def holds_up(member: Member) -> bool:
            is_away = member.card.name in self._failed
            if not member.is_ready:
                # It is called once, and can approve the key later.
                return member.card.name in untold and not is_away
            must_approve = not self._config.is_open and member.card.role is CardRole.SITE
            return must_approve or not (is_away and can_tell)

        return [one.card.name for one in members if not self._has(one, staged.certificate) and holds_up(one)]

    def _say_ready(self) -> None:
        with editing(self._home) as ledger:
            if not ledger.me.is_ready:
                ledger.say(Statement(Kind.READY))
                log.info("joined")

    def _switch(self, staged: Statement) -> None:
        with editing(self._home) as ledger:
            if ledger.me.staged != staged:
                return
            if not (key := self._home.staged_key(staged.certificate)):
                raise PeerdError("the new key is not in this folder. Run `peerd rekey` again.")
            ledger.say(Statement(Kind.SWITCH, subject=staged.id), key, staged.key_id)
            log.info("key switched")
