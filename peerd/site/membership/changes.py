"""What an operator's commands do to a mesh that was formed by invitation. The daemon may be running or not."""

import asyncio
from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial

from peerd.errors import Code, InputError, PeerdError
from peerd.records.members import News
from peerd.site.config.files import PRIVATE, replace_file
from peerd.site.config.home import Home, check_newcomer
from peerd.site.config.lock import served_at
from peerd.site.identity import keys
from peerd.site.identity.addresses import Address
from peerd.site.identity.cards import HOST_NAME, Card, CardRole
from peerd.site.membership.ledger import AnalystInvitation, Ledger, editing, is_invited
from peerd.site.membership.news import exchange
from peerd.site.membership.statements import Kind, Statement, succession
from peerd.site.membership.tokens import Token
from peerd.site.policy import CHOICE_NEEDED, Sharing
from peerd.site.rpc.member_client import DirectClient
from peerd.site.runtime.threads import in_thread


def invite(home: Home, name: str, role: CardRole, valid_days: float) -> Token:
    """The first invitation of a member founds the mesh, with those that are trusted by hand."""
    own, sharing = home.site_card(), home.settings().policy.sharing
    if sharing is Sharing.UNSET:
        raise InputError(f"{own.name} cannot invite: {CHOICE_NEEDED}")
    if home.restored_path.exists():
        raise InputError(f"{own.name} was restored from a backup. Confirm that first: `peerd pending` says how.")
    key, certificate = keys.new_identity(HOST_NAME, valid_days)
    guest = Card(name, None, certificate, role)
    if role is CardRole.ANALYST:
        if own.role is CardRole.RELAY or not own.address:
            raise InputError(f"an analyst asks through a site with an address, which {own.name} is not. Invite there.")
        with editing(home) as ledger:
            _make_room(ledger, name)
            ledger.analysts.append(AnalystInvitation(name, certificate))
        return Token(own, guest, key)
    reached = catch_up(home)
    if removal := Ledger(home).removal:
        raise PeerdError(removal, code=Code.NOT_TRUSTED)
    contact = own if own.address else _contact_among(home, reached)
    with editing(home) as ledger:
        if not ledger.mesh:
            _found(ledger)
        _make_room(ledger, name)
        if not (redeemer := ledger.roll.members.get(contact.name)):
            raise PeerdError(f"{contact.name} has just been removed. Invite again.")
        invitation = ledger.say(replace(Statement.about(Kind.INVITE, guest, redeemer.id), sharing=sharing))
    if not own.address and not _tell(home, [contact]):
        raise PeerdError(f"{contact.name}, which was to redeem the token, has gone away. Invite again.")
    return Token(redeemer.card, guest, key, invitation.id)


def trust(home: Home, cards: Iterable[Card], replacing: bool) -> list[Card]:
    """Admits all of the cards or none, and returns them without this folder's own."""
    if not is_invited(home):
        return home.trust(cards, replacing=replacing)
    # A site that was away may have missed a member's move or new key, and that member has the statements to show it.
    cards, known = list(cards), {one.card.name: one.card for one in Ledger(home).others if not one.by_hand}
    _tell(home, [card for card in cards if card.address and known.get(card.name, card) != card])
    with editing(home) as ledger:
        own, trusted = home.card(), home.trusted()
        others = [card for card in cards if card.certificate != own.certificate]
        for card in others:
            _check_announced(ledger, card)
            check_newcomer(card, own, trusted, replacing)
            trusted[card.name] = card
            _admit(ledger, card, replacing)
        ledger.write()
        home.add_trusted([card for card in others if card.role is CardRole.ANALYST], replacing)
    return others


def own_card(home: Home) -> Card:
    """With the next key, while that waits for the members."""
    ledger = Ledger(home)
    return ledger.me.card if ledger.mesh and not ledger.removal else home.card()


def untrust(home: Home, names: Sequence[str]) -> list[str]:
    """Removes members and analysts, and withdraws invitations. Gives a line for each."""
    if not home.ledger_path.exists():
        return [f"Removed {card}" for card in home.untrust(names)]
    with editing(home) as ledger:
        withdrawn = [name for name in dict.fromkeys(names) if _withdraw(ledger, name)]
        members = ledger.roll.members if ledger.mesh else {}
        removed = [_remove(ledger, name) for name in dict.fromkeys(names) if name in members]
        trusted = home.trusted()
        removed += home.drop_trusted([n for n in names if n not in members and (n in trusted or n not in withdrawn)])
    return [*(f"Withdrew the invitation of {name}" for name in withdrawn), *(f"Removed {card}" for card in removed)]


def move(home: Home, address: Address | None) -> Card:
    if not is_invited(home):
        return home.move(address)
    with editing(home) as ledger:
        ledger.say(Statement(Kind.MOVE, address=str(address or "")))
    return home.card()


def stage_key(home: Home, valid_days: float) -> Card:
    """Gives the card to come. The daemon switches to it once the members have it."""
    key, certificate = keys.new_identity(HOST_NAME, valid_days)
    with editing(home) as ledger:
        proof = keys.sign(key, *succession(ledger.mesh, ledger.own))
        ledger.say(Statement(Kind.STAGE, certificate=certificate, proof=proof))
        replace_file(home.staged_key_path, key, PRIVATE)
    return replace(home.card(), certificate=certificate)


def catch_up(home: Home) -> list[Card]:
    """Exchanges statements with the members that have an address, and gives those that answered.

    Before a change, this keeps a site from acting on an old list, or after its own removal.
    """
    return _tell(home, _contacts(home))


def _found(ledger: Ledger) -> None:
    own = ledger.home.card()
    ledger.own = keys.key_id(own.certificate)
    ledger.say(Statement.about(Kind.FOUND, own))
    for card in ledger.home.trusted().values():
        if card.role is not CardRole.ANALYST:
            ledger.say(Statement.about(Kind.ADMIT, card))


def _make_room(ledger: Ledger, name: str) -> None:
    """A name has one token at a time."""
    if name in (ledger.home.card().name, *ledger.home.trusted(), *(ledger.roll.members if ledger.mesh else ())):
        raise InputError(f"the name {name} is taken. Choose another, or first run `peerd untrust` for that one.")
    _withdraw(ledger, name)


def _withdraw(ledger: Ledger, name: str) -> bool:
    was_invited = any(one.name == name and not one.used_by for one in ledger.analysts)
    ledger.analysts = [one for one in ledger.analysts if one.name != name]
    invitations = [one for one in ledger.open_invitations() if one.name == name]
    for invitation in invitations:
        ledger.say(Statement(Kind.REMOVE, subject=invitation.id))
    return was_invited or bool(invitations)


def _remove(ledger: Ledger, name: str) -> Card:
    roll, member = ledger.roll, ledger.roll.members[name]
    if member.id == ledger.own:
        raise InputError(f"{name} is this site. To leave the mesh, have another member run `peerd untrust {name}`.")
    if ledger.asks_operator and not ledger.me.is_ready:
        raise InputError("in a private mesh, a site cannot remove a member until it has finished joining")
    # Or a member that has not heard of the removal could still redeem them.
    subjects = [one.id for one in ledger.open_invitations() if one.author == member.id]
    for subject in [*subjects, *roll.namesakes.get(name, ()), member.id]:
        ledger.say(Statement(Kind.REMOVE, subject=subject, seen=ledger.history.heads(subject)))
    return member.card


def _check_announced(ledger: Ledger, card: Card) -> None:
    """Only its own statements change a member. Replacing its card would remove it from the whole mesh."""
    member = ledger.roll.members.get(card.name)
    if member and not member.by_hand and card != replace(member.card, next_certificate=card.next_certificate):
        raise InputError(
            f"{card.name} is a member, and has not told this site of that key and address. Nothing was changed. "
            "Try again while it runs, or with the present card of another member that has an address. "
            f"If it has lost its folder, run `peerd untrust {card.name}` and invite it again."
        )


def _admit(ledger: Ledger, card: Card, replacing: bool) -> None:
    holder, namesake = ledger.roll.holder_of(keys.key_id(card.certificate)), ledger.roll.members.get(card.name)
    if holder and (holder != namesake or (card.certificate, card.role) != (holder.card.certificate, holder.card.role)):
        raise InputError(
            f"the key on the card of {card.name} is one that {holder.card.name} has or had in this mesh. "
            "A member that was removed returns only with a new token and folder."
        )
    if holder:
        ledger.approve(holder.keys[-1], holder.card)
        if holder.by_hand and holder.card.address != card.address:
            ledger.say(Statement.about(Kind.ADMIT, card))
    else:
        if namesake and not replacing:
            raise InputError(f"another {card.name} has joined this mesh. To remove that one, pass --replace.")
        if namesake:
            _remove(ledger, card.name)
        if card.role is not CardRole.ANALYST:
            ledger.say(Statement.about(Kind.ADMIT, card))


def _contacts(home: Home) -> list[Card]:
    ledger, trusted = Ledger(home), home.trusted()
    names = [member.card.name for member in ledger.others if not member.by_hand] if ledger.mesh else []
    return [trusted[name] for name in names if name in trusted and trusted[name].address]


def _contact_among(home: Home, reached: Sequence[Card]) -> Card:
    if not (contacts := _contacts(home)):
        raise InputError(
            f"{home.card().name} only dials out, so a newcomer has nobody to call. Invite at a member with an address. "
            "If there is none, make a relay with `peerd init --relay`, and invite every site there, this one too."
        )
    if not reached:
        names = ", ".join(card.name for card in contacts)
        raise PeerdError(f"a newcomer needs a member to call, and none answers: {names}", code=Code.UNREACHABLE)
    return reached[0]


def _tell(home: Home, members: Sequence[Card]) -> list[Card]:
    """Exchanges statements with each, and gives those that answered."""
    if not members:
        return []
    ledger, (own, key) = Ledger(home), home.identity()
    news = News(pass_on=not served_at(home.folder))

    async def tell(member: Card) -> bool:
        with suppress(PeerdError), DirectClient(own, key, member) as client:
            answer = await exchange(ledger, member.name, news, lambda told: in_thread(partial(client.exchange, told)))
            return answer.mesh == ledger.mesh
        return False

    async def tell_all() -> list[bool]:
        return await asyncio.gather(*map(tell, members))

    return [member for member, has_heard in zip(members, asyncio.run(tell_all()), strict=True) if has_heard]
